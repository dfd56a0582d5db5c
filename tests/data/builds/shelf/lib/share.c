#include "shelf.h"

int shelf_share(int items, int people) {
  return items / (people - 1); /* BUG: division */
}
