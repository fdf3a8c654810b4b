file(GLOB llvm_folders /usr/lib/llvm-19 /usr/lib/llvm-2[0-9])
find_package(LLVM REQUIRED CONFIG HINTS ${llvm_folders})
if(LLVM_VERSION_MAJOR LESS 19)
  message(FATAL_ERROR "Softwarp needs LLVM 19 or newer, not ${LLVM_PACKAGE_VERSION}: install llvm-19-dev or set LLVM_DIR")
endif()
llvm_map_components_to_libnames(llvm_libraries orcjit scalaropts transformutils x86codegen x86desc x86info
                                aarch64codegen aarch64desc aarch64info)

softwarp_layer(jit USES exec LIBRARIES ${llvm_libraries})
target_include_directories(softwarp_jit SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_link_options(softwarp_jit INTERFACE
  LINKER:--build-id LINKER:--gc-sections LINKER:--as-needed)

# This code only describes other code, and LLVM's headers make it slow to optimise.
file(GLOB describers emit/*.cpp targets/*.cpp backend.cpp loader.cpp promote_cells.cpp sink_addresses.cpp widen_predicates.cpp)
set_source_files_properties(${describers} PROPERTIES COMPILE_OPTIONS "-O1")
