//===- SpecOps.td - Ops of the spec dialect -------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_DIALECT_SPEC_IR_SPECOPS_TD
#define SPEC_DIALECT_SPEC_IR_SPECOPS_TD

include "spec/Dialect/Spec/IR/AcceptOp.td"
include "spec/Dialect/Spec/IR/CacheOps.td"
include "spec/Dialect/Spec/IR/DraftOps.td"
include "spec/Dialect/Spec/IR/ElementwiseOps.td"
include "spec/Dialect/Spec/IR/EngineOps.td"
include "spec/Dialect/Spec/IR/ExpertOps.td"
include "spec/Dialect/Spec/IR/LinearOps.td"
include "spec/Dialect/Spec/IR/NormOps.td"
include "spec/Dialect/Spec/IR/ProcessorOps.td"
include "spec/Dialect/Spec/IR/ProgramOps.td"
include "spec/Dialect/Spec/IR/RecurrentOps.td"
include "spec/Dialect/Spec/IR/ScheduleOps.td"
include "spec/Dialect/Spec/IR/ShardOps.td"

#endif // SPEC_DIALECT_SPEC_IR_SPECOPS_TD
