//===- RowAttributes.td - Attributes of the row dialect -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_DIALECT_ROW_IR_ROWATTRIBUTES_TD
#define SPEC_DIALECT_ROW_IR_ROWATTRIBUTES_TD

include "mlir/IR/EnumAttr.td"
include "spec/Dialect/Row/IR/RowDialect.td"

def Row_Combiner : I32EnumAttr<"Combiner", "reduction", [
    I32EnumAttrCase<"Add", 0, "add">,
    I32EnumAttrCase<"Max", 1, "max">]> {
  let cppNamespace = "::mlir::row";
}

def Row_Update : I32EnumAttr<"Update", "update of an integer", [
    I32EnumAttrCase<"Add", 0, "add">,
    I32EnumAttrCase<"Or", 1, "or">]> {
  let cppNamespace = "::mlir::row";
}

def Row_Measure : I32EnumAttr<"Measure", "weight of a token", [
    I32EnumAttrCase<"Count", 0, "count">,
    I32EnumAttrCase<"Mass", 1, "mass">]> {
  let cppNamespace = "::mlir::row";
}

def Row_Work : I32EnumAttr<"Work", "work in a chunk, from least to most", [
    I32EnumAttrCase<"Light", 0, "light">,
    I32EnumAttrCase<"Usual", 1, "usual">,
    I32EnumAttrCase<"Jobs", 2, "jobs">]> {
  let cppNamespace = "::mlir::row";
}

#endif // SPEC_DIALECT_ROW_IR_ROWATTRIBUTES_TD
