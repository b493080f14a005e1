//===- Error.h - What the engine throws -----------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_ENGINE_SUPPORT_ERROR_H
#define SPEC_ENGINE_SUPPORT_ERROR_H

#include "spec/runtime.h"

#include <sstream>
#include <stdexcept>

namespace spec::engine {

struct Error : std::runtime_error {
  Error(spec_result code, const std::string &message)
      : std::runtime_error(message), code(code) {}

  spec_result code;
};

template <typename... Pieces>
[[noreturn]] void fail(spec_result code, const Pieces &...pieces) {
  std::ostringstream message;
  (message << ... << pieces);
  throw Error(code, message.str());
}

/// Throws if a function of the runtime has failed.
inline void check(spec_result result) {
  if (result != SPEC_OK)
    throw Error(result, spec_last_error());
}

} // namespace spec::engine

#endif // SPEC_ENGINE_SUPPORT_ERROR_H
