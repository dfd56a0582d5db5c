#include <stdio.h>
#include <string.h>
#include "item.h"

static volatile int sink;

static void session(int n)
{
    struct item *item = item_new(n); //@new `item_new(n)`
    sink = item_id(item); //@safe-read `item_id(item)` //! reached use-after-free `item_id(item)` free=late>free trap=other-free
    if (n == 'X')
        item_free(item); //@early `item_free(item)`
    sink = item_id(item); //@read `item_id(item)` //! validated use-after-free `item_id(item)` allocate=new>malloc free=early>free //! validated use-after-free `item` free=early tool=CodeQL //! reached use-after-free `item_id(item)` free=late>free trap=other-free
    item_free(item); //@late `item_free(item)`
}

static void reset(int n)
{
    struct item *item = item_new(n); //@new-twice `item_new(n)`
    if (n == 'R')
        item_free(item); //@first `item_free(item)`
    item_free(item); //@second `item_free(item)` //! validated use-after-free `item_free(item)` allocate=new-twice>malloc free=first>free //! validated double-free free=first tool=CodeQL //! reached double-free free=late tool=CodeQL trap=other-free
}

static void interior(int n)
{
    char *text = calloc(8, 1);
    free(text + (n == 'I')); //! validated invalid-free //! reached double-free trap=wrong-class
}

static int note(int n)
{
    struct item *kept = item_new(1); //@kept `item_new(1)`
    struct item *lost = item_new(2); //@lost `item_new(2)`
    item_free(kept);
    if (n == 'K') {
        item_free(lost);
        return 2; //! reached leak allocate=lost>malloc trap=other-exit
    }
    if (n == 'L')
        return 1; //! validated leak allocate=lost>malloc //! reached leak allocate=kept>malloc trap=other-caller //! validated leak name=lost tool=Cppcheck //! reached leak name=kept tool=Cppcheck trap=other-caller
    item_free(lost);
    return 0;
}

static void scratch(int n)
{
    if (n > 'A') {
        char *text = strdup("scratch"); //@text `strdup("scratch")`
        if (n != 'S')
            free(text);
    } //! validated leak ^`}` allocate=text
}

static void unchecked(int n)
{
    char *block = malloc(16); //@block `malloc(16)`
    block[0] = (char)n; //! validated null-dereference `block[0]` fails=block
    free(block);
}

static void put(char *table, int index)
{
    table[index] = 1; //! validated out-of-bounds use=unbounded //! other-path out-of-bounds use=bounded trap=other-caller
}

static void fill(char *table, int n)
{
    put(table, n % 8); //@bounded `put(table, n % 8)`
    put(table, n % 12); //@unbounded `put(table, n % 12)`
}

static void dispatch(int choice, int n)
{
    char table[8] = {0};
    switch (choice) {
    case 'a': session(n); break; //@session `session(n)` //! reached use-after-free `session(n)` free=session>early>free trap=dispatcher //! reached use-after-free trap=dispatcher
    case 'b': reset(n); break; //! reached double-free free=first tool=CodeQL trap=dispatcher
    case 'c': interior(n); break;
    case 'd': sink = note(n); break;
    case 'e': scratch(n); break;
    case 'f': unchecked(n); break;
    case 'g': fill(table, n); break;
    case 'h': sink = net_lookup(table, n) + core_lookup(table, n); break;
    }
}

int main(int argc, char **argv)
{
    unsigned char input[2];
    FILE *file = argc > 1 ? fopen(argv[1], "rb") : NULL;
    if (!file)
        return 2;
    size_t size = fread(input, 1, sizeof input, file);
    fclose(file);
    if (size == sizeof input)
        dispatch(input[0], input[1]);
    return 0;
}
