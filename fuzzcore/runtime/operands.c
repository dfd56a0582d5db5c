/* Comparisons: their operands when a run is traced, and how close they came to equal where one blocks the focus. */
#include "runtime.h"
#include <string.h>

/* A comparison in a loop logs this many distinct pairs, and then its latest, which is often the one that failed. */
#define PER_PROBE 24
#define HASHES (sizeof __vf.logged_hashes / sizeof *__vf.logged_hashes)

static struct operand *new_entry(uint32_t probe, uint8_t kind, uint64_t hash) {
  hash = vf_mix(hash, (uint64_t)probe << 8 | kind);
  uint64_t *known = &__vf.logged_hashes[hash % HASHES];
  if (*known == hash || vf_shared->operand_count >= OPERANDS)
    return NULL;
  *known = hash;
  uint32_t position = vf_shared->operand_count;
  if (kind != LOGGED_CALL) {
    /* Limits are counted in the last place of the table, which no comparison has. */
    uint32_t owner = kind == LOGGED_LIMIT ? COMPARES - 1 : probe;
    if (__vf.logged[owner] == PER_PROBE)
      position = __vf.last_logged[owner] % OPERANDS;
    else
      __vf.logged[owner]++;
    __vf.last_logged[owner] = position;
  }
  vf_shared->operand_count += position == vf_shared->operand_count;
  struct operand *entry = &vf_shared->operands[position];
  entry->probe = probe;
  entry->kind = kind;
  return entry;
}

static void log_integers(uint32_t probe, uint8_t kind, uint64_t left, uint64_t right, uint32_t width) {
  struct operand *entry = new_entry(probe, kind, vf_mix(vf_mix(1, left), right));
  if (entry) {
    entry->left = left;
    entry->right = right;
    entry->width = width;
  }
}

void vf_log_limit(int64_t value, int64_t limit) { log_integers(0, LOGGED_LIMIT, value, limit, sizeof value); }

static bool is_measured(uint8_t armed) {
  return armed >= FIRST_SLOT + STATE_SLOTS || (armed >= FIRST_SLOT && vf_in_state());
}

/* Below, above and equal are channels of their own, so the first run on each side is a new best. */
void __vf_on_compare(uint32_t probe, uint64_t left, uint64_t right, uint32_t width) {
  uint8_t armed = __vf.armed.compares[probe];
  if (is_measured(armed)) {
    unsigned unused = 64 - 8 * width;
    int64_t difference = (int64_t)((left - right) << unused) >> unused;
    uint64_t gap = difference < 0 ? -(uint64_t)difference : (uint64_t)difference;
    /* Large gaps count by their leading bits, so that they fit a slot and still shrink in order. */
    unsigned dropped = gap >> 16 ? 48 - __builtin_clzll(gap) : 0;
    vf_measure(armed, difference < 0 ? 0 : difference > 0 ? 1 : 2, (dropped << 16) + (gap >> dropped));
    vf_measure(armed, 3, __builtin_popcountll((left ^ right) << unused));
  }
  if (__vf.armed.tracing)
    log_integers(probe, LOGGED_INTEGERS, left, right, width);
}

void __vf_on_switch(uint32_t probe, uint64_t value, uint32_t width) {
  if (__vf.armed.tracing)
    log_integers(probe, LOGGED_SWITCH, value, 0, width);
}

void __vf_on_texts(uint32_t probe, const char *left, const char *right, uint64_t most, uint32_t terminated) {
  if (!most)
    return;
  most = MIN(most, TEXT);
  size_t sizes[] = {terminated ? strnlen(left, most) : most, terminated ? strnlen(right, most) : most};
  uint64_t hash = sizes[0] << 8 | sizes[1], unlike = 8 * (sizes[0] + sizes[1] - 2 * MIN(sizes[0], sizes[1]));
  for (size_t i = 0; i < MIN(sizes[0], sizes[1]); i++) {
    unlike += __builtin_popcount((uint8_t)(left[i] ^ right[i]));
    hash = vf_mix(hash, (uint8_t)left[i] << 8 | (uint8_t)right[i]);
  }
  if (is_measured(__vf.armed.compares[probe]))
    vf_measure(__vf.armed.compares[probe], 0, unlike);
  struct operand *entry = __vf.armed.tracing && unlike ? new_entry(probe, LOGGED_TEXTS, hash) : NULL;
  if (entry) {
    memcpy(entry->texts[0], left, entry->left = sizes[0]);
    memcpy(entry->texts[1], right, entry->right = sizes[1]);
  }
}

void __vf_on_call(uint32_t probe, const void *function) {
  int64_t callee = vf_function_at((uintptr_t)function);
  if (callee >= 0)
    log_integers(probe, LOGGED_CALL, callee, 0, 0);
}
