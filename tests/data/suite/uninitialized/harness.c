#include <stdint.h>
#include <stdlib.h>

static volatile int sink;

static int first(int one, int other)
{
    return one;
}

static void branch(int n)
{
    int ready;
    if (n != 'U')
        ready = 1;
    if (n > 0 && ready) //! validated uninitialized `ready` //! reached uninitialized `n` trap=sibling //! reached out-of-bounds trap=wrong-class
        sink = 1;
}

static void sum(int n)
{
    int *cells = malloc(2 * sizeof *cells);
    cells[0] = n;
    if (n != 'U')
        cells[1] = 1;
    sink = cells[0]; //! reached uninitialized ^`=` trap=next-door
    sink = cells[0] + cells[1]; //! validated uninitialized ^`+` operand=right //! reached uninitialized ^`+` operand=left trap=sibling
    free(cells);
}

static void argument(int n)
{
    int extra;
    if (n != 'U')
        extra = 1;
    sink = first(n, extra); //! validated uninitialized `first(n, extra)` operand=2nd //! reached uninitialized `first(n, extra)` operand=1st trap=sibling
}

static void assign(int n)
{
    int value;
    if (n != 'U')
        value = 1;
    sink = value; //! validated uninitialized ^`=`
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2)
        return 0;
    switch (data[0]) {
    case 'a': branch(data[1]); break; //! reached uninitialized trap=dispatcher
    case 'b': sum(data[1]); break;
    case 'c': argument(data[1]); break;
    case 'd': assign(data[1]); break;
    }
    return 0;
}
