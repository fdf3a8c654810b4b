# The target cuda13_headers: NVIDIA's own headers, which define the ABI of the drop-in libraries.
find_path(SOFTWARP_CUDA13_INCLUDE cuda.h HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES include REQUIRED)
add_library(cuda13_headers INTERFACE)
target_include_directories(cuda13_headers SYSTEM INTERFACE ${SOFTWARP_CUDA13_INCLUDE})
