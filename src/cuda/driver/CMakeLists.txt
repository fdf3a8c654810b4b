include(Generate.cmake)
softwarp_generate_driver_tables(${SOFTWARP_CUDA13_INCLUDE} ${CMAKE_CURRENT_BINARY_DIR})

file(GLOB sources CONFIGURE_DEPENDS *.cpp *.hpp)
add_library(softwarp_driver SHARED ${sources})
set_target_properties(softwarp_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                      LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_include_directories(softwarp_driver PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
# With these, cuda.h declares each version of a call under its own name, and exports it.
target_compile_definitions(softwarp_driver PRIVATE __CUDA_API_VERSION_INTERNAL __CUDA_API_PUSH_VISIBILITY_DEFAULT)
target_link_libraries(softwarp_driver PRIVATE softwarp_device ${CMAKE_DL_LIBS} INTERFACE cuda13_headers)
target_link_options(softwarp_driver PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map,--exclude-libs=ALL,-Bsymbolic,--gc-sections
  LINKER:-z,nodelete,--wrap=__cxa_atexit)
install(TARGETS softwarp_driver LIBRARY DESTINATION lib/softwarp)
# Clang leaves a sanitizer's runtime to the program.
if(NOT SOFTWARP_SANITIZE AND NOT SOFTWARP_FUZZ)
  target_link_options(softwarp_driver PRIVATE LINKER:-z,defs)
endif()
