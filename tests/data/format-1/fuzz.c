#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static int share(int parts) {
    return 100 / parts; //! validated division-by-zero `100 / parts` name=parts
}
static int pick(int index) {
    char *table = calloc(4, 1);
    int value = table[index]; //! validated out-of-bounds `table[index]`
    free(table);
    return value;
}
static int halve(int number) {
    return 100 / (number | 1); //! reached division-by-zero `100 / (number | 1)`
}
static void lose(void) {
    char *volatile note = malloc(9); //@note `malloc(9)`
    return; //! validated leak name=note allocate=note
}
static void quit(void) {
    abort();
}
volatile int sink;
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < 2) return 0;
    if (data[0] == 'S') sink = share(data[1]);
    if (data[0] == 'P') sink = pick(data[1] & 7);
    if (data[0] == 'H') sink = halve(data[1]);
    if (data[0] == 'L') lose();
    if (data[0] == 'Q') quit();
    return 0;
}
