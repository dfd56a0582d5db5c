/* The checks at targets. Each trips where a sanitizer would report, and otherwise measures the headroom left. */
#include "runtime.h"
#include <string.h>

/* Linux maps nothing below this, so a small offset from a null pointer is still a null dereference. */
#define NULL_PAGES (1 << 16)
/* ASan's smallest red zone. An access that lands further out may fall in another object and go unseen. */
#define RED_ZONE 16
/* A sanitizer build's frames are many times larger than these, and its stack is 8 MiB. */
#define DEEP_STACK (128 << 10)
#define WHOLE_STACK (8 << 20)
#define WITNESSED_BYTES 64
#define CHECK_FUEL 12

static uint64_t magnitude(int64_t value) { return value < 0 ? -(uint64_t)value : (uint64_t)value; }

/* Counts the call, and tells whether it is the focus's own, made in the focus's states. */
static bool is_focused(uint32_t probe) {
  vf_shared->calls[probe]++;
  __vf.fuel -= CHECK_FUEL;
  return __vf.armed.checks[probe] >= FIRST_SLOT && vf_in_state();
}

static void trip(uint32_t probe, bool focused, uint16_t faults) {
  struct run *run = &__vf.run;
  if (focused && faults & vf_shared->focus.faults)
    run->tripped = true;
  if (faults & vf_shared->wanted[probe] && run->trip_count < TRIPS) {
    uint32_t known = 0;
    while (known < run->trip_count && __vf.trips[known] != probe)
      known++;
    if (known == run->trip_count)
      __vf.trips[run->trip_count++] = probe;
  }
  if (faults & vf_shared->fatal[probe])
    vf_finish(OUTCOME_IGNORED);
}

/* Least just past the edge, and growing both further out, where it is odd, and into the object, where it is even. */
static uint64_t from_edge(int64_t room) { return room >= 0 ? 2 * (uint64_t)room + 2 : magnitude(room) / RED_ZONE * 2 + 1; }

static void check_bounds(uint32_t probe, bool focused, bool measured, uint32_t lane, int64_t offset, uint64_t size,
                         uint64_t total) {
  int64_t after = total - (uint64_t)offset - MIN(size, 1ull << 62);
  if (measured && vf_shared->focus.faults & FAULT_BOUNDS) {
    /* A long access starts inside the object and crosses its edge, however far it goes. */
    bool crosses = after < 0 && offset >= 0 && (uint64_t)offset <= total;
    vf_measure(__vf.armed.checks[probe], 2 * lane, from_edge(crosses ? -1 : after));
    vf_measure(__vf.armed.checks[probe], 2 * lane + 1, from_edge(offset));
    if (UNLIKELY(__vf.armed.tracing)) {
      vf_log_limit(offset, total);
      vf_log_limit(size, total - (uint64_t)offset + 1);
      vf_log_limit(total, (uint64_t)offset + size - 1);
    }
  }
  if (UNLIKELY(offset < 0 || after < 0))
    trip(probe, focused, FAULT_BOUNDS);
}

/* A size of 0 is a pointer that is only handed on. */
void __vf_on_access(uint32_t probe, uint32_t lane, const char *base, const char *address, uint64_t size) {
  bool focused = is_focused(probe);
  struct extent found;
  /* Many functions take a null pointer, and one that does not will crash on it. */
  if (UNLIKELY((uintptr_t)base < NULL_PAGES))
    return size || (focused && vf_shared->focus.faults == FAULT_NULL) ? trip(probe, focused, FAULT_NULL) : (void)0;
  if (!vf_object((uintptr_t)base, &found))
    return size ? (void)0 : trip(probe, focused, FAULT_INTERIOR);
  if (focused)
    vf_used(found.object);
  bool bound = focused && vf_is_bound(found.object);
  if (UNLIKELY(found.object && found.object->freed))
    return trip(probe, bound, FAULT_FREED);
  if (!size && (!found.object || (uintptr_t)address != found.start))
    trip(probe, focused, FAULT_INTERIOR);
  check_bounds(probe, focused, bound && size, lane, (uintptr_t)address - found.start, size, found.size);
}

