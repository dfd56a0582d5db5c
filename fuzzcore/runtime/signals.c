/* Signals in the fuzzing build. The fatal ones stay ours, as they stay the sanitizer's. The handlers of the others, the
   signal mask, the alarm and the umask live in the kernel, where restoring memory does not reach them. */
#include "runtime.h"

#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#define SIGNAL_STACK (1 << 18)
/* How far up the stack to look for the program's own call, when it fails inside a library. */
#define CALLER_SEARCH_WORDS 256
#define STANDARD_SIGNALS 32
#define FATAL (1u << SIGSEGV | 1u << SIGBUS | 1u << SIGFPE | 1u << SIGILL | 1u << SIGABRT | 1u << SIGTRAP)
/* In `__vf.changed_signals`, the bit that no signal has stands for the mask, the alarm and the umask. */
#define SETTINGS 1u

extern char __executable_start[], etext[];
int __sigaction(int, const struct sigaction *, struct sigaction *);

static struct sigaction initial_actions[STANDARD_SIGNALS];
static uint64_t initial_mask;
static mode_t initial_umask;

static bool is_own_code(uintptr_t address) {
  return address - (uintptr_t)__executable_start < (size_t)(etext - __executable_start);
}

static void on_fatal(int number, siginfo_t *info, void *context) {
  const mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;
#ifdef __x86_64__
  uintptr_t where = machine->gregs[REG_RIP], *stack = (uintptr_t *)machine->gregs[REG_RSP];
#else
  uintptr_t where = machine->pc, *stack = (uintptr_t *)machine->sp;
#endif
  bool overflowed = number == SIGSEGV && (uintptr_t)info->si_addr - ((uintptr_t)stack - GUARD) < 2 * GUARD;
  bool on_own_stack = vf_stack_top - (uintptr_t)stack < (1 << 23);
  for (int i = 0; !overflowed && on_own_stack && !is_own_code(where) && i < CALLER_SEARCH_WORDS; i++)
    if ((uintptr_t)(stack + i) < vf_stack_top && is_own_code(stack[i]))
      where = stack[i];
  __vf.run.failure = number;
  vf_fail(overflowed ? NULL : (void *)where);
}

void vf_catch_signals(void) {
  sigaltstack(&(stack_t){.ss_sp = vf_pages(NULL, SIGNAL_STACK), .ss_size = SIGNAL_STACK}, NULL);
  struct sigaction ours = {.sa_sigaction = on_fatal, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER};
  for (int number = 1; number < STANDARD_SIGNALS; number++) {
    if (FATAL >> number & 1)
      __sigaction(number, &ours, NULL);
    __sigaction(number, NULL, &initial_actions[number]);
  }
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, NULL, &initial_mask, sizeof initial_mask);
  umask(initial_umask = umask(0));
}

/* A program's own crash handler would turn a crash into an orderly exit. */
INTERPOSED int sigaction(int number, const struct sigaction *action, struct sigaction *old) {
  bool is_ours = __vf.running && (unsigned)number < STANDARD_SIGNALS && FATAL >> number & 1;
  return __sigaction(number, is_ours ? NULL : action, old);
}

static sighandler_t set_handler(int number, sighandler_t handler, int flags) {
  struct sigaction old;
  return sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, &old) ? SIG_ERR : old.sa_handler;
}

INTERPOSED sighandler_t signal(int number, sighandler_t handler) { return set_handler(number, handler, SA_RESTART); }

/* What `signal` means in strict ISO C. */
INTERPOSED sighandler_t __sysv_signal(int number, sighandler_t handler) {
  return set_handler(number, handler, SA_RESETHAND | SA_NODEFER);
}

/* Returns whether any of them had changed. */
static bool reset_settings(void) {
  uint64_t mask;
  bool had_alarm = alarm(0), had_umask = umask(initial_umask) != initial_umask;
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &initial_mask, &mask, sizeof mask);
  return had_alarm || had_umask || mask != initial_mask;
}

/* As with memory, only what some run has been seen to change is put back after each. Returns whether there is more. */
bool vf_learn_signals(void) {
  uint32_t known = __vf.changed_signals;
  __vf.changed_signals |= reset_settings() ? SETTINGS : 0;
  for (int number = 1; number < STANDARD_SIGNALS; number++) {
    struct sigaction now;
    if (!__sigaction(number, NULL, &now) && now.sa_handler != initial_actions[number].sa_handler)
      __vf.changed_signals |= 1u << number;
  }
  return __vf.changed_signals != known;
}

void vf_reset_signals(void) {
  if (__vf.changed_signals & SETTINGS)
    reset_settings();
  for (uint32_t left = __vf.changed_signals & ~SETTINGS; left; left &= left - 1)
    __sigaction(__builtin_ctz(left), &initial_actions[__builtin_ctz(left)], NULL);
}
