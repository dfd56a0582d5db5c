/* Finds the object that a pointer belongs to: on the heap, on the stack or among the globals. */
#include "runtime.h"
#include <stdlib.h>

/* Address space only: pages are touched as they fill. */
#define MOST_REGISTERED (1 << 22)

static struct table {
  struct extent *extents;
  size_t count;
} globals, functions;

static void add(struct table *table, const void *start, uint64_t size) {
  table->extents = table->extents ?: vf_pages(NULL, MOST_REGISTERED * sizeof *table->extents);
  if (table->count < MOST_REGISTERED && !__vf.running)
    table->extents[table->count++] = (struct extent){(uintptr_t)start, size, NULL};
}

void __vf_global(const void *start, uint64_t size) { add(&globals, start, size); }

/* A function's extent holds its number in place of a size. */
void __vf_function(const void *start, uint32_t function) { add(&functions, start, function); }

static int by_start(const void *left, const void *right) {
  uintptr_t a = ((const struct extent *)left)->start, b = ((const struct extent *)right)->start;
  return (a > b) - (a < b);
}

void vf_sort_objects(void) {
  for (struct table *table = &globals; table; table = table == &globals ? &functions : NULL)
    if (table->count)
      qsort(table->extents, table->count, sizeof *table->extents, by_start);
}

static const struct extent *last_at_or_before(const struct table *table, uintptr_t address) {
  size_t low = 0;
  for (size_t high = table->count; low < high;) {
    size_t middle = (low + high) / 2;
    if (table->extents[middle].start <= address)
      low = middle + 1;
    else
      high = middle;
  }
  return low ? table->extents + low - 1 : NULL;
}

int64_t vf_function_at(uintptr_t address) {
  const struct extent *found = last_at_or_before(&functions, address);
  return found && found->start == address ? (int64_t)found->size : -1;
}

/* No probe marks the end of a local's life: it is dropped once it lies below the stack or another takes its place. */
void __vf_on_local(const void *start, uint64_t size) {
  uintptr_t begin = (uintptr_t)start, stack = (uintptr_t)__builtin_frame_address(0);
  uint32_t kept = 0, count = MIN(__vf.run.locals, LOCALS);
  for (uint32_t i = count == LOCALS ? LOCALS / 2 : 0; i < count; i++) {
    struct extent local = __vf.locals[i];
    if (local.start > stack && (local.start >= begin + size || local.start + local.size <= begin))
      __vf.locals[kept++] = local;
  }
  __vf.locals[kept] = (struct extent){begin, size, NULL};
  __vf.run.locals = kept + 1;
}

/* A pointer just past an object's end still belongs to it, unless another object starts there. */
bool vf_object(uintptr_t address, struct extent *found) {
  if (vf_heap_object(address, found))
    return true;
  const struct extent *nearest = NULL;
  if (address > (uintptr_t)__builtin_frame_address(0) && address < vf_stack_top) {
    for (const struct extent *local = __vf.locals; local < __vf.locals + MIN(__vf.run.locals, LOCALS); local++)
      if (local->start <= address && (!nearest || local->start > nearest->start))
        nearest = local;
  } else {
    nearest = last_at_or_before(&globals, address);
  }
  if (!nearest || address - nearest->start > nearest->size)
    return false;
  *found = *nearest;
  return true;
}
