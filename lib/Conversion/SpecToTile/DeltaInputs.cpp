//===- DeltaInputs.cpp - A row's convolution, norms and gates -------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Activations.h"
#include "DeltaRule.h"
#include "Padded.h"
#include "Runs.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>
#include <numeric>

using namespace mlir;
using namespace mlir::spec;
using kernel::select;

static constexpr double kNormEpsilon = 1e-6;

namespace {
class InputsBuilder {
public:
  InputsBuilder(DeltaRule &rule, Expr row, Expr keyHead)
      : b(rule.b), rule(rule), shape(rule.shape), row(row), keyHead(keyHead),
        record(rule.getFirstNew() + row),
        run(std::gcd(rule.options.stripColumns,
                     std::gcd(shape.keySize, shape.valueSize))),
        unnormalized(b.make<tile::ScratchOp>(
            MemRefType::get({2, shape.keySize}, b.getF32Type()))) {
    taps.push_back(record);
    for (int64_t i = 0; i < shape.lag; ++i)
      taps.insert(taps.begin(), rule.getParent(taps.front()));
  }

  void build() {
    int64_t numRuns = (2 * shape.keySize + getGroupColumns()) / run;
    tile::threads(b.i32(numRuns), [&](Expr i) { convolveRun(i * run); });
    tile::threads(b.i32(shape.getGroup()), [&](Expr member) {
      findGates(keyHead * shape.getGroup() + member);
    });
    tile::threads(select(kernel::equal(keyHead, 0), b.i32(1), 0), [&](Expr) {
      rule.records.writeParent(record, taps[shape.lag - 1]);
    });
    b.barrier();
    normalize();
    // A GPU's block may go on to another job.
    b.barrier();
  }

private:
  int64_t getGroupColumns() const { return shape.getGroup() * shape.valueSize; }

  /// Returns a run of what a token gave the convolution.
  Expr readInputs(Expr token, Expr channel) {
    auto readFrom = [&](Value tensor, ArrayRef<Expr> indices) {
      return loadRun(rule.request.getBuffer(tensor), indices, run).toF32();
    };
    Expr firstNew = rule.getFirstNew();
    // Other jobs are still writing the records of this call's rows.
    auto readNew = [&] {
      return readFrom(rule.op.getQkv(),
                      rule.rows.locateRow(token - firstNew, channel));
    };
    auto readRecorded = [&] {
      return rule.records.readInputs(token, channel, run);
    };
    auto readCommitted = [&] {
      return readFrom(rule.op.getConvState(),
                      {rule.records.getStateId(), token + shape.lag, channel});
    };
    return kernel::branch(token >= firstNew, readNew, [&] {
      return kernel::branch(token >= 0, readRecorded, readCommitted);
    });
  }

  /// `offset` counts through the job's query, its key and then its values.
  void convolveRun(Expr offset) {
    Expr column = offset - 2 * shape.keySize, isValue = column >= 0;
    kernel::Division partAndIndex = kernel::divide(offset, shape.keySize);
    Expr part = partAndIndex.quotient, index = partAndIndex.remainder;
    Expr channel = select(
        isValue, keyHead * getGroupColumns() + column + shape.getValueChannel(),
        part * shape.getKeyChannel() + keyHead * shape.keySize + index);

    Expr weights = rule.request.getBuffer(rule.op.getConvWeight());
    Expr sum, inputs;
    for (auto [tap, token] : llvm::enumerate(taps)) {
      Expr weight = loadRun(weights, {b.index(tap), channel}, run).toF32();
      inputs = readInputs(token, channel);
      sum = sum ? kernel::fma(weight, inputs, sum) : weight * inputs;
    }
    rule.records.writeInputs(record, channel, inputs);

    Expr result = activate(Activation::Silu, sum);
    b.when(logicalNot(isValue),
           [&] { storeRun(result, unnormalized, {part, index}); });
    b.when(isValue, [&] {
      auto [member, own] = kernel::divide(column, shape.valueSize);
      storeRun(result, rule.values,
               {row, keyHead * shape.getGroup() + member, own});
    });
  }

  void findGates(Expr head) {
    TreeDeltaRuleOp op = rule.op;
    auto read = [&](Value tensor, ArrayRef<Expr> indices) {
      return b.load(rule.request.getBuffer(tensor), kernel::toIndices(indices))
          .toF32();
    };
    Exprs place = rule.rows.locateRow(row, head);
    Expr speed = exponential(read(op.getALog(), head));
    Expr step = softplus(read(op.getA(), place) + read(op.getDtBias(), head));
    rule.records.writeDecay(record, head,
                            kernel::mass(0.0 - speed * step, b.f32(0)));
    storeElement(sigmoid(read(op.getB(), place)), rule.rates, {row, head});
  }

  /// Returns `q . q`, `k . k` and `k . q`.
  Exprs multiplyHeads() {
    int64_t width = std::max(run, kHeadStep);
    auto add = [&](Expr i, const Exprs &sums) {
      auto read = [&](int64_t part) {
        return loadRun(unnormalized, {b.index(part), i * width}, width,
                       getRunAlignment(width, rule.options));
      };
      Expr query = read(0), key = read(1);
      return Exprs{kernel::fma(query, query, sums[0]),
                   kernel::fma(key, key, sums[1]),
                   kernel::fma(key, query, sums[2])};
    };
    Exprs zeros(3, b.constant(VectorType::get(width, b.getF32Type()), 0));
    return llvm::map_to_vector(
        b.repeat(shape.keySize / width, zeros, add), [](Expr sums) {
          return kernel::fold(sums, [](Expr x, Expr y) { return x + y; });
        });
  }

  /// Each of a GPU's threads sums the whole heads, which spares it a barrier.
  void normalize() {
    Exprs products = multiplyHeads();
    auto invertLength = [&](Expr square) {
      return 1.0 / b.make<math::SqrtOp>(square + kNormEpsilon);
    };
    Expr ofQuery = invertLength(products[0]) * (1 / std::sqrt(shape.keySize));
    Expr ofKey = invertLength(products[1]);
    b.store(products[2] * ofQuery * ofKey, rule.overlaps,
            kernel::toIndices({row, keyHead}));
    tile::threads(b.i32(shape.keySize / run), [&](Expr i) {
      Expr first = i * run;
      storeRun(loadRun(unnormalized, {b.index(0), first}, run) * ofQuery,
               rule.queries, {row, keyHead, first});
      rule.records.writeKey(record, keyHead, first,
                            loadRun(unnormalized, {b.index(1), first}, run) *
                                ofKey);
    });
  }

  kernel::Builder &b;
  DeltaRule &rule;
  const DeltaShape &shape;
  Expr row, keyHead, record;
  int64_t run;
  /// The query and the key.
  Expr unnormalized;
  /// The records that the convolution sees, ending with the row's own.
  Exprs taps;
};
} // namespace

void spec::buildDeltaInputs(DeltaRule &rule, Expr row, Expr keyHead) {
  InputsBuilder(rule, row, keyHead).build();
}
