/* The whole heap as an arena with a region for each power-of-two size, so that any pointer's object is found at once.

   Its bookkeeping is ordinary data, so restoring that frees all that a run allocated. Like ASan, it leaves a gap after
   each object and is slow to reuse one that was freed. */
#include "runtime.h"
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define ARENA ((uintptr_t)1 << 45)
#define REGION_BITS 35
#define SMALLEST 5
#define CLASSES 33
/* After the objects' regions come as many for their descriptions. */
#define SPAN ((uintptr_t)CLASSES << REGION_BITS)
#define GAP 16
#define QUARANTINE (4 << 20)
/* ASan fills this much of a new block. We clear the rest, as a fresh process would find it, while that is cheap. */
#define FILLED 4096
#define CLEARED (64 << 10)
/* From this size on, the kernel's zero pages are cheaper than clearing, and unused memory is worth giving back. */
#define LARGE_CLASS 21
#define ALLOCATION_FUEL 48

static struct region {
  uint32_t used, quarantined, oldest_freed, newest_freed;
} regions[CLASSES];
/* Fills the gap after a small object. A write past the end is then noticed when the object is freed, probe or none. */
static const char canary[GAP] = "\xd3\x9b\xc7\xa1\xe5\x8d\xb9\xf1\x97\xcb\xad\xe9\x85\xb3\xdd";
static uint64_t live_bytes;
static bool mapped, locked;
static uint32_t *most_used;

static char *slot_at(unsigned class, uint64_t slot) {
  return (char *)ARENA + ((uintptr_t) class << REGION_BITS) + (slot << class);
}

/* Staggered, or the first descriptions of all regions would share one cache set. */
static struct object *objects_of(unsigned class) { return (struct object *)(slot_at(class, 0) + SPAN + class * 192); }

static void lock(void) {
  while (UNLIKELY(__vf.threads) && __atomic_test_and_set(&locked, __ATOMIC_ACQUIRE)) {
  }
}

static void unlock(void) { __atomic_clear(&locked, __ATOMIC_RELEASE); }

bool vf_heap_object(uintptr_t address, struct extent *found) {
  if (address - ARENA >= SPAN)
    return false;
  unsigned class = (address - ARENA) >> REGION_BITS;
  uint64_t slot = (address - (uintptr_t)slot_at(class, 0)) >> class;
  struct object *object = slot < regions[class].used ? objects_of(class) + slot : NULL;
  *found = (struct extent){(uintptr_t)slot_at(class, slot), object ? object->size : 0, object};
  return true;
}

static void *refuse(void) {
  errno = ENOMEM;
  return NULL;
}

static int64_t take_slot(unsigned class) {
  struct region *region = regions + class;
  if (region->quarantined > 1 && (uint64_t)region->quarantined << class > QUARANTINE) {
    uint32_t slot = region->oldest_freed;
    region->oldest_freed = objects_of(class)[slot].next_freed;
    region->quarantined--;
    return slot;
  }
  return region->used < 1ull << (REGION_BITS - class) ? (int64_t)region->used++ : -1;
}

static void *allocate(size_t size, size_t alignment) {
  if (UNLIKELY(!mapped)) {
    vf_pages((void *)ARENA, 2 * SPAN);
    most_used = vf_pages(NULL, CLASSES * sizeof *most_used);
    mapped = true;
  }
  if (UNLIKELY(size > UINT32_MAX - GAP || alignment > UINT32_MAX || (__vf.running && size > vf_shared->allocation_cap)))
    return __vf.run.refused = MIN(size >> 20, UINT16_MAX), refuse();
  if (UNLIKELY(__vf.run.frames) && vf_must_fail())
    return refuse();
  vf_charge(ALLOCATION_FUEL + MIN(size, CLEARED) / 16);
  unsigned class = 64 - __builtin_clzll((size + GAP - 1) | (alignment - 1) | ((1 << SMALLEST) - 1));
  lock();
  int64_t slot = take_slot(class);
  live_bytes += size;
  unlock();
  if (UNLIKELY(__vf.running && live_bytes > vf_shared->memory_limit))
    vf_finish(OUTCOME_MEMORY);
  if (UNLIKELY(slot < 0))
    return refuse();
  if (UNLIKELY(class >= LARGE_CLASS) && slot >= most_used[class])
    most_used[class] = slot + 1;
  objects_of(class)[slot] = (struct object){.size = size};
  if (size <= CLEARED)
    memcpy(slot_at(class, slot) + size, canary, GAP);
  if (UNLIKELY(__vf.run.frames))
    vf_allocated(objects_of(class) + slot);
  return slot_at(class, slot);
}

