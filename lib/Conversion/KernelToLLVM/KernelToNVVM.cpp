//===- KernelToNVVM.cpp - Kernels on an NVIDIA GPU ------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "KernelLowering.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "spec/Conversion/Passes.h"

namespace mlir::spec {
#define GEN_PASS_DEF_CONVERTKERNELTONVVMPASS
#include "spec/Conversion/Passes.h.inc"
} // namespace mlir::spec

using namespace mlir;
using namespace mlir::spec;
using kernel::Expr;

/// Returns the blocks that an SM must hold at once. That leaves a lane at least
/// 168 registers, or as many as it is known to need.
static int64_t countResidentBlocks(const kernel::Launch &launch) {
  constexpr int64_t kRegistersPerSM = 65536;
  int64_t perBlock =
      std::max(kUsualRegisters, launch.registers) * kWarpSize * launch.workers;
  return std::max<int64_t>(1, kRegistersPerSM / perBlock);
}

namespace {
class NVVMLowering : public KernelLowering {
public:
  using KernelLowering::KernelLowering;

private:
  SmallVector<Value> buildFunction(kernel::Builder &b, StringRef name,
                                   ArrayRef<Word> words) override {
    auto types = llvm::map_to_vector(words, [](Word w) { return w.type; });
    auto type = LLVM::LLVMFunctionType::get(
        LLVM::LLVMVoidType::get(b.getContext()), types);
    function = LLVM::LLVMFuncOp::create(b, name, type);
    function->setAttr(NVVM::NVVMDialect::getKernelFuncAttrName(),
                      b.getUnitAttr());
    function->setAttr(NVVM::NVVMDialect::getReqntidAttrName(),
                      b.getDenseI32ArrayAttr(launch.workers * kWarpSize));
    // Left to guess an occupancy, ptxas may spill a few registers to reach it.
    function->setAttr(NVVM::NVVMDialect::getMinctasmAttrName(),
                      b.getI32IntegerAttr(countResidentBlocks(launch)));
    // These let loads take the read-only cache.
    for (auto [index, word] : llvm::enumerate(words))
      if (word.isReadOnlyPointer)
        for (StringRef attribute : {LLVM::LLVMDialect::getNoAliasAttrName(),
                                    LLVM::LLVMDialect::getReadonlyAttrName()})
          function.setArgAttr(index, attribute, b.getUnitAttr());
    b.setInsertionPointToStart(function.addEntryBlock(b));
    return {function.args_begin(), function.args_end()};
  }

  template <typename OpTy>
  static Expr readRegister(kernel::Builder &b) {
    return b.make<OpTy>(b.getI32Type()).toIndex();
  }
  static Expr buildThread(kernel::Builder &b) {
    return readRegister<NVVM::ThreadIdXOp>(b);
  }

  /// The shuffle shows ptxas that a warp's lanes agree. It would otherwise
  /// guard every shuffle of a sweep against divergence.
  Expr buildWarp(kernel::Builder &b) {
    return buildShuffle((buildThread(b) / kWarpSize).toI32(), b.i32(0))
        .toIndex();
  }

  Expr buildRequest(kernel::Builder &b) override {
    return readRegister<NVVM::BlockIdXOp>(b);
  }
  Expr buildTeam(kernel::Builder &b) override {
    return readRegister<NVVM::BlockIdYOp>(b);
  }
  Expr buildLane(kernel::Builder &b) override {
    return buildThread(b) & (kWarpSize - 1);
  }

  Expr buildShuffle(Expr value, Expr lane) override {
    kernel::Builder &b = value.getBuilder();
    Value allLanes = b.i32(-1), lastLane = b.i32(kWarpSize - 1);
    return b.make<NVVM::ShflOp>(value.getType(), allLanes, value, lane,
                                lastLane, NVVM::ShflKind::idx, UnitAttr());
  }

  void buildBarrier(kernel::Builder &b) override {
    NVVM::Barrier0Op::create(b);
  }

