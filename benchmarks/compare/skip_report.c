// Ends a run as soon as ASan sees an error. Nobody reads a peer's reports, and where most inputs crash, writing them
// takes more than half of AFL++'s time.
#include <signal.h>

void __asan_on_error(void) { raise(SIGABRT); }
