/* Puts the process's memory back as it was after initialization, instead of forking.

   Every loaded object's writable data is copied once, but a run writes little of it. Only chunks that some run has
   been seen to change are copied back. The rest is compared before any run is kept and after each batch. */
#include "runtime.h"
#include <link.h>
#include <pthread.h>
#include <string.h>

#define CHUNK 64
#define REGIONS 1024
/* Past these sizes, comparing once a batch or copying once a run costs more than a fork. */
#define MOST_WATCHED (32 << 20)
#define MOST_WRITTEN (4 << 20)
/* The start of glibc's thread descriptor, which holds the values of pthread keys. */
#define THREAD_DESCRIPTOR 1536

struct stretch {
  char *live, *saved;
  size_t size;
};

static struct {
  struct stretch regions[REGIONS];
  uint8_t *written[REGIONS];
  size_t region_count, watched, stretch_count;
  struct link_map *last_loaded;
  struct stretch stretches[MOST_WRITTEN / CHUNK];
} *book;

void vf_watch(void *start, size_t size) {
  if (!size)
    return;
  if ((book->watched += size) > MOST_WATCHED || book->region_count == REGIONS)
    vf_complain(COMPLAINT_LARGE_DATA);
  char *saved = vf_pages(NULL, size + size / CHUNK + 1);
  book->written[book->region_count] = (uint8_t *)saved + size;
  book->regions[book->region_count++] = (struct stretch){start, saved, size};
}

static int watch_object(struct dl_phdr_info *object, size_t, void *) {
  for (const ElfW(Phdr) *header = object->dlpi_phdr; header < object->dlpi_phdr + object->dlpi_phnum; header++) {
    char *start = (char *)object->dlpi_addr + header->p_vaddr, *end = start + header->p_memsz;
    if (header->p_type == PT_TLS && object->dlpi_tls_data)
      vf_watch(object->dlpi_tls_data, header->p_memsz);
    if (header->p_type != PT_LOAD || !(header->p_flags & PF_W))
      continue;
    if (start <= (char *)&__vf && (char *)&__vf < end) {
      vf_watch(start, (char *)&__vf - start);
      start = (char *)(&__vf + 1);
    }
    vf_watch(start, end - start);
  }
  return 0;
}

void vf_snapshot(void) {
  book = vf_pages(NULL, sizeof *book);
  dl_iterate_phdr(watch_object, NULL);
  vf_watch((void *)pthread_self(), THREAD_DESCRIPTOR);
  vf_watch_heap();
  for (book->last_loaded = _r_debug.r_map; book->last_loaded->l_next;)
    book->last_loaded = book->last_loaded->l_next;
  for (struct stretch *region = book->regions; region < book->regions + book->region_count; region++)
    memcpy(region->saved, region->live, region->size);
}

bool vf_loaded_more(void) { return book->last_loaded->l_next; }

void vf_restore(void) {
  for (const struct stretch *stretch = book->stretches, *end = stretch + book->stretch_count; stretch < end; stretch++)
    if (stretch->size == CHUNK)
      memcpy(stretch->live, stretch->saved, CHUNK);
    else
      memcpy(stretch->live, stretch->saved, stretch->size);
}

static void list_stretches(void) {
  size_t total = book->stretch_count = 0;
  for (size_t i = 0; i < book->region_count; i++) {
    struct stretch region = book->regions[i];
    for (size_t at = 0; at < region.size; at += CHUNK) {
      if (!book->written[i][at / CHUNK])
        continue;
      if ((total += CHUNK) > MOST_WRITTEN)
        vf_complain(COMPLAINT_LARGE_DATA);
      if (!at || !book->written[i][at / CHUNK - 1])
        book->stretches[book->stretch_count++] = (struct stretch){region.live + at, region.saved + at, 0};
      book->stretches[book->stretch_count - 1].size += MIN(CHUNK, region.size - at);
    }
  }
}

static bool learn_chunks(size_t index, size_t from, size_t to) {
  struct stretch region = book->regions[index];
  bool learnt = false;
  for (size_t at = from; at < to; at += CHUNK)
    if (!book->written[index][at / CHUNK] && memcmp(region.live + at, region.saved + at, MIN(CHUNK, to - at)))
      learnt = book->written[index][at / CHUNK] = true;
  return learnt;
}

/* Tells whether a chunk, a file or a signal has changed that is not restored, so that runs since the last check may
   have seen stale data. Most harnesses touch no file, so a run is tidied up after only once some run has needed it. */
bool vf_learn_writes(void) {
  bool learnt = !__vf.tidy && (__vf.tidy = vf_files_changed());
  learnt |= vf_learn_signals();
  for (size_t i = 0; i < book->region_count; i++) {
    struct stretch region = book->regions[i];
    for (size_t at = 0; at < region.size; at += PAGE)
      if (memcmp(region.live + at, region.saved + at, MIN(PAGE, region.size - at)))
        learnt |= learn_chunks(i, at, MIN(at + PAGE, region.size));
  }
  if (learnt)
    list_stretches();
  return learnt;
}
