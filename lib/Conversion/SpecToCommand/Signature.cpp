//===- Signature.cpp - Declares a program's symbols and arguments ---------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "ProgramLowering.h"
#include "spec/library_format.h"

using namespace mlir;
using namespace mlir::spec;

static spec_role getRole(std::optional<Extent> extent) {
  if (extent == Extent::Batch || extent == Extent::Sequences)
    return SPEC_ROLE_BATCH;
  if (extent == Extent::Drafts)
    return SPEC_ROLE_DRAFTS;
  return extent == Extent::Rows ? SPEC_ROLE_ROWS : SPEC_ROLE_NONE;
}

void ProgramLowering::declareSymbols() {
  for (auto [number, symbol] : llvm::enumerate(sizes.getSymbols())) {
    if (symbol.computed || !symbol.isUsed)
      continue;
    auto op = command::SymbolOp::create(
        b, symbol.name, getRole(symbol.extent),
        symbol.limit == INT64_MAX ? IntegerAttr()
                                  : b.getI64IntegerAttr(symbol.limit));
    b.defineSymbol(number, op);
  }
}

View ProgramLowering::declare(const EntryPoint::Argument &argument, Value value,
                              bool isOutput) {
  Type element = getElementTypeOrSelf(argument.type);
  auto shape = llvm::map_to_vector(
      argument.shape, [&](const Size &size) { return b.build(size); });
  Value declared = command::ArgumentOp::create(
      b, argument.isScalar() ? element : b.getType<command::BufferType>(),
      argument.name, shape, element, argument.listLength, argument.isUpdated(),
      isOutput,
      argument.packed ? TypeAttr::get(argument.packed.getFormat())
                      : TypeAttr());
  if (!isOutput)
    scalars.map(value, declared);
  // The strides are read later, once all arguments have been checked.
  return {declared, element, /*offset=*/0, argument.shape, {}};
}
