file(GLOB llvm_folders /usr/lib/llvm-19 /usr/lib/llvm-2[0-9])
find_package(LLVM REQUIRED CONFIG HINTS ${llvm_folders})

softwarp_layer(support LIBRARIES LLVMDemangle)
target_link_libraries(softwarp_support PUBLIC fmt::fmt Threads::Threads)
list(TRANSFORM LLVM_INCLUDE_DIRS PREPEND -isystem OUTPUT_VARIABLE llvm_includes)
set_source_files_properties(demangle.cpp PROPERTIES COMPILE_OPTIONS "${llvm_includes}")
