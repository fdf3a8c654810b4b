# The examples hold PTX alone, which both Softwarp and a GPU's driver compile when they run.
include(CudaHeaders)

file(GLOB sources CONFIGURE_DEPENDS */*.cu)
foreach(source ${sources})
  cmake_path(GET source STEM name)
  add_custom_command(OUTPUT ${name}.o DEPENDS ${source} DEPFILE ${name}.d
    COMMAND ${SOFTWARP_NVCC} -std=c++17 -O1 -lineinfo -arch=compute_80 -code=compute_80 -MD -MF ${name}.d
            -c ${source} -o ${name}.o)
  add_executable(example_${name} ${CMAKE_CURRENT_BINARY_DIR}/${name}.o)
  target_link_libraries(example_${name} PRIVATE cudart13)
  set_target_properties(example_${name} PROPERTIES OUTPUT_NAME ${name} LINKER_LANGUAGE CXX
                                                   RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_test(NAME examples.${name} COMMAND softwarp run -- $<TARGET_FILE:example_${name}> --small)
endforeach()

add_custom_target(demo
  COMMAND softwarp run -- $<TARGET_FILE:example_mpm> mpm.ppm
  COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/mpm/make_gif.py mpm.ppm ${PROJECT_BINARY_DIR}/mpm.gif
  USES_TERMINAL VERBATIM)
