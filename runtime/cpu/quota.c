//===- quota.c - The CPU time that a container allows ---------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// Version 1 of control groups has a hierarchy for the "cpu" controller, and
// version 2 has one for all. In both, the quota of any ancestor applies too.

#include "spec/runtime.h"

#include <limits.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int least(int a, int b) { return a < b ? a : b; }

static bool lists_cpu(char *controllers) {
  while (controllers)
    if (strcmp(strsep(&controllers, ","), "cpu") == 0)
      return true;
  return false;
}

/// Returns the number at `index` in a file's first line, or 0 if there is none.
static long long read_number(const char *folder, const char *name, int index) {
  char path[PATH_MAX], line[64] = "";
  if (snprintf(path, sizeof(path), "%s/%s", folder, name) >= PATH_MAX)
    return 0;
  FILE *file = fopen(path, "re");
  if (!file)
    return 0;
  char *rest = fgets(line, sizeof(line), file);
  (void)fclose(file);
  long long number = 0;
  for (int i = 0; rest && i <= index; ++i)
    number = strtoll(rest, &rest, 10);
  return number;
}

/// No quota reads as -1 in version 1, and as "max" in version 2.
static int read_own_quota(const char *folder, bool is_v2) {
  long long quota =
      read_number(folder, is_v2 ? "cpu.max" : "cpu.cfs_quota_us", 0);
  long long period = is_v2 ? read_number(folder, "cpu.max", 1)
                           : read_number(folder, "cpu.cfs_period_us", 0);
  if (quota <= 0 || period <= 0 || quota / period >= INT_MAX)
    return INT_MAX;
  return (int)((quota - 1) / period + 1);
}

/// The mount table writes a space, among others, as three octal digits.
static char *unescape(char *path) {
  for (char *at = path; (at = strchr(at, '\\')) && strlen(at) >= 4; ++at) {
    *at = (char)((at[1] - '0') << 6 | (at[2] - '0') << 3 | (at[3] - '0'));
    memmove(at + 1, at + 4, strlen(at + 4) + 1);
  }
  return path;
}

/// Returns the least quota from `group` up to the top of one mount, which is
/// given as "ID PARENT DEVICE ROOT POINT OPTIONS... - TYPE SOURCE CONTROLLERS".
static int read_mounted_quota(char *mount, const char *group, bool is_v2) {
  char *tail = strstr(mount, " - "), *root = NULL;
  if (!tail)
    return INT_MAX;
  tail += strlen(" - ");
  const char *type = strsep(&tail, " ");
  (void)strsep(&tail, " ");
  if (strcmp(type, is_v2 ? "cgroup2" : "cgroup") != 0 ||
      !(is_v2 || lists_cpu(strsep(&tail, "\n"))))
    return INT_MAX;
  for (int field = 0; field < 4; ++field)
    root = strsep(&mount, " ");
  char *point = strsep(&mount, " ");
  if (!point)
    return INT_MAX;

  // A container often mounts only its own part of the hierarchy.
  size_t hidden = strcmp(unescape(root), "/") == 0 ? 0 : strlen(root);
  char folder[PATH_MAX];
  if (strncmp(group, root, hidden) != 0 ||
      (group[hidden] != '/' && group[hidden] != '\0') ||
      snprintf(folder, sizeof(folder), "%s%s", unescape(point),
               group + hidden) >= PATH_MAX)
    return INT_MAX;
  int cpus = read_own_quota(folder, is_v2);
  for (char *slash; (slash = strrchr(folder + strlen(point), '/'));) {
    *slash = '\0';
    cpus = least(cpus, read_own_quota(folder, is_v2));
  }
  return cpus;
}

static int read_group_quota(const char *group, bool is_v2) {
  FILE *mounts = fopen("/proc/self/mountinfo", "re");
  if (!mounts)
    return INT_MAX;
  int cpus = INT_MAX;
  char *line = NULL;
  for (size_t size = 0; getline(&line, &size, mounts) > 0;)
    cpus = least(cpus, read_mounted_quota(line, group, is_v2));
  free(line);
  (void)fclose(mounts);
  return cpus;
}

/// Returns how many CPUs' worth of time the process may have, rounded up.
static int read_quota(void) {
  FILE *groups = fopen("/proc/self/cgroup", "re");
  if (!groups)
    return INT_MAX;
  int cpus = INT_MAX;
  char *line = NULL;
  for (size_t size = 0; getline(&line, &size, groups) > 0;) {
    // "ID:CONTROLLERS:GROUP", where version 2 names no controllers.
    char *rest = line;
    (void)strsep(&rest, ":");
    char *controllers = strsep(&rest, ":");
    const char *group = strsep(&rest, "\n");
    bool is_v2 = group && !*controllers;
    if (is_v2 || (group && lists_cpu(controllers)))
      cpus = least(cpus, read_group_quota(group, is_v2));
  }
  free(line);
  (void)fclose(groups);
  return cpus;
}

static int32_t allowed_threads;

static void find_allowed_threads(void) {
  const char *chosen = getenv("OMP_NUM_THREADS");
  allowed_threads = chosen && *chosen ? INT32_MAX : read_quota();
}

int32_t spec_allowed_threads(void) {
  static pthread_once_t found = PTHREAD_ONCE_INIT;
  pthread_once(&found, find_allowed_threads);
  return allowed_threads;
}
