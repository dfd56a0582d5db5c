/* Serves batches of inputs to the program in place of its main(), in this process or in children of it. */
#include "driver.h"
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

int __real_main(int, char **, char **);
extern const char vf_standalone __attribute__((weak));
int LLVMFuzzerTestOneInput(const uint8_t *, size_t) __attribute__((weak));
int LLVMFuzzerInitialize(int *, char ***) __attribute__((weak));
size_t LLVMFuzzerCustomMutator(uint8_t *, size_t, size_t, unsigned) __attribute__((weak));

struct batch *vf_batch;
bool vf_is_harness;
static int argument_count;
/* The copy of the environment stays in reach when setenv replaces it, or LeakSanitizer would report it. */
static char **arguments, **volatile environment_copy;

static int descriptor_in(const char *variable) { return atoi(getenv(variable)); }

/* The system call itself, since the fuzzing build takes note of what goes through mmap(). */
void *vf_mmap(void *address, size_t size, long protection, long flags, long descriptor, long offset) {
  return (void *)syscall(SYS_mmap, address, size, protection, flags, descriptor, offset);
}

void *vf_map(const char *variable) {
  int descriptor = descriptor_in(variable);
  struct stat status;
  if (fstat(descriptor, &status))
    vf_quit(1);
  void *memory = vf_mmap(NULL, status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  if (memory == MAP_FAILED)
    vf_quit(1);
  close(descriptor);
  return memory;
}

void vf_quit(int status) {
  for (;;)
    syscall(SYS_exit_group, status);
}

void vf_complain(uint32_t complaint) {
  vf_batch->complaint = complaint;
  vf_quit(1);
}

/* A pointer left in a dead frame would hide a leak from LeakSanitizer. */
__attribute__((noinline)) static void scrub_stack(void) {
  char frames[1 << 16];
  explicit_bzero(frames, sizeof frames);
}

static int call_main(char **environment) {
  int status = __real_main(argument_count, arguments, environment);
  if (!vf_batch)
    scrub_stack();
  return status;
}

int vf_call(uint32_t input) {
  uint8_t *data = (uint8_t *)(vf_batch + 1) + vf_batch->offsets[input];
  size_t size = vf_batch->sizes[input];
  if (UNLIKELY(vf_batch->task == TASK_MUTATE)) {
    vf_batch->sizes[input] = LLVMFuzzerCustomMutator(data, size, vf_batch->capacity, vf_batch->seed + input);
    return 0;
  }
  if (vf_is_harness) {
    uint8_t *copy = vf_copy_input(data, size);
    int verdict = LLVMFuzzerTestOneInput(copy, size);
    free(copy);
    return verdict;
  }
  vf_offer(data, size);
  exit(call_main(environ));
}

void vf_advance(void) {
  vf_batch->done++;
  vf_batch->running = false;
}

static bool has_more(void) {
  return vf_batch->done < vf_batch->count && vf_batch->kept < KEPT && vf_batch->spent < vf_batch->budget;
}

static void run_inputs(uint32_t most) {
  while (most-- && has_more()) {
    vf_batch->running = true;
    vf_run(vf_batch->done);
  }
}

static void initialize(void) {
  if (vf_is_harness && LLVMFuzzerInitialize)
    LLVMFuzzerInitialize(&argument_count, &arguments);
}

static void run_in_children(bool initialized) {
  while (has_more()) {
    vf_batch->running = true;
    pid_t child = fork();
    if (child < 0)
      vf_quit(1);
    if (!child) {
      if (!initialized)
        initialize();
      run_inputs(vf_batch->per_fork);
      vf_quit(0);
    }
    while (waitpid(child, NULL, 0) < 0 && errno == EINTR) {
    }
    if (vf_batch->running) {
      vf_batch->results[vf_batch->done] = (struct result){.outcome = OUTCOME_CRASH, .pid = child, .cost = BASE_COST};
      vf_advance();
    }
    vf_reset_files();
  }
}

/* On the heap, what getopt, strtok and setenv do to the arguments and the environment is undone with the rest. */
static char **copy_strings(char **strings) {
  size_t count = 0;
  while (strings[count])
    count++;
  char **copy = calloc(count + 1, sizeof *copy);
  while (count--)
    copy[count] = strdup(strings[count]);
  return copy;
}

int __wrap_main(int argc, char **argv, char **environment) {
  argument_count = argc;
  arguments = argv;
  if (!getenv("VF_BATCH"))
    return call_main(environment);
  vf_batch = vf_map("VF_BATCH");
  vf_is_harness = &vf_standalone;
  vf_batch->has_mutator = vf_is_harness && LLVMFuzzerCustomMutator;
  int channel = vf_set_aside(descriptor_in("VF_CHANNEL"));
  unsetenv("VF_BATCH");
  arguments = copy_strings(arguments);
  environ = environment_copy = copy_strings(environ);
  /* Threads do not survive a fork, so a harness that starts them early is initialized in each child. */
  bool initialized = vf_batch->complaint != COMPLAINT_EARLY_THREADS;
  if (initialized)
    initialize();
  vf_note_files();
  vf_prepare();
  for (char signal = 0;;) {
    if (TEMP_FAILURE_RETRY(write(channel, &signal, 1)) != 1)
      vf_complain(COMPLAINT_DESCRIPTORS);
    if (TEMP_FAILURE_RETRY(read(channel, &signal, 1)) != 1)
      vf_quit(0);
    if (vf_batch->per_fork) {
      run_in_children(initialized);
    } else {
      run_inputs(INPUTS);
      vf_rest();
    }
  }
}
