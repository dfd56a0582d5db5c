/* One harness for all puzzles, so that they are built once. The variable PUZZLE names the one to run. */
#include "puzzles.h"

#define NUMBER(name) PUZZLE_##name,
enum { PUZZLES(NUMBER) };

uint8_t input[256];
size_t input_size;
volatile int sink;
static int chosen = -1;

bool is(int at, uint8_t wanted) {
  static const bool is_zero[256] = {true};
  return is_zero[input[at] ^ wanted];
}

volatile int *null_if(bool fails) {
  static volatile int *const pointers[] = {&sink, NULL};
  return pointers[fails];
}

uint32_t word(int at) {
  uint32_t value;
  memcpy(&value, input + at, sizeof value);
  return value;
}

uint32_t mix(uint32_t value) {
  value = (value ^ value >> 16) * 0x9e3779b1;
  value = (value ^ value >> 15) * 0x9e3779b1;
  return value ^ value >> 16;
}

void work(void) {
  char unused[64 << 10];
  for (size_t size = sizeof unused; size > sizeof unused / 4; size /= 2)
    memset(unused, 0, size);
}

void distract(uint8_t way) {
#define WAY(n) case n: sink = n; break;
  switch (way) { TIMES_256(WAY) }
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
#define CHOOSE(name) if (!strcmp(getenv("PUZZLE"), #name)) chosen = PUZZLE_##name;
  PUZZLES(CHOOSE)
  return 0;
}

/* The tests keep inputs within the buffer. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  memset(input, 0, sizeof input);
  memcpy(input, data, input_size = size);
#define RUN(name) case PUZZLE_##name: name(); break;
  switch (chosen) { PUZZLES(RUN) }
  return 0;
}
