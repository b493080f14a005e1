// DEFINE: %{tblgen} = spec-tblgen -I %spec_include -I %mlir_include %s

// RUN: %{tblgen} -gen-spec-port-defs | FileCheck %s --check-prefix=CPP
// RUN: %{tblgen} -gen-spec-op-module | FileCheck %s --check-prefix=PYTHON
// RUN: %{tblgen} -gen-spec-port-doc | FileCheck %s --check-prefix=DOC

include "spec/Dialect/Spec/IR/SpecBase.td"

class Test_Op<dag operands> : Spec_TypedStepOp<"test"> {
  let arguments = operands;
}

def Test_ShapesOp : Test_Op<(ins
    Spec_Port<Spec_Floats<[2]>, "W-1, C", "weights", name = "taps">:$x,
    Spec_Port<Optional<Spec_Ids<[1]>>, "B+1">:$row_offsets,
    Spec_Port<Spec_MemRef<[I32], [1, 2]>, "B, N", packed = "T">:$y)> {
  let extents = [Spec_Taps];
}

// The op gives W its second meaning, and C keeps its first.
// CPP-LABEL: ShapesOp::getPorts
// CPP: "taps"
// CPP-NEXT: Dim{Extent::Taps, -1}, Dim{Extent::Candidates, 0}
// CPP: "y"
// CPP-NEXT: !getODSOperands(1).empty() ? {{.*}}Rows{{.*}} : {{.*}}Batch{{.*}}Drafts

// PYTHON: Port("taps", ("float32", "float16", "bfloat16"), shapes=((TAPS.plus(-1), CANDIDATES),))
// PYTHON: Port("y", ("int32",), shapes=(("B", "N"),), packed_shapes=(("T",),), is_updated=True)

// DOC: | `x` | `taps` | `[W-1, C]`: weights |
// DOC: | `y` | `y` | `[B, N]` (with `row_offsets`, `[T]`) |

// RUN: not %{tblgen} -gen-spec-port-defs -DLETTER 2>&1 | FileCheck %s --check-prefix=LETTER
// LETTER: error: Extents.td has no letter 'Z'
#ifdef LETTER
def Test_BadOp : Test_Op<(ins Spec_Port<Spec_Ids<[1]>, "Z+1">:$x)>;
#endif

// RUN: not %{tblgen} -gen-spec-port-defs -DRANKS 2>&1 | FileCheck %s --check-prefix=RANKS
// RANKS: error: two shapes in 'B | T' have the same rank
#ifdef RANKS
def Test_BadOp : Test_Op<(ins Spec_Port<Spec_Ids<[1]>, "B | T">:$x)>;
#endif

// RUN: not %{tblgen} -gen-spec-port-defs -DPACKED 2>&1 | FileCheck %s --check-prefix=PACKED
// PACKED: error: a shape depends on 'row_offsets', which is no operand or attribute
#ifdef PACKED
def Test_BadOp : Test_Op<(ins Spec_RowPort<Spec_Floats<[2, 3]>, "V">:$x)>;
#endif

// RUN: not %{tblgen} -gen-spec-op-module -DTYPES 2>&1 | FileCheck %s --check-prefix=TYPES
// TYPES: error: give 'x' a Spec_Tensor or a Spec_MemRef
#ifdef TYPES
def Test_BadOp : Test_Op<(ins Spec_Port<AnyRankedTensor, "B">:$x)>;
#endif
