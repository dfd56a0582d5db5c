/* Tells MSan that these libc functions initialize their results.
 *
 * An MSan runtime built against an old glibc, as conda-forge's is, does not intercept them, and would report each use
 * of a file's size. The definitions are weak, so a runtime that has its own keeps them. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <sanitizer/msan_interface.h>
#include <sys/stat.h>
#include <sys/types.h>

/* The linker wrapper asks for this, to bring the file into an MSan build. */
const char vf_unpoison = 1;

#define WRAP(type, name, parameters, result, size, ...)       \
  __attribute__((weak)) type name parameters {                \
    static __typeof__(name) *next;                            \
    if (!next) next = dlsym(RTLD_NEXT, #name);                \
    type returned = next(__VA_ARGS__);                        \
    if (returned >= 0) __msan_unpoison(result, (size_t)size); \
    return returned;                                          \
  }
#define WRAP_STAT(name, parameters, ...) WRAP(int, name, parameters, to, sizeof *to, __VA_ARGS__)

WRAP_STAT(stat, (const char *path, struct stat *to), path, to)
WRAP_STAT(lstat, (const char *path, struct stat *to), path, to)
WRAP_STAT(fstat, (int descriptor, struct stat *to), descriptor, to)
WRAP_STAT(fstatat, (int at, const char *path, struct stat *to, int flags), at, path, to, flags)
WRAP_STAT(stat64, (const char *path, struct stat64 *to), path, to)
WRAP_STAT(lstat64, (const char *path, struct stat64 *to), path, to)
WRAP_STAT(fstat64, (int descriptor, struct stat64 *to), descriptor, to)
WRAP_STAT(fstatat64, (int at, const char *path, struct stat64 *to, int flags), at, path, to, flags)
WRAP(int, getentropy, (void *to, size_t size), to, size, to, size)
WRAP(ssize_t, getrandom, (void *to, size_t size, unsigned flags), to, returned, to, size, flags)
