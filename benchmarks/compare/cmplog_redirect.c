// Makes CmpLog work on AFL++ 4.04c, which names the program given to -c in argv[0] but executes the main one.
// Linked into the main program, this executes the one that was meant. On other versions it does nothing.
#include <sys/stat.h>
#include <unistd.h>

__attribute__((constructor)) static void run_named_program(int argc, char **argv) {
  struct stat named, running;
  if (argc < 1 || stat(argv[0], &named) || stat("/proc/self/exe", &running)) return;
  if (named.st_dev != running.st_dev || named.st_ino != running.st_ino) execv(argv[0], argv);
}
