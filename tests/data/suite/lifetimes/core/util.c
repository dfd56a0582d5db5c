#include "../item.h"

int core_lookup(const char *table, int n)
{
    return table[n % 12]; //! validated out-of-bounds //! not-built out-of-bounds path=util.c trap=same-name //! validated out-of-bounds path=util.c function=core_lookup //! validated out-of-bounds path=C:\ci\CORE\util.c
}

struct item *item_new(int id)
{
    struct item *item = malloc(sizeof *item); //@malloc `malloc(sizeof *item)`
    if (!item)
        exit(2);
    item->id = id;
    return item;
}

void item_free(struct item *item)
{
    free(item); //@free `free(item)` //! validated double-free allocate=new-twice>malloc free=first>free use=second
}

int item_id(const struct item *item)
{
    return item->id; //! validated use-after-free allocate=new>malloc free=early>free use=read //! other-path use-after-free allocate=new>malloc free=late>free use=read trap=other-free //! other-path use-after-free allocate=new>malloc free=early>free use=safe-read trap=other-caller //! reached double-free trap=wrong-class
}
