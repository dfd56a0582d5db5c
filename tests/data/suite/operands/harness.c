#include <assert.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define SLOT(table, n) ((table)[n]) //! validated out-of-bounds `[n]`
#define WRAPPED(table, n) ((table)[(n) % 8]) //! reached out-of-bounds trap=sibling

struct node {
    struct node *next;
    int value;
    int slots[4];
    int last;
};

static volatile int sink;
static const char weights[8] = {1, 2, 3, 4, 5, 6, 7, 8};

static void store(char *to, const char *from, int n)
{
    int i = n % 12, j = n % 8;
    sink = from[j]; //! reached out-of-bounds trap=next-door
    to[i] = from[j]; //! validated out-of-bounds `to[i]` //! validated out-of-bounds ^`=` //! validated out-of-bounds //! reached out-of-bounds `from[j]` trap=sibling //! reached null-dereference trap=wrong-class //! reached use-after-free trap=wrong-class
    to[j] = 0; //! reached out-of-bounds trap=next-door
}

static void load(char *to, const char *from, int n)
{
    int i = n % 8, j = n % 12;
    to[i] = from[j]; //! validated out-of-bounds `from[j]` //! reached out-of-bounds `to[i]` trap=sibling //! reached out-of-bounds `to[i] = from[j]` tool=GCC trap=sibling
}

static void conditional(char *to, const char *from, int n)
{
    if (!from[n % 8]) to[n % 12]++; //! validated out-of-bounds `to[n % 12]` //! reached out-of-bounds `from[n % 8]` trap=sibling
}

static void nested(const char *from, int n)
{
    sink = weights[from[n % 12] & 7]; //! validated out-of-bounds ^`[n` tool=Cppcheck //! reached out-of-bounds `weights[from[n % 12] & 7]` trap=sibling
}

static void copy(char *to, const char *from, size_t length)
{
    static const char text[16] = "fifteen letters";
    memcpy(to, //! reached division-by-zero trap=wrong-class
           text + from[0], //! reached out-of-bounds `from[0]` trap=sibling
           length); //! validated out-of-bounds `length` tool=Semgrep
}

static void inside_struct(int n)
{
    struct node node = {0};
    node.slots[n % 5] = 1; //! validated out-of-bounds `node.slots[n % 5]`
    sink = node.last; //! reached out-of-bounds trap=next-door
}

static void macros(const char *from, int n)
{
    sink = WRAPPED(from, n) + SLOT(from, n % 12); //! validated out-of-bounds `n % 12` //! reached out-of-bounds `WRAPPED(from, n)` trap=sibling
}

static void wide(char *to, const char *from, int n)
{
    /* żółć żółć żółć */ sink = from[0] + to[n % 12]; //! validated out-of-bounds `to[n % 12]` //! reached out-of-bounds `from[0]` trap=sibling
}

static void chain(int n)
{
    struct node second = {0}, first = {n == 'N' ? NULL : &second}, *list = &first;
    sink = list->next->value; //! validated null-dereference `list->next->value` //! reached null-dereference `list->next` trap=sibling //! reached out-of-bounds trap=wrong-class
}

static void address_only(int n)
{
    struct node node, *maybe = n == 'N' ? NULL : &node;
    int *address = &maybe->last; //! reached null-dereference trap=wrong-class
    sink = address != NULL;
}

static void measure(int n)
{
    const char *name = n == 'N' ? NULL : "name";
    sink = (int)strlen(name); //! validated null-dereference `name`
}

static void divide(int n)
{
    int safe = n + 1, unsafe = n - 'Z';
    sink = 100 / safe + 200 / unsafe; //! validated division-by-zero ^`/ unsafe` //! validated division-by-zero `unsafe` tool=Semgrep //! reached division-by-zero `100 / safe` trap=sibling //! reached integer-overflow trap=wrong-class
}

static void divide_minimum(int n)
{
    int divisor = n == 'M' ? -1 : 2, minimum = INT32_MIN;
    sink = minimum / divisor; //! validated integer-overflow //! reached division-by-zero trap=wrong-class
}

static void multiply(int n)
{
    sink = (n + 1) ^ (n * 20000000); //! validated integer-overflow `n * 20000000` //! reached integer-overflow `n + 1` trap=sibling
}

static void shift(int n)
{
    sink = 1 << (n % 40); //! validated undefined-behavior ^`<<` //! validated integer-overflow //! reached out-of-bounds trap=wrong-class
}

static void check(int n)
{
    assert(n < 256); //! reached assertion trap=next-door
    assert(n != 'A'); //! validated assertion //! validated any
}

static int descend(int n)
{
    if (n == 'R')
        return 1 + descend(n); //! validated stack-exhaustion
    return n % 8 ? 1 + descend(n - 1 - (n == 'R' + 1)) : 0; //! reached stack-exhaustion trap=next-door
}

static void absent(char *to, int n)
{
#ifdef WITH_TRACING
    to[n] = 1; //! not-built out-of-bounds trap=compiled-out
#endif
    to[n % 12] =
#ifdef WITH_TRACING
        to[n] + //! not-built out-of-bounds trap=compiled-out
#endif
        1;
    if (0)
        to[n] = 2; //! not-built out-of-bounds trap=dead
    if ((n * n + n) % 2 == 1)
        to[n] = 3; //! not-reached out-of-bounds trap=dead
    int unused = n; //! not-observable none
}

void never_called(char *to, int n)
{
    to[n] = 1; //! unreachable out-of-bounds trap=dead
}

static void dispatch(int choice, char *to, const char *from, int n)
{
    switch (choice) {
    case 'a': store(to, from, n); break; //! reached out-of-bounds trap=dispatcher
    case 'b': load(to, from, n); break;
    case 'c': conditional(to, from, n); break;
    case 'd': nested(from, n); break;
    case 'e': copy(to, from, n % 12); break;
    case 'f': inside_struct(n); break;
    case 'g': macros(from, n); break;
    case 'h': wide(to, from, n); break;
    case 'i': chain(n); break; //! reached null-dereference `chain(n)` trap=dispatcher
    case 'j': address_only(n); break;
    case 'k': measure(n); break;
    case 'l': divide(n); break; //! reached any trap=dispatcher
    case 'm': divide_minimum(n); break;
    case 'n': multiply(n); break;
    case 'o': shift(n); break;
    case 'p': check(n); break;
    case 'q': sink = descend(n); break;
    case 'r': absent(to, n); break;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2)
        return 0;
    char *to = calloc(8, 1), *from = calloc(8, 1);
    dispatch(data[0], to, from, data[1]);
    free(to);
    free(from);
    return 0;
}
