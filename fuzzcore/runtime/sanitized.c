/* The driver's other half in a sanitizer build, and the two conditions that a failure may need there. */
#include "driver.h"
#include <errno.h>
#include <execinfo.h>
#include <sanitizer/common_interface_defs.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool reported;

void __ubsan_on_report(void) { reported = true; }

void vf_prepare(void) {}

void vf_rest(void) {}

uint8_t *vf_copy_input(const uint8_t *data, size_t size) { return memcpy(malloc(size), data, size); }

/* UBSan reports a place once in a process, so a process ends with the run that made it report. */
void vf_run(uint32_t input) {
  vf_batch->results[input] = (struct result){.pid = getpid()};
  vf_call(input);
  vf_advance();
  if (reported)
    vf_quit(0);
}

#if __has_feature(memory_sanitizer)
#include <sanitizer/msan_interface.h>

/* MSan lets a plain copy of an uninitialized value pass. VF_CHECK names the finding whose value it must not. */
EXPORTED void __vf_flagged(uint32_t finding, const void *value, size_t size) {
  static long chosen = -2;
  if (chosen == -2)
    chosen = getenv("VF_CHECK") ? atol(getenv("VF_CHECK")) : -1;
  if (finding == chosen)
    __msan_check_mem_is_initialized(value, size);
}
#endif

/* VF_FAIL is a number, then a line for each frame, innermost first: the stretches of its statement's code, as
   pairs of offsets in their module. Of the allocations under those frames, the one of that number fails. */
#define FRAMES 64

static bool lists(const char *line, void *address) {
  char module[1];
  void *offset = NULL;
  if (!__sanitizer_get_module_and_offset_for_pc(address, module, sizeof module, &offset))
    return false;
  for (char *end; *line && *line != '\n'; line = end) {
    uintptr_t start = strtoull(line, &end, 16), stop = strtoull(end, &end, 16);
    if (start < (uintptr_t)offset && (uintptr_t)offset <= stop)
      return true;
  }
  return false;
}

__attribute__((noinline)) static bool must_fail(void) {
  static const char *condition;
  static long matches;
  if (!condition)
    condition = getenv("VF_FAIL") ?: "";
  const char *line = strchr(condition, '\n');
  if (!line)
    return false;
  void *frames[FRAMES] = {0};
  int count = backtrace(frames, FRAMES);
  for (int i = 0; i < count && line; i++)
    if (lists(line + 1, frames[i]))
      line = strchr(line + 1, '\n');
  if (line || ++matches != atol(condition))
    return false;
  errno = ENOMEM;
  return true;
}

#define MAY_FAIL(name, parameters, arguments) \
  void *__real_##name parameters; \
  EXPORTED void *__wrap_##name parameters { return must_fail() ? NULL : __real_##name arguments; }

MAY_FAIL(malloc, (size_t size), (size))
MAY_FAIL(calloc, (size_t count, size_t size), (count, size))
MAY_FAIL(realloc, (void *old, size_t size), (old, size))
MAY_FAIL(reallocarray, (void *old, size_t count, size_t size), (old, count, size))
MAY_FAIL(aligned_alloc, (size_t alignment, size_t size), (alignment, size))
MAY_FAIL(strdup, (const char *text), (text))
MAY_FAIL(strndup, (const char *text, size_t most), (text, most))
