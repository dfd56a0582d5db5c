// Planted bugs that prove a fuzzer works: each is out of reach of blind mutation, and easy for one technique.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

// Volatile, so that the optimizer merges no comparisons and no dictionary is handed the constants.
static volatile int steps;
static volatile uint64_t magic = 0x8c3e71d94b06f2a5;
static volatile uint32_t mask = 0x5aa5c33c;
static volatile struct { char name[8], after[256]; } record;

// One byte past a heap block: only ASan notices.
static void overflow(void) {
  volatile char *volatile block = malloc(8);
  block[8] = 1;
  free((void *)block);
}

static void coverage(const volatile uint8_t *data) {
  if (data[0] != 'a') return;
  steps++;
  if (data[1] != 'b') return;
  steps++;
  if (data[2] == 'c') overflow();
}

static void comparison(const uint8_t *data) {
  uint64_t value;
  memcpy(&value, data, sizeof value);
  if (value == magic) overflow();
}

// Neither operand is in the input, so it takes a value profile to close in on them.
static void masked_comparison(const uint8_t *data) {
  uint32_t value;
  memcpy(&value, data, sizeof value);
  if ((value ^ mask) == 0x1b7d96e4) overflow();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size < 17) return 0;
  coverage(data);
  comparison(data + 4);
  masked_comparison(data + 12);
  // Inside its struct, so only UBSan notices. It is also the shallow crash that a fuzzer has to go on after.
  if (data[16] == 0x9d) record.name[data[16]] = 1;
  return 0;
}
