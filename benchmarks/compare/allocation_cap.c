// Makes large allocations fail in a libFuzzer build, through the linker's --wrap. ASan's own cap cannot be set as low
// as AFL++ has it, since it would refuse libFuzzer's tables too. Without one, huge images take most of a campaign.
#include <stddef.h>

void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *block, size_t size);

static const size_t cap = (size_t)CAP_MB << 20;

void *__wrap_malloc(size_t size) { return size > cap ? NULL : __real_malloc(size); }
void *__wrap_calloc(size_t count, size_t size) { return size && count > cap / size ? NULL : __real_calloc(count, size); }
void *__wrap_realloc(void *block, size_t size) { return size > cap ? NULL : __real_realloc(block, size); }
