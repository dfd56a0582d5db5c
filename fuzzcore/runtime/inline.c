/* The part of each probe that is inlined into the program. An unarmed probe costs a test and a branch not taken. */
#include "runtime.h"

#define PROBE __attribute__((always_inline)) void
/* Reads through a type of our own, so that the optimizer may keep a test out of a loop. */
#define IF_ARMED(flag) if (UNLIKELY(*(const counter_t *)&__vf.armed.flag))
/* Copying and filling move about this many bytes in the time of one operation. */
#define BYTES_PER_FUEL 8

PROBE __vf_edge(uint32_t counter) { __vf.counters[counter]++; }

PROBE __vf_line(uint32_t counter) { __vf.counters[counter] = 1; }

PROBE __vf_fuel(uint64_t cost) { vf_charge(cost); }

PROBE __vf_bytes(uint64_t size) { vf_charge(size / BYTES_PER_FUEL); }

PROBE __vf_variable(uint32_t probe, int64_t value) { __vf.values[probe] = value; }

PROBE __vf_cut(uint32_t probe) { IF_ARMED(cuts[probe]) __vf_on_cut(probe); }

PROBE __vf_enter(uint32_t probe) { IF_ARMED(sites[probe]) __vf_on_enter(probe); }

PROBE __vf_leave(uint32_t probe) { IF_ARMED(sites[probe]) __vf_on_leave(probe); }

/* A function notes the frames at its entry, and goes back to them when a longjmp or an exception comes back to it. */
__attribute__((always_inline)) uint32_t __vf_frames(void) { return __vf.run.frames; }

PROBE __vf_rewind(uint32_t frames) { __vf.run.frames = MIN(__vf.run.frames, frames); }

PROBE __vf_arrive(uint32_t probe) { IF_ARMED(arrivals[probe]) __vf_on_arrive(); }

PROBE __vf_compare(uint32_t probe, uint64_t left, uint64_t right, uint32_t width) {
  IF_ARMED(compares[probe]) __vf_on_compare(probe, left, right, width);
}

PROBE __vf_switch(uint32_t probe, uint64_t value, uint32_t width) {
  IF_ARMED(compares[probe]) __vf_on_switch(probe, value, width);
}

PROBE __vf_texts(uint32_t probe, const char *left, const char *right, uint64_t most, uint32_t terminated) {
  IF_ARMED(compares[probe]) __vf_on_texts(probe, left, right, most, terminated);
}

PROBE __vf_call(uint32_t probe, const void *function) { IF_ARMED(tracing) __vf_on_call(probe, function); }

PROBE __vf_access(uint32_t probe, uint32_t lane, const char *base, const char *address, uint64_t size) {
  IF_ARMED(checks[probe]) __vf_on_access(probe, lane, base, address, size);
}

PROBE __vf_span(uint32_t probe, uint32_t lane, int64_t offset, uint64_t size, uint64_t total) {
  IF_ARMED(checks[probe]) __vf_on_span(probe, lane, offset, size, total);
}

PROBE __vf_string(uint32_t probe, const char *to, const char *from, uint32_t appends) {
  IF_ARMED(checks[probe]) __vf_on_string(probe, to, from, appends);
}

PROBE __vf_divisor(uint32_t probe, int64_t divisor) { IF_ARMED(checks[probe]) __vf_on_divisor(probe, divisor); }

PROBE __vf_arithmetic(uint32_t probe, uint32_t operation, uint32_t bits, int64_t left, int64_t right) {
  IF_ARMED(checks[probe]) __vf_on_arithmetic(probe, operation, bits, left, right);
}

PROBE __vf_value(uint32_t probe, uint64_t value) { IF_ARMED(checks[probe]) __vf_on_value(probe, value); }

PROBE __vf_memory(uint32_t probe, const uint8_t *address) { IF_ARMED(checks[probe]) __vf_on_memory(probe, address); }

PROBE __vf_assertion(uint32_t probe) { IF_ARMED(checks[probe]) __vf_on_assertion(probe); }

PROBE __vf_depth(uint32_t probe) { IF_ARMED(checks[probe]) __vf_on_depth(probe); }

PROBE __vf_local(const void *start, uint64_t size) { IF_ARMED(locals) __vf_on_local(start, size); }

/* The optimizer removes the fill of a scalar that is written before it is read, so that one needs no test. */
PROBE __vf_fill(void *start, uint64_t size) {
  if (size <= sizeof(uint64_t) || __vf.armed.fill)
    __builtin_memset(start, __vf.fill, size);
}
