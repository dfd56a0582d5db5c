/* A toy library: the input's first byte picks a command, and its second is the command's operand. */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

int shelf_run(const uint8_t *data, size_t size);
int shelf_share(int items, int people);

#ifdef __cplusplus
}
#endif
