//===- Attachment.h - Attaches a model to an op of this dialect -----------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_DIALECT_SPEC_IR_ATTACHMENT_H
#define SPEC_DIALECT_SPEC_IR_ATTACHMENT_H

#include "spec/Dialect/Spec/IR/Spec.h"

#include <vector>

namespace mlir::spec {

namespace detail {
using Attach = void (*)(MLIRContext &);

inline std::vector<Attach> &getAttachments() {
  static std::vector<Attach> attachments;
  return attachments;
}
} // namespace detail

/// A static object of this type gives `OpTy` the external model `Model`, in
/// every program that links it. It stands beside the model, so that no file
/// lists the ops. Its library is linked whole, as `spec_link_whole` arranges.
template <typename OpTy, typename Model>
struct Attachment {
  Attachment() {
    detail::getAttachments().push_back([](MLIRContext &context) {
      OpTy::template attachInterface<Model>(context);
    });
  }
};

/// Has `registry` attach the model of each `Attachment` in this program.
inline void registerAttachments(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, SpecDialect *) {
    for (detail::Attach attach : detail::getAttachments())
      attach(*context);
  });
}

} // namespace mlir::spec

#endif // SPEC_DIALECT_SPEC_IR_ATTACHMENT_H
