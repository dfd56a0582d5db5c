/* Puzzles for the parts that neither paper has. */
#include "puzzles.h"

/* Every run allocates and frees on the reported lines, but nearly always frees another object. */
static int *either(int *usual, int *rare, bool is_rare) { return (int *[]){usual, rare}[is_rare]; }

void two_objects(void) {
  static int idle;
  int *other = malloc(sizeof *other);
  int *own = calloc(1, sizeof *own); //@allocate-own
  bool frees_own = is(0, 'Q');
  free(either(other, own, frees_own)); //@free-either
  sink = *either(&idle, own, is(1, 'A' + 9 * frees_own)); //@use-own
}

/* How many bits in some words of the input are the key's. */
static int likeness(int words) {
  int count = 0;
  for (int i = 0; i < words; i++)
    count += __builtin_popcount(~(word(4 * i) ^ mix(i + 1)));
  return count;
}

/* The index is 64 for one input in 2^64, and every input takes the same edges. */
void by_one(void) {
  char *block = malloc(64);
  block[likeness(2)] = 1; //@by-one
  free(block);
}

/* A long climb in headroom, beside a pointer that many findings report and that is never null. */
void one_of_many(void) {
  char *block = malloc(360);
  work();
  *null_if(false) = 1; //@hopeless
  block[likeness(16)] = 1; //@one-of-many
  free(block);
}

/* The callee that decides is called through a pointer of another type, so the graph does not think it required. */
static bool is_armed;

static void arm(int at, int unused) {
  is_armed = is(at, 0x20) && is(at + 1, 0x08) && is(at + 2, 0x40) && is(at + 3, 0x10) && is(at + 4, 0x04);
}

void hidden_callee(void) {
  void (*volatile callee)(int) = (void (*)(int))arm;
  callee(0);
  *null_if(is_armed) = 1; //@hidden-callee
}

/* The graph knows only a call that never happens, and cuts runs before the real one. */
static void handle(int at, int unused, int spare) {
  bool fails = is(at, 0x20) && is(at + 1, 0x08);
  *null_if(fails) = 1; //@hidden-way
}

void hidden_way(void) {
  static volatile bool is_modern;
  void (*volatile handler)(int, int, int) = handle;
  if (is_modern)
    handler(0, 0, 0);
  else
    ((void (*)(int))handler)(0);
}

/* The key is no constant of the program. */
void secret_key(void) {
  uint32_t key[8];
  for (int i = 0; i < 8; i++)
    key[i] = mix(i + 1);
  if (!memcmp(input, key, sizeof key))
    *null_if(true) = 1; //@secret-key
}

/* Neither operand is in the input that passes. */
void masked_word(void) {
  if ((word(0) ^ 0x5ac3962d) == 0x1badb002)
    *null_if(true) = 1; //@masked-word
}

static uint32_t hash(const void *text) {
  uint32_t halves[2];
  memcpy(halves, text, sizeof halves);
  return mix(mix(halves[0]) + halves[1]);
}

void keyword(void) {
  if (hash(input) == hash("shutdown"))
    *null_if(true) = 1; //@keyword
}

void long_input(void) {
  char *copy = malloc(200);
  memcpy(copy, input, input_size); //@long-input
  free(copy);
}

/* Each seed has one half right, and nothing rewards a part of a half. */
void two_halves(void) {
  int right = 0;
  if (is(0, 'n') & is(1, 'o') & is(2, 'r') & is(3, 't') & is(4, 'h'))
    right++;
  if (is(5, 'S') & is(6, 'O') & is(7, 'U') & is(8, 'T') & is(9, 'H'))
    right++;
  sink = 1 / (2 - right); //@two-halves
}

/* One bit of the input makes a run take many thousand times as long. */
void delay(void) {
  for (uint32_t turns = input[7] >> 7 << 25; turns; turns--)
    sink = turns;
  if (is(0, 0x20))
    if (is(1, 0x08))
      if (is(2, 0x40))
        *null_if(true) = 1; //@delay
}

/* The read happens inside the C library, where it does not crash and no probe is. */
void unterminated(void) {
  char *name = calloc(8, 1);
  memset(name, 'a', 7 + input[0] % 2);
  sink = strlen(name); //@unterminated
  free(name);
}

void three_steps(void) {
  if (is(0, 0x20))
    if (is(1, 0x08))
      if (is(2, 0x40))
        *null_if(true) = 1; //@three-steps
}
