//===- Traversal.cpp - Traversal and block verification -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// The rule is a depth-first search. The walk reads each node when the search
// first enters it, and a table of frames stands in for the recursion.

#include "Residual.h"

using namespace mlir;
using namespace mlir::spec;
using kernel::select;

namespace {
/// What the search keeps of a node while it visits a child.
struct Frame {
  Residual residual;
  Expr weight;

  auto tie() { return std::tie(residual, weight); }
};

/// Where the search stands.
struct Cursor {
  Expr node;
  /// The child that has just failed, or 0 on entering the node.
  Expr failed;
  /// The child to enter, or 0, and its weight.
  Expr chosen, weight;
  /// Whether there is neither such a child nor a path yet.
  Expr goesOn;

  auto tie() { return std::tie(node, failed, chosen, weight, goesOn); }
};

class Traversal {
public:
  explicit Traversal(Trial &trial)
      : b(trial.b), trial(trial), tree(trial.tree), laws(trial),
        blank{laws.getBlank(), b.f32(0)},
        frames(trial.request.allocate(
            MemRefType::get({tree.getMaxRows(),
                             static_cast<int64_t>(kernel::pack(blank).size())},
                            b.getF32Type()))) {}

  Verdict build() {
    Expr none = b.index(0);
    auto visit = [&](Expr row, const Cursor &entry) {
      save(row, {measure(row), entry.weight});
      Cursor cursor = kernel::iterate(
          Cursor{row, none, none, entry.weight, b.boolean(true)},
          [](const Cursor &now) { return now.goesOn; },
          [&](const Cursor &now) { return advance(now); });
      return std::pair(select(cursor.chosen > 0, cursor.chosen, -1), cursor);
    };
    Cursor last =
        row::walk(tree.getLimit(), tree.getMaxRows(),
                  Cursor{none, none, none, b.f32(1), b.boolean(true)}, visit);
    return laws.conclude(last.node, restore(last.node).residual);
  }

private:
  Residual measure(Expr row) {
    return kernel::branch(
        trial.isTerminal(row), [&] { return blank.residual; },
        [&] { return laws.measure(row, tree.findFirstChild(row) > 0); });
  }

  void save(Expr node, const Frame &frame) {
    b.barrier();
    for (auto [index, field] : llvm::enumerate(kernel::pack(frame)))
      b.store(field.bitcast(b.getF32Type()), frames, {node, b.index(index)});
    b.barrier();
  }

  Frame restore(Expr node) {
    Frame frame = blank;
    int64_t index = 0;
    kernel::forEachField(frame, [&](Expr &field) {
      field = b.load(frames, {node, b.index(index++)}).bitcast(field.getType());
    });
    return frame;
  }

  /// The root always passes, and has no uniform.
  std::pair<Expr, Expr> getUniform(Expr node) {
    auto draw = [&] {
      auto [u, isInRange] = laws.getUniform(node);
      return Exprs{u, isInRange};
    };
    Exprs found = b.ifElse(node > 0, draw, {b.f32(0), b.boolean(true)});
    return {found[0], found[1]};
  }

  /// Takes a failed child off a node's laws and weight.
  Frame absorb(Expr node, const Frame &before, Expr child, Expr needsSums) {
    Frame after{ResidualBuilder::subtractDraft(before.residual, before.weight),
                before.weight};
    auto update = [&] {
      Residual updated = laws.updateSums(node, after.residual, child);
      Expr z =
          before.weight * (updated.targetMass / before.residual.targetMass);
      Expr spare = 1.0 - before.weight;
      return Frame{updated, select(spare > 0.0, z / (z + spare), 1.0)};
    };
    return kernel::branch(needsSums, update, after);
  }

  /// Tries the node's next child or, if there is none, the node itself.
  Cursor advance(const Cursor &cursor) {
    Expr node = cursor.node, none = b.index(0);
    Frame frame = restore(node);
    Expr isReturn = cursor.failed > 0;
    Expr next = kernel::branch(
        isReturn, [&] { return tree.findNextSibling(cursor.failed); },
        [&] { return tree.findFirstChild(node); });
    std::pair<Expr, Expr> uniform = getUniform(node);

    // A weight never rises and 1 never falls, so the test often needs no sums.
    Expr isInDoubt = (uniform.first < frame.weight) & (frame.weight < 1.0);
    frame = kernel::branch(
        isReturn,
        [&] {
          return absorb(node, frame, cursor.failed, isInDoubt | (next > 0));
        },
        frame);
    Expr &status = frame.residual.status;
    Expr hasChild =
        (next > 0) & isOk(status) & ResidualBuilder::canGoOn(frame.residual);
    status = require(status, hasChild | uniform.second,
                     SPEC_REQUEST_INVALID_PARAMETER);
    save(node, frame);

    auto tryChild = [&] {
      auto [r, d] = laws.getChances(node, frame.residual, next);
      Expr ratio = frame.weight * r / d, enters = ratio > 0.0;
      return Cursor{node, next, select(enters, next, 0),
                    select(ratio < 1.0, ratio, 1.0),
                    kernel::logicalNot(enters)};
    };
    auto tryNode = [&] {
      Expr ends = (uniform.first < frame.weight) |
                  kernel::logicalNot(uniform.second) | kernel::equal(node, 0);
      Expr above = kernel::branch(
          ends, [&] { return node; }, [&] { return tree.getParent(node); });
      return Cursor{above, node, none, frame.weight, kernel::logicalNot(ends)};
    };
    return kernel::branch(hasChild, tryChild, tryNode);
  }

  kernel::Builder &b;
  Trial &trial;
  DraftTree &tree;
  ResidualBuilder laws;
  Frame blank;
  Expr frames;
};
} // namespace

Verdict spec::buildTraversal(Trial &trial) { return Traversal(trial).build(); }
