include(DropIn)

file(STRINGS ${SOFTWARP_CUDA13_INCLUDE}/driver_types.h errors REGEX "^[ ,]*cudaError[A-Za-z]+ *=")
list(TRANSFORM errors REPLACE "^[ ,]*([A-Za-z]+).*" "NAME(\\1)\n")
string(JOIN "" errors ${errors})
file(CONFIGURE OUTPUT error_names.inc CONTENT "${errors}")

# Both runtimes speak to the driver of CUDA 13, so its cuda.h comes first.
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/driver)
file(CREATE_LINK ${SOFTWARP_CUDA13_INCLUDE}/cuda.h ${CMAKE_CURRENT_BINARY_DIR}/driver/cuda.h SYMBOLIC)
include_directories(SYSTEM ${CMAKE_CURRENT_BINARY_DIR}/driver)
add_compile_definitions(CUDA_ENABLE_DEPRECATED)

# What is the same in both versions is compiled once.
file(GLOB common CONFIGURE_DEPENDS *.cpp)
add_library(cudart_common OBJECT ${common})
target_include_directories(cudart_common PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_options(cudart_common PRIVATE -O1)
target_link_libraries(cudart_common PRIVATE cuda13_headers softwarp_support)
set_target_properties(cudart_common PROPERTIES CXX_VISIBILITY_PRESET default)

set(undeclared cudaSignalExternalSemaphoresAsync_ptsz cudaWaitExternalSemaphoresAsync_ptsz __cudaRegisterHostVar
               __cudaRegisterUnifiedTable)
set(undeclared13 __cudaGetProcAddress)
set(undeclared12 cudaSignalExternalSemaphoresAsync_v2 cudaSignalExternalSemaphoresAsync_v2_ptsz
                 cudaWaitExternalSemaphoresAsync_v2 cudaWaitExternalSemaphoresAsync_v2_ptsz)
file(GLOB versioned CONFIGURE_DEPENDS versioned/*.cpp)
set(age12 OLD)
foreach(major 12 13)
  set(headers cuda_runtime_api.h cuda_gl_interop.h cuda_egl_interop.h cuda_vdpau_interop.h)
  list(TRANSFORM headers PREPEND ${SOFTWARP_CUDA${major}_INCLUDE}/)
  softwarp_drop_in(cudart ${major} HEADERS ${headers} NAMES ${undeclared} ${undeclared${major}} UNSUPPORTED 801 ${age${major}})
  target_sources(cudart${major} PRIVATE ${versioned})
  target_link_libraries(cudart${major} PRIVATE cudart_common cuda${major}_headers softwarp_driver)
endforeach()
