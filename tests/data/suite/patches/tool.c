#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static volatile int sink;

static void missing_check(int index)
{
    char table[8] = {0};
    int slot = index + 1;
    table[slot] = 1;
    sink = table[0];
}

static void needless_check(int index, int divisor)
{
    char table[16] = {0};
    sink = table[index];
    sink = 100 / divisor;
}

static void clear(char *to, int length)
{
    memset(to, 0, length);
}

static void guarded_call(int count)
{
    char name[8];
    clear(name, count);
    sink = name[0];
}

static void scale(int width, int divisor)
{
    sink = width + 1;
    sink = 200 / divisor;
}

static void unrelated_callee(int width, int divisor)
{
    sink = 0;
    scale(width, divisor);
}

static void safe_caller(int count)
{
    char label[16];
    clear(label, count);
    sink = label[0];
}

static void short_block(int length)
{
    char *text = malloc(length + 1);
    if (!text)
        return;
    memset(text, 'x', length + 1);
    text[length + 1] = 0;
    free(text);
}

static void other_case(int kind, int index)
{
    char wide[16] = {0}, narrow[8] = {0};
    switch (kind) {
    case 0:
        sink = wide[index];
        break;
    case 1:
        sink = narrow[index];
        break;
    }
}

static void loosened(int index)
{
    char cells[8] = {0};
    if (index > 8)
        return;
    sink = cells[index];
}

static void tightened(int index, int other)
{
    char cells[8] = {0};
    if (index >= 8)
        return;
    sink = cells[index];
    sink = cells[other];
}

int main(void)
{
    unsigned char input[3];
    if (fread(input, 1, sizeof input, stdin) != sizeof input)
        return 0;
    int one = input[1] % 12, other = input[2] % 12;
    switch (input[0]) {
    case 'a': missing_check(one); break;
    case 'b': needless_check(one, other); break;
    case 'c': guarded_call(one); break;
    case 'd': unrelated_callee(one, other); break;
    case 'e': safe_caller(one); break;
    case 'f': short_block(one); break;
    case 'g': other_case(other, one); break;
    case 'h': loosened(one); break;
    case 'i': tightened(one, other); break;
    }
    return 0;
}
