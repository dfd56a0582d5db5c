#include "shelf.h"

#include <stdlib.h>

enum { SLOTS = 8 };

static int put(uint8_t *slots, uint8_t index) {
  if (index > SLOTS) return -1;
  slots[index] = 1; /* BUG: overflow */
  return slots[0];
}

static int get(const uint8_t *slots, uint8_t index) {
  return slots[index % SLOTS]; /* SAFE */
}

int shelf_run(const uint8_t *data, size_t size) {
  if (size < 2) return 0;
  uint8_t *slots = calloc(SLOTS, 1);
  int result = 0;
  if (data[0] == 'P') result = put(slots, data[1]);
  if (data[0] == 'G') result = get(slots, data[1]);
  if (data[0] == 'S') result = shelf_share(SLOTS, data[1]);
  free(slots);
  if (data[0] == 'L' && data[1] == '!') result = slots[1]; /* BUG: use after free */
  return result;
}
