find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(DEBUGGER REQUIRED IMPORTED_TARGET libdw libelf libedit)

softwarp_layer(cli USES check profile debug image lower jit
               LIBRARIES CLI11::CLI11 nlohmann_json::nlohmann_json PkgConfig::DEBUGGER cuda13_headers ${CMAKE_DL_LIBS})
# Unoptimised, CLI11 and nlohmann/json compile in a fraction of the time.
set_source_files_properties(parser.cpp inspect/json.cpp debug/adapter.cpp PROPERTIES COMPILE_OPTIONS -O0)
set_source_files_properties(main.cpp PROPERTIES COMPILE_DEFINITIONS SOFTWARP_VERSION="${PROJECT_VERSION}")

get_target_property(sources softwarp_cli SOURCES)
list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/main.cpp)
set_target_properties(softwarp_cli PROPERTIES SOURCES "${sources}")
add_executable(softwarp main.cpp)
target_link_libraries(softwarp PRIVATE softwarp_cli)

configure_file(shared-runtime.cmake ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/shared-runtime.cmake COPYONLY)
