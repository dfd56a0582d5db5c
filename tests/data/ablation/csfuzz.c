/* Puzzles for CSFuzz's parts. Only values that a puzzle's own function loads are its critical variables. */
#include "puzzles.h"

static int level, noise[28];

/* From `base`, 1 and then four times as much with each further byte that is right. No branch tells how many are. */
static bool climb(int base) {
  int first = is(1, 0x20), second = first & is(2, 0x08), third = second & is(3, 0x40), fourth = third & is(4, 0x10);
  level = base + (1 << 2 * (first + second + third + fourth));
  return fourth;
}

void doubling(void) {
  bool fails = climb(0);
  sink = level;
  *null_if(fails) = 1; //@doubling
}

/* Measured from zero, every value of the level is in one range. */
void large_doubling(void) {
  bool fails = climb(1 << 20);
  sink = level;
  *null_if(fails) = 1; //@large-doubling
}

/* Gives one variable a value of any magnitude and sign, which makes about 1,700 ranges in all. */
static void stir(void) {
  uint32_t random = mix(word(4));
  memset(noise, 0, sizeof noise);
  noise[(random >> 16) % 28] = (1 << (random >> 8) % 31) * ((int)(random >> 4 & 2) - 1);
}

#define LOAD(n) sink = noise[n];
#define LOAD_NOISE TIMES_16(LOAD, 0) TIMES_4(LOAD, 4) TIMES_4(LOAD, 5) TIMES_4(LOAD, 6)

/* The ranges lead nowhere, and the edges lead to the bug. */
void flood(void) {
  bool fails = false;
  if (is(0, 'K')) {
    fails = is(1, 0x20) && is(2, 0x08) && is(3, 0x40) && is(4, 0x10) && is(5, 0x04) && is(6, 0x40) && is(7, 0x20) &&
            is(8, 0x10) && is(9, 0x08) && is(10, 0x04);
  } else {
    stir();
    LOAD_NOISE
  }
  *null_if(fails) = 1; //@flood
}

/* Nearly all of the state corpus takes the branch that does not load the deciding variable. */
void two_branches(void) {
  bool fails = false;
  if (is(0, 'K')) {
    fails = climb(0);
    sink = level;
  } else {
    stir();
    LOAD_NOISE
  }
  *null_if(fails) = 1; //@two-branches
}
