/* A main() program that aborts unless it starts afresh and reads exactly its input: a length, and that many bytes.
   Each macro gives it one reason why it cannot be restored. */
#include <assert.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static int *runs = &(int){0};

#if defined LARGE
char large[64 << 20] __attribute__((used, retain));
#elif defined MAPS
__attribute__((constructor)) void map(void) { runs = mmap(0, 4, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }
#elif defined ALLOCATOR
void *malloc(size_t size) { return sbrk((size + 15) & -16ul); }
void *calloc(size_t count, size_t each) { return sbrk((count * each + 15) & -16ul); }
void free(void *block) {}
#endif

#ifdef WORKER
static sem_t asked, answered;
static void *answer(void *unused) {
  for (;;) sem_wait(&asked), sem_post(&answered);
}
int LLVMFuzzerInitialize(int *argc, char ***argv) { return pthread_create(&(pthread_t){0}, NULL, answer, NULL); }
int LLVMFuzzerTestOneInput(const char *data, size_t size) { return sem_post(&asked), sem_wait(&answered), 0; }
#else
int main(int argc, char **argv) {
  int options = 0, length = 0;
  for (int option; (option = getopt(argc, argv, "ab:")) != -1; options++)
    assert(option == 'a' || (!strcmp(strtok(optarg, ","), "x") && strtok(NULL, ",")));
  assert(options == 2 && !runs[0]++);
  FILE *file = argv[optind] ? fopen(argv[optind], "r") : stdin;
  int promised = fgetc(file);
  if (promised == 'h') return 0;
  if (promised == 'd') return argv[optind] ? unlink(argv[optind]) : fclose(stdin);
  if (promised == 'w') return argv[optind] ? fputs("longer than any input", fopen(argv[optind], "w")) : fclose(stdout);
  while (fgetc(file) != EOF) length++;
  assert(promised == EOF || length == promised);
  assert(printf("%d\n", length) > 0 && !fflush(stdout));
  return 1;
}
#endif
