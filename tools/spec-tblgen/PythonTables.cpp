//===- PythonTables.cpp - Constants and ops in Python ---------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// The classes that the table of ops uses are in spec_kernels/_ir/schema.py.
//
//===----------------------------------------------------------------------===//

#include "Backends.h"
#include "Records.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"
#include "llvm/TableGen/Error.h"

namespace mlir::spec::tblgen {

std::string getNotice(const RecordKeeper &records) {
  return llvm::formatv("Generated from {0}. Refresh it with: ninja spec-tables",
                       llvm::sys::path::filename(records.getInputFilename()));
}

void emitDocstring(StringRef text, unsigned indent, llvm::raw_ostream &os) {
  if (!text.empty())
    os.indent(indent) << R"(""")" << text << "\"\"\"\n";
}

void emitModuleHeader(StringRef docstring, const RecordKeeper &records,
                      llvm::raw_ostream &os) {
  os << "# " << getNotice(records) << "\n";
  emitDocstring(docstring, 0, os);
  os << "\n";
}

static std::string getUpperName(const Record *record) {
  return StringRef(llvm::convertToSnakeFromCamelCase(getShortName(record)))
      .upper();
}

static std::string quote(StringRef text) { return ("\"" + text + "\"").str(); }

template <typename Range, typename Function>
static std::string formatTuple(const Range &items, Function format) {
  auto texts = llvm::to_vector(llvm::map_range(items, format));
  return "(" + llvm::join(texts, ", ") + (texts.size() == 1 ? ",)" : ")");
}

void emitConstantModule(const RecordKeeper &records, llvm::raw_ostream &os) {
  emitModuleHeader("The compiler's limits, and the sizes of its layouts.",
                   records, os);
  for (const Record *constant : getInOrder(records, "Spec_Constant")) {
    os << getUpperName(constant) << " = " << constant->getValueAsInt("value")
       << "\n";
    emitDocstring(constant->getValueAsString("summary"), 0, os);
  }
}

//===----------------------------------------------------------------------===//
// Operands and results
//===----------------------------------------------------------------------===//

namespace {
/// What a type constraint allows, as far as Python cares.
struct AllowedTypes {
  void add(const Record *type);

  llvm::SmallSetVector<StringRef, 8> dtypes;
  bool hasTensor = false, hasMemRef = false;
  /// The name of one of the dialect's own types.
  StringRef mnemonic;
};
} // namespace

void AllowedTypes::add(const Record *type) {
  StringRef dtype = llvm::StringSwitch<StringRef>(type->getName())
                        .Case("F8E4M3FN", "float8_e4m3fn")
                        .Case("F32", "float32")
                        .Case("F16", "float16")
                        .Case("BF16", "bfloat16")
                        .Case("I8", "int8")
                        .Case("I16", "int16")
                        .Case("I32", "int32")
                        .Case("I64", "int64")
                        .Default("");
  hasTensor |= type->isSubClassOf("Spec_Tensor");
  hasMemRef |= type->isSubClassOf("Spec_MemRef");
  if (!dtype.empty())
    dtypes.insert(dtype);
  else if (type->isSubClassOf("TypeDef"))
    mnemonic = type->getValueAsString("mnemonic");
  else if (type->isSubClassOf("Optional") || type->isSubClassOf("Variadic"))
    add(type->getValueAsDef("baseType"));
  for (StringRef field : {"allowedTypes", "elementTypes"})
    if (type->getValue(field))
      for (const Record *inner : type->getValueAsListOfDefs(field))
        add(inner);
}

static std::string formatDim(const Dim &dim) {
  if (llvm::isDigit(dim.text.front()))
    return dim.text.str();
  if (!dim.extent->getValueAsBit("isStatic"))
    return quote(dim.text);
  std::string size = getUpperName(dim.extent);
  return dim.offset ? size + ".plus(" + std::to_string(dim.offset) + ")" : size;
}

static std::string formatShapes(const Op &op, StringRef text) {
  return formatTuple(op.parseShapes(text), [](const Shape &shape) {
    return formatTuple(shape, formatDim);
  });
}

static void emitShapes(const Op &op, const Record *port,
                       llvm::raw_ostream &os) {
  os << ", shapes=" << formatShapes(op, port->getValueAsString("shape"));
  // Python passes a view in place of any other layout.
  StringRef other = port->getValueAsString("otherShape");
  if (!other.empty() && port->getValueAsString("condition") == "row_offsets")
    os << ", packed_shapes=" << formatShapes(op, other);
  if (port->getValueAsBit("isListed"))
    os << ", is_listed=True";
}

