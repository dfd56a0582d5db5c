/* The life of a run in the fuzzing build: however the program ends it, the process goes on to the next. */
#include "runtime.h"
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define FUEL_PER_MICROSECOND 3000

/* Constructors and ifunc resolvers are instrumented too, and run before anything of ours. */
struct runtime __vf = {.fuel = INT64_MAX};
struct shared *vf_shared;
uintptr_t vf_stack_top;
static uint32_t early_complaint;

void *vf_pages(void *address, size_t size) {
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address ? MAP_FIXED_NOREPLACE : 0);
  void *memory = vf_mmap(address, size, PROT_READ | PROT_WRITE, flags, -1, 0);
  if (memory == MAP_FAILED) {
    static const char message[] = "vouchfuzz: cannot reserve address space; see ulimit -v and vm.overcommit_memory\n";
    vf_quit(write(STDERR_FILENO, message, sizeof message - 1) ? 1 : 2);
  }
  return memory;
}

void vf_finish(uint8_t outcome) {
  if (!__atomic_exchange_n(&__vf.running, false, __ATOMIC_RELAXED))
    vf_quit(1);
  if (vf_batch->per_fork) {
    /* A process that the program forked ends here too, but the run is its parent's. */
    if (getpid() == __vf.pid && vf_judge(outcome))
      vf_advance();
    vf_quit(0);
  }
  if (UNLIKELY(vf_loaded_more()))
    vf_complain(COMPLAINT_LOADS_LIBRARIES);
  if (vf_judge(outcome))
    vf_advance();
  _longjmp(__vf.finish, 1);
}

void __vf_out_of_fuel(void) { vf_finish(OUTCOME_SLOW); }

/* Places are told apart by their offset in a page, which does not depend on where the program was loaded. */
void vf_fail(const void *where) {
  __vf.run.failure = vf_mix(__vf.run.failure, (uintptr_t)where % PAGE);
  vf_finish(OUTCOME_CRASH);
}

/* A process that the program forked exits as usual, with its own status. */
static void on_exit_call(void) {
  if (!__vf.running || (vf_batch->per_fork && getpid() != __vf.pid))
    return;
  /* Unless libc's list of handlers is put back, the next exit() is a real one. */
  if (!vf_batch->per_fork && !__vf.has_exited) {
    __vf.has_exited = true;
    vf_learn_writes();
  }
  vf_finish(OUTCOME_DONE);
}

/* Registered before the program's own handlers and destructors, so that it runs after them. */
__attribute__((constructor(101))) static void catch_exit(void) { atexit(on_exit_call); }

static void cannot_restore(uint32_t complaint, uint32_t if_early) {
  if (!__vf.running && !vf_shared)
    early_complaint = if_early ?: early_complaint;
  else if (__vf.running && !vf_batch->per_fork)
    vf_complain(complaint);
}

static void on_fork(void) { cannot_restore(COMPLAINT_FORKS, COMPLAINT_NONE); }

INTERPOSED void _exit(int status) {
  on_exit_call();
  vf_quit(status);
}

INTERPOSED void _Exit(int status) { _exit(status); }

INTERPOSED int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*start)(void *), void *data) {
  cannot_restore(COMPLAINT_THREADS, COMPLAINT_EARLY_THREADS);
  __vf.threads = true;
  return ((typeof(&pthread_create))dlsym(RTLD_NEXT, "pthread_create"))(thread, attributes, start, data);
}

INTERPOSED void *mmap(void *address, size_t size, int protection, int flags, int descriptor, off_t offset) {
  void *memory = vf_mmap(address, size, protection, flags, descriptor, offset);
  if (memory != MAP_FAILED && __vf.running && __vf.mapping_count < MAPPINGS)
    __vf.mappings[__vf.mapping_count++] = (struct extent){(uintptr_t)memory, size, NULL};
  else if (memory != MAP_FAILED && (__vf.running || protection & PROT_WRITE))
    cannot_restore(COMPLAINT_OWN_MEMORY, COMPLAINT_OWN_MEMORY);
  return memory;
}

INTERPOSED void *mmap64(void *address, size_t size, int protection, int flags, int descriptor, off64_t offset) {
  return mmap(address, size, protection, flags, descriptor, offset);
}

/* A single thread has nothing to wait for, so its sleep is paid in fuel. */
static void sleep_for(uint64_t microseconds) {
  if (__vf.running && !__vf.threads)
    vf_charge(microseconds * FUEL_PER_MICROSECOND);
  else
    nanosleep(&(struct timespec){microseconds / 1000000, microseconds % 1000000 * 1000}, NULL);
}

INTERPOSED int usleep(useconds_t microseconds) { return sleep_for(microseconds), 0; }

INTERPOSED unsigned sleep(unsigned seconds) { return sleep_for(seconds * 1000000ull), 0; }

void vf_prepare(void) {
  if (!vf_heap_is_used() && !early_complaint)
    early_complaint = COMPLAINT_OWN_MEMORY;
  if (early_complaint && !vf_batch->per_fork)
    vf_complain(early_complaint);
  vf_shared = vf_map("VF_SHARED");
  /* What initialization ran has been reached, but is part of no run. */
  for (uint32_t line = 0; line < MIN(vf_shared->lines, LINES); line++)
    vf_shared->hits[line] += (uint8_t)__vf.counters[line];
  __builtin_memset(__vf.counters, 0, sizeof __vf.counters);
  vf_stack_top = (uintptr_t)__builtin_frame_address(0);
  vf_sort_objects();
  vf_catch_signals();
  pthread_atfork(on_fork, NULL, NULL);
  mprotect(__vf.guard_before, GUARD, PROT_NONE);
  mprotect(__vf.guard_after, GUARD, PROT_NONE);
  /* Nobody reads the output, and a buffer that is thrown away costs no system call. */
  setvbuf(stdout, malloc(BUFSIZ), _IOFBF, BUFSIZ);
  setvbuf(stderr, malloc(BUFSIZ), _IOFBF, BUFSIZ);
  __vf.tidy = !vf_is_harness;
  if (!vf_batch->per_fork)
    vf_snapshot();
}

static void undo_run(void) {
  vf_restore();
  for (; __vf.mapping_count; __vf.mapping_count--)
    munmap((void *)__vf.mappings[__vf.mapping_count - 1].start, __vf.mappings[__vf.mapping_count - 1].size);
  if (UNLIKELY(__vf.changed_signals))
    vf_reset_signals();
  if (__vf.tidy)
    vf_reset_files();
}

void vf_run(uint32_t input) {
  if (vf_batch->per_fork)
    __vf.pid = getpid();
  if (!__vf.batch_begun)
    vf_begin_batch();
  if (!_setjmp(__vf.finish)) {
    vf_begin(input);
    __vf.running = true;
    vf_finish(vf_call(input) == -1 ? OUTCOME_IGNORED : OUTCOME_DONE);
  }
  undo_run();
}

void vf_rest(void) {
  vf_learn_writes();
  undo_run();
  vf_release_heap();
  __vf.batch_begun = false;
}

/* For a harness's own mutator to call on what it has decoded, which Python never sees. */
EXPORTED size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity) {
  uint64_t random = __vf.run.witness = vf_mix(__vf.run.witness + vf_batch->seed, __vf.run.input + 1);
  size_t at = (random >> 32) % (size + 1);
  if (size < capacity && (at == size || random % 8 == 0))
    __builtin_memmove(data + at + 1, data + at, size++ - at);
  if (at < size && random % 8 == 1)
    __builtin_memmove(data + at, data + at + 1, --size - at);
  else if (at < size)
    data[at] = random >> 8;
  return size;
}
