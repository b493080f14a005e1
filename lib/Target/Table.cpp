//===- Table.cpp - Writes a kernel library's table ------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Table.h"

using namespace mlir;
using namespace mlir::spec;

static_assert(llvm::endianness::native == llvm::endianness::little,
              "records are written as they lie in memory");

static int32_t getLike(const KernelSource::Parameter &parameter) {
  return parameter.like ? static_cast<int32_t>(*parameter.like) : -1;
}

static uint8_t getRank(Type type) {
  auto shaped = dyn_cast<ShapedType>(type);
  return shaped ? shaped.getRank() : 0;
}

/// What a message calls a run of elements along `extent`.
static StringRef getNoun(std::optional<Extent> extent) {
  if (extent == Extent::Vocabulary)
    return "vocabulary";
  return extent == Extent::HeadSize || extent == Extent::ValueSize ? "head"
                                                                   : "row";
}

/// Returns `spec_table_kernel::work`.
static uint64_t estimateWork(const KernelSource &kernel) {
  // Even a tiny row pays for a whole race.
  int64_t work = 1024, vocabulary = 0;
  for (const KernelSource::Parameter &parameter : kernel.parameters) {
    // A request's heads are work enough to share, and so are a block's panels.
    if (getNoun(parameter.extent) == "head" ||
        isa<RowBlockOpInterface>(*kernel.step))
      return UINT32_MAX;
    if (parameter.extent == Extent::Vocabulary)
      vocabulary = std::max(vocabulary,
                            cast<ShapedType>(parameter.type).getShape().back());
  }
  return work + vocabulary;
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
  explicit TableWriter(const LibraryContents &contents) : contents(contents) {}

  std::string write(StringRef source, const PipelineOptions &options,
                    ArrayRef<TargetImage> images) {
    bytes.assign(sizeof(spec_table), 0);
    spec_table table{};
    table.magic = SPEC_TABLE_MAGIC;
    table.version = SPEC_FORMAT_VERSION;
    table.source = addText(source);
    table.entries = addRecords(contents.programs);
    table.kernels = addRecords(contents.kernels);
    table.targets = addRecords(images);
    table.depths = addArray(options.depths);
    table.rows = addArray(options.rows);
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
    auto [known, isNew] = texts.try_emplace(text);
    if (isNew) {
      known->second = addBytes(text.data(), text.size(), text.size());
      bytes.push_back(0);
    }
    return known->second;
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

  spec_table_symbol describe(command::SymbolOp symbol) {
    return {addText(symbol.getName()),
            static_cast<int64_t>(symbol.getLimit().value_or(INT64_MAX)),
            symbol.getRole()};
  }

  spec_table_command describe(const AssembledProgram::Command &command) {
    return {static_cast<uint16_t>(command.opcode),
            static_cast<uint16_t>(command.result), command.index,
            addArray(command.operands), addText(command.message)};
  }

  void addArgument(command::ArgumentOp op, const TableValues &sizes,
                   SmallVectorImpl<spec_table_argument> &records) {
    DLDataType element = getDataType(op.getElement());
    bool isTensor = isa<command::BufferType>(op.getType());
    DLDataType packed =
        op.getPacked() ? getDataType(*op.getPacked()) : DLDataType{};
    uint16_t length = op.getListLength();
    spec_table_argument record{
        addText(op.getName()),
        addArray(sizes),
        element.code,
        element.bits,
        static_cast<uint8_t>(isTensor ? sizes.size() : 0),
        op.getUpdated(),
        length,
        packed.code,
        packed.bits};
    if (length == 0)
      records.push_back(record);
    for (uint32_t index : llvm::seq(length)) {
      record.name = addText((op.getName() + "[" + Twine(index) + "]").str());
      records.push_back(record);
      record.list_length = 0;
    }
  }

  spec_table_entry describe(const AssembledProgram &program) {
    spec_table_entry entry{};
    SmallVector<spec_table_argument> arguments;
    for (auto [op, sizes] : program.arguments) {
      addArgument(op, sizes, arguments);
      if (!op.getOutput())
        entry.num_inputs = arguments.size();
    }
    entry.name = addText(command::ProgramOp(program.op).getName());
    entry.symbols = addRecords(program.symbols);
    entry.arguments = addArray(arguments);
    entry.commands = addRecords(program.commands);
    entry.workspace_depends_on = addText(program.workspaceDependsOn);
    entry.batch = program.batch.value_or(spec_table_value{1, 0});
    entry.num_registers = program.numRegisters;
    entry.num_sizing_commands = program.numSizingCommands;
    return entry;
  }

  spec_table_parameter describe(const KernelSource::Parameter &parameter) {
    uint8_t rank = getRank(parameter.type);
    Type element = getElementTypeOrSelf(parameter.type);
    return {
        addText(getNoun(parameter.extent)),
        getLike(parameter),
        rank,
        static_cast<uint8_t>(rank ? element.getIntOrFloatBitWidth() / 8 : 8),
        static_cast<uint8_t>(parameter.denseDims),
        static_cast<uint8_t>(parameter.gpuAlignment)};
  }

  spec_table_kernel describe(const KernelSource &kernel) {
    return {addRecords(kernel.parameters), estimateWork(kernel)};
  }

  spec_table_target describe(const TargetImage &image) {
    const Target &target = *image.target;
    llvm::MapVector<kernel::Launch::Variant, SmallVector<TargetImage::Kernel>>
        variants;
    for (const TargetImage::Kernel &kernel : image.kernels)
      variants[kernel.launch.getVariant()].push_back(kernel);
    DenseMap<StringAttr, SmallVector<spec_table_variant>> byKernel;
    for (const auto &[key, stages] : variants)
      byKernel[stages.front().launch.entry].push_back(
          describeVariant(stages, target));

    SmallVector<spec_table_variant> records;
    SmallVector<uint32_t> firsts{0};
    for (KernelSource kernel : contents.kernels) {
      SmallVector<spec_table_variant> &own =
          byKernel[kernel.function.getNameAttr()];
      // The least depth that suffices comes first, and then the least count.
      llvm::sort(own, [](const auto &a, const auto &b) {
        return std::pair(a.depth, a.max_count - 1) <
               std::pair(b.depth, b.max_count - 1);
      });
      // The largest block serves any number of rows, in several passes.
      if (own.back().block_rows != 0)
        own.back().max_count = 0;
      llvm::append_range(records, own);
      firsts.push_back(records.size());
    }
    return {addText(target.name),
            target.architecture,
            target.level,
            addText(target.isGPU() ? StringRef(image.code) : ""),
            addText(image.cubin),
            addArray(records),
            addArray(firsts)};
  }

  spec_table_variant describeVariant(ArrayRef<TargetImage::Kernel> kernels,
                                     const Target &target) {
    const kernel::Launch &first = kernels.front().launch;
    spec_table_variant variant{};
    variant.depth = first.depth;
    variant.max_count = first.blockRows ? first.blockRows : first.maxBatch;
    variant.scratch_bytes = first.workspace;
    variant.block_rows = first.blockRows;
    variant.counters = first.counters;

    SmallVector<spec_table_stage> stages;
    for (const auto &[symbol, launch] : kernels)
      stages.push_back(
          {addText(symbol), static_cast<uint32_t>(launch.teams),
           static_cast<uint32_t>(launch.workers * target.schedule.lanes),
           static_cast<uint64_t>(launch.shared)});
    variant.stages = addArray(stages);
    return variant;
  }

  const LibraryContents &contents;
  std::string bytes;
  llvm::StringMap<spec_range> texts;
};
} // namespace

