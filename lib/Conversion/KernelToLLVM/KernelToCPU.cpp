//===- KernelToCPU.cpp - Kernels on a CPU ---------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "KernelLowering.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Transforms/RegionUtils.h"
#include "spec/Conversion/Passes.h"
#include "spec/Dialect/Kernel/Utils/SmallFloats.h"

namespace mlir::spec {
#define GEN_PASS_DEF_CONVERTKERNELTOCPUPASS
#include "spec/Conversion/Passes.h.inc"
} // namespace mlir::spec

using namespace mlir;
using namespace mlir::spec;
using kernel::Expr;

static Type getPointerType(kernel::Builder &b) {
  return LLVM::LLVMPointerType::get(b.getContext());
}

static LLVM::LLVMFunctionType getProcedureType(ArrayRef<Type> arguments) {
  return LLVM::LLVMFunctionType::get(
      LLVM::LLVMVoidType::get(arguments.front().getContext()), arguments);
}

/// Loads word number `index` of an array of 64-bit words.
static Value loadWord(kernel::Builder &b, Value array, int32_t index,
                      Type type) {
  Value address = b.make<LLVM::GEPOp>(getPointerType(b), b.getI64Type(), array,
                                      ArrayRef<LLVM::GEPArg>{index});
  return b.make<LLVM::LoadOp>(type, address);
}

/// A private copy is cleared and merged this many elements at a time.
static constexpr int64_t kRun = 32;

/// Whether each thread can afford its own copy of the buffer of `op`.
static bool canPrivatize(row::ScatterOp op) {
  constexpr int64_t kMaxBytes = 32768;
  MemRefType type = op.getBuffer().getType();
  return op.getUpdate() == row::Update::Add && type.hasStaticShape() &&
         type.getNumElements() % kRun == 0 &&
         kernel::getPaddedSize(type) <= kMaxBytes;
}

namespace {
class CPULowering : public KernelLowering {
public:
  CPULowering(MLIRContext *context, ConvertKernelToCPUPassOptions options)
      : KernelLowering(context), options(options) {}

private:
  /// The parameters of a `spec_cpu_stage`.
  enum Parameter { kWords, kRequest, kThreads };

  SmallVector<Value> buildFunction(kernel::Builder &b, StringRef name,
                                   ArrayRef<Word> words) override {
    Type pointer = getPointerType(b);
    function = LLVM::LLVMFuncOp::create(
        b, name, getProcedureType({pointer, b.getI64Type(), pointer}));
    b.setInsertionPointToStart(function.addEntryBlock(b));
    SmallVector<Value> values;
    for (auto [index, word] : llvm::enumerate(words))
      values.push_back(
          loadWord(b, function.getArgument(kWords), index, word.type));
    return values;
  }

  Expr buildRequest(kernel::Builder &b) override {
    return b.wrap(function.getArgument(kRequest)).toIndex();
  }
  Expr buildTeam(kernel::Builder &b) override { return b.index(0); }
  Expr buildLane(kernel::Builder &b) override { return b.index(0); }
  Expr buildShuffle(Expr value, Expr) override { return value; }
  /// A parallel-for returns only when all its tasks have.
  void buildBarrier(kernel::Builder &) override {}

  Value buildScratch(kernel::Builder &b, MemRefType type) override {
    return allocate(b, LLVM::LLVMArrayType::get(type.getElementType(),
                                                type.getNumElements()));
  }

  Value allocate(kernel::Builder &b, Type type) {
    OpBuilder::InsertionGuard guard(b);
    Operation *parent = b.getBlock()->getParentOp();
    auto owner = dyn_cast<LLVM::LLVMFuncOp>(parent);
    b.setInsertionPointToStart(
        &(owner ? owner : parent->getParentOfType<LLVM::LLVMFuncOp>()).front());
    return b.make<LLVM::AllocaOp>(getPointerType(b), type, b.i32(1),
                                  /*alignment=*/64);
  }

