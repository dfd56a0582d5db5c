/* Decides after each run whether it showed anything new, and hands the few that did to Python. */
#include "runtime.h"
#include <string.h>

#define FOCUS (&vf_shared->focus)
#define LANES 16
/* A run is cheaper when it costs half as much as the cheapest through the same edge. Levels are half powers of two. */
#define CHEAPER_LEVELS 2
/* A true alarm is nearly always confirmed the first time, so the next is not raised at once. */
#define FIRST_WAIT 4

typedef uint8_t lanes __attribute__((vector_size(LANES), aligned(1), may_alias));
typedef uint64_t words __attribute__((vector_size(LANES), aligned(1), may_alias));

struct verdict {
  uint32_t news, chunk_count;
  uint64_t variables, closer[CHANNELS];
  uint8_t outcome, level;
  bool furthest;
  uint32_t *chunks;
};

static uint8_t *const counters = (uint8_t *)__vf.counters;

static bool any(lanes vector) { return ((words)vector)[0] | ((words)vector)[1]; }

static lanes at(const uint8_t *table, uint32_t offset) { return *(const lanes *)(table + offset); }

void vf_begin_batch(void) {
  struct armed *armed = &__vf.armed;
  *armed = FOCUS->armed;
  armed->tracing = vf_batch->task == TASK_TRACE;
  for (uint32_t i = 0; i < CHECKS; i++)
    armed->checks[i] = armed->checks[i] ?: vf_shared->passive[i] || (armed->tracing && vf_shared->wanted[i]);
  for (uint32_t i = 0; armed->tracing && i < COMPARES; i++)
    armed->compares[i] = armed->compares[i] ?: PASSIVE;
  if (vf_batch->task == TASK_MUTATE)
    memset(armed, 0, sizeof *armed);
  __vf.fill = vf_shared->fill;
  __vf.batch_begun = true;
}

void vf_begin(uint32_t input) {
  __vf.run = (struct run){.input = input, .live_bytes = vf_live_bytes()};
  __vf.fuel = vf_batch->fuel;
  for (uint32_t i = 0; i < MIN(FOCUS->variable_count, FOCUS_VARIABLES); i++)
    __vf.values[FOCUS->variables[i].probe % VARIABLES] = UNSET;
  if (UNLIKELY(__vf.armed.tracing)) {
    vf_shared->operand_count = 0;
    memset(__vf.logged, 0, sizeof __vf.logged);
    memset(__vf.logged_hashes, 0, sizeof __vf.logged_hashes);
  }
}

static uint32_t list_chunks(uint32_t *chunks) {
  uint32_t count = 0, end = MIN(vf_shared->counters, COUNTERS);
  for (uint32_t line = 0; line < end; line += 4 * LANES) {
    if (!any(at(counters, line) | at(counters, line + LANES) | at(counters, line + 2 * LANES) |
             at(counters, line + 3 * LANES)))
      continue;
    for (uint32_t offset = line; offset < line + 4 * LANES; offset += LANES) {
      chunks[count] = offset;
      count += any(at(counters, offset));
    }
  }
  return count;
}

/* The highest count of the bucket: 1, 2, 3, 7, 15, 31, 127 or 255. */
static uint8_t bucket_top(uint8_t count) {
  return count < 4 ? count : count >= 32 && count < 128 ? 127 : (2 << (31 - __builtin_clz(count))) - 1;
}

static bool is_finished(uint8_t outcome) { return outcome == OUTCOME_DONE || outcome == OUTCOME_CUT; }

static uint32_t coverage_news(const struct verdict *verdict) {
  lanes edge = {0}, count = {0}, cheaper = {0}, deep = {0}, unfinished = {0};
  uint8_t unpruned = vf_shared->unpruned ? 0xff : 0, level = verdict->level + CHEAPER_LEVELS;
  for (uint32_t i = 0; i < verdict->chunk_count; i++) {
    uint32_t offset = verdict->chunks[i];
    lanes counts = at(counters, offset) & (at(FOCUS->required, offset) | at(vf_shared->counted, offset) | unpruned);
    lanes hit = counts != 0, most = at(vf_shared->most, offset);
    edge |= hit & (most == 0);
    count |= counts > most;
    cheaper |= hit & (at(vf_shared->cheapest, offset) >= level);
    deep |= hit & at(FOCUS->required, offset) & ~at(FOCUS->deep, offset);
    unfinished |= hit & (most == 0) & ~at(vf_shared->unfinished, offset);
  }
  if (!is_finished(verdict->outcome))
    return verdict->outcome == OUTCOME_SLOW && any(unfinished) ? NEWS_EDGE : 0;
  return any(edge) * NEWS_EDGE | any(count) * NEWS_COUNT | any(cheaper) * NEWS_CHEAPER |
         (verdict->furthest && any(deep)) * NEWS_DEEP;
}

