/* Declares libc's functions without prototypes, and calls them wrongly where that never runs. */
int strcmp(), memcmp(), strncmp(), memmem(), snprintf(), fread();
char *memcpy(), *memset(), *strcpy(), *qsort(), *strcat();

int old_style(n) int n; {
  char text[8];
  if (n > 100) {
    strcmp(text, 5), strcmp(1.5, text), strcmp(text), strcmp();
    memcmp(text, text, 1.5), strncmp(text, text, text), memmem(text, n, n);
    memcpy(), memcpy(text), memcpy(n, n, n), memset(text, 0, 2.5);
    strcpy(text, n), strcat(), snprintf(text), fread(text, n, text), qsort(text);
  }
  strcpy(text, "abc");
  return !memcmp(text, "abd", n - 1);
}
