# Each program is named after the library that it calls.
foreach(library cublas13 cublasLt13 cufft12 curand10 cusolver12 cusparse12 nccl2 nvidia-ml1)
  string(REGEX REPLACE "[0-9]+$" "" name ${library})
  add_executable(${name}_program programs/${name}.cpp)
  target_compile_options(${name}_program PRIVATE -O0)
  target_link_libraries(${name}_program PRIVATE ${library} ${name}_headers cuda13_headers cudart13)
  set_target_properties(${name}_program PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endforeach()

softwarp_python_tests(libraries)

softwarp_unit_tests(several_devices LIBRARIES cublas_headers cufft_headers cublas13 cufft12 cudart13)
set_tests_properties(several_devices PROPERTIES ENVIRONMENT SOFTWARP_DEVICES=2)
