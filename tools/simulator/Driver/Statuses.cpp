//===- Statuses.cpp - The names of the statuses ---------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Driver/Driver.h"

using namespace spec::sim;

namespace {

struct StatusText {
  Status status;
  const char *name;
  const char *description;
};

} // namespace

static constexpr StatusText statusTexts[] = {
    {Status::Success, "CUDA_SUCCESS", "no error"},
    {Status::InvalidValue, "CUDA_ERROR_INVALID_VALUE", "invalid argument"},
    {Status::OutOfMemory, "CUDA_ERROR_OUT_OF_MEMORY", "out of memory"},
    {Status::NotInitialized, "CUDA_ERROR_NOT_INITIALIZED", "not initialized"},
    {Status::InvalidDevice, "CUDA_ERROR_INVALID_DEVICE", "no such device"},
    {Status::InvalidContext, "CUDA_ERROR_INVALID_CONTEXT", "no valid context"},
    {Status::NoBinaryForGpu, "CUDA_ERROR_NO_BINARY_FOR_GPU",
     "the simulator runs only PTX"},
    {Status::InvalidPtx, "CUDA_ERROR_INVALID_PTX", "the PTX was refused"},
    {Status::UnsupportedPtxVersion, "CUDA_ERROR_UNSUPPORTED_PTX_VERSION",
     "the PTX is too new"},
    {Status::InvalidHandle, "CUDA_ERROR_INVALID_HANDLE", "invalid handle"},
    {Status::IllegalState, "CUDA_ERROR_ILLEGAL_STATE", "not in that state"},
    {Status::NotFound, "CUDA_ERROR_NOT_FOUND", "no such name"},
    {Status::IllegalAddress, "CUDA_ERROR_ILLEGAL_ADDRESS",
     "a kernel used an invalid address"},
    {Status::LaunchTimeout, "CUDA_ERROR_LAUNCH_TIMEOUT",
     "a kernel did not end"},
    {Status::IllegalInstruction, "CUDA_ERROR_ILLEGAL_INSTRUCTION",
     "a kernel misused an instruction"},
    {Status::MisalignedAddress, "CUDA_ERROR_MISALIGNED_ADDRESS",
     "a kernel used a misaligned address"},
    {Status::LaunchFailed, "CUDA_ERROR_LAUNCH_FAILED",
     "a kernel raced, used poison or trapped"},
    {Status::NotSupported, "CUDA_ERROR_NOT_SUPPORTED", "not simulated"},
    {Status::StreamCaptureUnsupported, "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED",
     "that cannot be captured"},
    {Status::StreamCaptureInvalidated, "CUDA_ERROR_STREAM_CAPTURE_INVALIDATED",
     "the capture was broken"},
    {Status::Unknown, "CUDA_ERROR_UNKNOWN", "internal error"}};

/// Leaves the last error alone, since the caller is busy reporting it.
static Status getText(Status status, const char *StatusText::*field,
                      const char **text) {
  if (!text)
    return Status::InvalidValue;
  *text = nullptr;
  for (const StatusText &entry : statusTexts)
    if (entry.status == status)
      *text = entry.*field;
  return *text ? Status::Success : Status::InvalidValue;
}

Status spec::sim::cuGetErrorName(Status status, const char **name) {
  return getText(status, &StatusText::name, name);
}

Status spec::sim::cuGetErrorString(Status status, const char **text) {
  return getText(status, &StatusText::description, text);
}
