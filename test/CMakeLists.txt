find_package(Python 3.8 REQUIRED COMPONENTS Interpreter)
find_program(SPEC_LIT NAMES lit llvm-lit HINTS ${LLVM_TOOLS_BINARY_DIR})
if(LLVM_EXTERNAL_LIT)
  set(SPEC_LIT ${LLVM_EXTERNAL_LIT})
endif()
find_program(SPEC_PTXAS ptxas HINTS $ENV{CUDA_HOME}/bin /usr/local/cuda/bin)
find_path(SPEC_CUDA_INCLUDE_DIR cuda.h
  HINTS $ENV{CUDA_HOME}/include /usr/local/cuda/include)
list(GET MLIR_INCLUDE_DIRS 0 MLIR_MAIN_INCLUDE_DIR)
configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)

add_custom_target(runtime-tests)
foreach(test bound caches concurrency damage errors leaks limits linear team threads)
  add_executable(runtime-${test} EXCLUDE_FROM_ALL Runtime/${test}.c)
  target_link_libraries(runtime-${test} PRIVATE spec_runtime Threads::Threads)
  add_dependencies(runtime-tests runtime-${test})
endforeach()
target_link_libraries(runtime-team PRIVATE SpecTeam)

add_executable(unattached-opt EXCLUDE_FROM_ALL Inputs/unattached-opt.cpp)
target_link_libraries(unattached-opt PRIVATE SpecConversion)

if(SPEC_LIT)
  set(run_lit ${SPEC_LIT} -sv --show-unsupported ${CMAKE_CURRENT_BINARY_DIR})
else()
  set(run_lit ${CMAKE_COMMAND} -E echo "check-spec needs lit: pip install lit"
    COMMAND ${CMAKE_COMMAND} -E false)
endif()
add_custom_target(check-spec COMMAND ${run_lit} USES_TERMINAL)
add_dependencies(check-spec spec-opt spec-compile spec-plan spec-run spec-lsp-server
  spec-translate accept-example step-example runtime-tests unattached-opt check-spec-tables)

add_subdirectory(fuzz)
add_subdirectory(simulator)
