# Installs what find_package(SpecKernels) reads.

include(CMakePackageConfigHelpers)

set(folder lib/cmake/SpecKernels)
install(EXPORT SpecKernelsTargets NAMESPACE SpecKernels::
  DESTINATION ${folder} COMPONENT Development)

# What works with one release works with every later one.
write_basic_package_version_file(SpecKernelsConfigVersion.cmake
  COMPATIBILITY AnyNewerVersion)
install(FILES
  cmake/SpecKernelsConfig.cmake
  cmake/SpecKernelLibrary.cmake
  ${PROJECT_BINARY_DIR}/SpecKernelsConfigVersion.cmake
  DESTINATION ${folder} COMPONENT Development)

install(FILES LICENSE NOTICES.txt
  DESTINATION share/doc/spec-kernels COMPONENT Development)
