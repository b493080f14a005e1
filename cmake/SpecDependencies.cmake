# Finds MLIR, LLD, DLPack and a JSON parser, and says what to install when one is missing.

if(NOT MLIR_DIR AND DEFINED ENV{MLIR_DIR})
  set(MLIR_DIR $ENV{MLIR_DIR} CACHE PATH "The folder of MLIRConfig.cmake")
endif()
find_package(MLIR CONFIG QUIET HINTS /usr/lib/llvm-22)
if(NOT MLIR_FOUND OR NOT LLVM_VERSION_MAJOR EQUAL 22)
  message(FATAL_ERROR
    "spec-kernels needs MLIR 22. Install libmlir-22-dev, mlir-22-tools and "
    "llvm-22-dev, or set MLIR_DIR to the folder of MLIRConfig.cmake.")
endif()
if(NOT TARGET MLIR OR NOT TARGET LLVM)
  message(FATAL_ERROR
    "The MLIR in ${MLIR_DIR} has no shared libMLIR and libLLVM. "
    "Build it with -DLLVM_BUILD_LLVM_DYLIB=ON -DLLVM_LINK_LLVM_DYLIB=ON.")
endif()

find_package(LLD CONFIG QUIET HINTS ${MLIR_DIR}/../lld)
if(NOT LLD_FOUND)
  message(FATAL_ERROR
    "spec-kernels needs LLD 22's libraries. Install liblld-22-dev, or set "
    "LLD_DIR to the folder of LLDConfig.cmake.")
endif()

find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h)
if(NOT DLPACK_INCLUDE_DIR)
  message(FATAL_ERROR
    "spec-kernels needs dlpack/dlpack.h. Install libdlpack-dev, or set "
    "DLPACK_INCLUDE_DIR.")
endif()

find_package(nlohmann_json 3.9 CONFIG QUIET)
if(NOT nlohmann_json_FOUND)
  message(FATAL_ERROR
    "spec-kernels needs nlohmann/json 3.9 or later. Install nlohmann-json3-dev, "
    "or set nlohmann_json_DIR.")
endif()

find_package(Threads REQUIRED)

list(APPEND CMAKE_MODULE_PATH ${MLIR_CMAKE_DIR} ${LLVM_CMAKE_DIR})
include(TableGen)
include(AddLLVM)
include(AddMLIR)

find_program(CCACHE_PROGRAM ccache)
if(CCACHE_PROGRAM AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # These settings let ccache work with a precompiled header.
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env
    CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
    ${CCACHE_PROGRAM})
  add_compile_options(
    "$<$<COMPILE_LANG_AND_ID:CXX,Clang>:SHELL:-Xclang -fno-pch-timestamp>")
endif()
