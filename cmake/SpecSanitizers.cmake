# Instruments every target. scripts/sanitize.sh makes such a build and tests it.

set(SPEC_SANITIZE "" CACHE STRING
  "Sanitizers, as for -fsanitize: address,undefined or thread")
if(NOT SPEC_SANITIZE)
  return()
endif()
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  message(FATAL_ERROR "SPEC_SANITIZE needs Clang. Set CC and CXX.")
endif()

add_compile_options(-fsanitize=${SPEC_SANITIZE} -fno-sanitize-recover=all
  -O1 -gline-tables-only -fno-omit-frame-pointer -UNDEBUG)
add_link_options(-fsanitize=${SPEC_SANITIZE})
# The simulator defines the driver's functions with enums and handles of its own,
# so a call through CUDA's declarations has the same ABI and another type.
add_compile_options(
  $<$<STREQUAL:$<TARGET_PROPERTY:NAME>,spec_simulator>:-fno-sanitize=function>)
if(NOT SPEC_SANITIZE MATCHES "address")
  return()
endif()

# Python is not instrumented, so it needs a runtime that it can preload.
execute_process(
  COMMAND ${CMAKE_CXX_COMPILER}
          -print-file-name=libclang_rt.asan-${CMAKE_SYSTEM_PROCESSOR}.so
  OUTPUT_VARIABLE asan_library OUTPUT_STRIP_TRAILING_WHITESPACE)
set(SPEC_ASAN_LIBRARY ${asan_library} CACHE INTERNAL "What to preload")
if(NOT EXISTS ${SPEC_ASAN_LIBRARY})
  message(FATAL_ERROR
    "SPEC_SANITIZE needs Clang's runtimes. Install libclang-rt-22-dev.")
endif()
get_filename_component(asan_folder ${SPEC_ASAN_LIBRARY} DIRECTORY)
add_link_options(-shared-libasan LINKER:-rpath,${asan_folder})

# LLVM's libraries are not instrumented. They would never unpoison what our
# copies of their allocators poison, nor tell ASan how full a container is.
# libFuzzer, and tests that preload a library, put another before ASan's.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/asan_options.c CONTENT [[
const char *__asan_default_options(void) {
  return "allow_user_poisoning=0:detect_container_overflow=0:"
         "verify_asan_link_order=0";
}
]])
add_library(SpecAsanOptions OBJECT ${PROJECT_BINARY_DIR}/asan_options.c)
link_libraries(
  $<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:$<TARGET_OBJECTS:SpecAsanOptions>>)

# Counting edges costs little, and lets the fuzz targets share this build.
add_compile_options(-fsanitize-coverage=inline-8bit-counters,pc-table)
