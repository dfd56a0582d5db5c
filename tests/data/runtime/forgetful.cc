// Each input names a check that passes only if no earlier run has left anything behind.
#include <assert.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sstream>
#include <stdexcept>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <string>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static int counter, initialized, constructed, first_random, *early, far_apart[1 << 16];
static thread_local int own;
static pthread_key_t key;
static std::string greeting = "hello";
static int construct() { return ++constructed; }
static int leave() { exit(0); }
static void *work(void *) { return counter++, nullptr; }

extern "C" int LLVMFuzzerInitialize(int *, char ***) {
  initialized++; //@initialize
  early = (int *)calloc(1, sizeof *early);
  first_random = (srand(1), rand());
  srand(1);
  return pthread_key_create(&key, nullptr);
}

extern "C" size_t LLVMFuzzerMutate(uint8_t *, size_t, size_t);
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned) {
  data[0] = '<';
  size = 1 + LLVMFuzzerMutate(data + 1, size - 2, capacity - 2);
  data[size] = '>';
  return size + 1;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  auto is = [&](const char *name) { return size == strlen(name) && !memcmp(data, name, size); };
  assert(initialized == 1); //@entry
  if (is("globals")) assert(!counter++ && !far_apart[40000]++);
  if (is("heap")) assert(!early[0]++), free(early);
  if (is("string")) assert((greeting += std::string(100, '!')).size() == 105);
  if (is("libc")) assert(rand() == first_random && !strtok((char *)calloc(1, 1), " "));
  if (is("thread-local")) assert(!own++ && !pthread_getspecific(key) && !pthread_setspecific(key, &own));
  if (is("environment")) {
    assert(!strcmp(getenv("TZ"), "UTC") && getenv("HOME") && !getenv("ADDED"));
    setenv("TZ", "EST5", 1), unsetenv("HOME"), setenv("ADDED", "1", 1);
  }
  if (is("static")) {
    assert(!constructed);
    static int once = construct();
    assert(once == 1 && constructed == 1);
  }
  if (is("static-exit")) static int never = leave();
  if (is("stream")) assert((std::ostringstream() << 1.5).str() == "1.5");
  if (is("catch-exit")) try {
      assert(!std::current_exception());
      throw std::runtime_error("caught");
    } catch (const std::exception &) {
      exit(1);
    }
  if (is("lock")) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    assert(!pthread_mutex_trylock(&lock));
  }
  if (is("exit")) assert(!counter), atexit([] { assert(!counter++); }), exit(3);
  if (is("plain-exit")) exit(0);
  if (is("_exit")) assert(!counter++), _exit(3);
  if (is("mmap")) {
    void *wanted = (void *)(1ul << 40);
    assert(mmap(wanted, 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == wanted);
  }
  if (is("descriptor")) assert(open("/dev/null", O_RDONLY) < 10);
  if (is("file")) assert(!mkdir("folder", 0700) && !close(open("folder/file", O_CREAT | O_EXCL, 0600)));
  if (is("chdir")) assert(!access("forgetful.cc", F_OK) && !chdir("/"));
  if (is("handler")) assert(signal(SIGUSR1, SIG_IGN) == SIG_DFL);
  if (is("mask")) assert(!(sigblock(sigmask(SIGUSR2)) & sigmask(SIGUSR2)));
  if (is("alarm")) assert(!alarm(1000));
  if (is("umask")) assert(umask(0777) != 0777);
  if (is("sleep")) sleep(100000);

  if (is("abort")) abort();
  if (is("throw")) throw 1;
  if (is("null")) *(volatile int *)nullptr = 1;
  if (is("own-handler")) signal(SIGSEGV, exit), *(volatile int *)nullptr = 1;
  if (is("bad-free")) free(early), free(early);
  if (is("greedy")) for (;;) early = (int *)malloc(1 << 24);
  if (is("spin")) for (volatile int i = 0;; i = i + 1);
  if (is("pause")) pause();
  if (is("kill")) raise(SIGKILL);
  if (is("reject")) return -1;

  if (pthread_t thread; is("thread")) pthread_create(&thread, nullptr, work, nullptr), pthread_join(thread, nullptr);
  if (int status; is("fork")) {
    if (!fork()) _exit(7);
    assert(wait(&status) > 0 && WEXITSTATUS(status) == 7);
  }
  if (is("dlopen")) assert(!dlopen("libresolv.so.2", RTLD_NOW | RTLD_NOLOAD) && dlopen("libresolv.so.2", RTLD_NOW));
  if (is("close")) close_range(0, 1023, 0), poll(nullptr, 0, 20);
  if (is("many-maps")) for (int i = 0; i < 1000; i++) mmap(nullptr, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return 0;
}
