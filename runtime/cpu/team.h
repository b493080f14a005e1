//===- team.h - One parallel region for a whole run -----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_RUNTIME_CPU_TEAM_H
#define SPEC_RUNTIME_CPU_TEAM_H

#include "spec/threads.h"

/// Enters the parallel-for of `threads` once, and calls `lead` inside it. Each
/// parallel-for of `team` posts its work to the other threads, which wait
/// there.
///
/// The leader is the first thread to arrive, which need not be the caller. So
/// `lead` must pass its outcome through `closure`, and not through thread-local
/// storage. It does the work of any thread that is late or never comes.
void spec_run_as_team(const spec_threads *threads,
                      void (*lead)(void *closure, const spec_threads *team),
                      void *closure);

#endif // SPEC_RUNTIME_CPU_TEAM_H
