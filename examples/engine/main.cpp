//===- main.cpp - An engine that links an installed spec-kernels ----------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// Verifies three drafts on the CPU, and then in the PTX simulator.

#include "libverifier.h"

#include <cstdlib>
#include <iostream>
#include <vector>

constexpr int kVocabulary = 1000, kDrafts = 3;
constexpr DLDataType kF32{kDLFloat, 32, 1}, kI32{kDLInt, 32, 1};

static void check(spec_result result) {
  if (result != SPEC_OK) {
    std::cerr << "error: " << spec_last_error() << "\n";
    std::exit(EXIT_FAILURE);
  }
}

/// Describes a dense array on the host.
static DLTensor view(void *data, DLDataType type, int rank, int64_t *shape) {
  return {data, {kDLCPU, 0}, rank, type, shape, nullptr, 0};
}

static bool verifyOn(spec_device_kind kind) {
  spec_library *library = nullptr;
  check(spec_library_open(VERIFIER_PATH, {kind, 0}, &library));

  spec_call_options options{};
  check(libverifier_verify_workspace_size(library, 1, kDrafts,
                                          &options.workspace_bytes));
  std::vector<char> workspace(options.workspace_bytes);
  options.workspace = workspace.data();

  // The target is all but sure of 100, 101, 102 and 103.
  float logits[kDrafts + 1][kVocabulary] = {};
  for (int row = 0; row <= kDrafts; ++row)
    logits[row][100 + row] = 32;
  int32_t drafts[kDrafts] = {100, 101, 7}, seed = 1, position = 0;
  int32_t tokens[kDrafts + 1], count, status;

  int64_t perRow[] = {1, kDrafts + 1, kVocabulary}, perDraft[] = {1, kDrafts};
  DLTensor target = view(logits, kF32, 3, perRow);
  DLTensor drafted = view(drafts, kI32, 2, perDraft);
  DLTensor seeds = view(&seed, kI32, 1, perRow);
  DLTensor positions = view(&position, kI32, 1, perRow);
  DLTensor emitted = view(tokens, kI32, 2, perRow);
  DLTensor counts = view(&count, kI32, 1, perRow);
  DLTensor statuses = view(&status, kI32, 1, perRow);
  check(libverifier_verify(library, &target, &drafted, &seeds, &positions,
                           &emitted, &counts, &statuses, &options));

  std::cout << spec_library_target(library) << ":";
  for (int i = 0; i < count; ++i)
    std::cout << " " << tokens[i];
  std::cout << "\n";
  spec_library_close(library);
  return status == SPEC_REQUEST_OK;
}

int main() {
  bool passed = verifyOn(SPEC_DEVICE_CPU) && verifyOn(SPEC_DEVICE_SIM);
  return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
