/* A private /tmp that needs no privileges: preloaded into the target, it turns /tmp/NAME into SCRATCH/NAME.
 *
 * VOUCHFUZZ_SCRATCH is the scratch folder. VOUCHFUZZ_SHARED lists, as /A/B/, the entries of the real /tmp that the
 * target must still see. This is a convenience, not a guard: a write that slips past is refused by Landlock.
 *
 * The string functions are our own, because a sanitizer would intercept libc's and distrust our buffers. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <linux/fcntl.h>
#include <linux/limits.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/types.h>

char *getenv(const char *name);
void *fdopen(int descriptor, const char *mode);

static const char *const TEMPORARY[] = {"/tmp", "/var/tmp", "/dev/shm"};
static const char *scratch, *shared;

__attribute__((constructor)) static void read_settings(void) {
  shared = getenv("VOUCHFUZZ_SHARED");
  scratch = shared ? getenv("VOUCHFUZZ_SCRATCH") : NULL;
}

/* What follows the whole components `prefix` in `path`, or NULL. */
static const char *after(const char *path, const char *prefix) {
  while (*prefix)
    if (*path++ != *prefix++) return NULL;
  return *path == '/' || !*path ? path : NULL;
}

static int is_shared(const char *rest) {
  while (*rest == '/') rest++;
  for (const char *entry = shared; *rest && *entry; entry++) {
    if (*entry != '/') continue;
    size_t length = 0;
    while (rest[length] && rest[length] != '/' && rest[length] == entry[1 + length]) length++;
    if (entry[1 + length] == '/' && (!rest[length] || rest[length] == '/')) return 1;
  }
  return 0;
}

/* Returns `path`, or `buffer` holding its private counterpart. */
static char *redirect(const char *path, char buffer[PATH_MAX]) {
  for (size_t i = 0; scratch && path && i < sizeof TEMPORARY / sizeof *TEMPORARY; i++) {
    const char *rest = after(path, TEMPORARY[i]);
    if (!rest || is_shared(rest)) continue;
    size_t length = 0;
    for (const char *from = scratch; *from && length < PATH_MAX;) buffer[length++] = *from++;
    while (*rest && length < PATH_MAX) buffer[length++] = *rest++;
    if (length == PATH_MAX) break;
    buffer[length] = 0;
    return buffer;
  }
  return (char *)path;
}

/* Copies the name that libc chose back into the caller's template. Both end in the same last component. */
static void copy_name(char *template, const char *chosen) {
  char *to = template;
  while (*to) to++;
  while (*chosen) chosen++;
  while (to > template && to[-1] != '/') *--to = *--chosen;
}

