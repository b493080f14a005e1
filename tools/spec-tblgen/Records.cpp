//===- Records.cpp - Ops and their ports, as Ports.td declares them -------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Records.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/TableGen/Error.h"

namespace mlir::spec::tblgen {

std::vector<const Record *> getInOrder(const RecordKeeper &records,
                                       StringRef className) {
  std::vector<const Record *> found =
      records.getAllDerivedDefinitions(className);
  llvm::sort(found, llvm::LessRecordByID());
  return found;
}

StringRef getShortName(const Record *record) {
  return record->getName().split('_').second;
}

StringRef Member::getPortName() const {
  StringRef chosen = port ? port->getValueAsString("portName") : "";
  return chosen.empty() ? name : chosen;
}

Op::Op(const Record *def) : def(def) {
  addMembers("arguments");
  addMembers("results");
}

std::vector<Op> Op::getAll(const RecordKeeper &records) {
  std::vector<Op> ops;
  for (const Record *def : records.getAllDerivedDefinitions("Spec_HasPorts"))
    ops.emplace_back(def);
  return ops;
}

void Op::addMembers(StringRef field) {
  const llvm::DagInit *dag = def->getValueAsDag(field);
  for (auto [position, init] : llvm::enumerate(dag->getArgs())) {
    const Record *record = llvm::cast<llvm::DefInit>(init)->getDef();
    const Record *constraint = record->isSubClassOf("OpVariable")
                                   ? record->getValueAsDef("constraint")
                                   : record;
    Member::Kind kind = Member::Kind::Result;
    if (field == "arguments")
      kind = constraint->isSubClassOf("TypeConstraint")
                 ? Member::Kind::Operand
                 : Member::Kind::Attribute;
    unsigned index = llvm::range_size(getMembers(kind));
    members.push_back({dag->getArgNameStr(position), kind, index, constraint,
                       record->isSubClassOf("Spec_Port") ? record : nullptr});
  }
}

const Member &Op::getMember(StringRef name) const {
  for (const Member &member : members)
    if (member.name == name)
      return member;
  llvm::PrintFatalError(def, "a shape depends on '" + name +
                                 "', which is no operand or attribute");
}

Dim Op::parseDim(StringRef text) const {
  const RecordKeeper &records = def->getRecords();
  if (!text.empty() && llvm::all_of(text, llvm::isDigit))
    return {text, records.getDef("Spec_Numbers")};

  StringRef letter = text.take_front(text.find_first_of("+-"));
  StringRef suffix = text.drop_front(letter.size());
  int64_t offset = 0;
  if (!suffix.empty() && suffix.ltrim('+').getAsInteger(10, offset))
    llvm::PrintFatalError(def, "'" + text + "' is no letter plus a number");

  std::vector<const Record *> meanings = def->getValueAsListOfDefs("extents");
  llvm::append_range(meanings, getInOrder(records, "Spec_Extent"));
  for (const Record *meaning : meanings) {
    Dim dim{text, meaning, offset};
    if (meaning->isSubClassOf("Spec_IndexedBy")) {
      dim.extent = meaning->getValueAsDef("extent");
      dim.indices = meaning->getValueAsListOfStrings("indices");
    }
    if (dim.extent->getValueAsString("letter") == letter)
      return dim;
  }
  llvm::PrintFatalError(def, "Extents.td has no letter '" + letter + "'");
}

SmallVector<Shape, 2> Op::parseShapes(StringRef text) const {
  SmallVector<Shape, 2> shapes;
  for (StringRef choice : llvm::split(text, " | ")) {
    Shape shape;
    if (choice != "scalar")
      for (StringRef dim : llvm::split(choice, ", "))
        shape.push_back(parseDim(dim));
    for (const Shape &earlier : shapes)
      if (earlier.size() == shape.size())
        llvm::PrintFatalError(def, "two shapes in '" + text +
                                       "' have the same rank");
    shapes.push_back(std::move(shape));
  }
  return shapes;
}

} // namespace mlir::spec::tblgen
