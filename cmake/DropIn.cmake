include_guard(GLOBAL)

# softwarp_drop_in(NAME MAJOR HEADERS header... [NAMES name...] UNSUPPORTED code)
#
# Makes the target NAMEMAJOR, which builds libNAME.so.MAJOR over our driver, with NVIDIA's symbol version. Each function
# that the headers declare, and each of NAMES, gets a weak definition that names itself and returns `code`.
function(softwarp_drop_in name major)
  cmake_parse_arguments(arg "" "UNSUPPORTED" "HEADERS;NAMES" ${ARGN})
  set(target ${name}${major})
  set(generated ${CMAKE_CURRENT_BINARY_DIR}/${target})

  set(declaration "(CUDARTAPI|CUBLASWINAPI)[ \n]+(cu[A-Za-z0-9_]+) *\\(")
  foreach(header ${arg_HEADERS})
    file(READ ${header} text)
    string(REGEX MATCHALL "${declaration}" found "${text}")
    list(TRANSFORM found REPLACE "${declaration}" "\\2")
    list(APPEND arg_NAMES ${found})
  endforeach()
  list(REMOVE_DUPLICATES arg_NAMES)
  list(TRANSFORM arg_NAMES REPLACE ".+" "UNWRITTEN(\\0)\n")
  string(JOIN "" definitions ${arg_NAMES})
  file(CONFIGURE OUTPUT ${generated}/unwritten.inc CONTENT "${definitions}")
  file(CONFIGURE OUTPUT ${generated}/exports.map CONTENT "lib${name}.so.${major} { global: cu*; __cuda*; local: *; };\n")

  add_library(${target} SHARED ${PROJECT_SOURCE_DIR}/src/cuda/unwritten.cpp)
  target_include_directories(${target} PRIVATE ${generated})
  target_compile_definitions(${target} PRIVATE SOFTWARP_UNSUPPORTED=${arg_UNSUPPORTED})
  target_compile_options(${target} PRIVATE -O1)
  target_link_libraries(${target} PRIVATE softwarp_support)
  # Both major versions are loaded into one process, so each must bind to its own functions.
  target_link_options(${target} PRIVATE LINKER:--version-script=${generated}/exports.map LINKER:-Bsymbolic
                      LINKER:-z,nodelete)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} CXX_VISIBILITY_PRESET default INSTALL_RPATH $ORIGIN
                                             BUILD_WITH_INSTALL_RPATH ON)
  # Only the newer version gets the link libNAME.so.
  if(major EQUAL 13)
    set_target_properties(${target} PROPERTIES SOVERSION ${major})
  else()
    set_target_properties(${target} PROPERTIES SUFFIX .so.${major})
  endif()
  install(TARGETS ${target} LIBRARY DESTINATION lib/softwarp)
endfunction()
