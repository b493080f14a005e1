//===- Table.cpp - Writes a kernel library's table ------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Table.h"

using namespace mlir;
using namespace mlir::spec;

static_assert(llvm::endianness::native == llvm::endianness::little,
              "records are written as they lie in memory");

static spec_extent toTableExtent(Extent extent) {
  switch (extent) {
  case Extent::Batch:
    return SPEC_EXTENT_BATCH;
  case Extent::Drafts:
    return SPEC_EXTENT_DRAFTS;
  case Extent::Rows:
    return SPEC_EXTENT_ROWS;
  case Extent::Vocabulary:
    return SPEC_EXTENT_VOCABULARY;
  case Extent::History:
    return SPEC_EXTENT_HISTORY;
  case Extent::Stops:
    return SPEC_EXTENT_STOPS;
  case Extent::Pages:
    return SPEC_EXTENT_PAGES;
  case Extent::PageSize:
    return SPEC_EXTENT_PAGE_SIZE;
  case Extent::TableWidth:
    return SPEC_EXTENT_TABLE_WIDTH;
  case Extent::PageIndices:
  case Extent::Journal:
    return SPEC_EXTENT_PAGE_INDICES;
  case Extent::Links:
    return SPEC_EXTENT_LINKS;
  case Extent::Sequences:
    return SPEC_EXTENT_SEQUENCES;
  case Extent::Budgets:
    return SPEC_EXTENT_BUDGETS;
  case Extent::Slots:
    return SPEC_EXTENT_SLOTS;
  case Extent::States:
    return SPEC_EXTENT_STATES;
  case Extent::Records:
    return SPEC_EXTENT_RECORDS;
  case Extent::KeySize:
    return SPEC_EXTENT_KEY_SIZE;
  case Extent::HeadSize:
  case Extent::ValueSize:
  case Extent::Features:
    return SPEC_EXTENT_HEAD_SIZE;
  case Extent::Width:
  case Extent::Outputs:
  case Extent::Columns:
  case Extent::Channels:
  case Extent::Pairs:
    return SPEC_EXTENT_WIDTH;
  case Extent::Inputs:
    return SPEC_EXTENT_INPUTS;
  case Extent::PanelWords:
  case Extent::RecordSize:
    return SPEC_EXTENT_PANEL_WORDS;
  default:
    return SPEC_EXTENT_FIXED;
  }
}

static int32_t getLike(const EntryPoint::Argument &argument) {
  return argument.like ? static_cast<int32_t>(*argument.like) : -1;
}

DLDataType spec::getDataType(Type element) {
  uint8_t code = isa<FloatType>(element) ? kDLFloat : kDLInt;
  if (element.isBF16())
    code = kDLBfloat;
  if (isa<Float8E4M3FNType>(element))
    code = SPEC_TYPE_FLOAT8_E4M3;
  return {code, static_cast<uint8_t>(element.getIntOrFloatBitWidth()), 1};
}

namespace {
class TableWriter {
public:
  explicit TableWriter(ArrayRef<EntryPoint> entries) : entries(entries) {}

  std::string write(StringRef source, ArrayRef<TargetImage> images) {
    bytes.assign(sizeof(spec_table), 0);
    spec_table table{};
    table.magic = SPEC_TABLE_MAGIC;
    table.version = SPEC_FORMAT_VERSION;
    table.source = addText(source);
    table.entries = addRecords(entries);
    table.targets = addRecords(images);
    table.size = bytes.size();
    std::memcpy(bytes.data(), &table, sizeof(table));
    return bytes;
  }

private:
  spec_range addBytes(const void *data, size_t size, size_t count) {
    bytes.resize(llvm::alignTo(bytes.size(), 16));
    spec_range range{static_cast<uint32_t>(bytes.size()),
                     static_cast<uint32_t>(count)};
    bytes.append(static_cast<const char *>(data), size);
    return range;
  }

