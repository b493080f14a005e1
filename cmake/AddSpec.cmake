# Helpers for the targets that are built on MLIR.

add_custom_target(SpecIncGen)

# The program or library at the end of the link chooses between MLIR's shared
# libraries and its archives, so that one set of objects serves both.
add_library(SpecStaticLLVM INTERFACE)
add_library(SpecLinksLLVM INTERFACE)
set(is_static $<BOOL:$<TARGET_PROPERTY:SPEC_STATIC_LLVM>>)
target_link_libraries(SpecLinksLLVM INTERFACE
  $<IF:${is_static},SpecStaticLLVM,MLIR> $<$<NOT:${is_static}>:LLVM>)
set_property(TARGET lldCommon PROPERTY INTERFACE_LINK_LIBRARIES SpecLinksLLVM)
get_target_property(needs lldELF INTERFACE_LINK_LIBRARIES)
set_property(TARGET lldELF PROPERTY INTERFACE_LINK_LIBRARIES
  lldCommon "$<$<NOT:${is_static}>:${needs}>")

add_library(SpecUsesMLIR INTERFACE)
target_include_directories(SpecUsesMLIR INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_include_directories(SpecUsesMLIR SYSTEM INTERFACE
  ${PROJECT_BINARY_DIR}/include ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})
target_compile_options(SpecUsesMLIR INTERFACE -fno-exceptions
  $<$<NOT:$<BOOL:${LLVM_ENABLE_RTTI}>>:-fno-rtti>)
target_link_libraries(SpecUsesMLIR INTERFACE SpecLinksLLVM SpecHeaders)

# One precompiled header serves every library: it saves 15 s a file.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/Precompiled.cpp CONTENT "")
add_library(SpecPrecompiled OBJECT ${PROJECT_BINARY_DIR}/Precompiled.cpp)
target_link_libraries(SpecPrecompiled PRIVATE SpecUsesMLIR)
target_precompile_headers(SpecPrecompiled PRIVATE
  <mlir/Dialect/Arith/IR/Arith.h>
  <mlir/Dialect/Func/IR/FuncOps.h>
  <mlir/Dialect/Math/IR/Math.h>
  <mlir/Dialect/MemRef/IR/MemRef.h>
  <mlir/Dialect/SCF/IR/SCF.h>
  <mlir/Dialect/Vector/IR/VectorOps.h>
  <mlir/IR/BuiltinOps.h>
  <mlir/IR/DialectImplementation.h>
  <mlir/Pass/PassManager.h>
  <mlir/Transforms/DialectConversion.h>
  <mlir/Transforms/GreedyPatternRewriteDriver.h>)

# add_spec_library(<name> <sources>... [LINK <libraries>...])
function(add_spec_library name)
  cmake_parse_arguments(ARG "" "" "LINK" ${ARGN})
  add_library(${name} STATIC ${ARG_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PUBLIC SpecUsesMLIR ${ARG_LINK})
  target_precompile_headers(${name} REUSE_FROM SpecPrecompiled)
  add_dependencies(${name} SpecIncGen)
  spec_unite_folders(${name})
endfunction()

# Has each program that links a library take all of it. Nothing refers to the
# static objects that attach a model to an op, so a linker would drop them.
function(spec_link_whole name)
  target_link_options(${name} INTERFACE
    "SHELL:-Wl,--whole-archive \"$<TARGET_FILE:${name}>\" -Wl,--no-whole-archive")
endfunction()

# spec_tablegen(<file.td> "<output> <flags>..."...)
# Outputs that end in .md are pages of the reference, and go to docs/. Flags
# that start with -gen-spec- are for spec-tblgen, and others for mlir-tblgen.
function(spec_tablegen source)
  set(LLVM_TARGET_DEFINITIONS ${source})
  set(SPEC_TABLEGEN_EXE spec-tblgen)
  get_filename_component(folder ${source} DIRECTORY)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${folder})
  set(includes ${PROJECT_SOURCE_DIR}/include ${MLIR_INCLUDE_DIRS})
  foreach(request IN LISTS ARGN)
    separate_arguments(flags UNIX_COMMAND ${request})
    list(POP_FRONT flags output)
    if(output MATCHES "\\.md$")
      set(output docs/${output})
      file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/docs)
    else()
      set(output ${folder}/${output})
    endif()
    set(project MLIR)
    if(flags MATCHES "^-gen-spec-")
      set(project SPEC)
    endif()
    tablegen(${project} ${output} ${flags} EXTRA_INCLUDES ${includes})
  endforeach()
  string(MAKE_C_IDENTIFIER ${output} target)
  add_custom_target(${target} DEPENDS ${TABLEGEN_OUTPUT})
  add_dependencies(SpecIncGen ${target})
endfunction()

add_custom_target(spec-tables)
add_custom_target(check-spec-tables)

# spec_checked_in_table(<file.td> <flag> <path from the repository's root>)
# The runtime and the Python package are read without a build, so what
# spec-tblgen writes for them is checked in. spec-tables refreshes it.
function(spec_checked_in_table source flag path)
  get_filename_component(name ${path} NAME)
  get_filename_component(folder ${source} DIRECTORY)
  spec_tablegen(${source} "${name} ${flag}")
  set(fresh ${CMAKE_CURRENT_BINARY_DIR}/${folder}/${name})
  set(stored ${PROJECT_SOURCE_DIR}/${path})
  add_custom_target(refresh-${name}
    COMMAND ${CMAKE_COMMAND} -E copy_if_different ${fresh} ${stored})
  add_custom_target(check-${name} COMMAND diff -u ${stored} ${fresh}
    COMMENT "Checking that ${path} is current (spec-tables refreshes it)"
    VERBATIM)
  add_dependencies(refresh-${name} SpecIncGen)
  add_dependencies(check-${name} SpecIncGen)
  add_dependencies(spec-tables refresh-${name})
  add_dependencies(check-spec-tables check-${name})
endfunction()
