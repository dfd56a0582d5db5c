/* Follows a run through the focus's states (SDFuzz, Algorithm 2), and binds them to one heap object. */
#include "runtime.h"

#define FOCUS (&vf_shared->focus)
#define LAST_STATE ((FOCUS->states - 1u) % PATTERNS)

static const uint8_t *matched(void) { return __vf.stack[__vf.run.frames % STACK].matched; }

static bool is_whole(unsigned pattern) { return FOCUS->sizes[pattern] && matched()[pattern] == FOCUS->sizes[pattern]; }

/* The root deviation: how many frames of the next state the stack holds. Its last frame counts when it is reached. */
static void note_depth(void) {
  struct run *run = &__vf.run;
  if (run->reached < FOCUS->states) {
    uint8_t depth = MIN(matched()[run->reached % PATTERNS], FOCUS->sizes[run->reached % PATTERNS] - 1);
    run->depth = depth > run->depth ? depth : run->depth;
  }
}

static void reach(unsigned state) {
  struct run *run = &__vf.run;
  if (run->reached != state)
    return;
  run->wrong_cut |= run->passed_cut;
  run->reached++;
  run->depth = 0;
  note_depth();
}

void __vf_on_cut(uint32_t probe) {
  if (!(__vf.armed.cuts[probe] >> __vf.run.reached & 1))
    return;
  if (!vf_shared->unpruned)
    vf_finish(OUTCOME_CUT);
  __vf.run.passed_cut = true;
}

/* Exceptions and longjmp leave frames without passing their probes, but those frames lie below the stack. */
static void unwind(uintptr_t stack_pointer, uint32_t site) {
  uint32_t *frames = &__vf.run.frames;
  while (*frames && __vf.stack[*frames % STACK].stack_pointer < stack_pointer)
    --*frames;
  for (uint32_t i = *frames % STACK; i && __vf.stack[i].stack_pointer == stack_pointer; i--)
    if (__vf.stack[i].site == site)
      *frames = i - 1;
}

void __vf_on_enter(uint32_t probe) {
  struct frame frame = {.stack_pointer = (uintptr_t)__builtin_frame_address(0), .site = probe};
  const uint16_t *positions = FOCUS->frames[(__vf.armed.sites[probe] - 1) % SITE_SLOTS];
  unwind(frame.stack_pointer, probe);
  bool further = false;
  for (unsigned pattern = 0; pattern < PATTERNS; pattern++) {
    bool is_next = positions[pattern] >> matched()[pattern] & 1;
    frame.matched[pattern] = matched()[pattern] + is_next;
    further |= is_next;
  }
  if (!further || __vf.run.frames + 1 >= STACK)
    return;
  __vf.stack[++__vf.run.frames] = frame;
  note_depth();
  unsigned next = __vf.run.reached;
  if (next >= (unsigned)FOCUS->allocates + FOCUS->frees && next < LAST_STATE && is_whole(next))
    reach(next);
}

void __vf_on_leave(uint32_t probe) { unwind((uintptr_t)__builtin_frame_address(0), probe); }

bool vf_in_state(void) {
  return __vf.run.reached >= LAST_STATE && matched()[LAST_STATE] + 1 >= FOCUS->sizes[LAST_STATE];
}

static void mark_lost(struct object *object) {
  if (object && !object->freed && object->tag != TAG_LOST) {
    object->tag = TAG_LOST;
    __vf.run.lost++;
  }
}

void __vf_on_arrive(void) {
  unwind((uintptr_t)__builtin_frame_address(0), UINT32_MAX);
  if (!vf_in_state())
    return;
  __vf.run.in_state = true;
  __vf.run.tripped |= FOCUS->unchecked;
  if (FOCUS->leaks && LAST_STATE)
    mark_lost(__vf.run.newest_bound);
  if (!FOCUS->needs_object)
    reach(LAST_STATE);
}

bool vf_is_bound(const struct object *object) {
  return (object ? object->tag : 0) >= FOCUS->allocates + FOCUS->frees;
}

void vf_used(const struct object *object) {
  if (vf_is_bound(object))
    reach(LAST_STATE);
}

bool vf_must_fail(void) { return is_whole(FAILING) && ++__vf.run.failing_matches == vf_shared->fail_nth; }

void vf_allocated(struct object *object) {
  if (!FOCUS->allocates || !is_whole(0))
    return;
  object->tag = 1;
  __vf.run.newest_bound = object;
  if (FOCUS->leaks && !LAST_STATE)
    mark_lost(object);
  reach(0);
}

void vf_freed(struct object *object) {
  unsigned state = FOCUS->allocates % PATTERNS;
  if (object->tag == TAG_LOST) {
    __vf.run.lost--;
  } else if (FOCUS->frees && object->tag == state && is_whole(state)) {
    object->tag++;
    reach(state);
  }
}
