//===- Kernel.cpp - A decoded kernel --------------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Kernel.h"

#include "Error.h"

using namespace spec::sim;

uint64_t Layout::add(std::string name, uint64_t bytes, uint64_t alignment) {
  uint64_t address = (variables.size() + 1) * spacing + alignment;
  uint64_t offset = (size + alignment - 1) / alignment * alignment;
  if (offset + bytes > spacing / 2 || address > lowBits(31))
    reject("there is no room for '", name, "' in its state space");
  variables.push_back({std::move(name), address, offset, bytes});
  size = offset + bytes;
  return address;
}

using FlowGraph = std::vector<std::vector<uint32_t>>;

/// The control-flow graph, with one more node that follows every exit.
static FlowGraph getSuccessors(const std::vector<Instruction> &code) {
  FlowGraph successors(code.size() + 1);
  for (uint32_t pc = 0; pc < code.size(); ++pc) {
    const Instruction &instruction = code[pc];
    bool leaves =
        instruction.flow == Flow::Branch || instruction.flow == Flow::Exit;
    if (instruction.flow == Flow::Branch)
      successors[pc].push_back(instruction.target);
    // Lanes that take a guarded exit are not waited for, so it needs no edge.
    if (!leaves || instruction.guard)
      successors[pc].push_back(pc + 1);
    else if (instruction.flow == Flow::Exit)
      successors[pc].push_back(code.size());
  }
  return successors;
}

/// The post-order of a search from the last node against the edges.
static std::vector<uint32_t> searchBackwards(const FlowGraph &successors) {
  FlowGraph unexplored(successors.size());
  for (uint32_t node = 0; node < successors.size(); ++node)
    for (uint32_t successor : successors[node])
      unexplored[successor].push_back(node);

  std::vector<uint32_t> order, stack = {uint32_t(successors.size() - 1)};
  std::vector<bool> seen(successors.size());
  while (!stack.empty()) {
    std::vector<uint32_t> &edges = unexplored[stack.back()];
    if (edges.empty()) {
      order.push_back(stack.back());
      stack.pop_back();
      continue;
    }
    if (!seen[edges.back()])
      stack.push_back(edges.back());
    seen[edges.back()] = true;
    edges.pop_back();
  }
  return order;
}

/// Each node's immediate post-dominator, by iteration to a fixed point.
static std::vector<uint32_t> findPostDominators(const FlowGraph &successors) {
  std::vector<uint32_t> order = searchBackwards(successors);
  std::vector<uint32_t> rank(successors.size());
  for (uint32_t index = 0; index < order.size(); ++index)
    rank[order[index]] = index;

  std::vector<uint32_t> parent(successors.size(), Instruction::noJoin);
  parent[order.back()] = order.back();
  auto commonAncestor = [&](uint32_t a, uint32_t b) {
    while (a != b) {
      uint32_t &deeper = rank[a] < rank[b] ? a : b;
      deeper = parent[deeper];
    }
    return a;
  };
  for (bool changed = true; changed;) {
    changed = false;
    for (auto node = order.rbegin() + 1; node != order.rend(); ++node) {
      uint32_t join = Instruction::noJoin;
      for (uint32_t next : successors[*node])
        if (parent[next] != Instruction::noJoin)
          join =
              join == Instruction::noJoin ? next : commonAncestor(join, next);
      changed |= parent[*node] != join;
      parent[*node] = join;
    }
  }
  return parent;
}

void Kernel::findJoins() {
  std::vector<uint32_t> joins = findPostDominators(getSuccessors(code));
  for (uint32_t pc = 0; pc < code.size(); ++pc) {
    if (code[pc].flow != Flow::Branch)
      continue;
    code[code[pc].target].isBranchTarget = true;
    code[pc + 1].isBranchTarget = true;
    if (joins[pc] < code.size())
      code[pc].join = joins[pc];
  }
}
