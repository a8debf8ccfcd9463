// Prints the nanoseconds that one open and close of a file takes. Fails if any open does.
#include <fcntl.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum { OPENS = 100000 };

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

int main(int count, char **words) {
  double began = now();
  for (int i = 0; i < OPENS; i++)
    if (count != 2 || close(open(words[1], O_RDONLY))) return 1;
  printf("%.0f\n", (now() - began) / OPENS);
}
