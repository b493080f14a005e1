foreach(Name Spec Command Kernel Row Tile)
  string(TOLOWER ${Name} name)
  spec_tablegen(Dialect/${Name}/IR/${Name}Ops.td
    "${Name}Dialect.h.inc -gen-dialect-decls -dialect=${name}"
    "${Name}Dialect.cpp.inc -gen-dialect-defs -dialect=${name}"
    "${Name}Ops.h.inc -gen-op-decls"
    "${Name}Ops.cpp.inc -gen-op-defs"
    "${name}-dialect.md -gen-dialect-doc -dialect=${name}")
endforeach()

foreach(Name Spec Command Row)
  string(TOLOWER ${Name} name)
  spec_tablegen(Dialect/${Name}/Transforms/Passes.td
    "Passes.h.inc -gen-pass-decls -name ${Name}"
    "${name}-passes.md -gen-pass-doc")
endforeach()

spec_tablegen(Dialect/Command/IR/CommandTypes.td
  "CommandTypes.h.inc -gen-typedef-decls -typedefs-dialect=command"
  "CommandTypes.cpp.inc -gen-typedef-defs -typedefs-dialect=command")
spec_tablegen(Dialect/Kernel/IR/KernelDialect.td
  "KernelAttributes.h.inc -gen-attrdef-decls -attrdefs-dialect=kernel"
  "KernelAttributes.cpp.inc -gen-attrdef-defs -attrdefs-dialect=kernel")
spec_tablegen(Dialect/Row/IR/RowAttributes.td
  "RowEnums.h.inc -gen-enum-decls"
  "RowEnums.cpp.inc -gen-enum-defs")
spec_tablegen(Dialect/Spec/IR/SpecAttributes.td
  "SpecEnums.h.inc -gen-enum-decls"
  "SpecEnums.cpp.inc -gen-enum-defs"
  "SpecAttributes.h.inc -gen-attrdef-decls -attrdefs-dialect=spec"
  "SpecAttributes.cpp.inc -gen-attrdef-defs -attrdefs-dialect=spec")
spec_tablegen(Support/Limits.td "Limits.h.inc -gen-spec-constant-decls")
spec_tablegen(Dialect/Spec/IR/Extents.td
  "Extents.h.inc -gen-spec-extent-decls"
  "Extents.cpp.inc -gen-spec-extent-defs")
spec_tablegen(Dialect/Spec/IR/SpecOps.td
  "SpecPorts.cpp.inc -gen-spec-port-defs"
  "spec-ports.md -gen-spec-port-doc")
spec_tablegen(Dialect/Spec/IR/SpecTypes.td
  "SpecTypes.h.inc -gen-typedef-decls -typedefs-dialect=spec"
  "SpecTypes.cpp.inc -gen-typedef-defs -typedefs-dialect=spec")
spec_tablegen(Dialect/Spec/IR/SpecInterfaces.td
  "SpecInterfaces.h.inc -gen-op-interface-decls"
  "SpecInterfaces.cpp.inc -gen-op-interface-defs")
foreach(interface Conversion/SpecToKernel/LoweringInterfaces
    Conversion/SpecToRow/ProcessorInterface
    Conversion/SpecToTile/RowSourceInterface Reference/ReferenceInterface)
  get_filename_component(Name ${interface} NAME)
  spec_tablegen(${interface}.td
    "${Name}.h.inc -gen-op-interface-decls"
    "${Name}.cpp.inc -gen-op-interface-defs")
endforeach()
spec_tablegen(Conversion/Passes.td
  "Passes.h.inc -gen-pass-decls -name SpecConversion"
  "conversion-passes.md -gen-pass-doc")

spec_checked_in_table(Support/Limits.td -gen-spec-constant-module
  python/spec_kernels/_support/constants.py)
spec_checked_in_table(Support/Status.td -gen-spec-status-module
  python/spec_kernels/_types/codes.py)
spec_checked_in_table(Support/Status.td -gen-spec-status-header
  runtime/include/spec/request_status.h)
spec_checked_in_table(Dialect/Spec/IR/SpecOps.td -gen-spec-op-module
  python/spec_kernels/_ir/table.py)

set(pages spec-dialect spec-ports spec-passes command-dialect
  command-passes kernel-dialect row-dialect
  row-passes tile-dialect conversion-passes)
list(TRANSFORM pages REPLACE ".+" "${CMAKE_CURRENT_BINARY_DIR}/docs/\\0.md")
add_custom_target(spec-doc
  COMMAND ${CMAKE_COMMAND} -E copy ${pages} ${PROJECT_SOURCE_DIR}/docs/reference
  DEPENDS SpecIncGen
  COMMENT "Refreshing docs/reference")
