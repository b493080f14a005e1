# Builds the command-line tools. Each is compiled once, and can be linked twice:
#
# - bin/<tool> links MLIR's shared libraries, which is quick. The tests use it.
# - With SPEC_SELF_CONTAINED, self-contained/<tool> is installed in its place.
#   It calls into libspec_tools.so, which has the one copy of MLIR, LLVM and LLD.

set(SPEC_LINKING_DIR ${PROJECT_SOURCE_DIR}/tools/linking)

add_custom_target(installed-tools)

# Every build has this target, so that clang-tidy sees its sources.
add_library(SpecStandIns OBJECT EXCLUDE_FROM_ALL
  ${SPEC_LINKING_DIR}/OlderGlibc.cpp
  ${SPEC_LINKING_DIR}/OmittedParts.cpp)
target_link_libraries(SpecStandIns PRIVATE SpecUsesMLIR)

if(SPEC_SELF_CONTAINED)
  include(SpecStaticLLVM)

  add_library(spec_tools SHARED)
  spec_link_llvm_statically(spec_tools BACK_ENDS AArch64 NVPTX X86)
  target_link_options(spec_tools PRIVATE
    LINKER:--version-script=${SPEC_LINKING_DIR}/Exports.map)
  set_target_properties(spec_tools PROPERTIES
    LINK_DEPENDS ${SPEC_LINKING_DIR}/Exports.map)
  install(TARGETS spec_tools DESTINATION lib COMPONENT Tools)

  # Python keys its kernel cache by the bytes of spec-compile, so a launcher
  # takes the digest of the library as its build ID.
  set(SPEC_BUILD_ID_FLAG ${PROJECT_BINARY_DIR}/build-id.rsp)
  add_custom_command(TARGET spec_tools POST_BUILD
    COMMAND ${CMAKE_COMMAND} -DINPUT=$<TARGET_FILE:spec_tools>
            -DOUTPUT=${SPEC_BUILD_ID_FLAG}
            -P ${CMAKE_CURRENT_LIST_DIR}/WriteBuildId.cmake
    VERBATIM)
endif()

# add_spec_tool(<name> <sources>... [APART] LINK <libraries>...)
#
# The sources of spec-opt define spec_opt_main, and so on. A tool that has global
# command-line options must stay APART from libspec_tools.so.
function(add_spec_tool name)
  cmake_parse_arguments(ARG "APART" "" "LINK" ${ARGN})
  set(objects ${name}-objects)
  add_library(${objects} OBJECT ${ARG_UNPARSED_ARGUMENTS})
  target_link_libraries(${objects} PUBLIC SpecUsesMLIR ${ARG_LINK})
  target_compile_definitions(${objects} PRIVATE SPEC_VERSION="${PROJECT_VERSION}")
  spec_unite_folders(${objects})

  string(MAKE_C_IDENTIFIER ${name}_main entry)
  configure_file(${SPEC_LINKING_DIR}/Main.cpp.in ${entry}.cpp @ONLY)
  add_executable(${name} ${entry}.cpp)
  add_executable(SpecKernels::${name} ALIAS ${name})
  target_link_libraries(${name} PRIVATE ${objects})

  set(installed ${name})
  if(SPEC_SELF_CONTAINED)
    set_target_properties(${name} PROPERTIES EXCLUDE_FROM_ALL ON)
    set(installed ${name}-self-contained)
    add_executable(${installed} ${entry}.cpp)
    set_target_properties(${installed} PROPERTIES
      OUTPUT_NAME ${name}
      EXPORT_NAME ${name}
      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/self-contained)
    if(ARG_APART)
      target_link_libraries(${installed} PRIVATE ${objects})
      spec_link_llvm_statically(${installed})
    else()
      target_link_libraries(spec_tools PRIVATE ${objects})
      target_link_libraries(${installed} PRIVATE spec_tools)
      target_link_options(${installed} PRIVATE LINKER:@${SPEC_BUILD_ID_FLAG})
    endif()
  endif()
  add_dependencies(installed-tools ${installed})
  install(TARGETS ${installed} EXPORT SpecKernelsTargets
    DESTINATION bin COMPONENT Tools)
endfunction()
