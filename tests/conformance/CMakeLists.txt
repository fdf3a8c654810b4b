# Cases whose results were recorded on NVIDIA Hopper GPUs, run through the driver API in each engine.
include(CudaHeaders)

file(GLOB programs CONFIGURE_DEPENDS programs/*.cu)
foreach(source ${programs})
  cmake_path(GET source STEM name)
  # A source whose first line is `// nvcc: FLAGS` gets those flags too.
  file(STRINGS ${source} flags LIMIT_COUNT 1 REGEX "^// nvcc: ")
  string(REPLACE "// nvcc: " "" flags "${flags}")
  separate_arguments(flags)
  add_custom_command(
    OUTPUT ${name}.ptx
    COMMAND ${SOFTWARP_NVCC} -ptx -arch=compute_80 -std=c++17 ${flags} ${source} -o ${name}.ptx
    DEPENDS ${source} programs/common.cuh)
  list(APPEND modules ${name}.ptx)
endforeach()
add_custom_target(conformance_programs ALL DEPENDS ${modules})

file(GLOB recordings CONFIGURE_DEPENDS expected/*.npz)
foreach(recording ${recordings})
  cmake_path(GET recording STEM suite)
  foreach(engine interp jit)
    add_test(NAME conformance.${suite}.${engine}
             COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/run.py --driver ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libcuda.so.1
                     ${suite})
    set_tests_properties(conformance.${suite}.${engine} PROPERTIES
      ENVIRONMENT "SOFTWARP_ENGINE=${engine};SOFTWARP_CACHE=off;CONFORMANCE_PTX=${CMAKE_CURRENT_BINARY_DIR}")
  endforeach()
endforeach()
