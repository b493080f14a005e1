# spec_add_kernel_library(<name> SOURCE <file.mlir>
#                         [TARGETS <names>...] [DEPTHS <numbers>...]
#                         [ROWS <numbers>...] [OPTIONS <flags>...]
#                         [OUTPUT_DIRECTORY <folder>])
#
# Has spec-compile build lib<name>.so and lib<name>.h, by default in the current
# binary folder. Whatever links <name> can include that header, and links the
# runtime. A program loads the library by its path, which is the property
# SPEC_LIBRARY_FILE of <name>.

cmake_policy(PUSH)
cmake_policy(VERSION 3.20)

function(spec_add_kernel_library name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG
    "" "SOURCE;OUTPUT_DIRECTORY" "TARGETS;DEPTHS;ROWS;OPTIONS")
  set(caller "spec_add_kernel_library(${name})")
  if(name STREQUAL "SOURCE" OR NOT name MATCHES "^[A-Za-z0-9_+-]+$")
    message(FATAL_ERROR "${caller}: the first argument must name the library, "
      "in letters, digits, _, + and -")
  elseif(DEFINED ARG_UNPARSED_ARGUMENTS)
    list(GET ARG_UNPARSED_ARGUMENTS 0 unknown)
    message(FATAL_ERROR "${caller}: unknown argument '${unknown}'")
  elseif(DEFINED ARG_KEYWORDS_MISSING_VALUES)
    list(GET ARG_KEYWORDS_MISSING_VALUES 0 keyword)
    message(FATAL_ERROR "${caller}: ${keyword} has no value")
  elseif(NOT DEFINED ARG_SOURCE)
    message(FATAL_ERROR "${caller}: name a .mlir file with SOURCE")
  endif()
  foreach(keyword DEPTHS ROWS)
    foreach(number IN LISTS ARG_${keyword})
      if(NOT number MATCHES "^[0-9]+$")
        message(FATAL_ERROR "${caller}: ${keyword} takes numbers, not '${number}'")
      endif()
    endforeach()
  endforeach()
  if(CMAKE_CROSSCOMPILING AND (NOT ARG_TARGETS OR "cpu" IN_LIST ARG_TARGETS))
    message(FATAL_ERROR "${caller}: 'cpu' is the building machine's, so a cross "
      "build must name its TARGETS, such as aarch64")
  endif()

  # A generated source is given by its whole path, and need not exist yet.
  cmake_path(ABSOLUTE_PATH ARG_SOURCE NORMALIZE OUTPUT_VARIABLE source)
  get_source_file_property(is_generated "${source}" GENERATED)
  if(NOT is_generated AND (NOT EXISTS "${source}" OR IS_DIRECTORY "${source}"))
    message(FATAL_ERROR "${caller}: there is no file '${source}'")
  endif()

  # Only spec-compile knows its targets and limits, so it checks those.
  set(flags)
  set(keywords TARGETS DEPTHS ROWS)
  set(options --target --depths --rows)
  foreach(keyword option IN ZIP_LISTS keywords options)
    if(DEFINED ARG_${keyword})
      list(JOIN ARG_${keyword} "," values)
      list(APPEND flags "${option}=${values}")
    endif()
  endforeach()

  get_filename_component(folder "${ARG_OUTPUT_DIRECTORY}" ABSOLUTE
    BASE_DIR "${CMAKE_CURRENT_BINARY_DIR}")
  set(library "${folder}/lib${name}.so")
  set(header "${folder}/lib${name}.h")
  add_custom_command(OUTPUT "${library}" "${header}"
    COMMAND "${CMAKE_COMMAND}" -E make_directory "${folder}"
    COMMAND SpecKernels::spec-compile "${source}" ${flags} ${ARG_OPTIONS}
            -o "${library}"
    DEPENDS SpecKernels::spec-compile "${source}"
    COMMENT "Compiling kernel library lib${name}.so"
    VERBATIM)

  # Its sources make this a target of the build, which its users wait for.
  add_library(${name} INTERFACE "${library}" "${header}")
  target_include_directories(${name} INTERFACE "$<BUILD_INTERFACE:${folder}>")
  target_link_libraries(${name} INTERFACE SpecKernels::runtime)
  set_target_properties(${name} PROPERTIES SPEC_LIBRARY_FILE "${library}")
endfunction()

cmake_policy(POP)
