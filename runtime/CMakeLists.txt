add_library(SpecHeaders INTERFACE)
target_include_directories(SpecHeaders INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_include_directories(SpecHeaders SYSTEM INTERFACE
  $<BUILD_INTERFACE:${DLPACK_INCLUDE_DIR}>)

# Tools that own device memory load the driver the way the runtime does.
add_library(SpecDriver STATIC cuda/driver.c)
target_include_directories(SpecDriver PUBLIC .)
target_link_libraries(SpecDriver PUBLIC SpecHeaders ${CMAKE_DL_LIBS})

# The team is not exported, so its test and its benchmark link it themselves.
add_library(SpecTeam STATIC cpu/team.c)
target_include_directories(SpecTeam PUBLIC .)
target_link_libraries(SpecTeam PUBLIC SpecHeaders)

add_library(spec_runtime SHARED
  arguments.c
  bound_call.c
  call.c
  commands.c
  depth_table.c
  dispatch.c
  error.c
  file.c
  library.c
  table.c
  cpu/backend.c
  cpu/openmp.c
  cpu/quota.c
  cuda/backend.c
  cuda/simulated_memory.c)
target_link_libraries(spec_runtime
  PUBLIC $<BUILD_INTERFACE:SpecHeaders>
  PRIVATE SpecDriver SpecTeam Threads::Threads)
add_library(SpecKernels::runtime ALIAS spec_runtime)

# The simulator lies beside the runtime, which loads it by name.
set_target_properties(spec_runtime PROPERTIES
  BUILD_RPATH "$ORIGIN" INSTALL_RPATH "$ORIGIN" EXPORT_NAME runtime)

foreach(target SpecDriver SpecTeam spec_runtime)
  target_compile_definitions(${target} PRIVATE _GNU_SOURCE)
  set_target_properties(${target} PROPERTIES C_VISIBILITY_PRESET hidden)
endforeach()

# Our copy of DLPack's header has its own folder, so that it replaces nobody's.
install(TARGETS spec_runtime EXPORT SpecKernelsTargets
  DESTINATION lib COMPONENT Runtime
  INCLUDES DESTINATION include include/spec/third_party)
install(DIRECTORY include/spec DESTINATION include COMPONENT Runtime)
install(FILES ${DLPACK_INCLUDE_DIR}/dlpack/dlpack.h
  DESTINATION include/spec/third_party/dlpack COMPONENT Runtime)
