add_custom_target(check-spec-simulator)

find_package(GTest QUIET)
if(NOT GTest_FOUND)
  add_custom_command(TARGET check-spec-simulator POST_BUILD
    COMMAND ${CMAKE_COMMAND} -E echo "check-spec-simulator needs GoogleTest"
    COMMAND ${CMAKE_COMMAND} -E false
  )
  return()
endif()

add_executable(spec-simulator-tests EXCLUDE_FROM_ALL
  DriverTest.cpp
  FaultTest.cpp
  GraphTest.cpp
  Harness.cpp
  InstructionTest.cpp
  MemoryTest.cpp
  ParserTest.cpp
  ProgramTest.cpp
)
get_target_property(simulator_dir spec_simulator SOURCE_DIR)
target_include_directories(spec-simulator-tests PRIVATE ${simulator_dir})
target_compile_definitions(spec-simulator-tests PRIVATE
  SPEC_PROGRAM_DIR="${CMAKE_CURRENT_BINARY_DIR}"
)
# The time goes into compiling the tests, not into running them.
target_compile_options(spec-simulator-tests PRIVATE -O0 -fexceptions)
target_link_libraries(spec-simulator-tests PRIVATE
  spec_simulator GTest::gtest_main
)
add_custom_command(TARGET check-spec-simulator POST_BUILD
  COMMAND spec-simulator-tests --gtest_brief=1
  USES_TERMINAL
)
add_dependencies(check-spec-simulator spec-simulator-tests)

# Makes <name>.ptx from a file in programs/, with the command that follows.
function(add_ptx_program name source)
  set(path ${CMAKE_CURRENT_SOURCE_DIR}/programs/${source})
  add_custom_command(OUTPUT ${name}.ptx
    COMMAND ${ARGN} -std=c++17 -MD -MF ${name}.d ${path}
            -o ${CMAKE_CURRENT_BINARY_DIR}/${name}.ptx
    DEPENDS ${path}
    DEPFILE ${name}.d
    VERBATIM
  )
  target_sources(spec-simulator-tests PRIVATE ${name}.ptx)
endfunction()

if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND
   CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 21)
  add_ptx_program(ClangScalars Scalars.cu
    ${CMAKE_CXX_COMPILER} -x cuda --cuda-device-only --cuda-gpu-arch=sm_120
    --cuda-feature=+ptx87 -nocudainc -nocudalib -Wno-unknown-cuda-version
    -ffp-contract=off -O2 -S
  )
else()
  message(STATUS "Skipping the simulator's test of Clang's PTX: no Clang 21")
endif()

find_package(CUDAToolkit QUIET)
if(NOT CUDAToolkit_NVCC_EXECUTABLE)
  message(STATUS "Skipping the simulator's CUDA tests: nvcc was not found")
  return()
endif()

target_sources(spec-simulator-tests PRIVATE CudaHeaderTest.cpp)
target_include_directories(spec-simulator-tests SYSTEM PRIVATE
  ${CUDAToolkit_INCLUDE_DIRS}
)

set(nvcc ${CUDAToolkit_NVCC_EXECUTABLE} -ptx -arch=sm_80)
add_ptx_program(Collectives Collectives.cu ${nvcc})
add_ptx_program(Intrinsics Intrinsics.cu ${nvcc})
add_ptx_program(Scalars Scalars.cu ${nvcc} -fmad=false)

get_filename_component(python_dir "${Python_EXECUTABLE}" DIRECTORY)
find_path(SPEC_CUTE_INCLUDE_DIR cute/tensor.hpp
  HINTS ${python_dir}/../include ${PROJECT_SOURCE_DIR}/.venv/include
)
if(SPEC_CUTE_INCLUDE_DIR)
  add_ptx_program(TensorCore TensorCore.cu
    ${nvcc} --expt-relaxed-constexpr -I${SPEC_CUTE_INCLUDE_DIR}
  )
else()
  message(STATUS "Skipping the simulator's CuTe tests: CUTLASS was not found")
endif()
