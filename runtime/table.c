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

static bool is_sound_value(spec_table_value value, uint64_t num_registers) {
  return value.reg < num_registers && value.offset <= SPEC_MAX_SIZE &&
         value.offset >= -SPEC_MAX_SIZE;
}

/// Whether `range` holds values of the first `num_registers` registers.
static bool holds_values(const spec_table *table, spec_range range,
                         uint64_t num_registers) {
  if (!holds(table, range, sizeof(spec_table_value)))
    return false;
  const spec_table_value *values = SPEC_RECORDS(spec_table_value, table, range);
  for (uint32_t i = 0; i < range.count; ++i)
    if (!is_sound_value(values[i], num_registers))
      return false;
  return true;
}

static bool is_element_size(uint32_t bytes) {
  return bytes == 1 || bytes == 2 || bytes == 4 || bytes == 8;
}

static bool is_sound_kernel(const spec_table *table,
                            const spec_table_kernel *kernel) {
  if (!holds(table, kernel->parameters, sizeof(spec_table_parameter)) ||
      kernel->work > UINT32_MAX)
    return false;
  const spec_table_parameter *all =
      SPEC_RECORDS(spec_table_parameter, table, kernel->parameters);
  uint64_t words = 1;
  for (uint32_t i = 0; i < kernel->parameters.count; ++i) {
    spec_table_parameter own = all[i];
    if (!holds_text(table, own.last_dimension) || own.rank > SPEC_MAX_RANK ||
        own.dense_dims > own.rank || !is_element_size(own.element_bytes) ||
        own.gpu_alignment == 0 || (int64_t)own.like >= (int64_t)i ||
        (own.like >= 0 &&
         (all[own.like].rank != own.rank || all[own.like].like >= 0)))
      return false;
    words += spec_count_words(own.rank, own.like);
  }
  return words <= SPEC_MAX_WORDS;
}

static bool is_sound_argument(const spec_table *table,
                              const spec_table_entry *entry, uint32_t index) {
  spec_table_argument own =
      SPEC_RECORDS(spec_table_argument, table, entry->arguments)[index];
  bool is_input = index < entry->num_inputs;
  return holds_text(table, own.name) &&
         holds_values(table, own.sizes,
                      is_input ? 1 + entry->symbols.count
                               : entry->num_registers) &&
         own.rank <= SPEC_MAX_RANK && own.type_bits % 8 == 0 &&
         is_element_size(own.type_bits / 8) &&
         (own.rank ? own.sizes.count == own.rank
                   : is_input && own.sizes.count <= 1 && own.type_bits >= 32) &&
         (uint64_t)index + own.list_length <=
             (is_input ? entry->num_inputs : index);
}

static uint64_t count_operands(const spec_table *table,
                               const spec_table_command *command) {
  switch (command->opcode) {
  case SPEC_COMMAND_COPY:
  case SPEC_COMMAND_NARROW:
  case SPEC_COMMAND_SCALAR:
  case SPEC_COMMAND_STRIDES:
  case SPEC_COMMAND_ARENA:
    return 1;
  case SPEC_COMMAND_SELECT:
  case SPEC_COMMAND_LOOP:
    return 3;
  case SPEC_COMMAND_DISPATCH:
    break;
  default:
    return 2;
  }
  spec_range parameters =
      SPEC_RECORDS(spec_table_kernel, table, table->kernels)[command->index]
          .parameters;
  uint64_t count = 2;
  for (uint32_t i = 0; i < parameters.count; ++i)
    count += spec_count_operands(
        SPEC_RECORDS(spec_table_parameter, table, parameters)[i].rank);
  return count;
}

static bool are_sound_commands(const spec_table *table,
                               const spec_table_entry *entry, uint32_t begin,
                               uint32_t end, int nesting) {
  for (uint32_t i = begin; i < end; ++i) {
    const spec_table_command *command =
        SPEC_RECORDS(spec_table_command, table, entry->commands) + i;
    uint32_t opcode = command->opcode;
    uint32_t results = spec_count_results(command);
    if (opcode >= SPEC_NUM_OPCODES ||
        ((opcode >= SPEC_COMMAND_LOOP || opcode == SPEC_COMMAND_STRIDES) &&
         i < entry->num_sizing_commands) ||
        (opcode == SPEC_COMMAND_STRIDES && results == 0) ||
        (results != 0 &&
         (command->result <= entry->symbols.count ||
          (uint64_t)command->result + results > entry->num_registers)) ||
        (opcode == SPEC_COMMAND_DISPATCH &&
         command->index >= table->kernels.count) ||
        command->operands.count != count_operands(table, command) ||
        !holds_values(table, command->operands, entry->num_registers) ||
        !holds_text(table, command->message))
      return false;
    if (opcode != SPEC_COMMAND_LOOP)
      continue;
    if (nesting == SPEC_MAX_NESTING || command->index >= end - i ||
        !are_sound_commands(table, entry, i + 1, i + 1 + command->index,
                            nesting + 1))
      return false;
    i += command->index;
  }
  return true;
}

