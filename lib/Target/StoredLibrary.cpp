//===- StoredLibrary.cpp - Reads a library of any format ------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "spec/Target/StoredLibrary.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "spec/Dialect/Spec/IR/Spec.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Object/ELF.h"

#include <set>

using namespace mlir;
using namespace mlir::spec;
using llvm::Error;
using llvm::Expected;

//===----------------------------------------------------------------------===//
// The file
//===----------------------------------------------------------------------===//

using ELFFile = llvm::object::ELF64LEFile;

/// A library need not have a seal. The linker's output ends with the section
/// headers, so their place gives away one that was overwritten.
static bool hasBrokenSeal(const ELFFile &file, StringRef bytes) {
  StringRef sealed = bytes.drop_back(sizeof(spec_seal));
  spec_seal seal;
  std::memcpy(&seal, sealed.end(), sizeof(seal));
  if (seal.magic == SPEC_SEAL_MAGIC)
    return seal.checksum != spec_extend_checksum(SPEC_EMPTY_CHECKSUM,
                                                 sealed.data(), sealed.size());
  const ELFFile::Elf_Ehdr &header = file.getHeader();
  return sealed.size() ==
         header.e_shoff + uint64_t{header.e_shnum} * header.e_shentsize;
}

static Expected<StringRef> getContents(const ELFFile &file,
                                       const ELFFile::Elf_Sym &symbol) {
  auto section = file.getSection(symbol.st_shndx);
  if (!section)
    return section.takeError();
  auto contents = file.getSectionContents(**section);
  if (!contents)
    return contents.takeError();
  return llvm::toStringRef(*contents).substr(
      symbol.st_value - (*section)->sh_addr, symbol.st_size);
}

/// Returns no bytes if the file exports no table.
static Expected<StringRef> findTable(StringRef bytes) {
  Expected<ELFFile> file = ELFFile::create(bytes);
  if (!file)
    return file.takeError();
  if (hasBrokenSeal(*file, bytes))
    return llvm::createStringError("its checksum is wrong");
  auto sections = file->sections();
  if (!sections)
    return sections.takeError();
  for (const ELFFile::Elf_Shdr &section : *sections) {
    if (section.sh_type != llvm::ELF::SHT_DYNSYM)
      continue;
    auto symbols = file->symbols(&section);
    if (!symbols)
      return symbols.takeError();
    Expected<StringRef> names = file->getStringTableForSymtab(section);
    if (!names)
      return names.takeError();
    for (const ELFFile::Elf_Sym &symbol : *symbols)
      if (llvm::expectedToOptional(symbol.getName(*names)) == SPEC_TABLE_SYMBOL)
        return getContents(*file, symbol);
  }
  return StringRef();
}

//===----------------------------------------------------------------------===//
// The table
//===----------------------------------------------------------------------===//

namespace {
/// Gives nothing for what is out of bounds, and remembers that.
class TableReader {
public:
  explicit TableReader(StringRef bytes) : bytes(bytes) {}

  template <typename Record>
  std::vector<Record> readRecords(spec_range range) {
    if (range.offset + uint64_t{range.count} * sizeof(Record) > bytes.size()) {
      isSound = false;
      return {};
    }
    std::vector<Record> records(range.count);
    std::copy_n(bytes.data() + range.offset, range.count * sizeof(Record),
                reinterpret_cast<char *>(records.data()));
    return records;
  }

  template <typename Header>
  Header readHeader() {
    std::vector<Header> one = readRecords<Header>({/*offset=*/0, /*count=*/1});
    return one.empty() ? Header{} : one.front();
  }

  std::string readText(spec_range range) {
    std::vector<char> text = readRecords<char>(range);
    return {text.begin(), text.end()};
  }

  bool isSound = true;

private:
  StringRef bytes;
};

/// How every format starts.
struct CommonHeader {
  uint32_t magic, version;
  uint64_t size;
  spec_range source;
};

/// The records of format 2. Format 1 has the same layout, with no blocks.
namespace format2 {
struct Header {
  CommonHeader common;
  spec_range entries, targets;
};
struct Entry {
  spec_range name, arguments;
  uint32_t numInputs, numTemporaries;
};
struct Target {
  spec_range name;
  uint32_t architecture, level;
  spec_range ptx, cubin, variants;
};
struct Variant {
  uint32_t entry, depth;
  uint64_t maxBatch;
  uint32_t workspaceBytes, blockRows;
  spec_range stages;
};
} // namespace format2
} // namespace

