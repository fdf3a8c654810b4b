include(DropIn)

add_library(cublasLt_headers ALIAS cublas_headers)
softwarp_library(cublasLt MAJORS 12 13 PREFIX cublasLt UNSUPPORTED 15 HEADERS ${SOFTWARP_CUBLAS_INCLUDE}/cublasLt.h)
