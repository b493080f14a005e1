# find_package(SpecKernels) defines:
#
#   SpecKernels::runtime      the C runtime, with its headers and DLPack's
#   SpecKernels::engine       the generation loop, which runs an exported model
#   SpecKernels::spec-compile and the other tools, each by its name
#   spec_add_kernel_library   see SpecKernelLibrary.cmake

if(CMAKE_VERSION VERSION_LESS 3.20)
  set(SpecKernels_FOUND FALSE)
  set(SpecKernels_NOT_FOUND_MESSAGE "SpecKernels needs CMake 3.20 or later.")
  return()
endif()

include("${CMAKE_CURRENT_LIST_DIR}/SpecKernelsTargets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/SpecKernelLibrary.cmake")
