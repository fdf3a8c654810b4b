cmake_minimum_required(VERSION 3.22)

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

project(Softwarp VERSION 0.1.0 LANGUAGES C CXX)

option(SOFTWARP_TESTS "Build the tests" ON)
option(SOFTWARP_WERROR "Treat compiler warnings as errors" OFF)
option(SOFTWARP_FUZZ "Build the fuzzers of tests/fuzz, and everything with sanitizers; needs clang" OFF)
set(SOFTWARP_SANITIZE "" CACHE STRING "Build everything with a sanitizer: thread or address")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/softwarp)

# Results must not depend on where the host compiler chooses to fuse a multiplication with an addition.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off $<$<BOOL:${SOFTWARP_WERROR}>:-Werror>)

if(SOFTWARP_SANITIZE)
  add_compile_options(-O1 -g1 -fno-omit-frame-pointer -fsanitize=${SOFTWARP_SANITIZE})
  add_link_options(-fsanitize=${SOFTWARP_SANITIZE})
endif()

if(SOFTWARP_FUZZ)
  add_compile_options(-O1 -gline-tables-only -D_GLIBCXX_ASSERTIONS -fsanitize=fuzzer-no-link,address,undefined
                      -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(Host)
include(Layers)
find_package(Threads REQUIRED)
find_package(fmt REQUIRED)

foreach(layer support image ptx ir lower exec interp jit check profile debug device cuda cli)
  add_subdirectory(src/${layer})
endforeach()
add_subdirectory(python)

include(Packaging)
if(SKBUILD)
  include(Wheel)
endif()

if(SOFTWARP_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(SOFTWARP_TESTS AND NOT CMAKE_CROSSCOMPILING)
  add_subdirectory(bench)
  add_subdirectory(examples)
endif()
