// Prints the nanoseconds that one open and close of a file takes. Fails if any open does.
// With a second argument, the files are FILE0 to FILE9999, each opened once.
#include <fcntl.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static char paths[10000][64];

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

int main(int count, char **words) {
  int opens = count == 2 ? 50000 : 10000;
  for (int i = 0; i < 10000; i++) snprintf(paths[i], 64, count == 2 ? "%s" : "%s%d", words[1], i);
  double began = now();
  for (int i = 0; i < opens; i++)
    if (close(open(paths[count == 2 ? 0 : i], O_RDONLY))) return 1;
  printf("%.0f\n", (now() - began) / opens);
}
