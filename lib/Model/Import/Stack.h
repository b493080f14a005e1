//===- Stack.h - Finds what a model's layers have in common ---------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_MODEL_IMPORT_STACK_H
#define SPEC_LIB_MODEL_IMPORT_STACK_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "spec/Model/Import.h"

namespace mlir::spec::model {

/// Layers of one *kind* differ only in their weights, and share a function. A
/// loop passes it the elements of lists.
class Stack {
public:
  struct Kind {
    func::FuncOp function;
    std::vector<Argument> arguments;
  };
  /// `repeats` times `period` layers, whose kinds recur with that period.
  struct Run {
    int64_t first, period, repeats;
  };
  /// Where a layer finds its value of an argument.
  struct Place {
    size_t list;
    int64_t index;
  };

  /// Builds the functions.
  Stack(ModuleOp module, const Model &model, const ImportOptions &options,
        Layout layout);

  const Kind &getKind(int64_t layer) const { return kinds[kindOf[layer]]; }
  ArrayRef<Argument> getLists() const { return lists; }
  Place getPlace(int64_t layer, StringRef argument) const {
    return places[layer].at(argument);
  }
  /// Returns the longest run from `first` on that stays before `end`.
  Run findRun(int64_t first, int64_t end) const;

private:
  Place addToList(const Argument &argument, const Twine &layerPath);

  SmallVector<Kind> kinds;
  SmallVector<size_t> kindOf;
  std::vector<Argument> lists;
  /// Each list's name in its layers. Its own may have a number too.
  SmallVector<std::string> stems;
  std::vector<llvm::StringMap<Place>> places;
};

} // namespace mlir::spec::model

#endif // SPEC_LIB_MODEL_IMPORT_STACK_H
