//===- Recurrence.cpp - Passes of a model with recurrent layers -----------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// A state cannot be rolled back. So it lags its context by the *pending* rows,
// whose records advance it once they are known to stay.

#include "Model/CompiledModel.h"

using namespace spec::engine;

void CompiledModel::addStates(Step &step, const std::vector<Piece> &pieces,
                              Arguments &arguments) {
  auto getId = [&](const Piece &own) {
    return getContext(*own.sequence).state;
  };
  auto countPending = [&](const Piece &own) {
    return own.first - getContext(*own.sequence).committed;
  };
  arguments.emplace_back("state_ids", step.put(collect(pieces, getId)));
  arguments.emplace_back("pending", step.put(collect(pieces, countPending)));
}

void CompiledModel::commitStates(Step &step, const std::vector<Piece> &roots,
                                 const Tensor &path, const Tensor &counts) {
  Arguments arguments{{"path", path},
                      {"counts", counts},
                      {"status", step.allocate(kI32, {counts.shape[0]})}};
  addStates(step, roots, arguments);
  step.call(getPart("commit_states"), arguments, &getConstants());
}

/// Advances each state through the slots before a piece's first.
void CompiledModel::settle(Step &step, const std::vector<Piece> &ends) {
  std::vector<Piece> lasts;
  for (const Piece &end : ends)
    if (end.first > getContext(*end.sequence).committed)
      lasts.push_back({end.sequence, end.first - 1, 1, 0});
  if (lasts.empty())
    return;
  int64_t count = lasts.size();
  commitStates(step, lasts, step.allocate(kI32, {count, 0}),
               step.put(std::vector<int32_t>(count, 1)));
  for (const Piece &last : lasts)
    getContext(*last.sequence).committed = last.first + 1;
}

/// A chain needs the state that the one before it leaves, so a long piece takes
/// several passes.
Tensor CompiledModel::runRecurrently(Step &step, Pass pass,
                                     const Tensor &logits) {
  while (true) {
    std::vector<Piece> inText;
    for (const Piece &piece : pass.pieces)
      if (piece.first < piece.sequence->getLength())
        inText.push_back(piece);
    settle(step, inText);

    Pass front;
    for (Piece &piece : pass.pieces) {
      int32_t count = std::min(kLongestChain, piece.count - piece.outputs);
      if (piece.count <= kLongestChain || count == 0)
        continue;
      front.pieces.push_back({piece.sequence, piece.first, count, 0});
      piece.first += count;
      piece.count -= count;
    }
    if (front.pieces.empty())
      break;
    runOnce(step, front, {});
  }

  Tensor hidden = runOnce(step, pass, logits);
  // A quantised copy drafts from these states, and has records of its own.
  std::vector<Piece> ends;
  for (const Piece &piece : pass.pieces)
    if (piece.outputs == 0)
      ends.push_back({piece.sequence, piece.first + piece.count, 0, 0});
  settle(step, ends);
  return hidden;
}
