//===- SpecDialect.cpp - The spec dialect ---------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/DialectImplementation.h"
#include "spec/Dialect/Spec/IR/Spec.h"
#include "spec/Support/Limits.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::spec;

#include "spec/Dialect/Spec/IR/SpecDialect.cpp.inc"
#include "spec/Dialect/Spec/IR/SpecEnums.cpp.inc"
#include "spec/Dialect/Spec/IR/SpecInterfaces.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "spec/Dialect/Spec/IR/SpecAttributes.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "spec/Dialect/Spec/IR/SpecTypes.cpp.inc"

void SpecDialect::initialize() {
  addTypes<
#define GET_TYPEDEF_LIST
#include "spec/Dialect/Spec/IR/SpecTypes.cpp.inc"
      >();
  addAttributes<
#define GET_ATTRDEF_LIST
#include "spec/Dialect/Spec/IR/SpecAttributes.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "spec/Dialect/Spec/IR/SpecOps.cpp.inc"
      >();
}

LogicalResult SpecDialect::verifyOperationAttribute(Operation *op,
                                                    NamedAttribute attribute) {
  if (attribute.getName() == EntryAttrHelper::getNameStr()) {
    if (!isa<StringAttr>(attribute.getValue()))
      return op->emitError("spec.entry must be a string");
    return success();
  }
  if (attribute.getName() != VersionAttrHelper::getNameStr())
    return op->emitError("unknown attribute ") << attribute.getName();
  auto version = dyn_cast<IntegerAttr>(attribute.getValue());
  if (!version || !version.getValue().isStrictlyPositive())
    return op->emitError("spec.version must be a positive integer");
  if (version.getValue().sgt(kSourceVersion))
    return op->emitError("this source has spec.version ")
           << version.getValue().getLimitedValue()
           << ", but this release reads versions up to " << kSourceVersion
           << "; upgrade spec-kernels";
  return success();
}

LogicalResult SpecDialect::verifyRegionArgAttribute(Operation *op, unsigned,
                                                    unsigned argIndex,
                                                    NamedAttribute attribute) {
  if (attribute.getName() == DrawnAttrHelper::getNameStr()) {
    if (!isa<DrawnAttr>(attribute.getValue()))
      return op->emitError("spec.drawn of argument ")
             << argIndex << " must be a #spec.drawn";
    return success();
  }
  if (attribute.getName() != NameAttrHelper::getNameStr())
    return op->emitError("unknown argument attribute ") << attribute.getName();
  if (!isa<StringAttr>(attribute.getValue()))
    return op->emitError("spec.name of argument ")
           << argIndex << " must be a string";
  return success();
}

LogicalResult SpecDialect::verifyRegionResultAttribute(
    Operation *op, unsigned, unsigned resultIndex, NamedAttribute attribute) {
  if (attribute.getName() != NameAttrHelper::getNameStr() ||
      !isa<StringAttr>(attribute.getValue()))
    return op->emitError("result ")
           << resultIndex << " takes only spec.name, which is a string";
  return success();
}

//===----------------------------------------------------------------------===//
// TreeAttr
//===----------------------------------------------------------------------===//

TreeAttr TreeAttr::getChain(MLIRContext *context, int64_t numDrafts) {
  return get(context, llvm::to_vector(llvm::seq<int32_t>(numDrafts)));
}

bool TreeAttr::isChain() const {
  return llvm::equal(getParents(), llvm::seq<int32_t>(getNumDrafts()));
}

static LogicalResult
verifyTreeSize(function_ref<InFlightDiagnostic()> emitError, int64_t size) {
  if (size < 0 || size > kMaxDrafts)
    return emitError() << "a tree has 0 to " << kMaxDrafts
                       << " draft tokens, not " << size;
  return success();
}

LogicalResult TreeAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                               ArrayRef<int32_t> parents) {
  for (auto [token, parent] : llvm::enumerate(parents))
    if (parent < 0 || static_cast<size_t>(parent) > token)
      return emitError() << "the parent of draft token " << token
                         << " must be one of rows 0 to " << token << ", not "
                         << parent;
  return verifyTreeSize(emitError, parents.size());
}

Attribute TreeAttr::parse(AsmParser &parser, Type) {
  SMLoc loc = parser.getCurrentLocation();
  auto emitError = [&] { return parser.emitError(loc); };
  if (parser.parseLess())
    return {};

  if (succeeded(parser.parseOptionalKeyword("chain"))) {
    int64_t size = 0;
    if (parser.parseInteger(size) || parser.parseGreater() ||
        failed(verifyTreeSize(emitError, size)))
      return {};
    return getChain(parser.getContext(), size);
  }

  SmallVector<int32_t> parents;
  auto parseParent = [&] {
    return parser.parseInteger(parents.emplace_back());
  };
  if (parser.parseKeyword("parents", " or 'chain'") ||
      parser.parseCommaSeparatedList(AsmParser::Delimiter::Square,
                                     parseParent) ||
      parser.parseGreater())
    return {};
  return getChecked(emitError, parser.getContext(), ArrayRef<int32_t>(parents));
}

void TreeAttr::print(AsmPrinter &printer) const {
  if (isChain()) {
    printer << "<chain " << getNumDrafts() << ">";
    return;
  }
  printer << "<parents [";
  llvm::interleaveComma(getParents(), printer);
  printer << "]>";
}
