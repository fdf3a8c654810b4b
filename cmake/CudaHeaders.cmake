# NVIDIA's own headers define the ABI of the drop-in libraries. They come from an installed toolkit or, failing that,
# from NVIDIA's wheels, which pip downloads once for all build trees. This file gives:
#
#   cuda13_headers, cuda12_headers, cublas_headers... interface targets
#   SOFTWARP_{CUDA13,CUDA12,CUBLAS...}_INCLUDE        their folders; set one to use other headers
#   SOFTWARP_NVCC                                     an nvcc 13, for the tests and examples
include_guard(GLOBAL)

set(cuda13_wheels nvidia-cuda-runtime==13.0.96 nvidia-cuda-crt==13.0.88 nvidia-cuda-cccl==13.0.85
                  nvidia-cuda-profiler-api==13.0.85)
set(cuda12_wheels nvidia-cuda-runtime-cu12==12.9.79 nvidia-cuda-nvcc-cu12==12.9.86 nvidia-cuda-cccl-cu12==12.9.27)
set(nvcc_wheels ${cuda13_wheels} nvidia-cuda-nvcc==13.0.88 nvidia-nvvm==13.0.88)
set(cublas_wheels nvidia-cublas==13.1.0.3)
set(cufft_wheels nvidia-cufft==12.0.0.61)
set(curand_wheels nvidia-curand==10.4.0.35)
set(cusolver_wheels nvidia-cusolver==12.0.4.66)
set(cusparse_wheels nvidia-cusparse==12.6.3.3)
set(nccl_wheels nvidia-nccl-cu13==2.28.3)
set(nvml_wheels nvidia-nvml-dev==13.0.87)
set(nvtx_wheels nvidia-nvtx==13.0.85)

# Merges the FOLDERS of the WHEELS into one tree that is laid out like a toolkit, and puts its path into `result`.
function(softwarp_fetch_wheels result what)
  cmake_parse_arguments(arg "" "" "WHEELS;FOLDERS" ${ARGN})
  set(cache $ENV{XDG_CACHE_HOME})
  if(NOT cache)
    set(cache $ENV{HOME}/.cache)
  endif()
  string(SHA1 key "${arg_WHEELS};${arg_FOLDERS}")
  string(SUBSTRING ${key} 0 12 key)
  set(root ${cache}/softwarp-build/${key})
  set(${result} ${root} PARENT_SCOPE)
  file(LOCK ${root}.lock GUARD FUNCTION)
  if(EXISTS ${root})
    return()
  endif()

  list(JOIN arg_WHEELS " " wheels)
  message(STATUS "No installed toolkit has ${what}: downloading NVIDIA's ${wheels} into ${root}")
  find_package(Python3 REQUIRED COMPONENTS Interpreter)
  set(scratch ${root}.partial)
  file(REMOVE_RECURSE ${scratch})
  execute_process(
    COMMAND ${Python3_EXECUTABLE} -m pip install --quiet --no-deps --no-compile --only-binary=:all: --target ${scratch}
            ${arg_WHEELS}
    RESULT_VARIABLE failed ERROR_VARIABLE errors)
  if(failed)
    message(FATAL_ERROR "pip could not download ${what}. Install them, or set the SOFTWARP_* variable that "
                        "cmake/CudaHeaders.cmake names for them.\n${errors}")
  endif()
  foreach(folder ${arg_FOLDERS})
    file(GLOB parts ${scratch}/nvidia/*/${folder})
    file(COPY ${parts} DESTINATION ${scratch}/merged)
  endforeach()
  file(RENAME ${scratch}/merged ${root})
  file(REMOVE_RECURSE ${scratch})
endfunction()

# Makes the target NAME_headers from the first folder whose HEADER has a line that matches VERSION.
function(softwarp_find_headers name header version what)
  string(TOUPPER SOFTWARP_${name}_INCLUDE variable)
  if(NOT EXISTS ${${variable}}/${header})
    set(found "")
    file(GLOB toolkits /usr/local/cuda*)
    foreach(toolkit $ENV{CUDA_HOME} $ENV{CUDA_PATH} ${toolkits} /opt/cuda /usr)
      if(NOT found AND EXISTS ${toolkit}/include/${header})
        file(STRINGS ${toolkit}/include/${header} matches REGEX "${version}")
        if(matches)
          set(found ${toolkit})
        endif()
      endif()
    endforeach()
    if(NOT found)
      softwarp_fetch_wheels(found "${what}" WHEELS ${${name}_wheels} FOLDERS include ${ARGN})
    endif()
    set(${variable} ${found}/include CACHE PATH "The folder of ${what}" FORCE)
  endif()
  add_library(${name}_headers INTERFACE)
  target_include_directories(${name}_headers SYSTEM INTERFACE ${${variable}})
endfunction()

softwarp_find_headers(cuda13 cuda_runtime_api.h "define CUDART_VERSION +13" "the headers of CUDA 13")
# clang, which builds the test programs for CUDA 12, also wants the toolkit's bin/ and nvvm/.
softwarp_find_headers(cuda12 cuda_runtime_api.h "define CUDART_VERSION +1209" "the headers of CUDA 12.9" bin nvvm)
softwarp_find_headers(cublas cublas_api.h "define CUBLAS_VER_MAJOR 13" "the headers of cuBLAS 13")
softwarp_find_headers(cufft cufft.h "define CUFFT_VER_MAJOR 12" "the headers of cuFFT 12")
softwarp_find_headers(curand curand.h "define CURAND_VER_MAJOR 10" "the headers of cuRAND 10")
softwarp_find_headers(cusolver cusolver_common.h "define CUSOLVER_VER_MAJOR 12" "the headers of cuSOLVER 12")
softwarp_find_headers(cusparse cusparse.h "define CUSPARSE_VER_MINOR 6" "the headers of cuSPARSE 12.6")
softwarp_find_headers(nccl nccl.h "define NCCL_MINOR 28" "the header of NCCL 2.28")
softwarp_find_headers(nvml nvml.h "define NVML_API_VERSION +13" "the header of NVML 13")
foreach(library cublas cufft curand cusolver cusparse nccl)
  target_include_directories(${library}_headers SYSTEM INTERFACE ${SOFTWARP_CUDA13_INCLUDE} ${SOFTWARP_CUDA13_INCLUDE}/cccl)
endforeach()
target_link_libraries(cusolver_headers INTERFACE cublas_headers)

if(SOFTWARP_TESTS)
  softwarp_find_headers(nvtx nvtx3/nvToolsExtMem.h "define NVTX_EXT_COMPATID_MEM" "the headers of NVTX")
  find_program(SOFTWARP_NVCC nvcc PATHS ${SOFTWARP_CUDA13_INCLUDE}/../bin NO_DEFAULT_PATH DOC "An nvcc of CUDA 13")
  if(NOT SOFTWARP_NVCC)
    softwarp_fetch_wheels(toolkit "nvcc 13 and its tools" WHEELS ${nvcc_wheels} FOLDERS bin include lib nvvm)
    # Wheels cannot hold the links that nvcc and the linker expect.
    file(CREATE_LINK lib ${toolkit}/lib64 SYMBOLIC)
    file(CREATE_LINK libcudart.so.13 ${toolkit}/lib/libcudart.so SYMBOLIC)
    set(SOFTWARP_NVCC ${toolkit}/bin/nvcc CACHE FILEPATH "An nvcc of CUDA 13" FORCE)
  endif()
endif()
