/* The launcher of every run of a target and of the user's build: it supervises, and on request limits and confines.
 *
 *   confine -p PARENT [-l BYTES] [-c] [-w PATH]... [-e NAME=VALUE]... -- PROGRAM [ARGUMENT]...
 *
 *   -p  end the program and all its descendants once PARENT is no longer our parent, or on SIGTERM
 *   -l  set resource limits; end the program with SIGXFSZ once the current folder holds more than BYTES, and with
 *       SIGKILL once it has too many processes
 *   -c  confine it (confine.h), so that it writes only beneath each -w
 *   -e  set a variable for the program alone
 *
 * We exit as the program did, after its last descendant is gone. With no PROGRAM, we only try the confinement. */

#define _GNU_SOURCE
#include "confine.h"

#include <dirent.h>
#include <ftw.h>
#include <poll.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <time.h>

/* The usual default. Without a limit, endless recursion would eat memory instead of crashing. */
#define STACK_BYTES (8 << 20)
/* Too small for a core file, and the one value that also stops the kernel from piping a core to a crash reporter. */
#define CORE_BYTES 1
/* In this time a disk takes a few hundred megabytes, and a core forks a few thousand processes. */
#define CHECK_EVERY_MS 200
/* Far more than a sane target has, and far fewer than a machine can hold. RLIMIT_NPROC does not bind root. */
#define MAX_PROCESSES 256
/* What an empty file counts for, so that a flood of them reaches the limit too. */
#define ENTRY_BYTES 4096

static struct {
  pid_t parent;
  unsigned long long limit;
  int confine;
  char **writable;
  char **command;
} options;

static pid_t program;
static int signal_requests = -1;
static sigset_t inherited_mask;

static void lower_limit(int resource, rlim_t value) {
  struct rlimit limit;
  if (getrlimit(resource, &limit)) fail("getrlimit");
  limit.rlim_cur = limit.rlim_max = value < limit.rlim_max ? value : limit.rlim_max;
  if (setrlimit(resource, &limit)) fail("setrlimit");
}

/* Runs in the child, which shares our memory and descriptors until it executes the program. */
static int start(void *unused) {
  (void)unused;
  setsid();
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (options.limit) {
    lower_limit(RLIMIT_CORE, CORE_BYTES);
    lower_limit(RLIMIT_STACK, STACK_BYTES);
    lower_limit(RLIMIT_FSIZE, options.limit);
  }
  if (options.confine) signal_requests = confine(options.writable);
  if (!options.command[0]) _exit(0);
  sigprocmask(SIG_SETMASK, &inherited_mask, NULL);
  execvp(options.command[0], options.command);
  fail(options.command[0]);
}

static void for_each_number_in(const char *folder, void (*action)(int)) {
  DIR *entries = opendir(folder);
  if (!entries) return;
  int is_descriptors = strcmp(folder, "/proc") != 0;
  for (struct dirent *entry; (entry = readdir(entries));) {
    if (entry->d_name[0] < '0' || entry->d_name[0] > '9') continue;
    if (!is_descriptors || atoi(entry->d_name) != dirfd(entries)) action(atoi(entry->d_name));
  }
  closedir(entries);
}

/* The other end of a pipe must see it close when the program closes it. */
static void close_inherited(int descriptor) {
  if (descriptor != signal_requests) close(descriptor);
}

/* waitid accepts only our own children, whose ids cannot be reused before we reap them. */
static void kill_if_child(int pid) {
  siginfo_t info;
  if (waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT | __WALL)) return;
  kill(-pid, SIGKILL);
  kill(pid, SIGKILL);
}

/* Orphans become our children, so killing children until there are none ends every descendant. */
static int end_all(void) {
  int status = 0;
  kill_if_child(program);
  waitpid(program, &status, __WALL);
  for (pid_t reaped; (reaped = waitpid(-1, NULL, WNOHANG | __WALL)) >= 0;) {
    if (reaped) continue;
    for_each_number_in("/proc", kill_if_child);
    usleep(500);
  }
  return status;
}