/// Goes by the name, since format 1 gave AVX512-BF16 the level that is now
/// VNNI's.
template <typename Record>
static Error addTarget(TableReader &table, const Record &record,
                       StoredLibrary &library) {
  std::string name = table.readText(record.name);
  const Target *target = Target::lookup(name);
  if (!target)
    return llvm::createStringError("it has code for the unknown target '" +
                                   StringRef(name).take_front(32) + "'");
  if (llvm::is_contained(library.targets, target))
    return llvm::createStringError("it lists the target " + name + " twice");
  library.targets.push_back(target);
  library.hasCubins |= record.cubin.count != 0;
  return Error::success();
}

static Error readFormat2(TableReader &table, StoredLibrary &library) {
  auto header = table.readHeader<format2::Header>();
  auto entries = table.readRecords<format2::Entry>(header.entries);
  for (const auto &target :
       table.readRecords<format2::Target>(header.targets)) {
    if (Error error = addTarget(table, target, library))
      return error;
    for (const auto &variant :
         table.readRecords<format2::Variant>(target.variants)) {
      if (variant.entry >= entries.size())
        return llvm::createStringError("a variant has no entry point");
      library.variants.push_back(
          {variant.entry, library.targets.back(), variant.depth,
           header.common.version == 1 ? 0 : variant.blockRows});
    }
  }
  return Error::success();
}

static Error readCurrentFormat(TableReader &table, StoredLibrary &library) {
  static_assert(SPEC_FORMAT_VERSION == 3, "keep the records of format 3 here");
  auto header = table.readHeader<spec_table>();
  llvm::append_range(library.depths, table.readRecords<int64_t>(header.depths));
  llvm::append_range(library.rows, table.readRecords<int64_t>(header.rows));
  for (const auto &target :
       table.readRecords<spec_table_target>(header.targets))
    if (Error error = addTarget(table, target, library))
      return error;
  return Error::success();
}

Expected<StoredLibrary> StoredLibrary::read(StringRef bytes, StringRef path) {
  auto refuse = [&](const Twine &reason) {
    return llvm::createStringError("'" + path + "' " + reason);
  };
  if (!bytes.starts_with(llvm::ELF::ElfMagic))
    return refuse("is no kernel library");
  Expected<StringRef> found = findTable(bytes);
  if (!found)
    return refuse("is damaged: " + llvm::toString(found.takeError()));
  if (found->empty())
    return refuse("is no kernel library");

  TableReader table(*found);
  auto header = table.readHeader<CommonHeader>();
  if (header.magic == SPEC_TABLE_MAGIC && header.version > SPEC_FORMAT_VERSION)
    return refuse("has format version " + Twine(header.version) +
                  ", but this release writes version " +
                  Twine(SPEC_FORMAT_VERSION) + "; use a newer release");
  if (header.magic != SPEC_TABLE_MAGIC || header.version == 0 ||
      header.size != found->size())
    return refuse("has a damaged table");

  StoredLibrary library;
  library.source = table.readText(header.source);
  if (Error error = header.version <= 2 ? readFormat2(table, library)
                                        : readCurrentFormat(table, library))
    return refuse("has a damaged table: " + llvm::toString(std::move(error)));
  if (!table.isSound || library.targets.empty())
    return refuse("has a damaged table");
  return library;
}

//===----------------------------------------------------------------------===//
// The options
//===----------------------------------------------------------------------===//

/// Whether `--depths` chose the variants of an entry point, and not its source.
static bool takesDepths(func::FuncOp entry) {
  return llvm::any_of(entry.getOps<SpecializableOpInterface>(), [](auto op) {
    return !op.getDraftCapacity() &&
           !getStaticNumDrafts(cast<PortsOpInterface>(*op));
  });
}

/// The same for `--rows`.
static bool takesRows(func::FuncOp entry) {
  return llvm::any_of(entry.getOps<LinearOp>(), [](LinearOp op) {
    return !op.getRows() && !op.getType().hasStaticShape();
  });
}

void StoredLibrary::restoreVariants(ModuleOp module,
                                    PipelineOptions &options) const {
  options.depths = depths;
  options.rows = rows;
  if (variants.empty())
    return;

  auto entries = llvm::to_vector(module.getOps<func::FuncOp>());
  std::set<int64_t> chosenDepths, cpuRows, gpuRows;
  for (const Variant &variant : variants) {
    if (variant.entry >= entries.size())
      continue;
    if (variant.blockRows == 0 && takesDepths(entries[variant.entry]))
      chosenDepths.insert(variant.depth);
    if (variant.blockRows != 0 && takesRows(entries[variant.entry]))
      (variant.target->isGPU() ? gpuRows : cpuRows).insert(variant.blockRows);
  }
  llvm::append_range(options.depths, chosenDepths);
  // Only the default rows differ between the two kinds of target.
  if (cpuRows.empty() || gpuRows.empty() || cpuRows == gpuRows)
    llvm::append_range(options.rows, cpuRows.empty() ? gpuRows : cpuRows);
}
