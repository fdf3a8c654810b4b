include(DropIn)

set(include ${SOFTWARP_CUBLAS_INCLUDE})
softwarp_library(cublas MAJORS 12 13 PREFIX cublas UNSUPPORTED 15
                 HEADERS ${include}/cublas_api.h ${include}/cublas.h ${include}/cublasXt.h)
