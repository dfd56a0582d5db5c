/* The `main` of an LLVMFuzzerTestOneInput harness: it runs each file that is named, or else standard input.
 *
 * It is compiled twice, into two members of the engine archive, so that a program with a `main` of its own can
 * still take LLVMFuzzerMutate from it. */

#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef VF_MUTATE_ONLY

/* Only custom mutators call this, and replaying an input calls no mutator. */
__attribute__((weak)) size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size) {
  (void)data;
  return size < max_size ? size : max_size;
}

#else

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
__attribute__((weak)) int LLVMFuzzerInitialize(int *argc, char ***argv);

/* Its presence says that `main` is this one. */
__attribute__((used, retain)) const char vf_standalone = 1;

/* Room for most inputs; it doubles for a longer one. */
#define FIRST_CAPACITY ((size_t)1 << 16)

static void fail(const char *name) {
  perror(name);
  exit(2);
}

static uint8_t *map(size_t size, const char *name) {
  uint8_t *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) fail(name);
  return memory;
}

/* The copy is the only heap block that we make, and has the input's exact size, so a read past its end is seen. */
static void run(int descriptor, const char *name) {
  if (descriptor < 0) fail(name);
  size_t size = 0, capacity = FIRST_CAPACITY;
  uint8_t *buffer = map(capacity, name);
  for (ssize_t count; (count = read(descriptor, buffer + size, capacity - size)) != 0;) {
    if (count < 0) fail(name);
    size += (size_t)count;
    if (size < capacity) continue;
    uint8_t *larger = memcpy(map(2 * capacity, name), buffer, size);
    munmap(buffer, capacity);
    buffer = larger;
    capacity *= 2;
  }
  if (descriptor != STDIN_FILENO) close(descriptor);

  uint8_t *data = malloc(size);
  if (size && !data) fail(name);
  if (size) memcpy(data, buffer, size);
  munmap(buffer, capacity);
  LLVMFuzzerTestOneInput(data, size);
  free(data);
}

int main(int argc, char **argv) {
  if (LLVMFuzzerInitialize) LLVMFuzzerInitialize(&argc, &argv);
  int files = 0;
  for (int i = 1; i < argc; i++) {
    if (argv[i][0] == '-') continue; /* an option for libFuzzer or for LLVMFuzzerInitialize */
    run(open(argv[i], O_RDONLY), argv[i]);
    files++;
  }
  if (!files) run(STDIN_FILENO, "standard input");
  return 0;
}

#endif
