/* What a confined program may do: Landlock bounds its writes, and seccomp covers what Landlock does not.
 *
 * Landlock's constants are spelled out (include/uapi/linux/landlock.h), as the headers may be older than the kernel. */

#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* As env(1) and timeout(1) exit when the fault is theirs. */
#define LAUNCH_FAILED 125
/* Tests lower this to run as on an older kernel. */
#ifndef MAX_ABI
#define MAX_ABI 6
#endif

#if defined(__x86_64__)
#define ARCHITECTURE AUDIT_ARCH_X86_64
#elif defined(__aarch64__)
#define ARCHITECTURE AUDIT_ARCH_AARCH64
#endif

enum { CREATE_RULESET = 444, ADD_RULE = 445, RESTRICT_SELF = 446, FCHMODAT2 = 452, LAST_REVIEWED_CALL = 462 };
enum { ABI_REFER = 2, ABI_TRUNCATE = 3, ABI_SIGNALS = 6 };
enum {
  WRITE_FILE = 1 << 1,
  REMOVE = 1 << 4 | 1 << 5,
  MAKE_DEVICE = 1 << 6 | 1 << 11,
  MAKE_OTHER = 1 << 7 | 1 << 8 | 1 << 9 | 1 << 10 | 1 << 12,
  REFER = 1 << 13,
  TRUNCATE = 1 << 14,
  SCOPE_SIGNAL = 1 << 1,
};

#define COUNT(array) (sizeof(array) / sizeof *(array))

static _Noreturn void fail(const char *what) {
  dprintf(STDERR_FILENO, "vouchfuzz launcher: %s: %s\n", what, strerror(errno));
  _exit(LAUNCH_FAILED);
}

/* Root keeps only its right to pass file permissions, since the build may belong to another user. */
static void drop_capabilities(void) {
  struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
  struct __user_cap_data_struct held[2], kept[2] = {{0}};
  if (syscall(SYS_capget, &header, held)) fail("capget");
  kept[0].effective = kept[0].permitted = held[0].permitted & 1 << CAP_DAC_OVERRIDE;
  if (syscall(SYS_capset, &header, kept)) fail("capset");
}

static void restrict_writes(long abi, char **writable) {
  uint64_t rights = WRITE_FILE | REMOVE | MAKE_OTHER;
  if (abi >= ABI_REFER) rights |= REFER;
  if (abi >= ABI_TRUNCATE) rights |= TRUNCATE;
  struct {
    uint64_t files, network, scoped;
  } handled = {rights | MAKE_DEVICE, 0, abi >= ABI_SIGNALS ? SCOPE_SIGNAL : 0};
  int rules = (int)syscall(CREATE_RULESET, &handled, sizeof handled, 0);
  if (rules < 0) fail("Landlock");
  for (; *writable; writable++) {
    struct __attribute__((packed)) {
      uint64_t rights;
      int32_t beneath;
    } rule = {rights, open(*writable, O_PATH | O_CLOEXEC)};
    struct stat status;
    if (rule.beneath < 0 || fstat(rule.beneath, &status)) fail(*writable);
    if (!S_ISDIR(status.st_mode)) rule.rights &= WRITE_FILE | TRUNCATE;
    if (syscall(ADD_RULE, rules, 1, &rule, 0)) fail(*writable);
  }
  if (syscall(RESTRICT_SELF, rules, 0)) fail("Landlock");
}

/* seccomp cannot see paths, so these change nothing anywhere. They report success, so that an archiver goes on. */
static const int IGNORED[] = {
    SYS_fchmod, SYS_fchmodat, FCHMODAT2, SYS_fchown, SYS_fchownat, SYS_utimensat, SYS_setxattr, SYS_lsetxattr,
    SYS_fsetxattr, SYS_removexattr, SYS_lremovexattr, SYS_fremovexattr,
#ifdef SYS_chmod
    SYS_chmod, SYS_chown, SYS_lchown, SYS_utime, SYS_utimes, SYS_futimesat,
#endif
};
/* The network, objects that outlive a process, other processes' priorities, and leaving the session. */
static const int REFUSED[] = {
    SYS_socket, SYS_connect, SYS_bind, SYS_shmget, SYS_shmat, SYS_shmctl, SYS_semget, SYS_semop, SYS_semtimedop,
    SYS_semctl, SYS_msgget, SYS_msgsnd, SYS_msgrcv, SYS_msgctl, SYS_mq_open, SYS_mq_unlink, SYS_add_key,
    SYS_request_key, SYS_keyctl, SYS_setpriority, SYS_ioprio_set, SYS_setsid, SYS_unshare, SYS_setns, SYS_bpf,
};
/* Ways around this filter: io_uring_setup, openat2, pidfd_send_signal. Their users fall back to older calls. */
static const int ABSENT[] = {425, 437, 424};
/* These may act on the caller itself (process 0) only. */
static const int SELF_ONLY[] = {
    SYS_prlimit64, SYS_sched_setparam, SYS_sched_setscheduler, SYS_sched_setattr, SYS_sched_setaffinity,
};
/* The first argument of each names a process, a thread or a process group. */
static const int SIGNALLING[] = {SYS_kill, SYS_tkill, SYS_tgkill, SYS_rt_sigqueueinfo, SYS_rt_tgsigqueueinfo};
/* Other requests can change a file, a device or the terminal through a descriptor that is open for reading. */
static const int HARMLESS_IOCTLS[] = {TCGETS, TIOCGWINSZ, TIOCGPGRP, FIONREAD, FIONBIO, FIOCLEX, FIONCLEX};

