# Cases whose results were recorded on NVIDIA Hopper GPUs, run through the driver API in each engine.
include(CudaHeaders)

file(GLOB programs CONFIGURE_DEPENDS programs/*.cu)
foreach(source ${programs})
  cmake_path(GET source STEM name)
  # A source whose first line is `// nvcc: FLAGS` gets those flags too.
  file(STRINGS ${source} flags LIMIT_COUNT 1 REGEX "^// nvcc: ")
  string(REPLACE "// nvcc: " "" flags "${flags}")
  if(NOT flags MATCHES "-arch=")
    string(APPEND flags " -arch=compute_80")
  endif()
  separate_arguments(flags)
  add_custom_command(
    OUTPUT ${name}.ptx
    COMMAND ${SOFTWARP_NVCC} -ptx -std=c++17 ${flags} ${source} -o ${name}.ptx
    DEPENDS ${source} programs/common.cuh programs/blackwell.cuh)
  list(APPEND modules ${name}.ptx)
endforeach()
add_custom_target(conformance_programs ALL DEPENDS ${modules})

# The suites that need another architecture than the default. Those without a recording compute their own references.
set(arch_of_hopper sm_90)
set(arch_of_hopper_rules sm_90)
set(arch_of_wgmma_pipelines sm_90)
set(arch_of_tensor_bits sm_90)
set(arch_of_tensor_bits_rest sm_90)
set(arch_of_blackwell_copies sm_100)
set(arch_of_sm100_instructions sm_100)
set(arch_of_sm100_tensor_memory sm_100)
set(arch_of_sm120_matrices sm_120)

file(GLOB suites CONFIGURE_DEPENDS suites/[a-z]*.py)
foreach(source ${suites})
  cmake_path(GET source STEM suite)
  if(NOT DEFINED arch_of_${suite})
    set(arch_of_${suite} sm_80)
  endif()
  foreach(engine interp jit)
    add_test(NAME conformance.${suite}.${engine}
             COMMAND ${CMAKE_CROSSCOMPILING_EMULATOR} python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/run.py --driver ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libcuda.so.1
                     ${suite})
    set_tests_properties(conformance.${suite}.${engine} PROPERTIES LABELS ${suite}
      ENVIRONMENT "SOFTWARP_ENGINE=${engine};SOFTWARP_ARCH=${arch_of_${suite}};SOFTWARP_CACHE=off;CONFORMANCE_PTX=${CMAKE_CURRENT_BINARY_DIR}")
  endforeach()
endforeach()
foreach(suite tensor_bits tensor_bits_rest)
  set_property(TEST conformance.${suite}.interp conformance.${suite}.jit APPEND PROPERTY ENVIRONMENT SOFTWARP_TENSOR_CORES=hopper)
endforeach()
