//===- Ports.td - Operands and results with symbolic shapes ---------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_DIALECT_SPEC_IR_PORTS_TD
#define SPEC_DIALECT_SPEC_IR_PORTS_TD

include "mlir/IR/OpBase.td"
include "spec/Dialect/Spec/IR/Extents.td"

// These keep their element types, for Python's table.
class Spec_Tensor<list<Type> types, list<int> ranks>
    : TensorRankOf<types, ranks> {
  list<Type> elementTypes = types;
}
class Spec_MemRef<list<Type> types, list<int> ranks>
    : MemRefRankOf<types, ranks> {
  list<Type> elementTypes = types;
}

class Spec_ShapeInDocs<string shape> {
  string text = !subst("`[scalar]`", "a scalar",
                       "`[" # !subst(" | ", "]` or `[", shape) # "]`");
}

// An operand or result that callers know by a name and a shape. From these
// spec-tblgen writes the op's `getPorts`, its part of the reference, and its
// entry in Python's table.
//
// - `dims` is "scalar", or letters of Extents.td and numbers: "B, N+1, V".
//   Among several, as in "scalar | B", the value's rank chooses.
// - `packed` takes its place if the op has `row_offsets`.
// - `name` is for callers, where it differs from the operand's.
// - `rankOf` names another operand, whose rank chooses instead.
// - `gives` is the letter whose size a scalar holds.
// - `listed` says that the values of a variadic operand share one layout.
class Spec_Port<Constraint type, string dims, string description = "",
                list<OpVariableDecorator> effects = [], string packed = "",
                string name = "", string rankOf = "", string gives = "",
                bit listed = false>
    : OpVariable<type, "", effects> {
  string portName = name;
  string shape = dims;
  // `otherShape` holds if the op has this operand or attribute.
  string condition = "row_offsets";
  string otherShape = packed;
  string rankSource = rankOf;
  string givenLetter = gives;
  bit isListed = listed;

  let summary = Spec_ShapeInDocs<dims>.text #
      !if(!empty(otherShape), "", " (with `" # condition # "`, " #
          Spec_ShapeInDocs<otherShape>.text # ")") #
      !if(!empty(description), "", ": " # description);
}

// Has `dims` for each of a request's rows, padded or packed.
class Spec_RowPort<Constraint type, string dims, string description = "",
                   string name = "">
    : Spec_Port<type, "B, N+1, " # dims, description, packed = "T, " # dims,
                name = name>;

class Spec_Scalar<Constraint type, string description = "", string gives = "">
    : Spec_Port<type, "scalar", description, gives = gives>;

// What an op says of all its ports.
class Spec_HasPorts {
  // The letters that do not have their usual meaning.
  list<Spec_Letter> extents = [];
  // Whether it declares `addExtraPorts`, for values that only C++ can name.
  bit hasExtraPorts = false;
}

#endif // SPEC_DIALECT_SPEC_IR_PORTS_TD
