softwarp_cuda_program(optimised SOURCE kernels.cu)
softwarp_cuda_program(with_variables SOURCE kernels.cu FLAGS -G)
softwarp_python_tests(debug)
