//===- table.c - Reads a kernel library's table ---------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "table.h"

#include "error.h"

#include <stdbool.h>
#include <string.h>

static bool holds(const spec_table *table, spec_range range, size_t size) {
  return range.offset % 8 == 0 &&
         range.offset + (uint64_t)range.count * size <= table->size;
}

static bool holds_text(const spec_table *table, spec_range range) {
  return (uint64_t)range.offset + range.count < table->size &&
         spec_text(table, range)[range.count] == 0;
}

static bool is_extent(int32_t extent) {
  return extent >= 0 && extent < SPEC_NUM_EXTENTS;
}

static bool is_sound_dim(spec_table_dim dim) {
  return is_extent(dim.extent) && dim.size <= SPEC_MAX_SIZE;
}

static bool is_sound_argument(const spec_table *table,
                              const spec_table_argument *argument) {
  uint16_t bits = argument->type_bits;
  if (!holds_text(table, argument->name) ||
      !holds(table, argument->dims, sizeof(spec_table_dim)) ||
      argument->dims.count > SPEC_MAX_RANK ||
      (bits != 8 && bits != 16 && bits != 32 && bits != 64) ||
      (argument->gives != SPEC_EXTENT_NONE && !is_extent(argument->gives)))
    return false;
  for (uint32_t i = 0; i < argument->dims.count; ++i)
    if (!is_sound_dim(SPEC_RECORDS(spec_table_dim, table, argument->dims)[i]))
      return false;
  return true;
}

static bool is_sound_entry(const spec_table *table,
                           const spec_table_entry *entry) {
  if (!holds_text(table, entry->name) ||
      !holds(table, entry->arguments, sizeof(spec_table_argument)) ||
      (uint64_t)entry->num_inputs + entry->num_temporaries >
          entry->arguments.count)
    return false;
  const spec_table_argument *arguments =
      SPEC_RECORDS(spec_table_argument, table, entry->arguments);
  uint64_t words = 1;
  for (uint32_t i = 0; i < entry->arguments.count; ++i) {
    int64_t like = arguments[i].like;
    if (!is_sound_argument(table, arguments + i) || like >= i ||
        (like >= 0 && i >= spec_count_given(entry)) ||
        (like >= 0 && arguments[like].dims.count != arguments[i].dims.count))
      return false;
    words += spec_count_words(arguments[i].dims.count, arguments[i].like);
  }
  return words <= SPEC_MAX_WORDS;
}

static bool is_sound_variant(const spec_table *table,
                             const spec_table_variant *variant) {
  if (variant->entry >= table->entries.count ||
      !holds(table, variant->stages, sizeof(spec_table_stage)))
    return false;
  for (uint32_t i = 0; i < variant->stages.count; ++i)
    if (!holds_text(
            table,
            SPEC_RECORDS(spec_table_stage, table, variant->stages)[i].symbol))
      return false;
  return true;
}

static bool is_sound_target(const spec_table *table,
                            const spec_table_target *target) {
  if (!holds_text(table, target->name) || !holds_text(table, target->ptx) ||
      !holds_text(table, target->cubin) ||
      !holds(table, target->variants, sizeof(spec_table_variant)))
    return false;
  for (uint32_t i = 0; i < target->variants.count; ++i)
    if (!is_sound_variant(
            table,
            SPEC_RECORDS(spec_table_variant, table, target->variants) + i))
      return false;
  return true;
}

static bool is_sound(const spec_table *table) {
  if (!holds_text(table, table->source) ||
      !holds(table, table->entries, sizeof(spec_table_entry)) ||
      !holds(table, table->targets, sizeof(spec_table_target)))
    return false;
  for (uint32_t i = 0; i < table->entries.count; ++i)
    if (!is_sound_entry(
            table, SPEC_RECORDS(spec_table_entry, table, table->entries) + i))
      return false;
  for (uint32_t i = 0; i < table->targets.count; ++i)
    if (!is_sound_target(
            table, SPEC_RECORDS(spec_table_target, table, table->targets) + i))
      return false;
  return true;
}

spec_result spec_check_table(const spec_table *table, size_t size,
                             const char *path) {
  bool is_table = size >= 8 && table->magic == SPEC_TABLE_MAGIC;
  if (is_table && table->version > SPEC_FORMAT_VERSION)
    return spec_fail(SPEC_ERROR_VERSION,
                     "'%s' has format version %u, but this runtime reads "
                     "versions up to %u; upgrade the runtime or rebuild the "
                     "library",
                     path, table->version, SPEC_FORMAT_VERSION);
  if (!is_table || size < sizeof(*table) || table->version == 0 ||
      table->size != size || !is_sound(table))
    return spec_fail(SPEC_ERROR_LIBRARY, "'%s' has a damaged table", path);
  return SPEC_OK;
}

spec_result spec_find_entry(const spec_table *table, const char *name,
                            uint32_t *index) {
  const spec_table_entry *entries =
      SPEC_RECORDS(spec_table_entry, table, table->entries);
  for (*index = 0; *index < table->entries.count; ++*index)
    if (strcmp(spec_text(table, entries[*index].name), name) == 0)
      return SPEC_OK;

  spec_list known = {0};
  for (uint32_t i = 0; i < table->entries.count; ++i)
    spec_list_add(&known, "%s", spec_text(table, entries[i].name));
  return spec_fail(SPEC_ERROR_NO_ENTRY,
                   "the library has no entry point '%s'; it has: %s", name,
                   known.text);
}