  spec_range addText(StringRef text) {
    spec_range range = addBytes(text.data(), text.size(), text.size());
    bytes.push_back(0);
    return range;
  }

  template <typename Record>
  spec_range addArray(const SmallVectorImpl<Record> &records) {
    return addBytes(records.data(), records.size_in_bytes(), records.size());
  }

  /// Adds what each item refers to, then the items' records.
  template <typename Range>
  spec_range addRecords(Range &&items) {
    return addArray(llvm::map_to_vector(
        items, [&](const auto &item) { return describe(item); }));
  }

  spec_table_argument describe(const EntryPoint::Argument &argument) {
    SmallVector<spec_table_dim> dims;
    for (auto [index, dim] : llvm::enumerate(argument.dims)) {
      int64_t size = cast<ShapedType>(argument.type).getDimSize(index);
      dims.push_back({toTableExtent(dim.extent),
                      static_cast<int32_t>(dim.offset),
                      ShapedType::isDynamic(size) ? -1 : size});
    }
    DLDataType element = getDataType(getElementTypeOrSelf(argument.type));
    return {addText(argument.name),
            addArray(dims),
            element.code,
            element.bits,
            argument.gives ? toTableExtent(*argument.gives) : SPEC_EXTENT_NONE,
            getLike(argument),
            argument.isUpdated()};
  }

  spec_table_entry describe(const EntryPoint &entry) {
    return {addText(entry.getName()), addRecords(entry.getKernelArguments()),
            static_cast<uint32_t>(entry.inputs.size()),
            static_cast<uint32_t>(entry.temporaries.size())};
  }

  spec_table_target describe(const TargetImage &image) {
    const Target &target = *image.target;
    llvm::MapVector<kernel::Launch::Variant, SmallVector<TargetImage::Kernel>>
        variants;
    for (const TargetImage::Kernel &kernel : image.kernels)
      variants[kernel.launch.getVariant()].push_back(kernel);
    SmallVector<spec_table_variant> records;
    for (const auto &[key, stages] : variants)
      records.push_back(describeVariant(stages, target));
    return {addText(target.name),
            target.architecture,
            target.level,
            addText(target.isGPU() ? StringRef(image.code) : ""),
            addText(image.cubin),
            addArray(records)};
  }

  spec_table_variant describeVariant(ArrayRef<TargetImage::Kernel> kernels,
                                     const Target &target) {
    const kernel::Launch &first = kernels.front().launch;
    spec_table_variant variant{};
    variant.entry = llvm::find_if(entries,
                                  [&](const EntryPoint &entry) {
                                    return entry.getName() == first.entry;
                                  }) -
                    entries.begin();
    variant.depth = first.depth;
    variant.max_batch = first.maxBatch;
    variant.workspace_bytes = first.workspace;
    variant.block_rows = first.blockRows;

    SmallVector<spec_table_stage> stages;
    for (const auto &[symbol, launch] : kernels)
      stages.push_back(
          {addText(symbol), static_cast<uint32_t>(launch.teams),
           static_cast<uint32_t>(launch.workers * target.schedule.lanes),
           static_cast<uint64_t>(launch.shared)});
    variant.stages = addArray(stages);
    return variant;
  }

  ArrayRef<EntryPoint> entries;
  std::string bytes;
};
} // namespace

LogicalResult spec::verifyFitsTable(const EntryPoint &entry) {
  size_t words = 1;
  for (const EntryPoint::Argument &argument : entry.getKernelArguments())
    words += spec_count_words(argument.dims.size(), getLike(argument));
  if (words > SPEC_MAX_WORDS)
    return entry.function->emitError("the arguments and results take ")
           << words << " kernel parameters, but a GPU has room for "
           << SPEC_MAX_WORDS;
  return success();
}

std::string spec::writeTable(StringRef source, ArrayRef<EntryPoint> entries,
                             ArrayRef<TargetImage> images) {
  return TableWriter(entries).write(source, images);
}
