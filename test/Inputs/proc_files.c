// Preloaded, this opens the file of the same name in the working folder, if
// there is one, in place of a file in /proc/self.

#define _GNU_SOURCE

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

FILE *fopen(const char *path, const char *mode) {
  FILE *(*next)(const char *, const char *) = dlsym(RTLD_NEXT, "fopen");
  size_t length = strlen("/proc/self/");
  if (strncmp(path, "/proc/self/", length) == 0 &&
      access(path + length, R_OK) == 0)
    path += length;
  return next(path, mode);
}
