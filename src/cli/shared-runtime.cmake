# The toolchain file that `softwarp run` gives CMake when the user names none. It makes CUDA programs link the shared
# runtime, which Softwarp can stand in for, and names the native architecture.
set(CMAKE_CUDA_RUNTIME_LIBRARY Shared CACHE STRING "The CUDA runtime to link")
set(CUDA_USE_STATIC_CUDA_RUNTIME OFF CACHE BOOL "Whether FindCUDA links the static CUDA runtime")

# FindCUDAToolkit finds the shared runtime first, so CUDA::cudart_static can be given the same file.
function(_softwarp_share_static_runtime variable access value)
  if(value)
    set(CUDA_cudart_static_LIBRARY "${value}" CACHE FILEPATH "The shared CUDA runtime, in place of the static one")
  endif()
endfunction()
variable_watch(CUDA_cudart_LIBRARY _softwarp_share_static_runtime)

# CMake finds the "native" architecture with a program that it links statically whatever is set above.
string(REGEX MATCH "[0-9]+" CMAKE_CUDA_ARCHITECTURES_NATIVE "$ENV{SOFTWARP_ARCH} 80")
