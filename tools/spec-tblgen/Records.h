//===- Records.h - Ops and their ports, as Ports.td declares them ---------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_TOOLS_SPEC_TBLGEN_RECORDS_H
#define SPEC_TOOLS_SPEC_TBLGEN_RECORDS_H

#include "llvm/TableGen/Record.h"

namespace mlir::spec::tblgen {

using llvm::ArrayRef;
using llvm::Record;
using llvm::RecordKeeper;
using llvm::SmallVector;
using llvm::StringRef;

/// Returns the records of a class, in the order of their definitions.
std::vector<const Record *> getInOrder(const RecordKeeper &records,
                                       StringRef className);

/// Returns "Batch" for `Spec_Batch`.
StringRef getShortName(const Record *record);

/// One dimension of a shape, such as "N+1".
struct Dim {
  StringRef text;
  const Record *extent;
  int64_t offset = 0;
  /// If there are any, the extent is B unless the op has one of these operands.
  std::vector<StringRef> indices = {};
};
using Shape = SmallVector<Dim, 4>;

/// An operand, an attribute or a result.
struct Member {
  enum class Kind { Operand, Attribute, Result };

  StringRef getPortName() const;

  StringRef name;
  Kind kind;
  /// Among the op's members of that kind.
  unsigned index;
  const Record *constraint;
  /// Its `Spec_Port`, or null.
  const Record *port;
};

/// An op that has ports. What it cannot resolve is a fatal error at the op.
class Op {
public:
  explicit Op(const Record *def);
  static std::vector<Op> getAll(const RecordKeeper &records);

  const Record *getDef() const { return def; }
  StringRef getMnemonic() const { return def->getValueAsString("opName"); }
  /// The arguments, and then the results.
  ArrayRef<Member> getMembers() const { return members; }
  auto getMembers(Member::Kind kind) const {
    return llvm::make_filter_range(
        members, [kind](const Member &member) { return member.kind == kind; });
  }
  const Member &getMember(StringRef name) const;

  Dim parseDim(StringRef text) const;
  /// Parses shapes that differ in rank, such as "V | B, V".
  SmallVector<Shape, 2> parseShapes(StringRef text) const;

private:
  void addMembers(StringRef field);

  const Record *def;
  std::vector<Member> members;
};

} // namespace mlir::spec::tblgen

#endif // SPEC_TOOLS_SPEC_TBLGEN_RECORDS_H
