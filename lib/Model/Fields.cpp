//===- Fields.cpp - Checked reading of a JSON file ------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "spec/Model/Fields.h"

#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/MemoryBuffer.h"

#include <deque>

using namespace llvm;
using namespace mlir::spec::model;

struct Fields::File {
  std::string path, error;
  /// The file's root, then any defaults.
  std::deque<json::Value> roots;
};

/// Refuses a checkpoint that was named in place of its config.
static constexpr size_t kMaxFileBytes = 64 << 20;
/// The product of two sizes must fit an int64_t.
static constexpr int64_t kMaxInteger = int64_t{1} << 30;

/// LLVM's parser recurses, and has no limit of its own.
static constexpr int kMaxNesting = 100;

/// Checks the nesting, and quotes the numbers that Python writes and JSON
/// lacks.
static Expected<std::string> prepareForParser(StringRef text) {
  std::string result;
  bool isInString = false;
  int nesting = 0;
  while (!text.empty()) {
    if (!isInString)
      nesting += is_contained({'[', '{'}, text.front()) -
                 is_contained({']', '}'}, text.front());
    if (nesting > kMaxNesting)
      return createStringError("it nests more than " + Twine(kMaxNesting) +
                               " deep");
    size_t size = isInString && text.front() == '\\' ? 2 : 1;
    isInString ^= text.front() == '"';
    StringRef quote;
    for (StringRef word : {"NaN", "Infinity", "-Infinity"})
      if (!isInString && text.starts_with(word)) {
        size = word.size();
        quote = "\"";
      }
    result.append(quote).append(text.take_front(size)).append(quote);
    text = text.substr(size);
  }
  return result;
}

static Expected<json::Value> parse(StringRef text) {
  if (text.size() > kMaxFileBytes)
    return createStringError("it is over " + Twine(kMaxFileBytes >> 20) +
                             " MiB");
  std::string converted;
  ArrayRef<char> bytes(text.data(), text.size());
  if (hasUTF16ByteOrderMark(bytes) &&
      convertUTF16ToUTF8String(bytes, converted))
    text = converted;
  text.consume_front("\xEF\xBB\xBF");
  Expected<std::string> prepared = prepareForParser(text);
  if (!prepared)
    return prepared.takeError();
  return json::parse(*prepared);
}

Expected<Fields> Fields::read(StringRef path) {
  auto buffer = MemoryBuffer::getFileOrSTDIN(path);
  if (!buffer)
    return createFileError(path, buffer.getError());
  Expected<json::Value> root = parse((*buffer)->getBuffer());
  if (!root)
    return createStringError(
        "'" + path + "' cannot be read as JSON: " + toString(root.takeError()));
  if (!root->getAsObject())
    return createStringError("'" + path + "' must hold a JSON object");
  auto file = std::make_shared<File>();
  file->path = path;
  const json::Value &kept = file->roots.emplace_back(std::move(*root));
  return Fields(std::move(file), kept.getAsObject(), "");
}

void Fields::addDefaults(StringRef json) {
  file->roots.push_back(cantFail(json::parse(json)));
  objects.push_back(file->roots.back().getAsObject());
}

const json::Value *Fields::find(Names names) const {
  for (const json::Object *object : objects) {
    bool isNull = false;
    for (StringRef name : names) {
      const json::Value *value = object->get(name);
      if (!value)
        continue;
      if (!value->getAsNull())
        return value;
      isNull = true;
    }
    if (isNull)
      break;
  }
  return nullptr;
}

std::vector<StringRef> Fields::getNames() const {
  std::vector<StringRef> names;
  for (const auto &field : *objects.front())
    names.push_back(field.first);
  sort(names);
  return names;
}

bool Fields::has(Names names) const { return find(names); }

bool Fields::is(Names names, StringRef word) const {
  return has(names) && find(names)->getAsString() == word;
}

