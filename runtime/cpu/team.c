//===- team.c - One parallel region for a whole run -----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// Each member has a mailbox, where the leader posts its share of a stage. A
// share goes to whoever claims it first: its member, or the leader once that
// has finished its own. So the leader waits only for work that is running,
// whatever the host's parallel-for or the system's scheduler does with the
// other threads.

#include "cpu/team.h"

#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
  /// The mailboxes are on the caller's stack.
  kMaxMembers = 256,
  /// Some CPUs fetch cache lines in pairs.
  kLineBytes = 128,
  /// A wait spins for some tens of microseconds. Then it offers its core to
  /// other threads, for about a millisecond if none wants it. Then it sleeps.
  kSpins = 1024,
  kYields = 2048,
  /// The leader leaves a share to its member for a few microseconds more.
  kGraceSpins = 128,
};

typedef enum mailbox_state {
  kEmpty,
  kPosted,
  kRunning,
  /// Running, and the leader sleeps until it ends.
  kAwaited,
  kDismissed,
} mailbox_state;

/// The leader writes the share while the state is `kEmpty`, and the thread that
/// changes the state from `kPosted` reads it.
typedef struct mailbox {
  alignas(kLineBytes) atomic_uint state;
  atomic_bool has_member;
  spec_task task;
  void *closure;
  int64_t begin, end;
} mailbox;

typedef struct team {
  void (*lead)(void *closure, const spec_threads *team);
  void *closure;
  int32_t size;
  atomic_bool has_leader;
  int32_t leader;
  /// Idle members sleep until the bell changes.
  atomic_uint num_sleepers, bell;
  mailbox mailboxes[kMaxMembers];
} team;

//===----------------------------------------------------------------------===//
// Waiting
//===----------------------------------------------------------------------===//

static void relax(void) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#else
  __asm__ volatile("isb");
#endif
}

/// Passes a little time. Returns false once the caller should sleep instead.
static bool linger(int *turns) {
  if (*turns == kSpins + kYields)
    return false;
  if ((*turns)++ < kSpins)
    relax();
  else
    sched_yield();
  return true;
}

/// May return early.
static void sleep_while(atomic_uint *word, unsigned value) {
  syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, NULL, NULL, 0);
}

static void wake_all(atomic_uint *word) {
  syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

static mailbox_state get_state(mailbox *box) {
  return atomic_load_explicit(&box->state, memory_order_acquire);
}

static bool change_state(mailbox *box, mailbox_state from, mailbox_state to) {
  unsigned expected = from;
  return atomic_compare_exchange_strong(&box->state, &expected, to);
}

//===----------------------------------------------------------------------===//
// Members
//===----------------------------------------------------------------------===//

static void sleep_until_rung(team *all, mailbox *own) {
  unsigned bell = atomic_load(&all->bell);
  atomic_fetch_add(&all->num_sleepers, 1);
  if (get_state(own) == kEmpty)
    sleep_while(&all->bell, bell);
  atomic_fetch_sub(&all->num_sleepers, 1);
}

static void serve(team *all, mailbox *own) {
  atomic_store_explicit(&own->has_member, true, memory_order_relaxed);
  int turns = 0;
  for (mailbox_state state; (state = get_state(own)) != kDismissed;) {
    if (state == kPosted && change_state(own, kPosted, kRunning)) {
      own->task(own->closure, own->begin, own->end);
      if (atomic_exchange(&own->state, kEmpty) == kAwaited)
        wake_all(&own->state);
      turns = 0;
    } else if (!linger(&turns)) {
      sleep_until_rung(all, own);
      // The leader may have taken this share, and will soon post another.
      turns = 0;
    }
  }
}

//===----------------------------------------------------------------------===//
// The leader
//===----------------------------------------------------------------------===//

static void ring(team *all) {
  // This reads the count by changing it. So a member that is not counted yet
  // will see what was posted before it sleeps.
  if (atomic_fetch_add(&all->num_sleepers, 0) == 0)
    return;
  atomic_fetch_add(&all->bell, 1);
  wake_all(&all->bell);
}

static void run_unclaimed(team *all) {
  int grace = kGraceSpins;
  for (mailbox *box = all->mailboxes; box < all->mailboxes + all->size; ++box) {
    if (atomic_load_explicit(&box->has_member, memory_order_relaxed))
      for (; grace > 0 && get_state(box) == kPosted; --grace)
        relax();
    if (get_state(box) == kPosted && change_state(box, kPosted, kEmpty))
      box->task(box->closure, box->begin, box->end);
  }
}

static void await_share(mailbox *box) {
  for (int turns = 0; get_state(box) != kEmpty;) {
    if (linger(&turns))
      continue;
    change_state(box, kRunning, kAwaited);
    sleep_while(&box->state, kAwaited);
  }
}

/// Fixed shares let a second sweep of a row find it in the same core's cache.
static void post(void *pool, int64_t count, spec_task task, void *closure) {
  if (count == 1) {
    task(closure, 0, 1);
    return;
  }
  team *all = pool;
  mailbox *own = all->mailboxes + all->leader;
  for (int32_t i = 0; i < all->size; ++i) {
    mailbox *box = all->mailboxes + i;
    box->task = task;
    box->closure = closure;
    box->begin = count * i / all->size;
    box->end = count * (i + 1) / all->size;
    if (box != own && box->begin < box->end)
      atomic_store_explicit(&box->state, kPosted, memory_order_release);
  }
  ring(all);
  if (own->begin < own->end)
    task(closure, own->begin, own->end);
  run_unclaimed(all);
  for (int32_t i = 0; i < all->size; ++i)
    await_share(all->mailboxes + i);
}

/// A thread that is given several numbers serves the first of them.
static void join(void *closure, int64_t number, int64_t end) {
  team *all = closure;
  if (number == end)
    return;
  if (atomic_exchange(&all->has_leader, true)) {
    serve(all, all->mailboxes + number);
    return;
  }
  all->leader = (int32_t)number;
  all->lead(all->closure, &(spec_threads){post, all, all->size});
  for (int32_t i = 0; i < all->size; ++i)
    atomic_store_explicit(&all->mailboxes[i].state, kDismissed,
                          memory_order_release);
  ring(all);
}

void spec_run_as_team(const spec_threads *threads,
                      void (*lead)(void *closure, const spec_threads *team),
                      void *closure) {
  if (threads->num_threads <= 1) {
    lead(closure, threads);
    return;
  }
  // An initialiser would clear every mailbox, though most are not in use.
  team all;
  all.lead = lead;
  all.closure = closure;
  all.size =
      threads->num_threads < kMaxMembers ? threads->num_threads : kMaxMembers;
  atomic_init(&all.has_leader, false);
  atomic_init(&all.num_sleepers, 0);
  atomic_init(&all.bell, 0);
  for (int32_t i = 0; i < all.size; ++i) {
    atomic_init(&all.mailboxes[i].state, kEmpty);
    atomic_init(&all.mailboxes[i].has_member, false);
  }
  threads->parallel_for(threads->pool, all.size, join, &all);
}
