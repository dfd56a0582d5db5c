/* Hands a main() program its input, and undoes what a run did to descriptors and to the scratch folder. */
#include "driver.h"
#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Our descriptors lie from here up, clear of the program's and below the usual limit of 1,024. */
#define SET_ASIDE 960
/* A file system may stamp two changes this close together alike, so a stamp that young proves nothing. */
#define CLOCK_STEP_NS 20000000
#define DEEPEST_FOLDER 32

static int standard[3], scratch, first_free;
static const char *input_path;
/* What changes from run to run lies outside the memory that is restored. */
static struct {
  int input;
  int64_t clean_stamp;
} *state;

int vf_set_aside(int descriptor) {
  int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, SET_ASIDE);
  if (moved < 0)
    vf_quit(1);
  close(descriptor);
  return moved;
}

static int lowest_free(void) {
  int descriptor = dup(scratch);
  close(descriptor);
  return descriptor;
}

static int open_input(void) {
  return vf_set_aside(input_path ? open(input_path, O_RDWR | O_CREAT, 0600) : memfd_create("input", 0));
}

void vf_note_files(void) {
  state = vf_mmap(NULL, sizeof *state, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  memset(state, 0, sizeof *state);
  input_path = getenv("VF_INPUT");
  scratch = vf_set_aside(open(".", O_RDONLY | O_DIRECTORY));
  if (!vf_is_harness) {
    state->input = open_input();
    if (!input_path)
      dup2(state->input, STDIN_FILENO);
  }
  for (int i = 0; i < 3; i++)
    standard[i] = vf_set_aside(dup(i));
  first_free = lowest_free();
}

void vf_offer(const uint8_t *data, size_t size) {
  if (pwrite(state->input, data, size, 0) != (ssize_t)size || ftruncate(state->input, size))
    vf_complain(COMPLAINT_DESCRIPTORS);
  if (!input_path)
    lseek(state->input, 0, SEEK_SET);
}

static int64_t nanoseconds(struct timespec time) { return time.tv_sec * 1000000000ll + time.tv_nsec; }

static int64_t scratch_stamp(void) {
  struct stat status;
  return fstat(scratch, &status) ? -1 : nanoseconds(status.st_mtim);
}

/* At the top, links to the build tree and the input file are ours, and stay. */
static bool empty_folder(int folder, int depth) {
  char buffer[2048] __attribute__((aligned(8)));
  bool removed = false;
  lseek(folder, 0, SEEK_SET);
  for (ssize_t size; (size = getdents64(folder, memset(buffer, 0, sizeof buffer), sizeof buffer)) > 0;) {
    for (struct dirent64 *entry = (void *)buffer; (char *)entry < buffer + size;
         entry = (void *)((char *)entry + entry->d_reclen)) {
      const char *name = entry->d_name;
      bool ours = entry->d_type == DT_LNK || (input_path && !strcmp(name, basename(input_path)));
      if (!strcmp(name, ".") || !strcmp(name, "..") || (!depth && ours))
        continue;
      removed = true;
      if (!unlinkat(folder, name, 0) || depth == DEEPEST_FOLDER)
        continue;
      int inner = openat(folder, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
      if (inner >= 0) {
        empty_folder(inner, depth + 1);
        close(inner);
        unlinkat(folder, name, AT_REMOVEDIR);
      }
    }
  }
  return removed;
}

static bool clean_scratch(void) {
  if (scratch_stamp() == state->clean_stamp)
    return false;
  bool removed = empty_folder(scratch, 0);
  struct stat named, held;
  if (input_path && !vf_is_harness &&
      (stat(input_path, &named) || fstat(state->input, &held) || named.st_ino != held.st_ino)) {
    close(state->input);
    state->input = open_input();
  }
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  int64_t stamp = scratch_stamp();
  state->clean_stamp = nanoseconds(now) - stamp > CLOCK_STEP_NS ? stamp : 0;
  return removed;
}

static bool is_in_scratch(void) {
  struct stat here, ours;
  return !stat(".", &here) && !fstat(scratch, &ours) && here.st_ino == ours.st_ino && here.st_dev == ours.st_dev;
}

bool vf_files_changed(void) { return lowest_free() != first_free || !is_in_scratch() || clean_scratch(); }

void vf_reset_files(void) {
  if (!vf_batch->per_fork) {
    if (syscall(SYS_close_range, first_free, SET_ASIDE - 1, 0))
      vf_complain(COMPLAINT_DESCRIPTORS);
    for (int i = 0; i < 3; i++)
      if (dup2(standard[i], i) < 0 || (!i && fchdir(scratch)))
        vf_complain(COMPLAINT_DESCRIPTORS);
  }
  clean_scratch();
}
