# softwarp_layer(NAME [USES layer...] [LIBRARIES library...])
#
# Makes the sources of the current folder into the static library softwarp_NAME. Its headers are reached through a link
# that only its users have on their include path, so that a dependency which is not declared fails to compile.
function(softwarp_layer name)
  cmake_parse_arguments(arg "" "" "USES;LIBRARIES" ${ARGN})
  set(include_root ${PROJECT_BINARY_DIR}/include/${name})
  file(MAKE_DIRECTORY ${include_root})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${include_root}/${name} SYMBOLIC)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.hpp)
  list(TRANSFORM arg_USES PREPEND softwarp_)
  add_library(softwarp_${name} STATIC ${sources})
  set_target_properties(softwarp_${name} PROPERTIES LINKER_LANGUAGE CXX)
  target_include_directories(softwarp_${name} PUBLIC ${include_root})
  target_link_libraries(softwarp_${name} PUBLIC ${arg_USES} PRIVATE ${arg_LIBRARIES})
endfunction()

# softwarp_unit_tests(NAME [USES layer...] [LIBRARIES library...])
#
# Makes the sources of the current folder into the GoogleTest program NAME_tests, which CTest knows as NAME and runs
# in that folder.
function(softwarp_unit_tests name)
  cmake_parse_arguments(arg "" "" "USES;LIBRARIES" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  list(TRANSFORM arg_USES PREPEND softwarp_)
  add_executable(${name}_tests ${sources})
  set_target_properties(${name}_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_compile_options(${name}_tests PRIVATE -O0)
  target_link_libraries(${name}_tests PRIVATE ${arg_USES} ${arg_LIBRARIES} GTest::gmock GTest::gtest_main)
  add_test(NAME ${name} COMMAND ${name}_tests --gtest_brief=1 WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES LABELS unit)
endfunction()

# softwarp_python_tests(NAME)
#
# Runs pytest in the current folder as the test NAME, with the python3 that is on the path at that time. The tests find
# the build tree in SOFTWARP_BUILD, the `softwarp` command on the path, and nvcc in SOFTWARP_NVCC.
function(softwarp_python_tests name)
  add_test(NAME ${name} COMMAND python3 -B -m pytest -q -p no:cacheprovider WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "SOFTWARP_BUILD=${PROJECT_BINARY_DIR};SOFTWARP_NVCC=${SOFTWARP_NVCC}"
    ENVIRONMENT_MODIFICATION "PATH=path_list_prepend:${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
endfunction()

# softwarp_cuda_program(NAME [TARGET] [SOURCE file] [FLAGS flag...])
#
# Makes NAME.cu or the source, for sm_80 or the target, such as 90a, into the program NAME in the current folder of the build tree.
# Without other flags for nvcc, it gets line information.
function(softwarp_cuda_program name)
  cmake_parse_arguments(arg "" SOURCE FLAGS ${ARGN})
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/${name}.cu)
  if(arg_SOURCE)
    set(source ${CMAKE_CURRENT_SOURCE_DIR}/${arg_SOURCE})
  endif()
  set(target compute_80)
  if(arg_UNPARSED_ARGUMENTS)
    set(target compute_${arg_UNPARSED_ARGUMENTS})
  endif()
  if(NOT arg_FLAGS)
    set(arg_FLAGS -lineinfo)
  endif()
  add_custom_command(OUTPUT ${name}.o DEPENDS ${source} DEPFILE ${name}.d
    COMMAND ${SOFTWARP_NVCC} -std=c++17 ${arg_FLAGS} -arch=${target} -code=${target} -Xcompiler=-fPIC,-g1 -MD -MF ${name}.d
            -c ${source} -o ${name}.o)
  add_executable(${name} ${name}.o)
  target_link_libraries(${name} PRIVATE cudart13)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} LINKER_LANGUAGE CXX)
endfunction()
