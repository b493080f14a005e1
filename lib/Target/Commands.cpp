//===- Commands.cpp - Assembles a program's commands ----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Commands.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::spec;

/// The runtime adds such a constant to a register without a check.
static bool isSmall(int64_t constant) {
  constexpr int64_t kGreatest = int64_t{1} << 56;
  return constant >= -kGreatest && constant <= kGreatest;
}

static spec_table_value asValue(int64_t constant) { return {constant, 0}; }

namespace {
class Assembler {
public:
  Assembler(command::ProgramOp op, const llvm::StringMap<uint32_t> &kernels)
      : kernels(kernels) {
    program.op = op;
  }

  FailureOr<AssembledProgram> run();

private:
  /// A buffer is its argument and an offset, and a view has more.
  TableValues get(ValueRange all) const;
  spec_table_value getOne(Value value) const { return get(value).front(); }

  spec_table_value addRegister(StringRef dependsOn = {});
  /// Returns the size without a role that `operands` depend on, if any.
  StringRef findDependence(ArrayRef<spec_table_value> operands) const;
  spec_table_value compute(spec_opcode opcode, const TableValues &operands);
  spec_table_value add(spec_table_value a, spec_table_value b);
  spec_table_value compare(arith::CmpIOp op);
  spec_table_value assembleNumber(Operation *op);
  void assembleArgument(command::ArgumentOp op);
  void assembleLoop(scf::ForOp loop);
  void assemble(Block &block);
  void noteWorkspace(ArrayRef<spec_table_value> operands);

  const llvm::StringMap<uint32_t> &kernels;
  AssembledProgram program;
  DenseMap<Value, TableValues> values;
  /// By register, as `findDependence` gives it.
  SmallVector<StringRef> dependences{StringRef()};
  int64_t numArguments = 0;
};
} // namespace

TableValues Assembler::get(ValueRange all) const {
  TableValues joined;
  for (Value value : all)
    llvm::append_range(joined, values.at(value));
  return joined;
}

spec_table_value Assembler::addRegister(StringRef dependsOn) {
  dependences.push_back(dependsOn);
  return {0, dependences.size() - 1};
}

StringRef Assembler::findDependence(ArrayRef<spec_table_value> operands) const {
  for (spec_table_value operand : operands)
    if (!dependences[operand.reg].empty())
      return dependences[operand.reg];
  return {};
}

void Assembler::noteWorkspace(ArrayRef<spec_table_value> operands) {
  if (program.workspaceDependsOn.empty())
    program.workspaceDependsOn = findDependence(operands);
}

/// Whether the result may fall as an operand rises.
static bool mayShrink(spec_opcode opcode, const TableValues &operands) {
  auto varies = [](spec_table_value value) { return value.reg != 0; };
  auto isNegative = [](spec_table_value value) {
    return value.reg == 0 && value.offset < 0;
  };
  switch (opcode) {
  case SPEC_COMMAND_SUBTRACT:
    return varies(operands[1]);
  case SPEC_COMMAND_DIVIDE:
    return varies(operands[1]) || isNegative(operands[1]);
  case SPEC_COMMAND_MULTIPLY:
    return llvm::any_of(operands, isNegative);
  default:
    return opcode == SPEC_COMMAND_REMAINDER || opcode == SPEC_COMMAND_LESS;
  }
}

spec_table_value Assembler::compute(spec_opcode opcode,
                                    const TableValues &operands) {
  StringRef dependence = findDependence(operands);
  // The largest batch then need not be the one that takes the most memory.
  if (dependence.empty() && mayShrink(opcode, operands))
    dependence = "a size that may shrink as the batch grows";
  spec_table_value result = addRegister(dependence);
  program.commands.push_back({opcode, result.reg, operands});
  return result;
}

spec_table_value Assembler::add(spec_table_value a, spec_table_value b) {
  if ((a.reg == 0 || b.reg == 0) && isSmall(a.offset) && isSmall(b.offset))
    return {a.offset + b.offset, a.reg + b.reg};
  return compute(SPEC_COMMAND_ADD, {a, b});
}

