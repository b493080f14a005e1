//===- file.c - Checks a library's file before it is loaded ---------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "file.h"

#include "error.h"
#include "spec/library_format.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#if defined(__aarch64__)
static const int kNativeMachine = EM_AARCH64;
#else
static const int kNativeMachine = EM_X86_64;
#endif

static bool read_at(int file, uint64_t offset, void *bytes, size_t size) {
  return pread(file, bytes, size, (off_t)offset) == (ssize_t)size;
}

static bool has_checksum(int file, uint64_t size, uint64_t expected) {
  uint64_t checksum = SPEC_EMPTY_CHECKSUM;
  char piece[8192];
  for (uint64_t done = 0; done < size; done += sizeof(piece)) {
    size_t length = size - done < sizeof(piece) ? size - done : sizeof(piece);
    if (!read_at(file, done, piece, length))
      return false;
    checksum = spec_extend_checksum(checksum, piece, length);
  }
  return checksum == expected;
}

static spec_result check_contents(int file, const char *path, uint64_t *inode) {
  struct stat status;
  Elf64_Ehdr header = {0};
  if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode) ||
      pread(file, &header, sizeof(header), 0) < SELFMAG ||
      memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
    return spec_fail(SPEC_ERROR_LIBRARY, "'%s' is no kernel library", path);
  *inode = status.st_ino;

  uint64_t size = status.st_size;
  spec_seal seal;
  if (size < sizeof(header) ||
      !read_at(file, size - sizeof(seal), &seal, sizeof(seal)))
    return spec_fail(SPEC_ERROR_LIBRARY, "'%s' is truncated", path);

  // The section headers are the last thing that the linker writes. Their place
  // gives away a seal that has been cut or overwritten.
  uint64_t linked_size =
      header.e_shoff + (uint64_t)header.e_shnum * header.e_shentsize;
  if (seal.magic == SPEC_SEAL_MAGIC || size - sizeof(seal) == linked_size) {
    if (seal.magic != SPEC_SEAL_MAGIC ||
        !has_checksum(file, size - sizeof(seal), seal.checksum))
      return spec_fail(SPEC_ERROR_LIBRARY,
                       "'%s' is damaged: its checksum is wrong", path);
  } else if (size != linked_size && size - sizeof(seal) < linked_size) {
    return spec_fail(SPEC_ERROR_LIBRARY, "'%s' is truncated", path);
  }

  if (header.e_machine != kNativeMachine)
    return spec_fail(SPEC_ERROR_NO_TARGET,
                     "'%s' was built for another CPU architecture", path);
  return SPEC_OK;
}

spec_result spec_check_file(const char *path, uint64_t *inode) {
  // Opening a pipe would wait for its writer.
  int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0)
    return spec_fail(SPEC_ERROR_LIBRARY, "cannot open '%s': %s", path,
                     strerror(errno));
  spec_result result = check_contents(file, path, inode);
  close(file);
  return result;
}
