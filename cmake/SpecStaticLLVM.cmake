# Links MLIR, LLVM and LLD from their static archives.
#
# The archives are named by file. As targets they would bring the shared libLLVM,
# and libraries such as Z3 that no tool calls.

# Sets <result> to the files of those targets that are static libraries.
function(spec_find_archives result)
  set(archives)
  foreach(target IN LISTS ARGN)
    if(NOT TARGET ${target})
      continue()
    endif()
    get_target_property(type ${target} TYPE)
    if(type STREQUAL "STATIC_LIBRARY")
      get_target_property(archive ${target} LOCATION)
      # Debian lists some that are in other packages, such as Polly.
      if(EXISTS ${archive})
        list(APPEND archives ${archive})
      endif()
    endif()
  endforeach()
  set(${result} ${archives} PARENT_SCOPE)
endfunction()

# Appends a library that LLVM was built with to the list <result>.
function(spec_find_compressor result library package)
  find_library(SPEC_STATIC_${library} lib${library}.a)
  if(NOT SPEC_STATIC_${library})
    message(FATAL_ERROR
      "SPEC_SELF_CONTAINED needs lib${library}.a. Install ${package}, or set "
      "SPEC_STATIC_${library} to that file.")
  endif()
  set(${result} ${${result}} ${SPEC_STATIC_${library}} PARENT_SCOPE)
endfunction()

spec_find_archives(archives MLIRIR)
if(NOT archives)
  message(FATAL_ERROR
    "SPEC_SELF_CONTAINED needs static archives, which the MLIR in ${MLIR_DIR} "
    "lacks. Set it to OFF to link MLIR's shared libraries.")
endif()

get_property(mlir_libraries GLOBAL PROPERTY MLIR_ALL_LIBS)
spec_find_archives(archives ${mlir_libraries} ${LLVM_AVAILABLE_LIBS})
if(LLVM_ENABLE_ZLIB)
  spec_find_compressor(archives z zlib1g-dev)
endif()
if(LLVM_ENABLE_ZSTD)
  spec_find_compressor(archives zstd libzstd-dev)
endif()
target_link_libraries(SpecStaticLLVM INTERFACE
  -Wl,--start-group ${archives} -Wl,--end-group Threads::Threads ${CMAKE_DL_LIBS})

# spec_link_llvm_statically(<target> [BACK_ENDS <names>...])
function(spec_link_llvm_statically target)
  cmake_parse_arguments(ARG "" "" "BACK_ENDS" ${ARGN})
  set_target_properties(${target} PROPERTIES SPEC_STATIC_LLVM ON)
  target_sources(${target} PRIVATE $<TARGET_OBJECTS:SpecStandIns>)

  # Nothing would pull these in, since OmittedParts.cpp defines their entry points.
  foreach(name IN LISTS ARG_BACK_ENDS)
    spec_find_archives(archives LLVM${name}CodeGen LLVM${name}Desc LLVM${name}Info)
    target_link_libraries(${target} PRIVATE
      -Wl,--whole-archive ${archives} -Wl,--no-whole-archive)
  endforeach()

  # LLD is at hand, and quick. The system's libstdc++ may be too old for LLVM.
  target_link_options(${target} PRIVATE
    -B$<TARGET_FILE_DIR:lld> -fuse-ld=lld -static-libstdc++
    LINKER:--gc-sections,--no-undefined,--as-needed,-O2)
endfunction()