  /// A kernel that needs more than static shared memory can be has all of its
  /// scratch in the dynamic kind, where every external array starts at 0.
  Value buildScratch(kernel::Builder &b, MemRefType type) override {
    constexpr int64_t kMaxStaticBytes = 49152;
    bool isDynamic = scratchBytes > kMaxStaticBytes;
    LLVM::GlobalOp global;
    {
      OpBuilder::InsertionGuard guard(b);
      b.setInsertionPoint(function);
      global = LLVM::GlobalOp::create(
          b,
          LLVM::LLVMArrayType::get(type.getElementType(),
                                   isDynamic ? 0 : type.getNumElements()),
          /*isConstant=*/false,
          isDynamic ? LLVM::Linkage::External : LLVM::Linkage::Internal,
          (function.getName() + "_scratch" + Twine(numScratches++)).str(),
          /*value=*/Attribute(), /*alignment=*/16,
          static_cast<unsigned>(NVVM::NVVMMemorySpace::Shared));
    }
    Value pointer = b.make<LLVM::AddrSpaceCastOp>(
        LLVM::LLVMPointerType::get(b.getContext()),
        b.make<LLVM::AddressOfOp>(global));
    if (!isDynamic)
      return pointer;
    int64_t offset = std::exchange(launch.shared,
                                   launch.shared + kernel::getPaddedSize(type));
    return b.make<LLVM::GEPOp>(pointer.getType(), b.getI8Type(), pointer,
                               ValueRange{b.i32(offset)});
  }

  Expr buildMax(Expr value, Expr floor) override {
    return value.getBuilder().make<arith::MaxNumFOp>(value, floor);
  }

  Expr buildExp(Expr x) override { return buildExp2(x * llvm::numbers::log2e); }

  /// `math.exp2` keeps denormals, which costs three more instructions.
  static Expr buildExp2(Expr x) {
    kernel::Builder &b = x.getBuilder();
    auto type = dyn_cast<VectorType>(x.getType());
    if (!type)
      return b.make<LLVM::CallIntrinsicOp>(
          x.getType(), b.getStringAttr("llvm.nvvm.ex2.approx.ftz"),
          ValueRange{x});
    kernel::Exprs elements;
    for (int64_t i = 0; i < type.getNumElements(); ++i)
      elements.push_back(buildExp2(kernel::getElement(x, i)));
    return kernel::fromElements(elements);
  }

  void finish(kernel::Builder &b, Operation *op) override {
    if (isa<memref::StoreOp>(op)) {
      // All threads in scope hold the same value, so one of them stores it.
      Expr id =
          op->getParentOfType<row::SweepOp>() ? buildLane(b) : buildThread(b);
      auto guard =
          scf::IfOp::create(b, kernel::equal(id, 0), /*withElseRegion=*/false);
      op->moveBefore(guard.thenYield());
    } else if (auto prefetch = dyn_cast<memref::PrefetchOp>(op)) {
      lowerPrefetch(b, prefetch);
    } else if (auto arrive = dyn_cast<kernel::ArriveOp>(op)) {
      lowerArrive(b, arrive);
    } else if (auto scatter = dyn_cast<row::ScatterOp>(op)) {
      lowerScatter(b, scatter);
    } else if (auto sweep = dyn_cast<row::SweepOp>(op)) {
      Expr first = b.wrap(sweep.getBegin()) + buildWarp(b);
      inlineAsLoop(b, sweep, first, sweep.getEnd(), b.index(launch.workers));
      sweep.erase();
    }
  }

  /// Every GPU has this instruction, but LLVM selects `nvvm.prefetch` only from
  /// sm_90 on.
  void lowerPrefetch(kernel::Builder &b, memref::PrefetchOp op) {
    Value address = getAddress(b, op.getMemref(), op.getIndices());
    LLVM::InlineAsmOp::create(b, TypeRange(), address, "prefetch.L2 [$0];", "l",
                              /*has_side_effects=*/true,
                              /*is_align_stack=*/false,
                              LLVM::TailCallKind::None, /*asm_dialect=*/nullptr,
                              /*operand_attrs=*/nullptr);
    op.erase();
  }