static bool is_sound_entry(const spec_table *table,
                           const spec_table_entry *entry) {
  if (!holds_text(table, entry->name) ||
      !holds_text(table, entry->workspace_depends_on) ||
      !holds(table, entry->symbols, sizeof(spec_table_symbol)) ||
      !holds(table, entry->arguments, sizeof(spec_table_argument)) ||
      !holds(table, entry->commands, sizeof(spec_table_command)) ||
      entry->num_inputs > entry->arguments.count ||
      entry->symbols.count > SPEC_MAX_SYMBOLS ||
      entry->symbols.count >= entry->num_registers ||
      entry->num_registers > SPEC_MAX_REGISTERS ||
      entry->num_sizing_commands > entry->commands.count ||
      !is_sound_value(entry->batch, entry->num_registers))
    return false;
  for (uint32_t i = 0; i < entry->symbols.count; ++i)
    if (!holds_text(
            table,
            SPEC_RECORDS(spec_table_symbol, table, entry->symbols)[i].name))
      return false;
  for (uint32_t i = 0; i < entry->arguments.count; ++i)
    if (!is_sound_argument(table, entry, i))
      return false;
  return are_sound_commands(table, entry, 0, entry->commands.count, 0);
}

static bool is_sound_variant(const spec_table *table,
                             const spec_table_variant *variant) {
  if (!holds(table, variant->stages, sizeof(spec_table_stage)) ||
      variant->counters > UINT16_MAX)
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
      !holds(table, target->variants, sizeof(spec_table_variant)) ||
      !holds(table, target->first_variants, sizeof(uint32_t)) ||
      target->first_variants.count != (uint64_t)table->kernels.count + 1)
    return false;
  const uint32_t *first = SPEC_RECORDS(uint32_t, table, target->first_variants);
  for (uint32_t k = 0; k < table->kernels.count; ++k)
    if (first[k] >= first[k + 1] || first[k + 1] > target->variants.count)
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
      !holds(table, table->kernels, sizeof(spec_table_kernel)) ||
      !holds(table, table->targets, sizeof(spec_table_target)))
    return false;
  for (uint32_t i = 0; i < table->kernels.count; ++i)
    if (!is_sound_kernel(
            table, SPEC_RECORDS(spec_table_kernel, table, table->kernels) + i))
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
  bool is_table =
      size >= 8 && table->magic == SPEC_TABLE_MAGIC && table->version != 0;
  if (is_table && table->version != SPEC_FORMAT_VERSION)
    return spec_fail(
        SPEC_ERROR_VERSION,
        "'%s' has format version %u, but this runtime reads version %u; %s",
        path, table->version, SPEC_FORMAT_VERSION,
        table->version < SPEC_FORMAT_VERSION
            ? "rebuild it with spec-compile --upgrade"
            : "upgrade the runtime or rebuild the library");
  if (!is_table || size < sizeof(*table) || table->size != size ||
      !is_sound(table))
    return spec_fail(SPEC_ERROR_LIBRARY, "'%s' has a damaged table", path);
  return SPEC_OK;
}

spec_result spec_find_entry(const spec_table *table, const char *name,
                            const spec_table_entry **entry) {
  const spec_table_entry *entries =
      SPEC_RECORDS(spec_table_entry, table, table->entries);
  for (uint32_t i = 0; i < table->entries.count; ++i) {
    *entry = entries + i;
    if (strcmp(spec_text(table, entries[i].name), name) == 0)
      return SPEC_OK;
  }

  spec_list known = {0};
  for (uint32_t i = 0; i < table->entries.count; ++i)
    spec_list_add(&known, "%s", spec_text(table, entries[i].name));
  spec_fail(SPEC_ERROR_NO_ENTRY,
            "the library has no entry point '%s'; it has: %s", name,
            known.text);
  return SPEC_ERROR_NO_ENTRY;
}
