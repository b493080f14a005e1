//===- Settings.h - Reads what a pass needs besides sizes -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_MODEL_SETTINGS_H
#define SPEC_LIB_MODEL_SETTINGS_H

#include "spec/Model/Fields.h"
#include "spec/Model/Model.h"

namespace mlir::spec::model {

/// Whether a layer has a rotary embedding, in a family where not all do.
bool hasRotary(const Fields &config, int64_t layer);

/// Completes a model of an `Imported` family, whose layers have been read.
void readSettings(Model &model, const Fields &config);

/// Amends them by what the multimodal model around the text model does.
void readWrapperSettings(Model &model, const Fields &wrapper,
                         const Fields &text);

} // namespace mlir::spec::model

#endif // SPEC_LIB_MODEL_SETTINGS_H