/* Reaps orphans, and leaves the program itself to end_all. */
static int has_ended(void) {
  for (;;) {
    siginfo_t info = {0};
    if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) || info.si_pid == program) return 1;
    if (!info.si_pid) return 0;
    waitpid(info.si_pid, NULL, __WALL);
  }
}

static unsigned long long weight;

static int weigh(const char *path, const struct stat *status, int kind, struct FTW *place) {
  (void)path;
  unsigned long long bytes = kind == FTW_NS ? 0 : (unsigned long long)status->st_blocks * 512;
  if (place->level) weight += bytes > ENTRY_BYTES ? bytes : ENTRY_BYTES;
  return weight > options.limit;
}

static int processes;

static void count_if_in_session(int pid) { processes += getsid(pid) == program; }

/* Returns the signal that stands for a limit that the program has passed, or 0. */
static int check_limits(void) {
  static long long last;
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  long long now = time.tv_sec * 1000LL + time.tv_nsec / 1000000;
  if (!last) last = now;
  if (!options.limit || now - last < CHECK_EVERY_MS) return 0;
  last = now;
  processes = 0;
  for_each_number_in("/proc", count_if_in_session);
  if (processes > MAX_PROCESSES) return SIGKILL;
  weight = 0;
  return nftw(".", weigh, 16, FTW_PHYS | FTW_MOUNT) == 1 ? SIGXFSZ : 0;
}

/* Returns 0 once the program has ended, or the signal that stands for our reason to end it. */
static int watch(const sigset_t *awaited) {
  struct pollfd events[] = {{signalfd(-1, awaited, 0), POLLIN, 0}, {signal_requests, POLLIN, 0}};
  while (!has_ended()) {
    if (getppid() != options.parent) return SIGKILL;
    poll(events, 2, CHECK_EVERY_MS);
    struct signalfd_siginfo received;
    if (events[0].revents && read(events[0].fd, &received, sizeof received) > 0 && received.ssi_signo != SIGCHLD)
      return (int)received.ssi_signo;
    if (events[1].revents & POLLIN) answer_signal_request(signal_requests, program);
    int passed = check_limits();
    if (passed) return passed;
  }
  return 0;
}

static _Noreturn void die_by(int number) {
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, number);
  prctl(PR_SET_DUMPABLE, 0);
  signal(number, SIG_DFL);
  sigprocmask(SIG_UNBLOCK, &only, NULL);
  kill(getpid(), number);
  _exit(128 + number);
}

static void parse(int argc, char **argv) {
  char **writable = options.writable = calloc((size_t)argc, sizeof *writable);
  for (int option; (option = getopt(argc, argv, "+p:l:cw:e:")) != -1;) {
    switch (option) {
      case 'p': options.parent = atoi(optarg); break;
      case 'l': options.limit = strtoull(optarg, NULL, 10); break;
      case 'c': options.confine = 1; break;
      case 'w': *writable++ = optarg; break;
      case 'e': putenv(optarg); break;
      default: exit(LAUNCH_FAILED);
    }
  }
  options.command = argv + optind;
}

int main(int argc, char **argv) {
  static _Alignas(16) char stack[256 << 10];
  parse(argc, argv);

  sigset_t awaited;
  sigemptyset(&awaited);
  for (const int *number = (const int[]){SIGCHLD, SIGTERM, SIGINT, SIGHUP, 0}; *number; number++)
    sigaddset(&awaited, *number);
  sigprocmask(SIG_BLOCK, &awaited, &inherited_mask);
  signal(SIGCHLD, SIG_DFL);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  /* Only a wake-up: it also comes when the thread that spawned us ends and its process lives on. */
  prctl(PR_SET_PDEATHSIG, SIGCHLD);

  program = clone(start, stack + sizeof stack, CLONE_VM | CLONE_VFORK | CLONE_FILES | SIGCHLD, NULL);
  if (program < 0) fail("clone");
  for_each_number_in("/proc/self/fd", close_inherited);

  int reason = watch(&awaited);
  int status = end_all();
  if (reason || WIFSIGNALED(status)) die_by(reason ? reason : WTERMSIG(status));
  return WEXITSTATUS(status);
}