static void commit_coverage(const struct verdict *verdict) {
  for (uint32_t i = 0; i < verdict->chunk_count; i++) {
    for (uint32_t edge = verdict->chunks[i]; edge < verdict->chunks[i] + LANES; edge++) {
      if (!counters[edge] || !(FOCUS->required[edge] || vf_shared->counted[edge] || vf_shared->unpruned))
        continue;
      if (verdict->outcome == OUTCOME_SLOW)
        vf_shared->unfinished[edge] = 0xff;
      if (!is_finished(verdict->outcome))
        continue;
      if (!vf_shared->most[edge] || verdict->level < vf_shared->cheapest[edge])
        vf_shared->cheapest[edge] = verdict->level;
      if (counters[edge] > vf_shared->most[edge])
        vf_shared->most[edge] = bucket_top(counters[edge]);
      if (verdict->furthest)
        FOCUS->deep[edge] = 0xff;
    }
  }
}

/* CSFuzz's adaptive ranges: they double in width on each side of the first value seen. */
static uint64_t range_of(uint32_t value, uint32_t origin) {
  int32_t difference = value - origin;
  uint32_t gap = difference < 0 ? -(uint32_t)difference : (uint32_t)difference;
  unsigned width = gap ? 32 - __builtin_clz(gap) : 0;
  return 1ull << (difference < 0 ? 64 - width : width);
}

static uint32_t range_news(struct verdict *verdict, bool commit) {
  uint32_t news = 0;
  for (uint32_t i = 0; i < MIN(FOCUS->variable_count, FOCUS_VARIABLES); i++) {
    struct variable *variable = &FOCUS->variables[i];
    int64_t raw = __vf.values[variable->probe % VARIABLES];
    struct extent found = {0};
    if (raw == UNSET || (variable->pointer && raw && !vf_object(raw, &found)))
      continue;
    int32_t value = variable->pointer && !raw ? -1 : raw - found.start;
    verdict->variables |= 1ull << i;
    if (commit && !variable->ranges) {
      variable->origin = FOCUS->adaptive ? value : 0;
      variable->lowest = variable->highest = value;
    }
    uint64_t range = range_of(value, variable->origin);
    news |= range & ~variable->ranges ? NEWS_RANGE : 0;
    if (commit)
      variable->ranges |= range;
    if (value < variable->lowest)
      variable->lowest = value;
    if (value > variable->highest)
      variable->highest = value;
  }
  return news;
}

static uint32_t closeness_news(struct verdict *verdict, uint64_t wanted, bool commit) {
  bool improved = false;
  for (uint64_t slots = __vf.run.measured & wanted; slots; slots &= slots - 1) {
    unsigned slot = __builtin_ctzll(slots);
    for (unsigned channel = 0; channel < CHANNELS; channel++) {
      if (__vf.best[slot][channel] >= FOCUS->best[slot][channel])
        continue;
      bool guides = FOCUS->guiding >> slot & 1;
      improved |= guides;
      verdict->closer[channel] |= (uint64_t)guides << slot;
      if (commit || !guides)
        FOCUS->best[slot][channel] = __vf.best[slot][channel];
    }
  }
  return improved ? NEWS_CLOSER : 0;
}

/* An event is news the first time, and then ever more rarely. */
static bool is_due(struct backoff *backoff, unsigned patience, bool commit) {
  if (backoff->count < backoff->next) {
    backoff->count += !commit;
    return false;
  }
  if (commit) {
    backoff->count = 0;
    backoff->next += backoff->next / patience + FIRST_WAIT;
  }
  return true;
}

static uint32_t failure_news(uint8_t outcome, bool commit) {
  struct run *run = &__vf.run;
  uint32_t news = run->wrong_cut ? NEWS_WRONG_CUT : 0;
  if (run->tripped && is_due(&FOCUS->trips, 2, commit))
    news |= NEWS_FOCUS_TRIP;
  for (uint32_t i = 0; i < MIN(run->trip_count, TRIPS); i++)
    news |= is_due(&vf_shared->trips[__vf.trips[i] % CHECKS], 1, commit) ? NEWS_TRIP : 0;
  if (outcome == OUTCOME_CRASH || outcome == OUTCOME_MEMORY)
    news |= is_due(&vf_shared->failures[run->failure % FAILURES], 1, commit) ? NEWS_FAILURE : 0;
  return news;
}

/* The run was in all of the last state but its innermost frame. */
static bool has_callers(void) {
  unsigned last = (FOCUS->states - 1u) % PATTERNS;
  return __vf.run.reached == last && __vf.run.depth + 1 >= FOCUS->sizes[last];
}