static void *allocate_filled(size_t size, size_t alignment) {
  char *block = allocate(size, alignment);
  if (!block)
    return NULL;
  if (UNLIKELY(__vf.armed.fill)) {
    vf_charge(size / 16);
    return memset(block, __vf.fill, size);
  }
  if (size > FILLED)
    memset(block + FILLED, 0, MIN(size, CLEARED) - FILLED);
  return memset(block, FILL, MIN(size, FILLED));
}

uint8_t *vf_copy_input(const uint8_t *data, size_t size) {
  return memcpy(allocate(size, 1), data, size);
}

/* The live object that starts at `block`. Anything else is a bad free, or an overflow, seen at `caller`. */
static struct object *owner(void *block, const void *caller) {
  struct extent found;
  if (vf_heap_object((uintptr_t)block, &found) && found.start == (uintptr_t)block && found.object &&
      !found.object->freed && (found.size > CLEARED || !memcmp((char *)block + found.size, canary, GAP)))
    return found.object;
  vf_fail(caller);
}

static void release(void *block, struct object *object) {
  unsigned class = ((uintptr_t)block - ARENA) >> REGION_BITS;
  struct region *region = regions + class;
  uint32_t slot = object - objects_of(class);
  if (UNLIKELY(__vf.run.frames || object->tag))
    vf_freed(object);
  lock();
  object->freed = true;
  live_bytes -= object->size;
  *(region->quarantined++ ? &objects_of(class)[region->newest_freed].next_freed : &region->oldest_freed) = slot;
  region->newest_freed = slot;
  unlock();
}

static void *own_malloc(size_t size) { return allocate_filled(size, 1); }
INTERPOSED void *malloc(size_t) __attribute__((alias("own_malloc")));

INTERPOSED void free(void *block) {
  if (block)
    release(block, owner(block, __builtin_return_address(0)));
}

INTERPOSED void *calloc(size_t count, size_t each) {
  size_t size;
  void *block = allocate(__builtin_mul_overflow(count, each, &size) ? SIZE_MAX : size, 1);
  if (block && size >= 1 << LARGE_CLASS && !madvise(block, size, MADV_DONTNEED))
    return block;
  vf_charge(block ? size / 16 : 0);
  return block ? memset(block, 0, size) : NULL;
}

INTERPOSED void *realloc(void *old, size_t size) {
  struct object *object = old ? owner(old, __builtin_return_address(0)) : NULL;
  void *block = old && !size ? NULL : allocate_filled(size, 1);
  if (object && block) {
    vf_charge(MIN(size, object->size) / 8);
    memcpy(block, old, MIN(size, object->size));
  }
  if (object && (block || !size))
    release(old, object);
  return block;
}

INTERPOSED void *memalign(size_t alignment, size_t size) { return allocate_filled(size, alignment ?: 1); }

INTERPOSED void *aligned_alloc(size_t alignment, size_t size) { return memalign(alignment, size); }

INTERPOSED void *valloc(size_t size) { return memalign(PAGE, size); }

INTERPOSED void *pvalloc(size_t size) { return memalign(PAGE, (size + PAGE - 1) & -(size_t)PAGE); }

INTERPOSED int posix_memalign(void **result, size_t alignment, size_t size) {
  void *block = memalign(alignment, size);
  return block ? (*result = block, 0) : ENOMEM;
}

INTERPOSED size_t malloc_usable_size(void *block) { return block ? owner(block, __builtin_return_address(0))->size : 0; }

uint64_t vf_live_bytes(void) { return live_bytes; }

/* A program may bring a malloc of its own, which takes the place of ours. */
bool vf_heap_is_used(void) {
  void *(*volatile linked)(size_t) = malloc;
  return linked == own_malloc;
}

void vf_watch_heap(void) {
  for (unsigned class = SMALLEST; class < CLASSES; class++) {
    vf_watch(slot_at(class, 0), (size_t)regions[class].used << class);
    vf_watch(objects_of(class), regions[class].used * sizeof(struct object));
  }
}

void vf_release_heap(void) {
  for (unsigned class = LARGE_CLASS; class < CLASSES; class++) {
    /* One block of the smaller sizes stays mapped, since a program that needs it needs it in most runs. */
    uint32_t kept = regions[class].used + (class < LARGE_CLASS + 4);
    if (most_used[class] > kept)
      madvise(slot_at(class, kept), (size_t)(most_used[class] - kept) << class, MADV_DONTNEED);
    most_used[class] = 0;
  }
}
