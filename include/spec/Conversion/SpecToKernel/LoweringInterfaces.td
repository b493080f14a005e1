//===- LoweringInterfaces.td - How a step op lowers -----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_CONVERSION_SPECTOKERNEL_LOWERINGINTERFACES_TD
#define SPEC_CONVERSION_SPECTOKERNEL_LOWERINGINTERFACES_TD

include "mlir/IR/OpBase.td"

def RowLoweringInterface : OpInterface<"RowLoweringInterface"> {
  let cppNamespace = "::mlir::spec";
  let description = "A step whose kernel sweeps over rows of logits.";
  let methods = [
    InterfaceMethod<"Builds the program of one request.",
      "void", "buildRowProgram", (ins "::mlir::spec::Request &":$request)>
  ];
}

def TileLoweringInterface : OpInterface<"TileLoweringInterface"> {
  let cppNamespace = "::mlir::spec";
  let description = "A step whose kernel is a sequence of `tile.jobs`.";
  let methods = [
    InterfaceMethod<[{
        Builds the program of one request, or of one block of rows, with the
        sizes that it chooses through `tuner`.
      }],
      "void", "buildTileProgram",
      (ins "::mlir::spec::Request &":$request, "::mlir::spec::Tuner &":$tuner)>,
    InterfaceMethod<[{
        Whether its code for `target` is not that for `lower`, a level of the
        same CPU with fewer extensions. A library omits a level that no op needs.
      }],
      "bool", "lowersDifferently", (ins "const ::mlir::spec::Target &":$target,
                                        "const ::mlir::spec::Target &":$lower)>
  ];
}

#endif // SPEC_CONVERSION_SPECTOKERNEL_LOWERINGINTERFACES_TD
