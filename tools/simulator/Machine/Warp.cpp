//===- Warp.cpp - Steps the lanes of a warp -------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Machine/Warp.h"

#include "Error.h"

#include <algorithm>

using namespace spec::sim;

void Warp::reset(LaneMask lanes) {
  registers.poisonAll();
  asyncCopies.clear();
  joins.clear();
  current = &kernel.code.front();
  pc = 0;
  live = active = lanes;
  waiting = 0;
  isAtBarrier = false;
}

uint64_t Warp::run(uint64_t limit) {
  uint64_t steps = 0;
  for (; steps < limit && canRun(); ++steps) {
    if (!active)
      chooseActiveLanes();
    step();
  }
  return steps;
}

void Warp::step() {
  current = &kernel.code[pc];
  registers.setLine(current->line);
  if (waiting && current->waitsForMembers()) {
    active |= lanesParkedAt(pc);
    waiting &= ~active;
  }

  LaneMask enabled = evaluateGuard();
  if (!enabled)
    return moveTo(pc + 1);
  switch (current->flow) {
  case Flow::Pure:
  case Flow::Effect:
    execute(enabled);
    return moveTo(pc + 1);
  case Flow::Branch:
    return branch(enabled);
  case Flow::Exit:
    live &= ~enabled;
    active &= ~enabled;
    // Others may have been waiting for these lanes.
    waiting = 0;
    return moveTo(pc + 1);
  case Flow::Collective:
  case Flow::WarpBarrier:
  case Flow::BlockBarrier:
    return synchronize(enabled);
  }
}

LaneMask Warp::evaluateGuard() {
  const std::optional<Operand> &guard = current->guard;
  if (!guard)
    return active;
  LaneMask holds = registers.readCondition(*guard) & active;
  LaneMask unknown = registers.mayBePoisoned(*guard) & active;
  if (!unknown)
    return holds;

  // Guarding a computation is a selection, and may be harmless.
  if (current->flow != Flow::Pure)
    registers.requireDefined(*guard, active, "the guard of an instruction");
  Poison poison = registers.getPoison(*guard);
  poison.fill(unknown);
  for (Operand result : current->results)
    registers.write(result, unknown, Lanes(), poison);
  return holds & ~unknown;
}

void Warp::execute(LaneMask lanes) {
  for (const Action &action : current->actions)
    action(*this, lanes);
}

void Warp::branch(LaneMask taken) {
  if (taken == active)
    return moveTo(current->target);

  auto covers = [&](Join join) {
    return join.pc == current->join && !(active & ~join.lanes);
  };
  if (current->join != Instruction::noJoin &&
      std::none_of(joins.begin(), joins.end(), covers))
    joins.push_back({current->join, active});
  park(taken, current->target);
  park(active, pc + 1);
}

void Warp::synchronize(LaneMask arrived) {
  const Lanes &masks =
      registers.readDefined(current->members, arrived, "a member mask");
  LaneMask incomplete = 0;
  for (LaneMask rest = arrived; rest;) {
    unsigned leader = firstLane(rest);
    auto members = LaneMask(masks[leader]);
    LaneMask group = lanesWhere(
        rest, [&](unsigned lane) { return LaneMask(masks[lane]) == members; });
    if (LaneMask outsiders = group & ~members)
      fault(Status::IllegalInstruction, firstLane(outsiders),
            "the thread is not in its own member mask ", toHex(members));
    if (LaneMask others = members & arrived & ~group)
      fault(Status::IllegalInstruction, leader, "the member mask ",
            toHex(members), " names lane ", firstLane(others),
            ", which gives another mask");
    if (members & live & ~group)
      incomplete |= group;
    else
      execute(group);
    rest &= ~group;
  }
  park(incomplete, pc);
  waiting |= incomplete;
  moveTo(pc + 1);
}

//===----------------------------------------------------------------------===//
// Divergence
//===----------------------------------------------------------------------===//

void Warp::moveTo(uint32_t next) {
  pc = next;
  if (active && active != live && kernel.code[pc].isBranchTarget)
    park(active, pc);
}

void Warp::park(LaneMask lanes, uint32_t next) {
  for (unsigned lane : EachLane(lanes))
    parkedAt[lane] = next;
  active &= ~lanes;
}

LaneMask Warp::lanesParkedAt(uint32_t where) const {
  return lanesWhere(live & ~active,
                    [&](unsigned lane) { return parkedAt[lane] == where; });
}

LaneMask Warp::findLanesHeldAtJoins() {
  LaneMask held = 0;
  for (Join join : joins) {
    LaneMask expected = join.lanes & live;
    LaneMask present = lanesParkedAt(join.pc) & expected;
    if (present != expected)
      held |= present;
  }
  return held;
}

void Warp::chooseActiveLanes() {
  if (waiting == live && !releaseWarpBarrier())
    reportDeadlock();
  LaneMask candidates = live & ~waiting;
  if (LaneMask unhindered = candidates & ~findLanesHeldAtJoins())
    candidates = unhindered;

  pc = parkedAt[firstLane(candidates)];
  for (unsigned lane : EachLane(candidates))
    pc = std::min(pc, parkedAt[lane]);
  active = lanesParkedAt(pc);
  waiting &= ~active;

  for (Join &join : joins)
    if (join.pc == pc || active == live)
      join.lanes &= ~active;
  auto isOver = [&](Join join) { return !(join.lanes & live); };
  joins.erase(std::remove_if(joins.begin(), joins.end(), isOver), joins.end());
}

bool Warp::releaseWarpBarrier() {
  auto membersOf = [&](unsigned lane) -> LaneMask {
    const Instruction &instruction = kernel.code[parkedAt[lane]];
    if (instruction.flow != Flow::WarpBarrier)
      return 0;
    return registers.read(instruction.members)[lane];
  };
  for (unsigned leader : EachLane(waiting)) {
    LaneMask members = membersOf(leader);
    LaneMask group = lanesWhere(
        waiting, [&](unsigned lane) { return membersOf(lane) == members; });
    if (group != (members & live))
      continue;
    current = &kernel.code[parkedAt[leader]];
    execute(group);
    for (unsigned lane : EachLane(group))
      ++parkedAt[lane];
    waiting &= ~group;
    return true;
  }
  return false;
}

void Warp::reportDeadlock() {
  // A member mask is the likelier culprit, so prefer it to a block barrier.
  LaneMask masked = lanesWhere(waiting, [&](unsigned lane) {
    return kernel.code[parkedAt[lane]].flow != Flow::BlockBarrier;
  });
  unsigned lane = firstLane(masked ? masked : waiting);
  current = &kernel.code[parkedAt[lane]];
  auto members = LaneMask(registers.read(current->members)[lane]);
  LaneMask absent = members & live & ~lanesParkedAt(parkedAt[lane]);
  unsigned other = absent ? firstLane(absent) : lane;
  fault(Status::IllegalInstruction, lane,
        masked ? concat("the member mask ", toHex(members), " names")
               : "divergent barrier: it needs",
        " lane ", other, ", which waits on line ",
        kernel.code[parkedAt[other]].line, " instead");
}
