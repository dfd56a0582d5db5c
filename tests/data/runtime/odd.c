/* Unusual C, which checks its own results. */
#include <assert.h>
#include <complex.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>

typedef int four __attribute__((vector_size(16)));
struct bits { unsigned low : 3, high : 21; signed char tail : 2; } bits;
struct big { long numbers[5]; };
struct empty {};
_Atomic long shared;
_Thread_local int own[3];
int table[4] = {1, 2, 3, 4}, coroutines(int), old_style(int);
extern int same_table[4] __attribute__((alias("table")));

int vla(int n) {
  int total = 0;
  for (int i = 1; i <= n; i++) {
    int square[i][i], *extra = __builtin_alloca(i * sizeof(int));
    square[i - 1][i - 1] = extra[0] = i;
    total += square[i - 1][i - 1];
  }
  return total;
}
int computed(int n) {
  static void *labels[] = {&&step, &&done};
  int total = 0;
step:
  total += n--;
  goto *labels[n == 0];
done:
  return total;
}
int assembly(int n) {
  asm goto("" : "+r"(n) : : : taken);
  return n ? n + 1 : 0;
taken:
  return -n;
}
int countdown(int n, int total) {
  if (!n) return total;
  __attribute__((musttail)) return countdown(n - 1, total + 1);
}
int vectors(int n) {
  four a = {n, n, n, n}, b = (a + a) / a << 1, *p = &b;
  return (*p)[n & 3] + (a < b)[0];
}
int wide(int n) {
  __int128 big = (__int128)n << 100, index = n;
  _BitInt(37) odd = n;
  switch (big / n) {
  case 1: return 0;
  case (__int128)1 << 100: return table[index] + (odd * odd == 9) + table[odd];
  }
  return -1;
}
int atomics(int n) {
  long expected = n;
  atomic_fetch_add(&shared, n);
  return atomic_compare_exchange_strong(&shared, &expected, 7) + shared;
}
int fields(int n) {
  bits.high = n;
  bits.low += n;
  return bits.high == 3 && bits.tail < 1 ? bits.low : -1;
}
int sum(int count, ...) {
  va_list list;
  va_start(list, count);
  int total = va_arg(list, struct big).numbers[4];
  while (--count) total += va_arg(list, double);
  va_end(list);
  return total;
}
int reals(int n, struct empty nothing) {
  long double x = n;
  double complex z = n * I;
  return x / 2 + creal(z * z);
}
static int chosen(int n) { return n + 1; }
static void *choose(void) {
  for (volatile int i = 0; i < 2; i++) {}
  return chosen;
}
int indirect(int) __attribute__((ifunc("choose")));
int nickname(int) __attribute__((alias("chosen")));
int missing(int) __attribute__((weak));
static void forget(int *n) { own[*n % 3]++; }
int jumps(int n) {
  static jmp_buf back;
  int guard __attribute__((cleanup(forget))) = n;
  if (setjmp(back)) return n;
  longjmp(back, 1);
}
#ifdef __x86_64__
__attribute__((naked)) int bare(int n) { asm("mov %edi, %eax; ret"); }
int segment(long *to) {
  __builtin_memcpy(to, to + 1, 8);
  struct big copy = *(struct big __seg_fs *)0;
  return *(void *__seg_fs *)0 == (void *)copy.numbers[0];
}
#else
int bare(int n) { return n; }
int segment(long *to) { return 1; }
#endif

int LLVMFuzzerTestOneInput(const char *data, unsigned long size) {
  int n = size, (*volatile pointer)(int) = bare;
  assert(vla(n) == 6 && computed(n) == 6 && assembly(n) == 4);
  assert(countdown(n * 200000, 0) == 600000);
  assert(vectors(n) == 3 && wide(n) == 9 && atomics(n) == 8 && fields(n) == 3);
  assert(sum(n, (struct big){{[4] = 1}}, 2.0, 3.0) == 6 && reals(n, (struct empty){}) == -7);
  assert(indirect(n) + nickname(n) + same_table[n] == 12 && !missing);
  assert(jumps(n) == 3 && own[0] == 1);
  assert(pointer(n) == 3 && segment((long[2]){0}));
  assert(old_style(n) == 1);
  assert(coroutines(n) == 6);
  return 0;
}