#define PRIVATE(path) redirect(path, __builtin_alloca(PATH_MAX))
#define NEXT(name)                                          \
  ({                                                        \
    static __typeof__(name) *next;                          \
    next ? next : (next = dlsym(RTLD_NEXT, #name));         \
  })
#define WRAP(type, name, parameters, ...) \
  type name parameters { return NEXT(name)(__VA_ARGS__); }
/* Large-file builds call the same function under a second name. */
#define WRAP_64(type, name, parameters, ...) \
  WRAP(type, name, parameters, __VA_ARGS__) WRAP(type, name##64, parameters, __VA_ARGS__)

#define WRAP_OPEN(name, parameters, ...)                                                          \
  int name parameters {                                                                           \
    va_list rest;                                                                                 \
    va_start(rest, flags);                                                                        \
    mode_t mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0; \
    va_end(rest);                                                                                 \
    return NEXT(name)(__VA_ARGS__, flags, mode);                                                  \
  }
WRAP_OPEN(open, (const char *path, int flags, ...), PRIVATE(path))
WRAP_OPEN(open64, (const char *path, int flags, ...), PRIVATE(path))
WRAP_OPEN(openat, (int at, const char *path, int flags, ...), at, PRIVATE(path))
WRAP_OPEN(openat64, (int at, const char *path, int flags, ...), at, PRIVATE(path))

WRAP(int, __open_2, (const char *path, int flags), PRIVATE(path), flags)
WRAP(int, __open64_2, (const char *path, int flags), PRIVATE(path), flags)
WRAP_64(int, creat, (const char *path, mode_t mode), PRIVATE(path), mode)
WRAP_64(void *, fopen, (const char *path, const char *mode), PRIVATE(path), mode)
WRAP_64(void *, freopen, (const char *path, const char *mode, void *stream), PRIVATE(path), mode, stream)
WRAP_64(int, truncate, (const char *path, off_t size), PRIVATE(path), size)
WRAP_64(int, stat, (const char *path, void *status), PRIVATE(path), status)
WRAP_64(int, lstat, (const char *path, void *status), PRIVATE(path), status)
WRAP_64(int, __xstat, (int version, const char *path, void *status), version, PRIVATE(path), status)
WRAP_64(int, __lxstat, (int version, const char *path, void *status), version, PRIVATE(path), status)
WRAP_64(int, fstatat, (int at, const char *path, void *status, int flags), at, PRIVATE(path), status, flags)
WRAP_64(int, scandir, (const char *path, void *list, void *keep, void *order), PRIVATE(path), list, keep, order)
WRAP_64(int, nftw, (const char *path, void *visit, int depth, int flags), PRIVATE(path), visit, depth, flags)
WRAP(int, statx, (int at, const char *path, int flags, unsigned mask, void *to), at, PRIVATE(path), flags, mask, to)
WRAP(int, access, (const char *path, int mode), PRIVATE(path), mode)
WRAP(int, faccessat, (int at, const char *path, int mode, int flags), at, PRIVATE(path), mode, flags)
WRAP(int, unlink, (const char *path), PRIVATE(path))
WRAP(int, unlinkat, (int at, const char *path, int flags), at, PRIVATE(path), flags)
WRAP(int, remove, (const char *path), PRIVATE(path))
WRAP(int, rmdir, (const char *path), PRIVATE(path))
WRAP(int, chdir, (const char *path), PRIVATE(path))
WRAP(int, mkdir, (const char *path, mode_t mode), PRIVATE(path), mode)
WRAP(int, mkdirat, (int at, const char *path, mode_t mode), at, PRIVATE(path), mode)
WRAP(int, mkfifo, (const char *path, mode_t mode), PRIVATE(path), mode)
WRAP(void *, opendir, (const char *path), PRIVATE(path))
WRAP(char *, realpath, (const char *path, char *resolved), PRIVATE(path), resolved)
WRAP(ssize_t, readlink, (const char *path, char *to, size_t size), PRIVATE(path), to, size)
WRAP(int, rename, (const char *from, const char *to), PRIVATE(from), PRIVATE(to))
WRAP(int, renameat, (int at, const char *from, int to_at, const char *to), at, PRIVATE(from), to_at, PRIVATE(to))
WRAP(int, link, (const char *from, const char *to), PRIVATE(from), PRIVATE(to))
WRAP(int, symlink, (const char *from, const char *to), PRIVATE(from), PRIVATE(to))

#define WRAP_TEMPLATE(name, parameters, ...)         \
  int name parameters {                              \
    char *path = PRIVATE(template);                  \
    int descriptor = NEXT(name)(__VA_ARGS__);        \
    copy_name(template, path);                       \
    return descriptor;                               \
  }
#define WRAP_TEMPLATE_64(name, parameters, ...) \
  WRAP_TEMPLATE(name, parameters, __VA_ARGS__) WRAP_TEMPLATE(name##64, parameters, __VA_ARGS__)
WRAP_TEMPLATE_64(mkstemp, (char *template), path)
WRAP_TEMPLATE_64(mkostemp, (char *template, int flags), path, flags)
WRAP_TEMPLATE_64(mkstemps, (char *template, int suffix), path, suffix)
WRAP_TEMPLATE_64(mkostemps, (char *template, int suffix, int flags), path, suffix, flags)

char *mkdtemp(char *template) {
  char *path = PRIVATE(template);
  if (!NEXT(mkdtemp)(path)) return NULL;
  copy_name(template, path);
  return template;
}

/* libc's own ignores TMPDIR. */
void *tmpfile(void) {
  char template[] = "/tmp/tmpfile-XXXXXX";
  char *path = PRIVATE(template);
  int descriptor = NEXT(mkstemp)(path);
  if (descriptor < 0) return NULL;
  NEXT(unlink)(path);
  return NEXT(fdopen)(descriptor, "w+");
}

void *tmpfile64(void) __attribute__((alias("tmpfile")));
