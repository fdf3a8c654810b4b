# Fuzzers need a build of their own, in which every layer is instrumented:
#   cmake -B build/fuzz -DSOFTWARP_FUZZ=ON -DCMAKE_CXX_COMPILER=clang++-19 \
#     -DCMAKE_CXX_FLAGS="-fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all"
#   cmake --build build/fuzz --target ptx_fuzzer && build/fuzz/bin/ptx_fuzzer FOLDER_WITH_SOME_PTX
option(SOFTWARP_FUZZ "Build the libFuzzer targets" OFF)
if(SOFTWARP_FUZZ)
  add_executable(ptx_fuzzer ptx_fuzzer.cpp)
  target_link_libraries(ptx_fuzzer PRIVATE softwarp_lower)
  target_link_options(ptx_fuzzer PRIVATE -fsanitize=fuzzer)
endif()
