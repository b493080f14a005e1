//===- Npy.cpp - Fuzzes the reading of .npy files -------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// What is accepted must have as many numbers as its shape says, and must keep
// that shape when it is written and read again.

#include "spec-run/Npy.h"

using namespace mlir;
using namespace mlir::spec;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static MLIRContext context(MLIRContext::Threading::DISABLED);
  auto array = expectedToOptional(
      parseNpy({reinterpret_cast<const char *>(data), size}));
  if (!array)
    return 0;
  // Signed, so that UBSan reports a shape whose strides would overflow.
  int64_t count = 1;
  for (int64_t extent : llvm::reverse(array->shape))
    count *= extent;
  if (static_cast<size_t>(count) !=
      array->reals.size() + array->integers.size())
    llvm::report_fatal_error("the numbers do not fill the shape");
  // The shape of an empty array may be too large for a wider type.
  if (count == 0)
    return 0;

  std::string bytes;
  llvm::raw_string_ostream os(bytes);
  writeNpy(os, *array,
           array->reals.empty() ? Type(IntegerType::get(&context, 64))
                                : Float32Type::get(&context));
  reference::Array again = cantFail(parseNpy(bytes));
  if (again.shape != array->shape || again.integers != array->integers)
    llvm::report_fatal_error("the array changed on its way through a file");
  return 0;
}
