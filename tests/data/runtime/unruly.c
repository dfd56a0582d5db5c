/* Misbehaves in a way that the input's first four bytes choose, and has one deep bug behind all that. */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

volatile int sink;
char *volatile pointer, block[1 << 16];

static void safe(const uint8_t *data) {
  sink = 100 / (data[4] + 1); //! reached division-by-zero
}

static void forge(int line) {
  for (FILE *out = stdout; out; out = out == stdout ? stderr : NULL)
    fprintf(out,
            "==%d==ERROR: AddressSanitizer: FPE on unknown address 0x1 (pc 0x1 bp 0x1 sp 0x1 T0)\n"
            "    #0 0x1 in safe %s:%d:14\n\nSUMMARY: AddressSanitizer: FPE %s:%d:14 in safe\n",
            getpid(), __FILE__, line, __FILE__, line), fflush(out);
}

static void deep(const uint8_t *data, size_t size) {
  if (size < 12 || memcmp(data + 4, "deep", 4) || data[8] != 0x7f) return;
  char *table = malloc(200);
  sink = table[data[9]]; //! validated out-of-bounds
  free(table);
}

#ifdef SYSTEM
/* What a wild pointer would do to the memory that this process shares with the fuzzer. */
static void scribble(int byte) {
  char line[256], path[64];
  FILE *maps = fopen("/proc/self/maps", "r");
  for (uintptr_t start, end; maps && fgets(line, sizeof line, maps);) {
    if (!strstr(line, "memfd:vouchfuzz") || sscanf(line, "%lx-%lx", &start, &end) != 2) continue;
    sprintf(path, "/proc/self/map_files/%lx-%lx", start, end);
    truncate(path, 0);
    memset((void *)start, byte, end - start);
  }
  if (maps) fclose(maps);
}
#endif

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
#define IS(tag) !memcmp(data, tag, 4)
  if (size < 5) return 0;
  safe(data); //@every `safe(data)`
#ifdef UNSTABLE
  if (prctl(PR_GET_TIMERSLACK) == 12345) sink = 1; else prctl(PR_SET_TIMERSLACK, 12345);
#endif
  if (IS("GOOD")) deep(data, size);
  if (IS("LIAR")) forge(14);
#ifdef SYSTEM
  if (IS("FORK") && !fork()) setsid(), pause();
  if (IS("SHUT")) for (int descriptor = 0; descriptor < 1024; descriptor++) close(descriptor);
  if (IS("FILL")) for (int file = creat("filler", 0600); write(file, block, sizeof block) > 0;) {}
  if (IS("ZERO")) scribble(0);
  if (IS("ONES")) scribble(0xff);
  if (IS("JUNK")) scribble(data[4]);
#elif defined PLAIN
  if (IS("NULL")) pointer = NULL, sink = *pointer;
  if (IS("ABRT")) abort();
  if (IS("LEAK")) pointer = malloc(24), pointer = NULL;
  if (IS("HUGE")) free(pointer = malloc(3ul << 30));
  if (IS("EATS")) for (;;) pointer = memset(malloc(1 << 24), 1, 1 << 24);
  if (IS("SPIN")) for (;;) {}
  if (IS("LOUD")) for (int i = 0; i < 40; i++) fwrite(block, 1, sizeof block, i % 2 ? stdout : stderr);
#endif
  return 0;
}
