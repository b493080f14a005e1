find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module
  ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

# One wheel serves Python 3.12 and later. Before that, nanobind ignores STABLE_ABI.
nanobind_add_module(_native STABLE_ABI NB_SUPPRESS_WARNINGS NOMINSIZE
  bindings/Errors.cpp
  bindings/Library.cpp
  bindings/Module.cpp
  bindings/NumPyViews.cpp
  bindings/BoundCall.cpp
  bindings/Tensors.cpp
  bindings/engine/Callbacks.cpp
  bindings/engine/Engine.cpp)
spec_unite_folders(_native)
target_link_libraries(_native PRIVATE SpecEngine)
set_target_properties(_native PROPERTIES INSTALL_RPATH "$ORIGIN/lib")
# pip asks for this component. It has no place in an ordinary prefix.
install(TARGETS _native DESTINATION . COMPONENT Python EXCLUDE_FROM_ALL)