void __vf_on_span(uint32_t probe, uint32_t lane, int64_t offset, uint64_t size, uint64_t total) {
  bool focused = is_focused(probe);
  check_bounds(probe, focused, focused, lane, offset, size, total);
}

void __vf_on_string(uint32_t probe, const char *to, const char *from, uint32_t appends) {
  if ((uintptr_t)to >= NULL_PAGES && (uintptr_t)from >= NULL_PAGES)
    __vf_on_access(probe, 0, to, to + (appends ? strlen(to) : 0), strlen(from) + 1);
}

void __vf_on_divisor(uint32_t probe, int64_t divisor) {
  bool focused = is_focused(probe);
  if (focused)
    vf_measure(__vf.armed.checks[probe], 0, magnitude(divisor));
  if (UNLIKELY(__vf.armed.tracing))
    vf_log_limit(divisor, 0);
  if (!divisor)
    trip(probe, focused, FAULT_ZERO);
}

void __vf_on_arithmetic(uint32_t probe, uint32_t operation, uint32_t bits, int64_t left, int64_t right) {
  bool focused = is_focused(probe), shifts = operation == ARITHMETIC_SHIFT_LEFT || operation == ARITHMETIC_SHIFT_RIGHT;
  __int128 a = left, most = ((__int128)1 << (bits - 1)) - 1;
  __int128 exact = operation == ARITHMETIC_ADD          ? a + right
                   : operation == ARITHMETIC_SUBTRACT   ? a - right
                   : operation == ARITHMETIC_MULTIPLY   ? a * right
                   : operation == ARITHMETIC_SHIFT_LEFT ? a * ((__int128)1 << (right & 63))
                   : operation == ARITHMETIC_DIVIDE     ? a / (right ?: 1)
                                                        : 0;
  __int128 room[] = {most - exact, exact + most + 1, shifts ? (__int128)bits - 1 - right : most, shifts ? right : most};
  bool overflows = operation == ARITHMETIC_SHIFT_LEFT && left < 0;
  for (uint32_t side = 0; side < CHANNELS; side++) {
    overflows |= room[side] < 0;
    /* Channel 0 is the divisor's in a division. Wide results are scaled to fit a slot. */
    if (focused && operation != ARITHMETIC_DIVIDE && (side < 2 || shifts))
      vf_measure(__vf.armed.checks[probe], side,
                 room[side] < 0 ? 0 : 1 + (uint64_t)MIN(room[side] >> (side < 2 && bits > 32 ? 32 : 0), FAR));
  }
  if (focused && UNLIKELY(__vf.armed.tracing)) {
    vf_log_limit(left, operation == ARITHMETIC_DIVIDE ? -most - 1 : most);
    vf_log_limit(right, shifts ? bits : operation == ARITHMETIC_DIVIDE ? -1 : most);
  }
  if (overflows)
    trip(probe, focused, FAULT_OVERFLOW);
}

/* The witness differs between two fills of new memory only if a flagged value really was never written. */
void __vf_on_value(uint32_t probe, uint64_t value) {
  bool focused = is_focused(probe);
  if (__vf.armed.checks[probe] >= FIRST_SLOT)
    __vf.run.witness = vf_mix(__vf.run.witness + 1, value);
  if ((uint8_t)value == __vf.fill)
    trip(probe, focused, FAULT_UNWRITTEN);
}

void __vf_on_memory(uint32_t probe, const uint8_t *address) {
  struct extent found;
  if (vf_object((uintptr_t)address, &found))
    for (int i = 0; i < WITNESSED_BYTES && (uintptr_t)(address + i) < found.start + found.size; i++)
      __vf_on_value(probe, address[i]);
}

void __vf_on_assertion(uint32_t probe) { trip(probe, is_focused(probe), FAULT_ASSERTION); }

void __vf_on_depth(uint32_t probe) {
  bool focused = is_focused(probe);
  uint64_t used = vf_stack_top - (uintptr_t)__builtin_frame_address(0);
  if (used >= WHOLE_STACK)
    return;
  if (focused)
    vf_measure(__vf.armed.checks[probe], 0, WHOLE_STACK - used);
  if (used > DEEP_STACK)
    trip(probe, focused, FAULT_DEPTH);
}
