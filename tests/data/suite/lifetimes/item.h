#include <stdlib.h>

struct item {
    int id;
    char name[12];
};

struct item *item_new(int id);
void item_free(struct item *item);
int core_lookup(const char *table, int n);
int net_lookup(const char *table, int n);
int item_id(const struct item *item);
