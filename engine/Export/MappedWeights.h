//===- MappedWeights.h - A safetensors file, mapped -----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_ENGINE_EXPORT_MAPPEDWEIGHTS_H
#define SPEC_ENGINE_EXPORT_MAPPEDWEIGHTS_H

#include "Device/Device.h"
#include "Device/Part.h"

#include <filesystem>

namespace spec::engine {

/// A CPU reads the weights where they lie in the page cache. A GPU gets a copy.
class MappedWeights {
public:
  MappedWeights(const std::filesystem::path &path, spec_device device);

  const Tensor &get(const std::string &name) const;

private:
  std::shared_ptr<char> mapping;
  Buffer copy;
  NamedTensors tensors;
};

} // namespace spec::engine

#endif // SPEC_ENGINE_EXPORT_MAPPEDWEIGHTS_H
