/* The fuzzing build's runtime. The generated layout is included first. */
#pragma once
#include "driver.h"
#include <setjmp.h>

/* Takes the place of libc's function in every loaded object, unless the program defines its own. */
#define INTERPOSED __attribute__((weak)) EXPORTED
#define PAGE 4096
/* A run-away write through the program's own globals meets this before it meets our state. */
#define GUARD (4 * PAGE)
/* Only a site that matches a further frame of some pattern is pushed. */
#define STACK (PATTERNS * 16 + 1)
#define LOCALS 64
#define MAPPINGS 256
#define UNSET INT64_MIN

/* Types that no program uses, so that the optimizer knows that a probe changes none of the program's values. */
typedef unsigned _BitInt(8) counter_t;
typedef _BitInt(64) wide_t;

/* A heap object's tag: how many states of the focus it has been through, or that it is about to leak. */
#define TAG_LOST 0xff

struct object {
  uint32_t size, next_freed;
  uint8_t freed, tag;
};

struct extent {
  uintptr_t start;
  uint64_t size;
  struct object *object;
};

struct frame {
  uintptr_t stack_pointer;
  uint32_t site;
  uint8_t matched[PATTERNS];
};

/* What one run has seen so far. */
struct run {
  uint8_t reached, depth, passed_cut, wrong_cut, tripped, in_state;
  uint16_t refused;
  uint32_t frames, locals, trip_count, failing_matches, lost, input;
  uint64_t witness, measured, failure, live_bytes;
  struct object *newest_bound;
};

/* All that outlives a run. It is the one stretch of writable data that is never restored. */
struct __attribute__((aligned(PAGE))) runtime {
  char guard_before[GUARD];
  counter_t counters[COUNTERS];
  wide_t fuel;
  wide_t values[VARIABLES];
  struct armed armed;
  uint8_t fill;
  bool running, batch_begun, threads, tidy, has_exited;
  int pid;
  uint32_t changed_signals;
  struct run run;
  uint32_t trips[TRIPS];
  uint32_t chunks[COUNTERS / 16 + 1];
  uint32_t best[SLOTS][CHANNELS];
  struct frame stack[STACK];
  struct extent locals[LOCALS];
  struct extent mappings[MAPPINGS];
  uint32_t mapping_count;
  uint8_t logged[COMPARES];
  uint16_t last_logged[COMPARES];
  uint64_t logged_hashes[4 * OPERANDS];
  jmp_buf finish;
  char guard_after[GUARD] __attribute__((aligned(PAGE)));
};

extern struct runtime __vf EXPORTED;

/* The probes that instrumented code calls. Those in inline.c test whether theirs is armed, then call these. */
#pragma GCC visibility push(default)
_Noreturn void __vf_out_of_fuel(void);
void __vf_on_cut(uint32_t probe);
void __vf_on_enter(uint32_t probe);
void __vf_on_leave(uint32_t probe);
void __vf_on_arrive(void);
void __vf_on_compare(uint32_t probe, uint64_t left, uint64_t right, uint32_t width);
void __vf_on_switch(uint32_t probe, uint64_t value, uint32_t width);
void __vf_on_texts(uint32_t probe, const char *left, const char *right, uint64_t most, uint32_t terminated);
void __vf_on_call(uint32_t probe, const void *function);
void __vf_on_access(uint32_t probe, uint32_t lane, const char *base, const char *address, uint64_t size);
void __vf_on_span(uint32_t probe, uint32_t lane, int64_t offset, uint64_t size, uint64_t total);
void __vf_on_string(uint32_t probe, const char *to, const char *from, uint32_t appends);
void __vf_on_divisor(uint32_t probe, int64_t divisor);
void __vf_on_arithmetic(uint32_t probe, uint32_t operation, uint32_t bits, int64_t left, int64_t right);
void __vf_on_value(uint32_t probe, uint64_t value);
void __vf_on_memory(uint32_t probe, const uint8_t *address);
void __vf_on_assertion(uint32_t probe);
void __vf_on_depth(uint32_t probe);
void __vf_on_local(const void *start, uint64_t size);
void __vf_global(const void *start, uint64_t size);
void __vf_function(const void *start, uint32_t function);
#pragma GCC visibility pop

#pragma GCC visibility push(hidden)

/* process.c */
extern struct shared *vf_shared;
extern uintptr_t vf_stack_top;
_Noreturn void vf_finish(uint8_t outcome);
_Noreturn void vf_fail(const void *where);
void *vf_pages(void *address, size_t size);

/* signals.c */
void vf_catch_signals(void);
bool vf_learn_signals(void);
void vf_reset_signals(void);

/* judge.c */
void vf_begin_batch(void);
void vf_begin(uint32_t input);
bool vf_judge(uint8_t outcome);

/* restore.c */
void vf_watch(void *start, size_t size);
void vf_snapshot(void);
void vf_restore(void);
bool vf_learn_writes(void);
bool vf_loaded_more(void);

/* heap.c */
bool vf_heap_object(uintptr_t address, struct extent *found);
void vf_watch_heap(void);
void vf_release_heap(void);
bool vf_heap_is_used(void);
uint64_t vf_live_bytes(void);

/* objects.c */
bool vf_object(uintptr_t address, struct extent *found);
int64_t vf_function_at(uintptr_t address);
void vf_sort_objects(void);

/* states.c */
bool vf_in_state(void);
bool vf_is_bound(const struct object *object);
void vf_used(const struct object *object);
bool vf_must_fail(void);
void vf_allocated(struct object *object);
void vf_freed(struct object *object);

/* operands.c */
void vf_log_limit(int64_t value, int64_t limit);

#pragma GCC visibility pop

static inline void vf_charge(uint64_t cost) {
  if (UNLIKELY((__vf.fuel -= MIN(cost, 1ull << 60)) < 0))
    __vf_out_of_fuel();
}

static inline uint64_t vf_mix(uint64_t hash, uint64_t value) {
  hash = (hash ^ value) * 0x9e3779b97f4a7c15;
  return hash ^ hash >> 29;
}

/* Notes how near the probe in a slot of the focus came, unless this run was nearer before. */
static inline void vf_measure(uint8_t armed, uint32_t channel, uint64_t distance) {
  uint32_t slot = (armed - FIRST_SLOT) % SLOTS, *best = __vf.best[slot];
  if (!(__vf.run.measured >> slot & 1)) {
    __vf.run.measured |= 1ull << slot;
    __builtin_memset(best, 0xff, sizeof __vf.best[slot]);
  }
  best[channel] = MIN(best[channel], MIN(distance, FAR - 1));
}