  Expr buildMax(Expr value, Expr floor) override {
    return kernel::select(value > floor, value, floor);
  }

  /// e^x = 2^n * 2^f, for the integer n that is nearest to x * log2(e).
  Expr buildExp(Expr x) override {
    // Minimax for the relative error of 2^f on [-1/2, 1/2], which is 9.2e-8.
    constexpr double kCoefficients[] = {0x1.5bba14p-10, 0x1.3cea88p-7,
                                        0x1.c6b752p-5,  0x1.ebf9bcp-3,
                                        0x1.62e42ap-1,  1.0};
    // Adding this rounds to an integer, and leaves the biased exponent of 2^n
    // in the low bits. That is 0, so the result is too, for n = -127.
    constexpr double kRounder = 0x1.8p23 + 127;

    kernel::Builder &b = x.getBuilder();
    x = kernel::select(x < -88.0, -88.0, x);
    Expr rounded = kernel::fma(x, llvm::numbers::log2e, kRounder);
    Expr fraction = kernel::fma(x, llvm::numbers::log2e, kRounder - rounded);
    Expr power =
        (rounded.bitcast(b.getI32Type()) << 23).bitcast(b.getF32Type());
    Expr polynomial = b.constant(x.getType(), kCoefficients[0]);
    for (double coefficient : llvm::drop_begin(kCoefficients))
      polynomial = kernel::fma(polynomial, fraction, coefficient);
    return polynomial * power;
  }

  void finish(kernel::Builder &b, Operation *op) override {
    auto replace = [&](Value value) {
      op->getResult(0).replaceAllUsesWith(value);
      op->erase();
    };
    if (isa<math::FmaOp>(op)) {
      // Where there is no FMA unit this splits, and `math.fma` would call libm.
      replace(b.make<LLVM::FMulAddOp>(op->getOperand(0), op->getOperand(1),
                                      op->getOperand(2)));
    } else if (isa<arith::ExtFOp>(op) && !options.nativeF16 &&
               getElementTypeOrSelf(op->getOperand(0)).isF16()) {
      replace(kernel::widenInSoftware(b.wrap(op->getOperand(0))));
    } else if (isa<arith::TruncFOp>(op) && !options.nativeF16 &&
               getElementTypeOrSelf(op->getResult(0)).isF16()) {
      replace(
          kernel::narrowInSoftware(b.wrap(op->getOperand(0)), b.getF16Type()));
    } else if (auto compress = dyn_cast<row::CompressOp>(op)) {
      replace(buildCompress(b, compress));
    } else if (auto sweep = dyn_cast<row::SweepOp>(op)) {
      SmallVector<row::ScatterOp> scatters;
      sweep.walk([&](row::ScatterOp scatter) { scatters.push_back(scatter); });
      std::optional<int64_t> chunks = sweep.getStaticNumChunks();
      int64_t enough =
          sweep.getWork() == row::Work::Jobs ? 2 : options.minParallelChunks;
      bool isLong = chunks ? *chunks >= enough : scatters.empty();
      if (isLong && sweep.getWork() != row::Work::Light &&
          isZeroInteger(sweep.getBegin()) &&
          llvm::all_of(scatters, canPrivatize))
        runInParallel(b, sweep, scatters);
      else
        inlineAsLoop(b, sweep, sweep.getBegin(), sweep.getEnd(), b.index(1));
      sweep.erase();
      for (row::ScatterOp scatter : scatters)
        lowerScatter(scatter);
    }
  }

