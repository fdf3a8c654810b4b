find_package(GTest REQUIRED)

file(GLOB groups CONFIGURE_DEPENDS */CMakeLists.txt)
# The others run programs that nvcc builds, or that start further processes.
if(CMAKE_CROSSCOMPILING)
  list(FILTER groups INCLUDE REGEX "/(blas|conformance|device|differential|driver|image|ir|jit|lower|precision|ptx)/[^/]*$")
endif()
foreach(group ${groups})
  cmake_path(GET group PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
