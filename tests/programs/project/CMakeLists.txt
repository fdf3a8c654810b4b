# An ordinary CUDA project with relocatable device code. It says nothing about Softwarp or the runtime library.
cmake_minimum_required(VERSION 3.24)
project(Shapes LANGUAGES CXX CUDA)

set(CMAKE_CUDA_ARCHITECTURES native)
set(CMAKE_CUDA_SEPARABLE_COMPILATION ON)
add_library(shapes STATIC shapes.cu)
add_executable(measure measure.cu)
target_link_libraries(measure PRIVATE shapes)