spec_table_value Assembler::compare(arith::CmpIOp op) {
  using Predicate = arith::CmpIPredicate;
  auto isLess = [&](Value a, Value b) {
    return compute(SPEC_COMMAND_LESS, {getOne(a), getOne(b)});
  };
  Predicate kind = op.getPredicate();
  spec_table_value holds = asValue(0);
  if (kind != Predicate::sgt && kind != Predicate::sle)
    holds = isLess(op.getLhs(), op.getRhs());
  if (kind != Predicate::slt && kind != Predicate::sge)
    holds = add(holds, isLess(op.getRhs(), op.getLhs()));
  if (llvm::is_contained({Predicate::eq, Predicate::sle, Predicate::sge}, kind))
    return compute(SPEC_COMMAND_SUBTRACT, {asValue(1), holds});
  return holds;
}

spec_table_value Assembler::assembleNumber(Operation *op) {
  if (auto constant = dyn_cast<arith::ConstantOp>(op)) {
    auto real = dyn_cast<FloatAttr>(constant.getValue());
    return asValue((real ? real.getValue().bitcastToAPInt()
                         : cast<IntegerAttr>(constant.getValue()).getValue())
                       .getSExtValue());
  }
  TableValues operands = get(op->getOperands());
  auto as = [&](spec_opcode opcode) {
    return [&, opcode](Operation *) { return compute(opcode, operands); };
  };
  spec_table_value result =
      TypeSwitch<Operation *, spec_table_value>(op)
          .Case([&](arith::AddIOp) { return add(operands[0], operands[1]); })
          .Case([&](arith::CmpIOp comparison) { return compare(comparison); })
          .Case([&](arith::IndexCastOp) { return operands[0]; })
          .Case<arith::SubIOp>(as(SPEC_COMMAND_SUBTRACT))
          .Case<arith::MulIOp>(as(SPEC_COMMAND_MULTIPLY))
          .Case<arith::DivSIOp>(as(SPEC_COMMAND_DIVIDE))
          .Case<arith::RemSIOp>(as(SPEC_COMMAND_REMAINDER))
          .Case<arith::MinSIOp>(as(SPEC_COMMAND_MIN))
          .Case<arith::MaxSIOp>(as(SPEC_COMMAND_MAX))
          .Case<arith::SelectOp>(as(SPEC_COMMAND_SELECT))
          .DefaultUnreachable("no other arithmetic runs on the host");
  // A kernel must see the very number that sized its buffers.
  return op->getResult(0).getType().isInteger(32)
             ? compute(SPEC_COMMAND_NARROW, {result})
             : result;
}

void Assembler::assembleArgument(command::ArgumentOp op) {
  TableValues sizes = get(op.getSizes());
  program.arguments.emplace_back(op, sizes);
  program.numSizingCommands = program.commands.size();
  spec_table_value position = asValue(numArguments);
  numArguments += std::max<int64_t>(1, op.getListLength());
  if (isa<command::BufferType>(op.getType())) {
    values[op] = {position, asValue(0)};
  } else if (!sizes.empty()) {
    values[op] = sizes;
  } else {
    values[op] = {compute(SPEC_COMMAND_SCALAR, {position})};
    dependences.back() = op.getName();
  }
}

void Assembler::assembleLoop(scf::ForOp loop) {
  TableValues carried;
  for (auto [init, inner, result] : llvm::zip_equal(
           loop.getInitArgs(), loop.getRegionIterArgs(), loop.getResults())) {
    TableValues own = get(init);
    for (spec_table_value &value : own)
      value = compute(SPEC_COMMAND_COPY, {value});
    values[inner] = own;
    values[result] = own;
    llvm::append_range(carried, own);
  }
  spec_table_value counter = addRegister();
  values[loop.getInductionVar()] = {counter};
  size_t start = program.commands.size();
  program.commands.push_back(
      {SPEC_COMMAND_LOOP, counter.reg,
       get({loop.getLowerBound(), loop.getUpperBound(), loop.getStep()})});
  assemble(*loop.getBody());

  // Carried values may trade places, so all are read before any is written.
  TableValues nexts = get(loop.getYieldedValues());
  for (spec_table_value &next : nexts)
    if (next.reg != 0)
      next = compute(SPEC_COMMAND_COPY, {next});
  for (auto [target, next] : llvm::zip_equal(carried, nexts))
    program.commands.push_back({SPEC_COMMAND_COPY, target.reg, {next}});
  program.commands[start].index = program.commands.size() - start - 1;
}

