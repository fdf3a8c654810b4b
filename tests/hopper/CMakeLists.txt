# Clusters and asynchronous work, through the runtime. The instructions' results are tests/conformance's business.
softwarp_cuda_program(async_faults 90a)
softwarp_cuda_program(clusters 100a)
softwarp_python_tests(hopper)
