include(CudaHeaders)

add_custom_target(bench
  COMMAND ${CMAKE_COMMAND} -E env SOFTWARP_NVCC=${SOFTWARP_NVCC} CC=${CMAKE_C_COMPILER}
          python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/run.py --driver $<TARGET_FILE:softwarp_driver>
          --out ${CMAKE_CURRENT_BINARY_DIR}
  DEPENDS softwarp_driver softwarp USES_TERMINAL VERBATIM)
