# Probes of what a GPU refuses. Only kernels.cu needs machine code, for its counts of registers.
add_executable(rules_probes main.cpp modules.cpp)
foreach(source_and_code calls:compute_80 kernels:sm_80,compute_80)
  string(REPLACE ":" ";" parts ${source_and_code})
  list(POP_FRONT parts name code)
  add_custom_command(OUTPUT ${name}.o DEPENDS ${name}.cu DEPFILE ${name}.d
    COMMAND ${SOFTWARP_NVCC} -std=c++20 -w -Xcompiler=-fPIC -arch=compute_80 -code=${code} -MD -MF ${name}.d
            -c ${CMAKE_CURRENT_SOURCE_DIR}/${name}.cu -o ${name}.o)
  target_sources(rules_probes PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${name}.o)
endforeach()
target_compile_options(rules_probes PRIVATE -O0)
target_link_libraries(rules_probes PRIVATE cuda13_headers cudart13 softwarp_driver)
set_target_properties(rules_probes PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
softwarp_python_tests(rules)
