//===- Fields.h - Checked reading of a JSON file --------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_MODEL_FIELDS_H
#define SPEC_MODEL_FIELDS_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace llvm::json {
class Object;
class Value;
} // namespace llvm::json

namespace mlir::spec::model {

/// A plan multiplies several measurements, and must stay finite.
inline bool isMeasurement(double number) {
  return number >= 1e-30 && number <= 1e30;
}
inline constexpr llvm::StringLiteral kMeasurementRange = "from 1e-30 to 1e30";

/// The fields of a JSON object. A null counts as absent, and hides a default.
///
/// A getter that fails returns a harmless value and keeps the error, so that a
/// reader is straight-line code that ends in `takeError`.
class Fields {
public:
  /// The spellings of one field, of which the first that is present counts.
  using Names = llvm::ArrayRef<llvm::StringRef>;

  /// Takes what Python and Windows write too: NaN, Infinity and a BOM.
  static llvm::Expected<Fields> read(llvm::StringRef path);

  /// Adds the object in `json` as the place to look last.
  void addDefaults(llvm::StringRef json);

  /// Lists the fields of the object itself, in alphabetical order.
  std::vector<llvm::StringRef> getNames() const;

  bool has(Names names) const;
  bool is(Names names, llvm::StringRef word) const;
  std::optional<Fields> findObject(Names names) const;
  std::optional<bool> findFlag(Names names) const;
  std::optional<llvm::StringRef> findString(Names names) const;
  std::optional<int64_t> findInteger(Names names, int64_t least = 1) const;
  int64_t getInteger(Names names, int64_t least = 1) const;
  std::optional<double> findPositive(Names names) const;
  double getPositive(Names names) const;

  /// These return nothing for a list that is absent.
  std::vector<llvm::StringRef> getStrings(Names names) const;
  std::vector<double> getNumbers(Names names) const;
  std::vector<Fields> getObjects(Names names) const;

  /// Records "'name' `problem`", unless there is an earlier error.
  void fail(Names names, const llvm::Twine &problem) const;
  llvm::Error takeError() const;

private:
  struct File;

  Fields(std::shared_ptr<File> file, const llvm::json::Object *object,
         std::string prefix)
      : file(std::move(file)), objects{object}, prefix(std::move(prefix)) {}

  const llvm::json::Value *find(Names names) const;
  llvm::StringRef getSpelling(Names names) const;
  template <typename Convert>
  auto findAs(Names names, const llvm::Twine &kind, Convert convert) const;
  template <typename Convert>
  auto getListOf(Names names, llvm::StringRef kind, Convert convert) const;

  std::shared_ptr<File> file;
  std::vector<const llvm::json::Object *> objects;
  /// The path from the file's root, as in "text_config.".
  std::string prefix;
};

} // namespace mlir::spec::model

#endif // SPEC_MODEL_FIELDS_H
