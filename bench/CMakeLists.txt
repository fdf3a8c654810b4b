include(CudaHeaders)

add_custom_target(bench
  COMMAND ${CMAKE_COMMAND} -E env SOFTWARP_NVCC=${SOFTWARP_NVCC} CC=${CMAKE_C_COMPILER}
          python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/run.py --driver $<TARGET_FILE:softwarp_driver>
          --out ${CMAKE_CURRENT_BINARY_DIR}
  DEPENDS softwarp_driver softwarp USES_TERMINAL VERBATIM)

find_library(SOFTWARP_OPENBLAS openblas REQUIRED)
add_executable(bench_libraries libraries.cpp)
target_include_directories(bench_libraries SYSTEM PRIVATE ${SOFTWARP_KISSFFT_INCLUDE})
target_compile_options(bench_libraries PRIVATE -O3 $<$<CXX_COMPILER_ID:GNU>:-fcx-limited-range>)
target_link_libraries(bench_libraries PRIVATE cublas13 cusolver12 cufft12 cudart13 cusolver_headers cufft_headers ${SOFTWARP_OPENBLAS})
set_target_properties(bench_libraries PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_dependencies(bench bench_libraries)
