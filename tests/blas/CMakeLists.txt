softwarp_unit_tests(blas LIBRARIES cublas_headers cublas13 cudart13)
add_dependencies(blas_tests cudart12 cublas12 cublasLt12 cublasLt13)