static struct sock_filter filter[512];
static unsigned short filter_length;

#define EMIT(...) (filter[filter_length++] = (struct sock_filter)__VA_ARGS__)
#define LOAD(field) EMIT(BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field)))
#define RETURN(action) EMIT(BPF_STMT(BPF_RET | BPF_K, action))
#define SKIP_UNLESS(test, value, count) EMIT(BPF_JUMP(BPF_JMP | test | BPF_K, (uint32_t)(value), 0, count))
#define ERROR(number) (SECCOMP_RET_ERRNO | (number))
#define ON_EACH(values, action) \
  for (size_t i = 0; i < COUNT(values); i++) on(values[i], action)

/* If the loaded word is `value`, end with `action`. */
static void on(int value, uint32_t action) {
  SKIP_UNLESS(BPF_JEQ, value, 1);
  RETURN(action);
}

/* End `call` with `matching` if its argument, under `mask`, is `value`, and else with `otherwise`. */
static void on_argument(int call, int index, uint32_t mask, int value, uint32_t matching, uint32_t otherwise) {
  SKIP_UNLESS(BPF_JEQ, call, 5);
  LOAD(args[index]);
  EMIT(BPF_STMT(BPF_ALU | BPF_AND | BPF_K, mask));
  on(value, matching);
  RETURN(otherwise);
}

/* Old Landlock checks opening for writing, but O_TRUNC also empties a file that is opened in these two modes. */
static void refuse_unchecked_truncation(int call, int flags_index) {
  SKIP_UNLESS(BPF_JEQ, call, 7);
  LOAD(args[flags_index]);
  EMIT(BPF_STMT(BPF_ALU | BPF_AND | BPF_K, O_TRUNC | O_ACCMODE));
  on(O_TRUNC | O_RDONLY, ERROR(EPERM));
  on(O_TRUNC | O_ACCMODE, ERROR(EPERM));
  RETURN(SECCOMP_RET_ALLOW);
}

static int restrict_calls(long abi) {
  const uint32_t allow = SECCOMP_RET_ALLOW, refuse = ERROR(EPERM);
  LOAD(arch);
  SKIP_UNLESS(BPF_JEQ, ARCHITECTURE, 2);
  LOAD(nr);
  EMIT(BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, LAST_REVIEWED_CALL, 0, 1));
  RETURN(ERROR(ENOSYS));

  ON_EACH(IGNORED, ERROR(0));
  ON_EACH(REFUSED, refuse);
  ON_EACH(ABSENT, ERROR(ENOSYS));
  for (size_t i = 0; i < COUNT(SELF_ONLY); i++) on_argument(SELF_ONLY[i], 0, ~0u, 0, allow, refuse);
  /* A datagram socket can send to any address, even as one of a pair. The mask takes in SOCK_RAW, its alias. */
  on_argument(SYS_socketpair, 1, 0xe, SOCK_DGRAM, refuse, allow);
  if (abi < ABI_TRUNCATE) {
    on(SYS_truncate, refuse);
    refuse_unchecked_truncation(SYS_openat, 2);
#ifdef SYS_open
    refuse_unchecked_truncation(SYS_open, 1);
#endif
  }
  if (abi < ABI_SIGNALS) {
    ON_EACH(SIGNALLING, SECCOMP_RET_USER_NOTIF);
    SKIP_UNLESS(BPF_JEQ, SYS_fcntl, 6); /* a descriptor's owner is sent SIGIO */
    LOAD(args[1]);
    on(F_SETOWN, refuse);
    on(F_SETOWN_EX, refuse);
    RETURN(allow);
  }
  SKIP_UNLESS(BPF_JEQ, SYS_ioctl, 2 * COUNT(HARMLESS_IOCTLS) + 2);
  LOAD(args[1]);
  ON_EACH(HARMLESS_IOCTLS, allow);
  RETURN(ERROR(ENOTTY));
  RETURN(allow);

  /* Without SPEC_ALLOW, kernels before 5.16 turn on a mitigation that slows the program by a tenth or more. */
  unsigned flags = SECCOMP_FILTER_FLAG_SPEC_ALLOW | (abi < ABI_SIGNALS ? SECCOMP_FILTER_FLAG_NEW_LISTENER : 0);
  int listener = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &(struct sock_fprog){filter_length, filter});
  if (listener < 0) fail("seccomp");
  return abi < ABI_SIGNALS ? listener : -1;
}

/* Confines the calling process. Returns a descriptor for answer_signal_request, or -1 if Landlock bounds signals. */
static int confine(char **writable) {
  long abi = syscall(CREATE_RULESET, NULL, 0, 1);
  if (abi > MAX_ABI) abi = MAX_ABI;
  if (abi == 0) errno = ENOSYS;
  if (abi < 1) fail("Landlock");
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)) fail("no_new_privs");
  restrict_writes(abi, writable);
  drop_capabilities();
  return restrict_calls(abi);
}

/* Lets a signal through if it stays within the program's session, which none of its processes can leave. */
static void answer_signal_request(int listener, pid_t session) {
  struct seccomp_notif request = {0};
  if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &request)) return;
  pid_t receiver = (pid_t)request.data.args[0];
  struct seccomp_notif_resp response = {.id = request.id};
  pid_t its_session = receiver == 0 ? session : getsid(receiver < 0 ? (pid_t)(0u - (unsigned)receiver) : receiver);
  if (receiver != -1 && its_session == session)
    response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
  else
    response.error = its_session < 0 ? -ESRCH : -EPERM;
  ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
}
