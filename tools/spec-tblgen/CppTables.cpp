//===- CppTables.cpp - Constants, extents and ports in C++ ----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Backends.h"
#include "Records.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/TableGen/TableGenBackend.h"

namespace mlir::spec::tblgen {

using llvm::formatv;

void emitConstantDecls(const RecordKeeper &records, llvm::raw_ostream &os) {
  llvm::emitSourceFileHeader("Constants", os, records);
  for (const Record *constant : getInOrder(records, "Spec_Constant"))
    os << formatv("/// {0}\ninline constexpr int64_t k{1} = {2};\n",
                  constant->getValueAsString("summary"), getShortName(constant),
                  constant->getValueAsInt("value"));
}

void emitExtentDecls(const RecordKeeper &records, llvm::raw_ostream &os) {
  llvm::emitSourceFileHeader("Extents", os, records);
  os << "enum class Extent {\n";
  for (const Record *extent : getInOrder(records, "Spec_Extent"))
    os << formatv("  /// {0}, the {1}.\n  {2},\n",
                  extent->getValueAsString("letter"),
                  extent->getValueAsString("summary"), getShortName(extent));
  os << "};\n";
}

void emitExtentDefs(const RecordKeeper &records, llvm::raw_ostream &os) {
  llvm::emitSourceFileHeader("The extents' properties", os, records);
  os << "static constexpr ExtentInfo kExtents[] = {\n";
  for (const Record *extent : getInOrder(records, "Spec_Extent"))
    os << formatv(
        "    {{\"{0}\", \"{1}\", {2}, {3}, {4}, {5}},\n",
        extent->getValueAsString("letter"), extent->getValueAsString("meaning"),
        extent->getValueAsInt("limit"), extent->getValueAsBit("isStatic"),
        extent->getValueAsBit("hasUnitStride"),
        extent->getValueAsBit("isAlignedOnGPU"));
  os << "};\n";
}

//===----------------------------------------------------------------------===//
// Ports. Each of these returns an expression for a method of the op.
//===----------------------------------------------------------------------===//

static std::string getValues(const Member &member) {
  bool isResult = member.kind == Member::Kind::Result;
  return formatv("getODS{0}({1})", isResult ? "Results" : "Operands",
                 member.index);
}

static std::string getIsGiven(const Member &member) {
  if (member.kind != Member::Kind::Attribute)
    return "!" + getValues(member) + ".empty()";
  return formatv("get{0}Attr()",
                 llvm::convertToCamelFromSnakeCase(member.name, true));
}

static std::string getExtent(const Op &op, const Dim &dim) {
  std::string extent = ("Extent::" + getShortName(dim.extent)).str();
  if (dim.indices.empty())
    return extent;
  auto tests = llvm::map_range(dim.indices, [&](StringRef operand) {
    return getIsGiven(op.getMember(operand));
  });
  return formatv("{0} ? {1} : Extent::Batch", llvm::join(tests, " || "),
                 extent);
}

static std::string getShapes(const Op &op, StringRef text) {
  SmallVector<std::string> shapes;
  for (const Shape &shape : op.parseShapes(text)) {
    auto dims = llvm::map_range(shape, [&](const Dim &dim) -> std::string {
      return formatv("Dim{{{0}, {1}}", getExtent(op, dim), dim.offset);
    });
    shapes.push_back("Dims{" + llvm::join(dims, ", ") + "}");
  }
  return "Shapes{" + llvm::join(shapes, ", ") + "}";
}

static void emitPort(const Op &op, const Member &member,
                     llvm::raw_ostream &os) {
  const Record *port = member.port;
  std::string shapes = getShapes(op, port->getValueAsString("shape"));
  if (StringRef other = port->getValueAsString("otherShape"); !other.empty())
    shapes =
        formatv("{0} ? {1} : {2}",
                getIsGiven(op.getMember(port->getValueAsString("condition"))),
                getShapes(op, other), shapes);
  StringRef gives = port->getValueAsString("givenLetter");
  StringRef ranked = port->getValueAsString("rankSource");
  os << formatv(
      "  detail::addPorts(ports, {0},\n"
      "      Port{{{{}, \"{1}\", {{}, {2}, {3}},\n      {4},\n      {5});\n",
      getValues(member), member.getPortName(),
      gives.empty() ? "std::nullopt" : getExtent(op, op.parseDim(gives)),
      port->getValueAsBit("isListed"), shapes,
      ranked.empty() ? "Value()" : getValues(op.getMember(ranked)) + "[0]");
}

void emitPortDefs(const RecordKeeper &records, llvm::raw_ostream &os) {
  llvm::emitSourceFileHeader("The ops' ports", os, records);
  os << "namespace mlir::spec {\nusing detail::Dims;\nusing detail::Shapes;\n";
  for (const Op &op : Op::getAll(records)) {
    os << "\nSmallVector<Port> " << getShortName(op.getDef())
       << "::getPorts() {\n  SmallVector<Port> ports;\n";
    for (const Member &member : op.getMembers())
      if (member.port)
        emitPort(op, member, os);
    if (op.getDef()->getValueAsBit("hasExtraPorts"))
      os << "  addExtraPorts(ports);\n";
    os << "  return ports;\n}\n";
  }
  os << "} // namespace mlir::spec\n";
}

} // namespace mlir::spec::tblgen
