/* Puzzles for SDFuzz's parts. */
#include "puzzles.h"

/* Open, close, read. Each command is enciphered with those before it, so none can be moved or spliced in. */
static int idle, *owned, *view = &idle;

static uint8_t command(int at) {
  static uint8_t sum;
  uint8_t plain = input[at] + 7 * sum;
  sum += plain;
  /* The last command is never a close, which would leave no room for a read. */
  return plain + (at == 2) * (plain == 'C');
}

void three_commands(void) {
  for (int at = 0; at < 3; at++) {
    switch (command(at)) {
    case 'O':
      view = owned = calloc(1, sizeof *owned); //@open
      break;
    case 'C':
      free(owned); //@close
      owned = NULL;
      break;
    case 'R':
      sink = *view; //@read
      break;
    default:
      return;
    }
  }
}

/* The safe caller has taken every edge of the helper, so the other one finds nothing new on its way through. */
static void store(char *buffer, const uint8_t *tag) {
  if (is(1, tag[0]))
    if (is(2, tag[1]))
      if (is(3, tag[2]))
        buffer[8] = 1; //@store
}

void shared_helper(void) {
  char *large = malloc(16), *small = malloc(8);
  if (is(0, 'L'))
    store(large, (uint8_t[]){'a', 'b', 'c'}); //@safe-caller
  else
    store(small, (uint8_t[]){'X', 'Q', 'J'}); //@unsafe-caller
  free(large);
  free(small);
}

/* Every run passes the target, so none is cut. Nearly all of the program's edges come after it. */
void epilogue(void) {
  bool fails = false;
  if (is(0, 0xa7))
    if (is(1, 0x9b))
      if (is(2, 0xd3))
        if (is(3, 0xb5))
          fails = true;
  *null_if(fails) = 1; //@epilogue
  distract(mix(word(4) + 1));
}

/* A near miss aborts, and a run that crashes is no parent. */
void abort_on_error(void) {
  if (!is(0, 'K'))
    return;
  if (is(1, 'Q'))
    if (is(2, 'X'))
      if (is(3, 'J'))
        *null_if(true) = 1; //@abort-on-error
  abort();
}

/* A crowd of inputs ends near the entry, after as much code as any. One is far along a way of many lucky steps. */
static bool has_failed(void) { return false; }

#define CHECK(n) if (has_failed()) return;
#define STAGE(at, wanted) if (!is(at, wanted)) return; TIMES_16(CHECK, 0) TIMES_16(CHECK, 1)

void long_way(void) {
  work();
  if (!is(0, 'G')) {
    TIMES_256(CHECK)
    distract(mix(word(0) + 1));
  }
  STAGE(0, 'G') TIMES_64(CHECK, 0)
  STAGE(1, 0x20) STAGE(2, 0x08) STAGE(3, 0x40) STAGE(4, 0x10) STAGE(5, 0x04) STAGE(6, 0x40) STAGE(7, 0x20)
  STAGE(8, 0x10) STAGE(9, 0x08)
  *null_if(true) = 1; //@long-way
}