  /// Looks the permutation up. LLVM's own compress moves one element at a time
  /// unless there is AVX-512, but it finds the instruction for this.
  Value buildCompress(kernel::Builder &b, row::CompressOp op) {
    constexpr int64_t kWidth = row::CompressOp::kWidth;
    auto entry = VectorType::get(kWidth, b.getI8Type());
    if (!permutations) {
      std::string bytes;
      for (unsigned mask : llvm::seq(1U << kWidth)) {
        for (char element : llvm::seq<char>(kWidth))
          if (mask >> element & 1)
            bytes.push_back(element);
        bytes.resize((mask + 1) * kWidth);
      }
      OpBuilder::InsertionGuard guard(b);
      b.setInsertionPoint(function);
      permutations = LLVM::GlobalOp::create(
          b, LLVM::LLVMArrayType::get(b.getI8Type(), bytes.size()),
          /*isConstant=*/true, LLVM::Linkage::Internal, "compress.permutations",
          b.getStringAttr(bytes), /*alignment=*/64);
    }
    Value address = b.make<LLVM::GEPOp>(
        getPointerType(b), entry, b.make<LLVM::AddressOfOp>(permutations),
        ValueRange{kernel::toBits(b.wrap(op.getMask()))});
    Expr order = b.make<arith::ExtUIOp>(entry.clone(b.getI32Type()),
                                        b.make<LLVM::LoadOp>(entry, address));
    return kernel::fromElements(
        llvm::map_to_vector(llvm::seq(kWidth), [&](int64_t i) {
          return b.make<LLVM::ExtractElementOp>(op.getValues(),
                                                kernel::getElement(order, i));
        }));
  }

  /// Only the sweep's own thread can reach the buffer.
  void lowerScatter(row::ScatterOp op) {
    kernel::Builder b(op);
    Value values = spill(b, op.getValues()),
          indices = spill(b, op.getIndices());
    forEachSet(b.wrap(op.getMask()), [&](Expr i) {
      Expr index = b.load(indices, i).toIndex();
      Expr value = toStoredInteger(b.load(values, i), op.getBuffer());
      Expr old = b.load(op.getBuffer(), index);
      b.store(op.getUpdate() == row::Update::Add ? old + value : old | value,
              op.getBuffer(), index);
    });
    op.erase();
  }

  /// Returns a buffer on the stack that holds `vector`.
  Value spill(kernel::Builder &b, Value vector) {
    auto type = MemRefType::get(kernel::getLength(vector),
                                getElementTypeOrSelf(vector));
    Value buffer = buildBuffer(b, type, buildScratch(b, type));
    vector::StoreOp::create(b, vector, buffer, ValueRange{b.index(0)});
    return buffer;
  }

  /// Has `body` update zeroed copies of the buffers of `scatters`, and then
  /// adds each copy to its buffer. Threads would otherwise fight over every
  /// update.
  void privatize(kernel::Builder &b, ArrayRef<row::ScatterOp> scatters,
                 function_ref<void()> body) {
    auto forEachRun = [&](Value buffer, function_ref<void(Expr)> visit) {
      b.forEach(kernel::getLength(buffer) / kRun,
                [&](Expr i) { visit(i * kRun); });
    };
    auto runOf = [](Value buffer) {
      return VectorType::get(kRun, getElementTypeOrSelf(buffer));
    };

    llvm::MapVector<Value, Value> copies;
    for (row::ScatterOp scatter : scatters) {
      Value &copy = copies[scatter.getBuffer()];
      if (!copy) {
        MemRefType type = scatter.getBuffer().getType();
        copy = buildBuffer(b, type, buildScratch(b, type));
        forEachRun(copy, [&](Expr start) {
          vector::StoreOp::create(b, b.constant(runOf(copy), 0), copy,
                                  ValueRange{start});
        });
      }
      scatter.getBufferMutable().assign(copy);
    }
    body();
    for (auto &entry : copies) {
      Value shared = entry.first, copy = entry.second;
      forEachRun(copy, [&](Expr start) {
        Expr run = b.make<vector::LoadOp>(runOf(copy), copy, ValueRange{start});
        forEachSet(kernel::logicalNot(kernel::equal(run, 0)), [&](Expr i) {
          updateAtomically(row::Update::Add, b.load(copy, start + i),
                           getAddress(b, shared, {start + i}));
        });
      });
    }
  }

