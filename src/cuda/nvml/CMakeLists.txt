include(DropIn)

add_library(nvidia-ml_headers ALIAS nvml_headers)
softwarp_library(nvidia-ml MAJORS 1 UNVERSIONED PREFIX nvml UNSUPPORTED 3 HEADERS ${SOFTWARP_NVML_INCLUDE}/nvml.h)
# With this, the header declares each version of a call under its own name.
target_compile_definitions(nvidia-ml_routines PRIVATE NVML_NO_UNVERSIONED_FUNC_DEFS)

add_executable(nvidia-smi smi/main.cpp)
target_compile_options(nvidia-smi PRIVATE -O1)
target_link_libraries(nvidia-smi PRIVATE nvidia-ml1 nvml_headers fmt::fmt)
set_target_properties(nvidia-smi PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/bin
                                            INSTALL_RPATH $ORIGIN/.. BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS nvidia-smi RUNTIME DESTINATION lib/softwarp/bin)