static void emitValue(const Op &op, const Member &member,
                      llvm::raw_ostream &os) {
  AllowedTypes types;
  types.add(member.constraint);
  if (member.port && member.kind == Member::Kind::Operand &&
      types.dtypes.empty() && types.mnemonic.empty())
    llvm::PrintFatalError(op.getDef(), "give '" + member.name +
                                           "' a Spec_Tensor or a Spec_MemRef, "
                                           "which know their element types");
  os << "Port(" << quote(member.getPortName());
  if (!types.dtypes.empty())
    os << ", " << formatTuple(types.dtypes, quote);
  if (member.port)
    emitShapes(op, member.port, os);
  if (!types.mnemonic.empty())
    os << ", mnemonic=" << quote(types.mnemonic);
  if (types.hasMemRef && !types.hasTensor)
    os << ", is_updated=True";
  if (member.constraint->isSubClassOf("Variadic"))
    os << ", is_variadic=True";
  os << ")";
}

//===----------------------------------------------------------------------===//
// Attributes and ops
//===----------------------------------------------------------------------===//

static void emitAttribute(const Member &member, llvm::raw_ostream &os) {
  const Record *attr = member.constraint;
  while (attr->getValue("baseAttr") && !attr->isValueUnset("baseAttr"))
    attr = attr->getValueAsDef("baseAttr");
  os << "Attribute(" << quote(member.name);
  if (attr->isSubClassOf("AttrDef"))
    os << ", mnemonic=" << quote(attr->getValueAsString("mnemonic"));
  else if (const Record *type = attr->getValueAsOptionalDef("valueType");
           type && type->getName() != "NoneType")
    os << ", " << quote(type->getName().lower());
  if (attr->isSubClassOf("EnumInfo")) {
    auto emitCase = [&](const Record *enumerant) {
      os << quote(enumerant->getValueAsString("str")) << ": "
         << enumerant->getValueAsInt("value");
    };
    os << ", cases={";
    llvm::interleaveComma(attr->getValueAsListOfDefs("enumerants"), os,
                          emitCase);
    os << "}";
  }
  os << ")";
}

static void emitMembers(const Op &op, Member::Kind kind, StringRef field,
                        llvm::raw_ostream &os) {
  auto members = op.getMembers(kind);
  if (members.empty())
    return;
  os << "        " << field << "=(\n";
  for (const Member &member : members) {
    os.indent(12);
    if (kind == Member::Kind::Attribute)
      emitAttribute(member, os);
    else
      emitValue(op, member, os);
    os << ",\n";
  }
  os << "        ),\n";
}

static void emitTraits(const Op &op, llvm::raw_ostream &os) {
  SmallVector<std::vector<StringRef>> alike;
  for (const Record *trait : op.getDef()->getValueAsListOfDefs("traits")) {
    if (trait->getName() == "AttrSizedOperandSegments")
      os << "        has_segments=True,\n";
    if (trait->isSubClassOf("AllTypesMatch") ||
        trait->isSubClassOf("AllElementTypesMatch"))
      alike.push_back(trait->getValueAsListOfStrings("values"));
  }
  auto formatNames = [&](ArrayRef<StringRef> names) {
    return formatTuple(names, [&](StringRef name) {
      return quote(op.getMember(name).getPortName());
    });
  };
  if (!alike.empty())
    os << "        same_dtypes=" << formatTuple(alike, formatNames) << ",\n";
  if (op.getDef()->isSubClassOf("Spec_TypedStepOp"))
    os << "        is_step=True,\n";
}

void emitOpModule(const RecordKeeper &records, llvm::raw_ostream &os) {
  emitModuleHeader("The dialect's static extents and its ops.", records, os);
  os << "from spec_kernels._ir.schema import Attribute, Op, Port, Size\n\n";
  for (const Record *extent : getInOrder(records, "Spec_Extent"))
    if (extent->getValueAsBit("isStatic"))
      os << llvm::formatv(
          "{0} = Size({1}, {2}, {3}, has_unit_stride={4})\n",
          getUpperName(extent), quote(extent->getValueAsString("letter")),
          quote(extent->getValueAsString("meaning")),
          extent->getValueAsInt("limit"),
          extent->getValueAsBit("hasUnitStride") ? "True" : "False");
  os << "\nOPS = {\n";
  for (const Op &op : Op::getAll(records)) {
    os << "    " << quote(op.getMnemonic()) << ": Op(\n";
    emitMembers(op, Member::Kind::Operand, "operands", os);
    emitMembers(op, Member::Kind::Result, "results", os);
    emitMembers(op, Member::Kind::Attribute, "attributes", os);
    emitTraits(op, os);
    os << "    ),\n";
  }
  os << "}\n";
}

} // namespace mlir::spec::tblgen
