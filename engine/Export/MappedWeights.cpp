//===- MappedWeights.cpp - A safetensors file, mapped ---------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Export/MappedWeights.h"

#include "Recipe.h"
#include "Support/Error.h"

#include <nlohmann/json.hpp>

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

using namespace spec::engine;

static std::shared_ptr<char> mapFile(const std::filesystem::path &path,
                                     size_t bytes) {
  int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  void *data = file < 0 ? MAP_FAILED
                        : mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE, file, 0);
  int cause = errno;
  close(file);
  if (data == MAP_FAILED)
    fail(SPEC_ERROR_LIBRARY, "cannot map ", path.filename(), ": ",
         std::strerror(cause));
  // Weights stream faster from huge pages, where the file system has them.
  madvise(data, bytes, MADV_HUGEPAGE);
  return {static_cast<char *>(data),
          [bytes](char *own) { munmap(own, bytes); }};
}

MappedWeights::MappedWeights(const std::filesystem::path &path, spec_device id)
    : copy(Device::open(id)) {
  uint64_t bytes = std::filesystem::file_size(path), headerBytes = 0;
  auto requireWhole = [&](bool isWhole) {
    if (!isWhole)
      fail(SPEC_ERROR_LIBRARY, path.filename(), " is cut short or damaged");
  };
  requireWhole(bytes > sizeof(headerBytes));
  mapping = mapFile(path, bytes);
  std::memcpy(&headerBytes, mapping.get(), sizeof(headerBytes));
  requireWhole(headerBytes <= (bytes -= sizeof(headerBytes)));
  char *header = mapping.get() + sizeof(headerBytes),
       *data = header + headerBytes;
  auto entries = nlohmann::json::parse(header, data);
  bytes -= headerBytes;

  if (id.kind == SPEC_DEVICE_CUDA) {
    std::shared_ptr<Device> device = Device::open(id);
    copy.resize(bytes);
    device->upload(copy.data(), data, bytes);
    device->wait();
    data = copy.data();
    mapping.reset();
  }
  entries.erase("__metadata__");
  for (const auto &[name, entry] : entries.items()) {
    auto [begin, end] =
        entry.at("data_offsets").get<std::pair<uint64_t, uint64_t>>();
    requireWhole(begin <= end && end <= bytes);
    Tensor tensor(data + begin, readType(entry.at("dtype")),
                  readSizes(entry.at("shape"), SPEC_MAX_RANK));
    requireWhole(static_cast<uint64_t>(tensor.getSpan()) == end - begin);
    tensors[name] = tensor;
  }
}

const Tensor &MappedWeights::get(const std::string &name) const {
  auto found = tensors.find(name);
  if (found == tensors.end())
    fail(SPEC_ERROR_LIBRARY, "the weights lack '", name, "'");
  return found->second;
}
