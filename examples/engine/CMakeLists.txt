# A project of its own, which uses an installed spec-kernels:
#
#   cmake -S examples/engine -B engine -DSpecKernels_DIR="$(spec-kernels --cmake-dir)"
#   cmake --build engine && engine/engine

cmake_minimum_required(VERSION 3.20)
project(Engine LANGUAGES CXX)

find_package(SpecKernels 0.1 REQUIRED)

spec_add_kernel_library(verifier SOURCE verifier.mlir TARGETS cpu sm_90 DEPTHS 4)

add_executable(engine main.cpp)
target_compile_features(engine PRIVATE cxx_std_17)
target_link_libraries(engine PRIVATE verifier)
target_compile_definitions(engine PRIVATE
  VERIFIER_PATH="$<TARGET_PROPERTY:verifier,SPEC_LIBRARY_FILE>")
