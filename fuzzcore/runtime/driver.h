/* What the driver shares with the two kinds of build that it serves. The generated layout is included first. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

#define EXPORTED __attribute__((visibility("default")))
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define MIN(a, b) ((a) < (b) ? (a) : (b))

#pragma GCC visibility push(hidden)

/* driver.c */
extern struct batch *vf_batch;
extern bool vf_is_harness;
void *vf_mmap(void *address, size_t size, long protection, long flags, long descriptor, long offset);
void *vf_map(const char *variable);
int vf_call(uint32_t input);
void vf_advance(void);
_Noreturn void vf_quit(int status);
_Noreturn void vf_complain(uint32_t complaint);

/* files.c */
int vf_set_aside(int descriptor);
void vf_note_files(void);
void vf_offer(const uint8_t *data, size_t size);
bool vf_files_changed(void);
void vf_reset_files(void);

/* process.c and heap.c in the fuzzing build, sanitized.c in the others */
void vf_prepare(void);
void vf_run(uint32_t input);
void vf_rest(void);
uint8_t *vf_copy_input(const uint8_t *data, size_t size);

#pragma GCC visibility pop
