#include "shelf.h"

static volatile int sink;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  sink = shelf_run(data, size);
  return 0;
}