  /// One thread arrives for its block. The barriers extend its fences to the
  /// others. The last arrival wraps the counter to 0, for the next launch.
  void lowerArrive(kernel::Builder &b, kernel::ArriveOp op) {
    constexpr StringRef kScope = "device";
    Expr number = buildRequest(b) * launch.counters + b.wrap(op.getCounter());
    Value address =
        b.make<LLVM::GEPOp>(workspace.getType(), b.getI32Type(), workspace,
                            ValueRange{(b.index(-1) - number).toI64()});
    Expr last = b.wrap(op.getExpected()).toI32() - 1;
    auto arrive = [&] {
      LLVM::FenceOp::create(b, LLVM::AtomicOrdering::acq_rel, kScope);
      Expr before =
          b.make<LLVM::AtomicRMWOp>(LLVM::AtomicBinOp::uinc_wrap, address, last,
                                    LLVM::AtomicOrdering::monotonic, kScope);
      LLVM::FenceOp::create(b, LLVM::AtomicOrdering::acq_rel, kScope);
      return select(kernel::equal(before, last), b.i32(1), 0);
    };
    buildBarrier(b);
    Expr own =
        kernel::branch(kernel::equal(buildThread(b), 0), arrive, b.i32(0));
    Expr any = b.make<NVVM::BarrierOp>(
        b.getI32Type(), /*barrierId=*/Value(), /*numberOfThreads=*/Value(),
        NVVM::BarrierReductionAttr::get(b.getContext(),
                                        NVVM::BarrierReduction::OR),
        own);
    op.replaceAllUsesWith(Value(any > 0));
    op.erase();
  }

  void lowerScatter(kernel::Builder &b, row::ScatterOp op) {
    for (int64_t i = 0; i < kernel::getLength(op.getMask()); ++i) {
      auto get = [&](Value vector) {
        return kernel::getElement(b.wrap(vector), i);
      };
      b.when(get(op.getMask()), [&] {
        Expr value = toStoredInteger(get(op.getValues()), op.getBuffer());
        Value address = getAddress(b, op.getBuffer(), {get(op.getIndices())});
        if (op.getUpdate() == row::Update::Add && value.getType().isInteger(64))
          addByHalves(value, address);
        else
          updateAtomically(op.getUpdate(), value, address, "block");
      });
    }
    // Lanes leave a loop over their own elements at different times, and ptxas
    // would let them run the rest of the sweep apart.
    if (auto loop = dyn_cast<scf::WhileOp>(op->getParentOp())) {
      b.setInsertionPointAfter(loop);
      NVVM::SyncWarpOp::create(b, b.i32(-1));
    }
    op.erase();
  }

  /// Shared memory adds only 32 bits at once, and ptxas makes a wider atomic a
  /// loop of compare-and-swap. The sum is whole by the next barrier.
  static void addByHalves(Expr value, Value address) {
    kernel::Builder &b = value.getBuilder();
    Expr low = value.toI32();
    Expr sum = low + updateAtomically(row::Update::Add, low, address, "block");
    Expr high = (value >> 32).toI32();
    high = select(b.make<arith::CmpIOp>(arith::CmpIPredicate::ult, sum, low),
                  high + 1, high);
    b.when(logicalNot(kernel::equal(high, 0)), [&] {
      Value upper = b.make<LLVM::GEPOp>(address.getType(), b.getI32Type(),
                                        address, ArrayRef<LLVM::GEPArg>{1});
      updateAtomically(row::Update::Add, high, upper, "block");
    });
  }

  int numScratches = 0;
};

struct ConvertKernelToNVVMPass
    : spec::impl::ConvertKernelToNVVMPassBase<ConvertKernelToNVVMPass> {
  void runOnOperation() override {
    if (failed(NVVMLowering(&getContext()).run(getOperation())))
      signalPassFailure();
  }
};
} // namespace