static uint32_t assess(struct verdict *verdict, bool commit) {
  struct run *run = &__vf.run;
  int lead = (run->reached - FOCUS->best_reached) * 256 + run->depth - FOCUS->best_depth;
  bool usable = is_finished(verdict->outcome);
  verdict->furthest = FOCUS->scores && lead >= 0 && (run->reached || (run->depth && has_callers()));
  uint32_t news = coverage_news(verdict) | failure_news(verdict->outcome, commit);
  bool is_leaner = !lead && verdict->furthest && verdict->level + CHEAPER_LEVELS <= FOCUS->best_level;
  if (usable)
    news |= range_news(verdict, commit) | (lead > 0 || is_leaner ? NEWS_SCORE : 0);
  if (commit && news & NEWS_SCORE)
    FOCUS->best_level = verdict->level;
  /* A loop that is cut as slow may be on its way to the edge of an object. */
  if (usable || verdict->outcome == OUTCOME_SLOW)
    news |= closeness_news(verdict, usable ? UINT64_MAX : UINT64_MAX << COMPARE_SLOTS, commit);
  if (commit && usable && lead > 0) {
    FOCUS->best_reached = run->reached;
    FOCUS->best_depth = run->depth;
    memset(FOCUS->deep, 0, sizeof FOCUS->deep);
  }
  if (commit)
    commit_coverage(verdict);
  return news;
}

static void keep(const struct verdict *verdict) {
  struct kept *kept = &vf_shared->kept[vf_batch->kept++ % KEPT];
  kept->input = __vf.run.input;
  kept->news = verdict->news;
  kept->variables = verdict->variables;
  memcpy(kept->closer, verdict->closer, sizeof kept->closer);
  kept->trip_count = __vf.run.trip_count;
  memcpy(kept->trips, __vf.trips, sizeof kept->trips);
  memcpy(kept->counters, counters, MIN(vf_shared->counters, COUNTERS));
}

static void record(const struct verdict *verdict, int64_t cost) {
  struct run *run = &__vf.run;
  struct result result = {
      .outcome = verdict->outcome,
      .reached = run->reached,
      .depth = run->depth,
      .arrived = FOCUS->states && counters[FOCUS->line % COUNTERS],
      .tripped = run->tripped,
      .leaked = vf_live_bytes() > run->live_bytes,
      .refused = run->refused,
      .cost = cost,
      .witness = run->witness,
  };
  for (uint32_t i = 0; vf_batch->task == TASK_MEASURE && i < verdict->chunk_count; i++)
    for (int half = 0; half < 2; half++)
      result.path = vf_mix(result.path + verdict->chunks[i], ((words)at(counters, verdict->chunks[i]))[half]);
  vf_batch->results[run->input % INPUTS] = result;
  vf_batch->spent += cost;
  FOCUS->hits_in_state += run->in_state || (result.arrived && has_callers());
  uint32_t lines = MIN(vf_shared->lines, LINES);
  for (uint32_t i = 0; i < verdict->chunk_count && verdict->chunks[i] < lines; i++)
    for (uint32_t line = verdict->chunks[i]; line < MIN(verdict->chunks[i] + LANES, lines); line++)
      vf_shared->hits[line] += counters[line];
}

/* Returns false if the run must be made again, because it may have seen what an earlier one left behind. */
bool vf_judge(uint8_t outcome) {
  struct run *run = &__vf.run;
  struct verdict verdict = {.outcome = outcome, .chunks = __vf.chunks};
  int64_t burnt = vf_batch->fuel - (__vf.fuel < 0 ? 0 : (int64_t)__vf.fuel);
  int64_t cost = BASE_COST + vf_batch->sizes[run->input % INPUTS] / 2 + burnt;
  unsigned power = 63 - __builtin_clzll(cost);
  verdict.level = 2 * power + (cost >> (power - 1) & 1);
  verdict.chunk_count = list_chunks(verdict.chunks);
  run->tripped |= run->lost && outcome == OUTCOME_DONE;
  bool is_new = vf_batch->task <= TASK_TRACE && assess(&verdict, false);
  bool is_stale = false;
  if (UNLIKELY(is_new || vf_batch->task == TASK_MEASURE)) {
    is_stale = !vf_batch->per_fork && vf_learn_writes();
    if (is_new && !is_stale && (verdict.news = assess(&verdict, true)))
      keep(&verdict);
  }
  if (!is_stale)
    record(&verdict, cost);
  for (uint32_t i = 0; i < verdict.chunk_count; i++)
    *(lanes *)(counters + verdict.chunks[i]) = (lanes){0};
  return !is_stale;
}
