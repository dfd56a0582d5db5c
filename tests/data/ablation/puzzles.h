/* What the puzzles share. A comment `//@name` names its line for the tests. */
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define PUZZLES(X)                                                                                                     \
  X(three_commands) X(shared_helper) X(epilogue) X(abort_on_error) X(long_way) X(doubling) X(large_doubling)           \
  X(flood) X(two_branches) X(two_objects) X(one_of_many) X(hidden_callee) X(hidden_way) X(by_one) X(secret_key)        \
  X(masked_word) X(keyword) X(long_input) X(two_halves) X(delay) X(unterminated) X(three_steps)
#define DECLARE(name) void name(void);
PUZZLES(DECLARE)

#define TIMES_4(X, n) X(4 * (n)) X(4 * (n) + 1) X(4 * (n) + 2) X(4 * (n) + 3)
#define TIMES_16(X, n) TIMES_4(X, 4 * (n)) TIMES_4(X, 4 * (n) + 1) TIMES_4(X, 4 * (n) + 2) TIMES_4(X, 4 * (n) + 3)
#define TIMES_64(X, n) TIMES_16(X, 4 * (n)) TIMES_16(X, 4 * (n) + 1) TIMES_16(X, 4 * (n) + 2) TIMES_16(X, 4 * (n) + 3)
#define TIMES_256(X) TIMES_64(X, 0) TIMES_64(X, 1) TIMES_64(X, 2) TIMES_64(X, 3)

/* The input, padded with zeros. */
extern uint8_t input[256];
extern size_t input_size;
extern volatile int sink;

/* Whether a byte of the input is the wanted one. A table decides, so there is no operand and no closeness. */
bool is(int at, uint8_t wanted);
/* A null pointer if `fails`, and otherwise a good one, with no branch. */
volatile int *null_if(bool fails);
uint32_t word(int at);
uint32_t mix(uint32_t value);
/* Costs fuel and next to no time, so that a puzzle which takes many batches takes few runs. */
void work(void);
/* Takes one of 256 edges that have nothing to do with any bug. */
void distract(uint8_t way);
