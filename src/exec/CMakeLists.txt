softwarp_layer(exec USES ir)
set_source_files_properties(routines/mma_rows.cpp PROPERTIES COMPILE_OPTIONS "-O3;-mavx2;-mfma;-mf16c")