void Assembler::assemble(Block &block) {
  for (Operation &op : block) {
    TypeSwitch<Operation *>(&op)
        .Case<command::SymbolOp, scf::YieldOp>([](Operation *) {})
        .Case([&](command::ArgumentOp op) { assembleArgument(op); })
        .Case([&](scf::ForOp loop) { assembleLoop(loop); })
        .Case([&](command::ElementOp op) {
          values[op] = {add(getOne(op.getList()), getOne(op.getIndex())),
                        asValue(0)};
        })
        .Case([&](command::StridesOp op) {
          program.commands.push_back({SPEC_COMMAND_STRIDES,
                                      dependences.size(),
                                      {getOne(op.getArgument())},
                                      op.getNumResults()});
          for (Value stride : op.getStrides())
            values[stride] = {addRegister()};
        })
        .Case([&](command::RequireOp op) {
          program.commands.push_back({op.getAtMost()
                                          ? SPEC_COMMAND_REQUIRE_AT_MOST
                                          : SPEC_COMMAND_REQUIRE_EQUAL,
                                      /*result=*/0, get(op->getOperands()),
                                      /*index=*/0, op.getMessage()});
        })
        .Case([&](command::ArenaOp op) {
          noteWorkspace(get(op.getBytes()));
          program.commands.push_back(
              {SPEC_COMMAND_ARENA, /*result=*/0, get(op.getBytes())});
          values[op] = {asValue(SPEC_ARENA), asValue(0)};
        })
        .Case<command::SlotOp, command::ViewOp>([&](Operation *op) {
          // The buffer's own offset, and the one within it.
          TableValues own = get(op->getOperands());
          own[1] = add(own[1], own[2]);
          own.erase(own.begin() + 2);
          values[op->getResult(0)] = own;
        })
        .Case([&](command::DispatchOp op) {
          TableValues operands = get(op->getOperands());
          noteWorkspace(ArrayRef(operands).take_front(2));
          program.batch = program.batch.value_or(operands[0]);
          program.commands.push_back({SPEC_COMMAND_DISPATCH, /*result=*/0,
                                      operands, kernels.at(op.getKernel())});
        })
        .Default([&](Operation *op) {
          values[op->getResult(0)] = {assembleNumber(op)};
        });
  }
}

FailureOr<AssembledProgram> Assembler::run() {
  for (auto symbol : program.op.getOps<command::SymbolOp>()) {
    program.symbols.push_back(symbol);
    values[symbol] = {addRegister(
        symbol.getRole() == SPEC_ROLE_NONE ? symbol.getName() : StringRef())};
    if (symbol.getRole() == SPEC_ROLE_BATCH)
      program.batch = getOne(symbol);
  }
  assemble(*program.op.getBody());
  program.numRegisters = dependences.size();

  for (const auto &[value, own] : values)
    if (!llvm::all_of(own, [](auto one) { return isSmall(one.offset); }))
      return emitError(program.op.getLoc(),
                       "a size or an index of this function is over 2^56");
  if (program.symbols.size() > SPEC_MAX_SYMBOLS ||
      program.numRegisters > SPEC_MAX_REGISTERS)
    return emitError(program.op.getLoc(), "this function has ")
           << program.symbols.size() << " unrelated sizes, and "
           << program.numRegisters << " sizes and strides in all, but the "
           << "limits are " << SPEC_MAX_SYMBOLS << " and " << SPEC_MAX_REGISTERS
           << "; pass the layers' arguments as lists, and loop over them";
  return std::move(program);
}

FailureOr<AssembledProgram>
AssembledProgram::assemble(command::ProgramOp op,
                           const llvm::StringMap<uint32_t> &kernels) {
  return Assembler(op, kernels).run();
}
