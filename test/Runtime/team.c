// RUN: runtime-team | FileCheck %s
//
// A team does each item of each stage once, and a stage sees what the last one
// wrote, whatever the host's parallel-for does with its threads.

#include "cpu/team.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

enum { kThreads = 4, kItems = 37, kStages = 2000 };

typedef struct run {
  /// Microseconds for which the leader pauses before some stages, and for which
  /// some items take.
  int pause, slow_item;
  int64_t stage, count;
  /// A stage reads all of one row and writes the other. Neither is atomic.
  int64_t stamps[2][kItems];
  atomic_int errors;
  int leaders;
} run;

static int64_t count_items(int64_t stage) { return stage * 7 % (kItems + 1); }

static void stamp(void *closure, int64_t begin, int64_t end) {
  run *own = closure;
  if (begin < 0 || begin >= end || end > own->count) {
    ++own->errors;
    return;
  }
  if (own->slow_item && own->stage % 500 == 1 && end == own->count)
    usleep(own->slow_item);
  int64_t *now = own->stamps[own->stage % 2];
  const int64_t *before = own->stamps[(own->stage + 1) % 2];
  for (int64_t i = 0; i < count_items(own->stage - 1); ++i)
    if (before[i] != own->stage - 1)
      ++own->errors;
  for (int64_t i = begin; i < end; ++i) {
    if (now[i] == own->stage)
      ++own->errors;
    now[i] = own->stage;
  }
}

static void run_stages(void *closure, const spec_threads *team) {
  run *own = closure;
  ++own->leaders;
  for (own->stage = 1; own->stage <= kStages; ++own->stage) {
    if (own->pause && own->stage % 500 == 0)
      usleep(own->pause);
    own->count = count_items(own->stage);
    team->parallel_for(team->pool, own->count, stamp, own);
    for (int64_t i = 0; i < own->count; ++i)
      if (own->stamps[own->stage % 2][i] != own->stage)
        ++own->errors;
  }
}

//===----------------------------------------------------------------------===//
// Hosts
//===----------------------------------------------------------------------===//

typedef struct host {
  /// Items from `num_started` on get no thread, and run after all others.
  int num_started;
  /// Microseconds between one thread's start and the next one's.
  int delay;
  int regions;
} host;

static void run_whole(void *pool, int64_t count, spec_task task, void *data) {
  ++((host *)pool)->regions;
  task(data, 0, count);
}

static void run_reversed(void *pool, int64_t count, spec_task task,
                         void *data) {
  ++((host *)pool)->regions;
  while (count-- > 0)
    task(data, count, count + 1);
}

typedef struct item {
  spec_task task;
  void *data;
  int64_t number;
} item;

static void *run_item(void *argument) {
  item *own = argument;
  own->task(own->data, own->number, own->number + 1);
  return NULL;
}

static void run_on_threads(void *pool, int64_t count, spec_task task,
                           void *data) {
  host *own = pool;
  ++own->regions;
  pthread_t threads[kThreads];
  item items[kThreads];
  for (int i = 0; i < own->num_started; ++i) {
    items[i] = (item){task, data, i};
    pthread_create(threads + i, NULL, run_item, items + i);
    usleep(own->delay);
  }
  for (int i = 0; i < own->num_started; ++i)
    pthread_join(threads[i], NULL);
  task(data, own->num_started, count);
}

static void check(const char *name, spec_threads threads, host pool, int pause,
                  int slow_item) {
  run own = {.pause = pause, .slow_item = slow_item};
  threads.pool = &pool;
  spec_run_as_team(&threads, run_stages, &own);
  printf("%s: %d region, %d leader, %d stages, %d errors\n", name, pool.regions,
         own.leaders, (int)own.stage - 1, (int)own.errors);
}

//===----------------------------------------------------------------------===//
// Shares
//===----------------------------------------------------------------------===//

typedef struct meeting {
  atomic_int arrivals;
  pthread_t threads[kThreads];
} meeting;

/// Ends only if each share has a thread of its own.
static void meet(void *closure, int64_t begin, int64_t end) {
  meeting *own = closure;
  own->threads[begin] = pthread_self();
  for (++own->arrivals; own->arrivals < kThreads;)
    usleep(100);
  // The leader falls asleep until the last share ends.
  if (begin % 2 == 1)
    usleep(10000 * begin);
}

static void compare_meetings(void *closure, const spec_threads *team) {
  meeting first = {0}, second = {0};
  team->parallel_for(team->pool, kThreads, meet, &first);
  // The members fall asleep.
  usleep(50000);
  team->parallel_for(team->pool, kThreads, meet, &second);
  for (int i = 0; i < kThreads; ++i)
    *(int *)closure += pthread_equal(first.threads[i], second.threads[i]) != 0;
}

int main(void) {
  // A lost wake-up must fail, and not hang.
  alarm(60);
  spec_threads whole = {run_whole, NULL, kThreads};
  spec_threads reversed = {run_reversed, NULL, kThreads};
  spec_threads threaded = {run_on_threads, NULL, kThreads};
  // CHECK-COUNT-8: : 1 region, 1 leader, 2000 stages, 0 errors
  check("whole", whole, (host){.delay = 0}, 0, 0);
  check("reversed", reversed, (host){.delay = 0}, 0, 0);
  check("huge", (spec_threads){run_reversed, NULL, 1000}, (host){.delay = 0}, 0,
        0);
  check("present", threaded, (host){.num_started = kThreads}, 0, 0);
  check("late", threaded, (host){.num_started = kThreads, .delay = 2000}, 2000,
        0);
  check("absent", threaded, (host){.num_started = 2}, 0, 0);
  check("members sleep", threaded, (host){.num_started = kThreads}, 30000, 0);
  check("the leader sleeps", threaded, (host){.num_started = kThreads}, 0,
        30000);

  int kept = 0;
  threaded.pool = &(host){.num_started = kThreads};
  spec_run_as_team(&threaded, compare_meetings, &kept);
  // CHECK: 4 shares stay on their thread
  printf("%d shares stay on their thread\n", kept);
  return 0;
}
