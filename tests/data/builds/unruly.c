/* A target that does what its first argument says, to the path or number in its second, and exits 0 if that worked. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utime.h>

#define ON(name) if (!strcmp(argv[1], name))

static int send_to_loopback(int type, int port) {
  struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  int descriptor = socket(AF_INET, type, 0);
  return connect(descriptor, (struct sockaddr *)&address, sizeof address) || write(descriptor, "x", 1) != 1;
}

static int write_and_read_back(const char *path) {
  struct stat status = {0};
  FILE *file = fopen(path, "w");
  if (!file || fputs("x", file) < 0 || fclose(file)) return 1;
  return stat(path, &status) || status.st_size != 1 || open(path, O_RDONLY) < 0;
}

int main(int argc, char **argv) {
  char *it = argv[argc - 1];
  int number = atoi(it), status;
  ON("write") return write_and_read_back(it);
  ON("write-to-tmp") {
    char path[99];
    return sprintf(path, "/tmp/%s", it) < 0 || write_and_read_back(path);
  }
  ON("write-directly") return syscall(SYS_openat, AT_FDCWD, it, O_WRONLY | O_TRUNC) < 0;
  ON("unlink") return unlink(it) != 0;
  ON("rename") return rename(it, "taken") != 0;
  ON("link") return link(it, "linked") || write_and_read_back("linked");
  ON("symlink") return symlink(it, "pointer") || write_and_read_back("pointer");
  ON("truncate") return truncate(it, 0) != 0;
  ON("open-truncate") return open(it, O_RDONLY | O_TRUNC) < 0;
  ON("chmod") return chmod(it, 0) || fchmod(open(it, O_RDONLY), 0);
  ON("chown") return chown(it, 1, 1) != 0;
  ON("utime") return utime(it, &(struct utimbuf){1, 1}) != 0;
  ON("tcp") return send_to_loopback(SOCK_STREAM, number);
  ON("udp") return send_to_loopback(SOCK_DGRAM, number);
  ON("signal") return kill(number, SIGKILL) != 0;
  ON("limit") return prlimit(number, RLIMIT_NOFILE, &(struct rlimit){1, 1}, NULL) != 0;
  ON("tmpfile") return !tmpfile();
  ON("mkstemp") {
    char name[] = "/tmp/unruly-XXXXXX";
    return mkstemp(name) < 0 || strstr(name, "XXXXXX") || access(name, F_OK) || unlink(name);
  }
  ON("kill-child") {
    pid_t child = fork();
    if (!child) pause();
    return kill(child, SIGKILL) || waitpid(child, &status, 0) != child;
  }
  ON("orphan") { /* leaves a grandchild in a process group of its own, then stays for `number` seconds */
    if (!fork()) {
      setpgid(0, 0);
      pid_t grandchild = fork();
      if (!grandchild) sleep(100);
      _exit(dprintf(1, "%d\n", grandchild) < 0);
    }
    wait(&status);
    return sleep(number);
  }
  ON("fill") for (char block[1 << 16] = {0};; usleep(1000)) {
    char name[] = "XXXXXX";
    int descriptor = mkstemp(name);
    if (write(descriptor, block, sizeof block) < 0 || close(descriptor)) return 1;
  }
  ON("fork") {
    while (number-- && fork()) {}
    return sleep(30);
  }
  ON("abort") abort();
  ON("exit") return number;
  ON("address") return ((char *)malloc(1))[argc];
  ON("leak") for (int i = 0; i < 9; i++) it = malloc(1);
  ON("undefined") return 0x7fffffff + argc == 0;
  ON("memory") if (*(char *)malloc(1)) return 1;
  return 0;
}
