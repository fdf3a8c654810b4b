find_package(nlohmann_json REQUIRED)

# libbacktrace comes with GCC. Its header is copied, since the others in that folder are for GCC alone.
set(gcc_folders ${CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES})
find_library(SOFTWARP_BACKTRACE_LIBRARY libbacktrace.a HINTS ${gcc_folders} REQUIRED NO_CMAKE_FIND_ROOT_PATH)
find_file(SOFTWARP_BACKTRACE_HEADER backtrace.h HINTS ${gcc_folders} PATH_SUFFIXES include REQUIRED NO_CMAKE_FIND_ROOT_PATH)
configure_file(${SOFTWARP_BACKTRACE_HEADER} backtrace/backtrace.h COPYONLY)

softwarp_layer(check USES interp LIBRARIES nlohmann_json::nlohmann_json ${SOFTWARP_BACKTRACE_LIBRARY} ${CMAKE_DL_LIBS})
set_source_files_properties(host_stack.cpp PROPERTIES COMPILE_OPTIONS -isystem${CMAKE_CURRENT_BINARY_DIR}/backtrace)
# Unoptimised, the JSON library compiles in a fraction of the time.
set_source_files_properties(json.cpp sarif.cpp PROPERTIES COMPILE_OPTIONS -O0)
