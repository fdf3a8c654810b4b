# CUDA C++ programs that check themselves. nvcc builds them for CUDA 13 and clang for CUDA 12, whose wheels have no nvcc.
find_program(SOFTWARP_CLANG NAMES clang++-19 clang++-20 clang++-21)
cmake_path(REPLACE_FILENAME SOFTWARP_NVCC fatbinary OUTPUT_VARIABLE fatbinary)

function(compile_with_nvcc source object)
  add_custom_command(OUTPUT ${object} DEPENDS ${source} DEPFILE ${object}.d
    COMMAND ${SOFTWARP_NVCC} -std=c++17 -Wno-deprecated-declarations -Xcompiler=-fPIC ${ARGN} -MD -MF ${object}.d
            -c ${source} -o ${object})
endfunction()

# clang 19 cannot drive CUDA 13's fatbinary, so its two passes are run by hand. It includes a header of cuRAND that it
# does not need.
file(CONFIGURE OUTPUT empty/curand_mtgp32_kernel.h CONTENT "")
function(compile_with_clang source object)
  set(clang ${SOFTWARP_CLANG} -std=c++17 -w -fPIC --cuda-path=${SOFTWARP_CUDA12_INCLUDE}/.. --cuda-gpu-arch=sm_75
            -isystem ${SOFTWARP_CUDA12_INCLUDE} -idirafter empty ${ARGN} ${source})
  add_custom_command(OUTPUT ${object} DEPENDS ${source} DEPFILE ${object}.d
    COMMAND ${clang} --cuda-device-only -O1 -S -o ${object}.ptx
    COMMAND ${fatbinary} --create=${object}.fatbin --image3=kind=ptx,sm=75,file=${object}.ptx
    COMMAND ${clang} --cuda-host-only -Xclang -fcuda-include-gpubinary -Xclang ${object}.fatbin -MD -MF ${object}.d
            -c -o ${object})
endfunction()

foreach(major 12 13)
  add_library(check${major} STATIC check.cpp)
  target_compile_options(check${major} PRIVATE -O0)
  target_link_libraries(check${major} PUBLIC cuda${major}_headers cudart${major})
endforeach()

function(add_program name compiler major)
  cmake_parse_arguments(arg "" "" "SOURCES;FLAGS" ${ARGN})
  set(target ${name}_${compiler})
  add_executable(${target})
  foreach(source ${arg_SOURCES})
    cmake_path(GET source STEM stem)
    set(object ${CMAKE_CURRENT_BINARY_DIR}/${stem}.${compiler}.o)
    cmake_path(ABSOLUTE_PATH source)
    cmake_language(CALL compile_with_${compiler} ${source} ${object} ${arg_FLAGS})
    target_sources(${target} PRIVATE ${object})
  endforeach()
  target_link_libraries(${target} PRIVATE check${major})
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} LINKER_LANGUAGE CXX)
  add_test(NAME programs.${target} COMMAND softwarp run --devices 2 -- $<TARGET_FILE:${target}>)
endfunction()

file(GLOB api CONFIGURE_DEPENDS api/*.cu)
add_program(api nvcc 13 SOURCES ${api})
add_program(per_thread nvcc 13 SOURCES per_thread.cu FLAGS --default-stream per-thread)
add_program(algorithms nvcc 13 SOURCES algorithms.cu groups.cu FLAGS -arch=compute_80 -code=compute_80)
if(SOFTWARP_CLANG)
  add_program(api clang 12 SOURCES ${api})
  add_program(per_thread clang 12 SOURCES per_thread.cu
              FLAGS -DCUDA_API_PER_THREAD_DEFAULT_STREAM -Xclang=-fgpu-default-stream=per-thread)
  add_program(no_toolkit clang 12 SOURCES no_toolkit.cu FLAGS --cuda-path=empty -nocudainc -nocudalib)
else()
  message(WARNING "Without clang 19 or newer, the runtime of CUDA 12 is not tested")
endif()

add_test(NAME programs.cmake_project
  COMMAND softwarp run -- ${CMAKE_CTEST_COMMAND} --build-and-test ${CMAKE_CURRENT_SOURCE_DIR}/project project
          --build-generator ${CMAKE_GENERATOR} --build-options -DCMAKE_CUDA_COMPILER=${SOFTWARP_NVCC}
          --test-command measure)

# With PTX alone, nvcc links NVIDIA's device runtime in as well.
add_test(NAME programs.relocatable_ptx
  COMMAND softwarp run -- ${SOFTWARP_NVCC} -rdc=true -arch=compute_80 -code=compute_80 -o relocatable_ptx --run
          ${CMAKE_CURRENT_SOURCE_DIR}/project/shapes.cu ${CMAKE_CURRENT_SOURCE_DIR}/project/measure.cu)

find_library(SOFTWARP_NVRTC nvrtc PATHS ${SOFTWARP_CUDA13_INCLUDE}/../lib64 NO_DEFAULT_PATH)
if(SOFTWARP_NVRTC)
  add_executable(nvrtc_cubin nvrtc_cubin.cpp)
  target_link_libraries(nvrtc_cubin PRIVATE check13 ${SOFTWARP_NVRTC})
  set_target_properties(nvrtc_cubin PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_test(NAME programs.nvrtc_cubin COMMAND softwarp run -- $<TARGET_FILE:nvrtc_cubin>)
endif()
