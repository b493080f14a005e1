//===- Error.h - How the simulator fails ------------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// A fault ends a whole load or launch from deep inside it, so it is thrown.
// Every exported function catches it and returns its status.
//
//===----------------------------------------------------------------------===//

#ifndef SPEC_SIMULATOR_ERROR_H
#define SPEC_SIMULATOR_ERROR_H

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

namespace spec::sim {

/// The values of CUresult that the simulator returns.
enum class Status : int {
  Success = 0,
  InvalidValue = 1,
  OutOfMemory = 2,
  NotInitialized = 3,
  InvalidDevice = 101,
  InvalidContext = 201,
  NoBinaryForGpu = 209,
  InvalidPtx = 218,
  UnsupportedPtxVersion = 222,
  InvalidHandle = 400,
  IllegalState = 401,
  NotFound = 500,
  IllegalAddress = 700,
  LaunchTimeout = 702,
  IllegalInstruction = 715,
  MisalignedAddress = 716,
  LaunchFailed = 719,
  NotSupported = 801,
  StreamCaptureUnsupported = 900,
  StreamCaptureInvalidated = 901,
  Unknown = 999,
};

struct Error : std::runtime_error {
  Error(Status status, const std::string &message)
      : std::runtime_error(message), status(status) {}

  Status status;
};

/// An error of one lane of the running warp. The warp adds where it happened.
struct Fault : Error {
  Fault(Status status, unsigned lane, const std::string &message)
      : Error(status, message), lane(lane) {}

  unsigned lane;
};

/// Joins strings and integers into a message.
template <typename... Parts>
std::string concat(const Parts &...parts) {
  std::string text;
  auto append = [&](const auto &part) {
    if constexpr (std::is_integral_v<std::decay_t<decltype(part)>>)
      text += std::to_string(part);
    else
      text += part;
  };
  (append(parts), ...);
  return text;
}

inline std::string toHex(uint64_t value) {
  std::string digits;
  do {
    digits.insert(digits.begin(), "0123456789abcdef"[value % 16]);
    value /= 16;
  } while (value);
  return "0x" + digits;
}

template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(Status status,
                                                 const Parts &...parts) {
  throw Error(status, concat(parts...));
}

template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fault(Status status, unsigned lane,
                                                  const Parts &...parts) {
  throw Fault(status, lane, concat(parts...));
}

/// Refuses the PTX that is being loaded. The parser adds the line.
template <typename... Parts>
[[noreturn]] void reject(const Parts &...parts) {
  fail(Status::InvalidPtx, parts...);
}

} // namespace spec::sim

#endif // SPEC_SIMULATOR_ERROR_H
