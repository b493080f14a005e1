# The Python package links these classes too, and adds its callbacks to them.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(REMOVE_ITEM sources CApi.cpp)
add_library(SpecEngine STATIC ${sources})
target_include_directories(SpecEngine PUBLIC . include)
target_link_libraries(SpecEngine PUBLIC
  spec_runtime SpecDriver nlohmann_json::nlohmann_json Threads::Threads)
spec_unite_folders(SpecEngine)

add_library(spec_engine SHARED CApi.cpp)
target_include_directories(spec_engine PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(spec_engine PUBLIC spec_runtime PRIVATE SpecEngine)
target_link_options(spec_engine PRIVATE LINKER:--exclude-libs=ALL)
add_library(SpecKernels::engine ALIAS spec_engine)

set_target_properties(SpecEngine spec_engine PROPERTIES CXX_VISIBILITY_PRESET hidden)
set_target_properties(spec_engine PROPERTIES
  BUILD_RPATH "$ORIGIN" INSTALL_RPATH "$ORIGIN" EXPORT_NAME engine)

install(TARGETS spec_engine EXPORT SpecKernelsTargets
  DESTINATION lib COMPONENT Runtime INCLUDES DESTINATION include)
install(DIRECTORY include/spec DESTINATION include COMPONENT Runtime)
