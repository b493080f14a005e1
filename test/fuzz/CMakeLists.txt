# libFuzzer targets, which scripts/fuzz.sh runs. A build without ASan knows only
# their objects, for the lints.
function(add_spec_fuzzer name)
  cmake_parse_arguments(ARG "" "" "LINK" ${ARGN})
  if(SPEC_SANITIZE MATCHES "address")
    add_executable(${name} EXCLUDE_FROM_ALL ${ARG_UNPARSED_ARGUMENTS})
    target_compile_options(${name} PRIVATE -fsanitize=fuzzer)
    target_link_options(${name} PRIVATE -fsanitize=fuzzer LINKER:--as-needed)
  else()
    add_library(${name} OBJECT EXCLUDE_FROM_ALL ${ARG_UNPARSED_ARGUMENTS})
  endif()
  target_link_libraries(${name} PRIVATE ${ARG_LINK})
endfunction()

set(runtime ${PROJECT_SOURCE_DIR}/runtime)
add_spec_fuzzer(fuzz-table table.c
  ${runtime}/arguments.c ${runtime}/bound_call.c ${runtime}/call.c
  ${runtime}/commands.c ${runtime}/dispatch.c ${runtime}/error.c
  ${runtime}/table.c
  LINK SpecHeaders m)
target_include_directories(fuzz-table PRIVATE ${runtime})

add_library(SpecWordMutator OBJECT EXCLUDE_FROM_ALL WordMutator.cpp)

add_spec_fuzzer(fuzz-ptx Ptx.cpp LINK spec_simulator SpecWordMutator)
target_include_directories(fuzz-ptx PRIVATE ${PROJECT_SOURCE_DIR}/tools/simulator)

add_spec_fuzzer(fuzz-planner Planner.cpp LINK SpecPlanner SpecWordMutator)

add_spec_fuzzer(fuzz-dialect Dialect.cpp LINK SpecCompiler SpecWordMutator)

add_spec_fuzzer(fuzz-npy Npy.cpp ${PROJECT_SOURCE_DIR}/tools/spec-run/Npy.cpp
  LINK SpecUsesMLIR SpecWordMutator)
target_include_directories(fuzz-npy PRIVATE ${PROJECT_SOURCE_DIR}/tools)
add_dependencies(fuzz-npy SpecIncGen)
