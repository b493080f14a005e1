//===- Programs.h - The tile program of each op ---------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_CONVERSION_SPECTOTILE_PROGRAMS_H
#define SPEC_LIB_CONVERSION_SPECTOTILE_PROGRAMS_H

#include "spec/Conversion/Passes.h"
#include "spec/Conversion/SpecToKernel/Request.h"
#include "spec/Dialect/Spec/IR/Spec.h"

namespace mlir::spec {

using TileOptions = ConvertSpecToTilePassOptions;

inline constexpr int64_t kPanel = Packing::kPanelOutputs;
inline constexpr int64_t kGroup = Packing::kGroupInputs;

void buildProgram(Request &request, TreeAttentionOp op,
                  const TileOptions &options);
void buildProgram(Request &request, AppendKVOp op, const TileOptions &options);
void buildProgram(Request &request, CommitKVOp op, const TileOptions &options);
void buildProgram(Request &request, TreeDeltaRuleOp op,
                  const TileOptions &options);
void buildProgram(Request &request, CommitStateOp op,
                  const TileOptions &options);
void buildProgram(Request &request, PackOp op, const TileOptions &options);
void buildProgram(Request &request, LinearOp op, const TileOptions &options);
void buildProgram(Request &request, EmbedOp op, const TileOptions &options);
void buildProgram(Request &request, ScheduleOp op, const TileOptions &options);
void buildProgram(Request &request, PackRowsOp op, const TileOptions &options);
void buildProgram(Request &request, RecordConfidenceOp op,
                  const TileOptions &options);
void buildProgram(Request &request, TopConfidenceOp op,
                  const TileOptions &options);
void buildProgram(Request &request, CalibrateOp op, const TileOptions &options);

} // namespace mlir::spec

#endif // SPEC_LIB_CONVERSION_SPECTOTILE_PROGRAMS_H
