// Preloaded, this lets a file in the folder FAILING_FOLDER take one byte. Then
// the disk is full or, if FAILING_SIGNAL is set, the process gets that signal.

#define _GNU_SOURCE

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int is_failing(int file) {
  char link[32], path[4096] = {0};
  const char *folder = getenv("FAILING_FOLDER");
  (void)snprintf(link, sizeof(link), "/proc/self/fd/%d", file);
  return folder && readlink(link, path, sizeof(path) - 1) > 0 &&
         strstr(path, folder);
}

ssize_t write(int file, const void *bytes, size_t size) {
  if (size == 0 || !is_failing(file))
    return syscall(SYS_write, file, bytes, size);
  if (lseek(file, 0, SEEK_CUR) == 0)
    return syscall(SYS_write, file, bytes, 1);
  const char *signal = getenv("FAILING_SIGNAL");
  if (signal)
    (void)raise((int)strtol(signal, NULL, 10));
  errno = ENOSPC;
  return -1;
}