StringRef Fields::getSpelling(Names names) const {
  for (StringRef name : names)
    if (objects.front()->get(name))
      return name;
  return names.front();
}

void Fields::fail(Names names, const Twine &problem) const {
  if (file->error.empty())
    file->error = ("'" + prefix + getSpelling(names) + "' " + problem).str();
}

Error Fields::takeError() const {
  if (file->error.empty())
    return Error::success();
  return createFileError(file->path, createStringError(file->error));
}

static std::string abbreviate(const json::Value &value) {
  constexpr size_t kMaxSize = 40;
  std::string text;
  raw_string_ostream(text) << value;
  return text.size() > kMaxSize ? text.substr(0, kMaxSize) + "..." : text;
}

template <typename Convert>
auto Fields::findAs(Names names, const Twine &kind, Convert convert) const {
  const json::Value *value = find(names);
  auto result = value ? convert(*value) : decltype(convert(*value))();
  if (value && !result)
    fail(names, "must be " + kind + ", not " + abbreviate(*value));
  return result;
}

template <typename Convert>
auto Fields::getListOf(Names names, StringRef kind, Convert convert) const {
  std::vector<typename decltype(convert(nullptr))::value_type> items;
  const json::Array *list =
      findAs(names, "a list of " + kind,
             [](const json::Value &value) { return value.getAsArray(); });
  for (size_t i = 0; list && i < list->size(); ++i) {
    if (auto item = convert((*list)[i]))
      items.push_back(*item);
    else
      fail(names, "must hold " + kind + ", not " + abbreviate((*list)[i]));
  }
  return items;
}

std::optional<Fields> Fields::findObject(Names names) const {
  const json::Object *object =
      findAs(names, "an object",
             [](const json::Value &value) { return value.getAsObject(); });
  if (!object)
    return std::nullopt;
  return Fields(file, object, prefix + getSpelling(names).str() + ".");
}

std::optional<bool> Fields::findFlag(Names names) const {
  return findAs(names, "true or false",
                [](const json::Value &value) { return value.getAsBoolean(); });
}

std::optional<StringRef> Fields::findString(Names names) const {
  return findAs(names, "a string",
                [](const json::Value &value) { return value.getAsString(); });
}

std::optional<int64_t> Fields::findInteger(Names names, int64_t least) const {
  return findAs(
      names,
      "a whole number from " + Twine(least) + " to " + Twine(kMaxInteger),
      [&](const json::Value &value) {
        // `getAsInteger` would convert 2^63, which no int64_t holds.
        std::optional<double> number = value.getAsNumber();
        return number >= least && number <= kMaxInteger ? value.getAsInteger()
                                                        : std::nullopt;
      });
}

int64_t Fields::getInteger(Names names, int64_t least) const {
  if (!has(names))
    fail(names, "is missing");
  return findInteger(names, least).value_or(1);
}

std::optional<double> Fields::findPositive(Names names) const {
  auto convert = [](const json::Value &value) {
    std::optional<double> number = value.getAsNumber();
    return number && isMeasurement(*number) ? number : std::nullopt;
  };
  return findAs(names, "a positive number " + kMeasurementRange, convert);
}

double Fields::getPositive(Names names) const {
  if (!has(names))
    fail(names, "is missing");
  return findPositive(names).value_or(1);
}

std::vector<StringRef> Fields::getStrings(Names names) const {
  return getListOf(names, "strings", [](const json::Value &value) {
    return value.getAsString();
  });
}

std::vector<double> Fields::getNumbers(Names names) const {
  return getListOf(names, "numbers", [](const json::Value &value) {
    return value.getAsNumber();
  });
}

std::vector<Fields> Fields::getObjects(Names names) const {
  std::string inner = prefix + getSpelling(names).str() + "[].";
  return getListOf(names, "objects",
                   [&](const json::Value &value) -> std::optional<Fields> {
                     if (const json::Object *object = value.getAsObject())
                       return Fields(file, object, inner);
                     return std::nullopt;
                   });
}
