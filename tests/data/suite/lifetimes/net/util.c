#include "../item.h"

int net_lookup(const char *table, int n)
{
    return table[n % 8]; //! reached out-of-bounds trap=same-name //! reached out-of-bounds path=util.c function=net_lookup trap=same-name
}
