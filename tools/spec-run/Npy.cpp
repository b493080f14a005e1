//===- Npy.cpp - NumPy's .npy files ---------------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Npy.h"

#include "llvm/ADT/APFloat.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CheckedArithmetic.h"
#include "llvm/Support/EndianStream.h"
#include "llvm/Support/Regex.h"

using namespace mlir;
using namespace mlir::spec;
using llvm::createStringError;
using llvm::Expected;
using reference::Array;

static constexpr StringLiteral kMagic("\x93NUMPY");

namespace {
struct Header {
  bool isBigEndian = false;
  /// NumPy's letter: f, i, u, or V for opaque bytes.
  char kind = 0;
  unsigned width = 0;
  bool isColumnMajor = false;
  SmallVector<int64_t> shape;
};
} // namespace

static uint64_t readUnsigned(StringRef bytes, bool isBigEndian) {
  uint64_t value = 0;
  for (size_t i = 0; i < bytes.size(); ++i)
    value = value << 8 |
            bytes.bytes_begin()[isBigEndian ? i : bytes.size() - 1 - i];
  return value;
}

/// Returns the first group of `value` in the header's entry for `key`.
static std::optional<StringRef> findEntry(StringRef header, StringRef key,
                                          StringRef value) {
  SmallVector<StringRef> groups;
  llvm::Regex pattern(("['\"]" + key + "['\"] *: *" + value).str());
  if (!pattern.match(header, &groups))
    return std::nullopt;
  return groups[1];
}

static Expected<Header> parseHeader(StringRef text) {
  auto type = findEntry(text, "descr", "['\"]([^'\"]*)['\"]");
  auto order = findEntry(text, "fortran_order", "(True|False)");
  auto shape = findEntry(text, "shape", "\\(([0-9L, ]*)\\)");
  if (!type || !order || !shape)
    return createStringError("its header describes no plain array");
  if (!llvm::Regex("^[<>|=]([iu][1248]|f[248]|V2)$").match(*type))
    return createStringError("its type '" + *type +
                             "' is neither a float nor an integer");

  Header header{(*type)[0] == '>',
                (*type)[1],
                static_cast<unsigned>((*type)[2] - '0'),
                *order == "True",
                {}};
  for (StringRef size : llvm::split(*shape, ',')) {
    size = size.trim(" L");
    if (!size.empty() && size.getAsInteger(10, header.shape.emplace_back()))
      return createStringError("its shape has the size '" + size + "'");
  }
  return header;
}

static double decodeReal(uint64_t bits, const Header &header) {
  if (header.width == 8)
    return llvm::bit_cast<double>(bits);
  if (header.width == 4)
    return llvm::bit_cast<float>(static_cast<uint32_t>(bits));
  return APFloat(header.kind == 'V' ? APFloat::BFloat() : APFloat::IEEEhalf(),
                 APInt(16, bits))
      .convertToDouble();
}

/// Maps a position in row-major order to the one in column-major order.
static int64_t transpose(int64_t position, ArrayRef<int64_t> shape) {
  int64_t result = 0;
  for (int64_t size : llvm::reverse(shape)) {
    result = result * size + position % size;
    position /= size;
  }
  return result;
}

Expected<Array> spec::parseNpy(StringRef bytes) {
  if (!bytes.consume_front(kMagic) || bytes.size() < 6)
    return createStringError("it is no .npy file; write one with numpy.save");
  int version = bytes.bytes_begin()[0];
  if (version < 1 || version > 3)
    return createStringError("its .npy version is " + Twine(version));
  size_t lengthSize = version == 1 ? 2 : 4;
  size_t headerSize = readUnsigned(bytes.substr(2, lengthSize), false);
  bytes = bytes.substr(2 + lengthSize);
  Expected<Header> header = parseHeader(bytes.take_front(headerSize));
  if (!header)
    return header.takeError();
  bytes = bytes.substr(headerSize);

  // Even an empty array has strides, which must not overflow.
  std::optional<int64_t> size = header->width;
  for (int64_t extent : header->shape)
    size = size && extent ? llvm::checkedMul(*size, extent) : size;
  if (llvm::is_contained(header->shape, 0)) {
    if (!size)
      return createStringError("its shape is too large");
    size = 0;
  }
  if (!size || static_cast<size_t>(*size) > bytes.size())
    return createStringError("it is truncated: its data ends after " +
                             Twine(bytes.size()) + " bytes");

  Array array{header->shape, {}, {}};
  for (int64_t i = 0; i < *size / header->width; ++i) {
    int64_t position = header->isColumnMajor ? transpose(i, array.shape) : i;
    uint64_t bits =
        readUnsigned(bytes.substr(position * header->width, header->width),
                     header->isBigEndian);
    if (header->kind == 'i')
      array.integers.push_back(llvm::SignExtend64(bits, 8 * header->width));
    else if (header->kind == 'u')
      array.integers.push_back(static_cast<int64_t>(bits));
    else
      array.reals.push_back(decodeReal(bits, *header));
  }
  return array;
}

void spec::writeNpy(raw_ostream &os, const Array &array, Type element) {
  bool isWide = element.isInteger(64);
  std::string header = "{'descr': '<";
  header += isa<FloatType>(element) ? "f4" : isWide ? "i8" : "i4";
  header += "', 'fortran_order': False, 'shape': (";
  for (int64_t size : array.shape)
    header += std::to_string(size) + ",";
  header += ")}";
  // The data starts at a multiple of 64 bytes.
  size_t prefixSize = kMagic.size() + 4;
  header.resize(llvm::alignTo(prefixSize + header.size() + 1, 64) - prefixSize,
                ' ');
  header.back() = '\n';

  llvm::support::endian::Writer writer(os, llvm::endianness::little);
  os << kMagic << '\x01' << '\0';
  writer.write<uint16_t>(header.size());
  os << header;
  for (int64_t value : array.integers) {
    if (isWide)
      writer.write(value);
    else
      writer.write<int32_t>(value);
  }
  for (double value : array.reals)
    writer.write(static_cast<float>(value));
}