FailureOr<LibraryContents> LibraryContents::collect(ModuleOp module) {
  LibraryContents contents;
  llvm::StringMap<uint32_t> numbers;
  for (auto function : module.getOps<func::FuncOp>()) {
    FailureOr<KernelSource> kernel = KernelSource::analyze(function);
    if (failed(kernel))
      return failure();
    size_t words = 1;
    for (const KernelSource::Parameter &parameter : kernel->parameters)
      words += spec_count_words(getRank(parameter.type), getLike(parameter));
    if (words > SPEC_MAX_WORDS)
      return function.emitError("the operands and results of this kernel take ")
             << words << " kernel parameters, but a GPU has room for "
             << SPEC_MAX_WORDS;
    numbers[function.getName()] = contents.kernels.size();
    contents.kernels.push_back(*kernel);
  }
  for (auto op : module.getOps<command::ProgramOp>()) {
    FailureOr<AssembledProgram> program =
        AssembledProgram::assemble(op, numbers);
    if (failed(program))
      return failure();
    contents.programs.push_back(std::move(*program));
  }
  return contents;
}

std::string spec::writeTable(StringRef source, const PipelineOptions &options,
                             const LibraryContents &contents,
                             ArrayRef<TargetImage> images) {
  return TableWriter(contents).write(source, options, images);
}
