//===- library.c - Opens and closes kernel libraries ----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "library.h"

#include "error.h"
#include "file.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static spec_result probe(spec_device device, const spec_backend **backend,
                         spec_capability *capability) {
  if (device.kind != SPEC_DEVICE_CPU && device.kind != SPEC_DEVICE_CUDA &&
      device.kind != SPEC_DEVICE_SIM)
    return spec_fail(SPEC_ERROR_ARGUMENT, "%d is no kind of device",
                     device.kind);
  *backend =
      device.kind == SPEC_DEVICE_CPU ? &spec_cpu_backend : &spec_cuda_backend;
  return (*backend)->probe(device, capability);
}

spec_result spec_device_target(spec_device device, char *name, size_t size) {
  const spec_backend *backend = NULL;
  spec_capability capability = {0};
  SPEC_TRY(probe(device, &backend, &capability));
  if (!name || (size_t)snprintf(name, size, "%s", capability.target) >= size)
    return spec_fail(SPEC_ERROR_ARGUMENT, "the name '%s' does not fit",
                     capability.target);
  return SPEC_OK;
}

/// The dynamic loader answers a name that it knows with the code that it has,
/// even if the file has been replaced. Such a path gets a spelling that is its
/// file's own: the bits of the inode, as leading steps that go nowhere.
static void *load_file(const char *absolute, uint64_t inode) {
  void *known = dlopen(absolute, RTLD_NOW | RTLD_NOLOAD);
  if (!known)
    return dlopen(absolute, RTLD_NOW | RTLD_LOCAL);
  dlclose(known);

  char name[2 * 64 + PATH_MAX];
  size_t length = 0;
  for (; inode != 0; inode >>= 1) {
    name[length++] = '/';
    if (inode & 1)
      name[length++] = '.';
  }
  (void)snprintf(name + length, sizeof(name) - length, "%s", absolute);
  return dlopen(name, RTLD_NOW | RTLD_LOCAL);
}

/// The dynamic loader would expand a "$LIB" or an "$ORIGIN" in a path.
static void *load_literally(const char *absolute, uint64_t inode) {
  int file = strchr(absolute, '$') ? open(absolute, O_RDONLY | O_CLOEXEC) : -1;
  if (file < 0)
    return load_file(absolute, inode);
  char name[32];
  (void)snprintf(name, sizeof(name), "/proc/self/fd/%d", file);
  void *handle = load_file(name, inode);
  close(file);
  return handle;
}

static spec_result load_table(spec_library *library, const char *path) {
  uint64_t inode = 0;
  SPEC_TRY(spec_check_file(path, &inode));
  // dlopen would look for a bare name along the library path instead.
  char absolute[PATH_MAX];
  if (!realpath(path, absolute))
    return spec_fail(SPEC_ERROR_LIBRARY, "cannot open '%s': %s", path,
                     strerror(errno));
  library->handle = load_literally(absolute, inode);
  if (!library->handle)
    return spec_fail(SPEC_ERROR_LIBRARY, "cannot load %s", dlerror());

  library->table = dlsym(library->handle, SPEC_TABLE_SYMBOL);
  Dl_info info;
  const ElfW(Sym) *symbol = NULL;
  if (!library->table ||
      !dladdr1(library->table, &info, (void **)&symbol, RTLD_DL_SYMENT) ||
      !symbol)
    return spec_fail(SPEC_ERROR_LIBRARY, "'%s' is no kernel library", path);
  return spec_check_table(library->table, symbol->st_size, path);
}

static spec_result choose_target(spec_library *library, const char *path,
                                 const spec_capability *capability) {
  const spec_table *table = library->table;
  spec_list offered = {0};
  for (uint32_t i = 0; i < table->targets.count; ++i) {
    const spec_table_target *target =
        SPEC_RECORDS(spec_table_target, table, table->targets) + i;
    spec_list_add(&offered, "%s", spec_text(table, target->name));
    if (target->architecture == capability->architecture &&
        target->level <= capability->level &&
        (!library->target || target->level > library->target->level))
      library->target = target;
  }
  if (!library->target)
    return spec_fail(SPEC_ERROR_NO_TARGET,
                     "'%s' has code for %s, but none that this device runs; "
                     "rebuild it with --target=%s",
                     path, offered.text, capability->target);
  return SPEC_OK;
}

static spec_result fail_out_of_memory(void) {
  return spec_fail(SPEC_ERROR_LIBRARY, "out of memory");
}

static spec_result find_stages(spec_library *library) {
  const spec_table *table = library->table;
  spec_range variants = library->target->variants;
  library->functions = (void ***)calloc(variants.count, sizeof(void **));
  if (!library->functions)
    return fail_out_of_memory();
  for (uint32_t v = 0; v < variants.count; ++v) {
    spec_range stages =
        SPEC_RECORDS(spec_table_variant, table, variants)[v].stages;
    library->functions[v] = (void **)calloc(stages.count, sizeof(void *));
    if (!library->functions[v])
      return fail_out_of_memory();
    for (uint32_t s = 0; s < stages.count; ++s)
      SPEC_TRY(library->backend->find_stage(
          library, SPEC_RECORDS(spec_table_stage, table, stages) + s,
          &library->functions[v][s]));
  }
  return SPEC_OK;
}

static spec_result load(spec_library *library, const char *path) {
  spec_capability capability = {0};
  SPEC_TRY(load_table(library, path));
  SPEC_TRY(probe(library->device, &library->backend, &capability));
  SPEC_TRY(choose_target(library, path, &capability));
  SPEC_TRY(library->backend->load(library, &capability));
  return find_stages(library);
}

spec_result spec_library_open(const char *path, spec_device device,
                              spec_library **library) {
  if (!path || !library)
    return spec_fail(SPEC_ERROR_ARGUMENT, "the path or the result is null");
  *library = calloc(1, sizeof(spec_library));
  if (!*library)
    return fail_out_of_memory();
  (*library)->device = device;
  spec_result result = load(*library, path);
  if (result != SPEC_OK) {
    spec_library_close(*library);
    *library = NULL;
  }
  return result;
}

void spec_library_close(spec_library *library) {
  if (!library)
    return;
  if (library->functions)
    for (uint32_t v = 0; v < library->target->variants.count; ++v)
      free((void *)library->functions[v]);
  free((void *)library->functions);
  if (library->backend)
    library->backend->unload(library);
  if (library->handle)
    dlclose(library->handle);
  free(library);
}

const char *spec_library_target(const spec_library *library) {
  return spec_text(library->table, library->target->name);
}

const char *spec_library_source(const spec_library *library) {
  return spec_text(library->table, library->table->source);
}
