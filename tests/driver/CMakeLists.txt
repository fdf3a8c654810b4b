# These use only the public API, so the same program also runs on NVIDIA's libcuda.
softwarp_unit_tests(driver USES driver LIBRARIES ${CMAKE_DL_LIBS})
target_compile_definitions(driver_tests PRIVATE CUDA_ENABLE_DEPRECATED)
set_tests_properties(driver PROPERTIES TIMEOUT 300)
