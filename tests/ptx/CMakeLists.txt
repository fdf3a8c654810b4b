softwarp_unit_tests(ptx USES ptx LIBRARIES fmt::fmt)
cmake_path(REPLACE_FILENAME SOFTWARP_NVCC ptxas OUTPUT_VARIABLE ptxas)
set_source_files_properties(ptxas_test.cpp PROPERTIES COMPILE_DEFINITIONS SOFTWARP_PTXAS="${ptxas}")
