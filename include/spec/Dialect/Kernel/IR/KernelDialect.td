//===- KernelDialect.td - The kernel dialect ------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_DIALECT_KERNEL_IR_KERNELDIALECT_TD
#define SPEC_DIALECT_KERNEL_IR_KERNELDIALECT_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"

def Kernel_Dialect : Dialect {
  let name = "kernel";
  let cppNamespace = "::mlir::kernel";
  let summary = "What every kernel shares, and every target implements";
  let description = [{
    A *kernel* is a `func.func` with a `kernel.launch` attribute. It is the
    program of one request, run by a *team* of *workers* that each have *lanes*:

    | | GPU | CPU |
    |---|---|---|
    | team | a block | the threads of the caller's parallel-for |
    | worker | a warp | a thread |
    | lane | a thread | the thread itself, with SIMD |

    The `row` and `tile` dialects share a kernel's work between these. Scalar
    code outside their regions is uniform: the whole team computes the same
    values and takes the same branches, and a `memref.store` happens once.

    A buffer argument with `kernel.like = i` has the sizes and strides of
    argument i.
  }];
  let useDefaultAttributePrinterParser = 1;
  let discardableAttrs = (ins "::mlir::kernel::LaunchAttr":$launch,
                              "::mlir::IntegerAttr":$like);
}

def Kernel_LaunchAttr : AttrDef<Kernel_Dialect, "Launch"> {
  let mnemonic = "launch";
  let summary = "when and how the runtime launches a kernel";
  let description = [{
    Kernels that agree in `entry`, `depth`, `max_batch` and `block_rows` are the
    stages of one variant, and run in the order in which the module lists them.
    With `block_rows`, a kernel's "request" is a block of so many rows of a
    linear op.
  }];
  let parameters = (ins
    AttrParameter<"::mlir::StringAttr", "the entry point">:$entry,
    DefaultValuedParameter<"int64_t", "0", "the largest N served">:$depth,
    DefaultValuedParameter<"int64_t", "0",
        "the largest batch served, or 0 for any">:$max_batch,
    DefaultValuedParameter<"int64_t", "1", "teams per request">:$teams,
    DefaultValuedParameter<"int64_t", "1", "workers per team">:$workers,
    DefaultValuedParameter<"int64_t", "0",
        "bytes of workspace per request">:$workspace,
    DefaultValuedParameter<"int64_t", "0",
        "the registers that a lane is known to need">:$registers,
    DefaultValuedParameter<"int64_t", "0",
        "bytes of dynamic shared memory per team">:$shared,
    DefaultValuedParameter<"int64_t", "0",
        "the rows of a block, or 0">:$block_rows,
    DefaultValuedParameter<"int64_t", "0",
        "the counters of `kernel.arrive` per request">:$counters
  );
  let assemblyFormat = "`<` struct(params) `>`";
}

#endif // SPEC_DIALECT_KERNEL_IR_KERNELDIALECT_TD
