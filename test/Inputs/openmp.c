// An OpenMP that offers 64 threads, grants one, and says when it is used.

#include <stdio.h>

int omp_get_max_threads(void) { return 64; }
int omp_get_num_threads(void) { return 1; }
int omp_get_thread_num(void) { return 0; }

void GOMP_parallel(void (*body)(void *), void *data, unsigned threads,
                   unsigned flags) {
  printf("on the host's OpenMP, with %u threads\n", threads);
  body(data);
}
