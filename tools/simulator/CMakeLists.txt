add_library(spec_simulator SHARED
  Device.cpp
  FloatFormat.cpp
  GlobalMemory.cpp
  Kernel.cpp
  Type.cpp
  Driver/Context.cpp
  Driver/Extensions.cpp
  Driver/Graphs.cpp
  Driver/Resources.cpp
  Driver/State.cpp
  Driver/Statuses.cpp
  Instructions/Access.cpp
  Instructions/AsyncCopy.cpp
  Instructions/Bitwise.cpp
  Instructions/Comparison.cpp
  Instructions/Control.cpp
  Instructions/Conversion.cpp
  Instructions/Exchange.cpp
  Instructions/Float.cpp
  Instructions/Instructions.cpp
  Instructions/Integer.cpp
  Instructions/Lanewise.cpp
  Instructions/Matrix.cpp
  Instructions/Memory.cpp
  Machine/Block.cpp
  Machine/Counters.cpp
  Machine/Launch.cpp
  Machine/Memory.cpp
  Machine/RaceDetector.cpp
  Machine/RegisterFile.cpp
  Machine/Warp.cpp
  Ptx/Decoder.cpp
  Ptx/KernelBuilder.cpp
  Ptx/Lexer.cpp
  Ptx/Parser.cpp
)

spec_unite_folders(spec_simulator)
target_compile_features(spec_simulator PRIVATE cxx_std_17)
target_include_directories(spec_simulator
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/runtime/include>
  PRIVATE ${CMAKE_CURRENT_SOURCE_DIR}
)

# Faults are exceptions, and each float operation must round once, as written.
target_compile_options(spec_simulator PRIVATE -fexceptions -ffp-contract=off)

find_package(Threads REQUIRED)
target_link_libraries(spec_simulator PRIVATE Threads::Threads)

# -Bsymbolic lets the library share a process with the real libcuda.
target_link_options(spec_simulator PRIVATE
  LINKER:-Bsymbolic
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/Exports.map
)
set_target_properties(spec_simulator PROPERTIES
  CXX_VISIBILITY_PRESET hidden
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/Exports.map
)

# The runtime loads the simulator by name, from its own folder.
add_dependencies(spec_runtime spec_simulator)
install(TARGETS spec_simulator DESTINATION lib COMPONENT Runtime)
