//===- Modules.h - How configs name a model's matrices --------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_MODEL_MODULES_H
#define SPEC_MODEL_MODULES_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/Regex.h"

#include <vector>

namespace mlir::spec::model {

/// The groups of matrices that the planner tells apart. A block's last matrix
/// is its `Out`, and the others are its `In`.
enum class Role {
  AttentionIn,
  AttentionOut,
  RecurrenceIn,
  RecurrenceOut,
  MlpIn,
  MlpOut,
  ExpertIn,
  ExpertOut,
  SharedExpertIn,
  SharedExpertOut,
  Router,
  Head,
  Embedding,
};

/// Lists the names that families of models give the main matrix of a role.
std::vector<std::string> listModuleNames(Role role, int64_t layer);

/// The modules that a list of patterns selects.
class ModuleSet {
public:
  /// Takes a regular expression after "re:", or some steps of a module's path,
  /// in which "*" is a wildcard. Returns whether `pattern` is understood.
  bool add(llvm::StringRef pattern);

  bool containsAny(llvm::ArrayRef<std::string> names) const;

private:
  bool contains(llvm::StringRef name) const;

  llvm::StringSet<> paths;
  std::vector<std::string> wildcards;
  std::vector<llvm::Regex> expressions;
};

} // namespace mlir::spec::model

#endif // SPEC_MODEL_MODULES_H
