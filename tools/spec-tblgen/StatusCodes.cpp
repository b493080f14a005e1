//===- StatusCodes.cpp - The requests' codes in C and in Python -----------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Backends.h"
#include "Records.h"
#include "llvm/ADT/STLExtras.h"

namespace mlir::spec::tblgen {

void emitStatusHeader(const RecordKeeper &records, llvm::raw_ostream &os) {
  os << R"(//===- request_status.h - Why one request of a batch failed ---------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
// )" << getNotice(records)
     << R"(

#ifndef SPEC_REQUEST_STATUS_H
#define SPEC_REQUEST_STATUS_H
)";
  for (const Record *codes : getInOrder(records, "Spec_Codes")) {
    StringRef type = codes->getValueAsString("cType");
    os << "\n/// " << codes->getValueAsString("summary") << "\ntypedef enum "
       << type << " {\n";
    auto emitCode = [&](const Record *code) {
      if (StringRef text = code->getValueAsString("summary"); !text.empty())
        os << "  /// " << text << "\n";
      os << "  " << codes->getValueAsString("cPrefix")
         << code->getValueAsString("name") << " = "
         << code->getValueAsInt("value");
    };
    llvm::interleave(codes->getValueAsListOfDefs("codes"), os, emitCode, ",\n");
    os << "\n} " << type << ";\n";
  }
  os << "\n#endif // SPEC_REQUEST_STATUS_H\n";
}

void emitStatusModule(const RecordKeeper &records, llvm::raw_ostream &os) {
  emitModuleHeader("The codes that kernels give each request.", records, os);
  os << "from enum import IntEnum\n";
  for (const Record *codes : getInOrder(records, "Spec_Codes")) {
    os << "\n\nclass " << getShortName(codes) << "(IntEnum):\n";
    emitDocstring(codes->getValueAsString("summary"), 4, os);
    os << "\n";
    for (const Record *code : codes->getValueAsListOfDefs("codes")) {
      os << "    " << code->getValueAsString("name") << " = "
         << code->getValueAsInt("value") << "\n";
      emitDocstring(code->getValueAsString("summary"), 4, os);
    }
  }
}

} // namespace mlir::spec::tblgen
