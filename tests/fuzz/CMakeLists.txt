# libFuzzer targets for the parsers, under ASan and UBSan:
#
#   cmake -GNinja -B build-fuzz -DCMAKE_CXX_COMPILER=clang++-19 -DSOFTWARP_FUZZ=ON
#   ninja -C build-fuzz fuzz_text
#   build-fuzz/bin/fuzz_text -max_total_time=300 -dict=tests/fuzz/text.dict CORPUS tests/cli/data
if(NOT SOFTWARP_FUZZ)
  return()
endif()

# softwarp_fuzzer(NAME [USES layer...] [SOURCES source...]) makes NAME.cpp into fuzz_NAME.
function(softwarp_fuzzer name)
  cmake_parse_arguments(arg "" "" "USES;SOURCES" ${ARGN})
  list(TRANSFORM arg_USES PREPEND softwarp_)
  add_executable(fuzz_${name} ${name}.cpp ${arg_SOURCES})
  target_link_libraries(fuzz_${name} PRIVATE ${arg_USES})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
endfunction()

softwarp_fuzzer(image USES image)
softwarp_fuzzer(text USES image)
softwarp_fuzzer(ptx USES lower)

# These need only a few of the command's files.
set(arguments text.cpp launch/arguments.cpp launch/array.cpp launch/element.cpp)
list(TRANSFORM arguments PREPEND ${PROJECT_SOURCE_DIR}/src/cli/)
add_library(softwarp_arguments STATIC ${arguments})
target_include_directories(softwarp_arguments PUBLIC $<TARGET_PROPERTY:softwarp_cli,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(softwarp_arguments PUBLIC softwarp_support)
softwarp_fuzzer(npy USES arguments)
softwarp_fuzzer(arguments USES arguments)