  /// Outlines `sweep` into a `spec_task`, and calls the parallel-for on it.
  /// If the runtime ran each sweep as a stage instead, every stage would have
  /// to replay the walk down the tree.
  void runInParallel(kernel::Builder &b, row::SweepOp sweep,
                     ArrayRef<row::ScatterOp> scatters) {
    SetVector<Value> used;
    getUsedValuesDefinedAbove(sweep.getRegion(), used);
    SmallVector<Value> captured, constants;
    for (Value value : used)
      (matchPattern(value, m_Constant()) ? constants : captured)
          .push_back(value);

    auto fields = llvm::map_to_vector(captured, [&](Value value) {
      return converter.convertType(value.getType());
    });
    auto closureType = LLVM::LLVMStructType::getLiteral(b.getContext(), fields);
    Value closure = allocate(b, closureType);
    auto getField = [&](Value base, int32_t index) -> Value {
      return b.make<LLVM::GEPOp>(getPointerType(b), closureType, base,
                                 ArrayRef<LLVM::GEPArg>{0, index});
    };
    for (auto [index, value] : llvm::enumerate(captured)) {
      Value field = convertType(b, value, fields[index]);
      LLVM::StoreOp::create(b, field, getField(closure, index));
    }

    LLVM::LLVMFuncOp task = createTask(b);
    callParallelFor(b, b.wrap(sweep.getEnd()).toI64(), task, closure);

    b.setInsertionPointToStart(task.addEntryBlock(b));
    for (Value value : constants)
      replaceAllUsesInRegionWith(value,
                                 b.clone(*value.getDefiningOp())->getResult(0),
                                 sweep.getRegion());
    for (auto [index, value] : llvm::enumerate(captured)) {
      Value field = b.make<LLVM::LoadOp>(fields[index],
                                         getField(task.getArgument(0), index));
      replaceAllUsesInRegionWith(value, convertType(b, field, value.getType()),
                                 sweep.getRegion());
    }
    Value begin = b.wrap(task.getArgument(1)).toIndex();
    Value end = b.wrap(task.getArgument(2)).toIndex();
    privatize(b, scatters,
              [&] { inlineAsLoop(b, sweep, begin, end, b.index(1)); });
    LLVM::ReturnOp::create(b, ValueRange());
  }

  LLVM::LLVMFuncOp createTask(kernel::Builder &b) {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPoint(function);
    return LLVM::LLVMFuncOp::create(
        b, (function.getName() + ".sweep" + Twine(numTasks++)).str(),
        getProcedureType({getPointerType(b), b.getI64Type(), b.getI64Type()}),
        LLVM::Linkage::Internal);
  }

  /// Calls `threads->parallel_for(threads->pool, count, task, closure)`.
  void callParallelFor(kernel::Builder &b, Value count, LLVM::LLVMFuncOp task,
                       Value closure) {
    Type pointer = getPointerType(b);
    Value threads = function.getArgument(kThreads);
    LLVM::CallOp::create(
        b, getProcedureType({pointer, b.getI64Type(), pointer, pointer}),
        ValueRange{loadWord(b, threads, 0, pointer),
                   loadWord(b, threads, 1, pointer), count,
                   b.make<LLVM::AddressOfOp>(task), closure});
  }

  ConvertKernelToCPUPassOptions options;
  int numTasks = 0;
  LLVM::GlobalOp permutations;
};

struct ConvertKernelToCPUPass
    : spec::impl::ConvertKernelToCPUPassBase<ConvertKernelToCPUPass> {
  using Base::Base;

  void runOnOperation() override {
    CPULowering lowering(&getContext(), {minParallelChunks, nativeF16});
    if (failed(lowering.run(getOperation())))
      signalPassFailure();
  }
};
} // namespace
