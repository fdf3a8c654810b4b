softwarp_layer(exec USES ir)
set_source_files_properties(routines/mma_rows.cpp PROPERTIES COMPILE_OPTIONS "-O3;${host_vector_flags}")
set_source_files_properties(tensor/fused_sums.cpp PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=fast")
set_source_files_properties(tensor/hopper_sums.cpp tensor/product.cpp
                            PROPERTIES COMPILE_OPTIONS "-O3;-fno-trapping-math")
set_source_files_properties(routines/copy_async.cpp PROPERTIES COMPILE_OPTIONS "-O3;${host_vector_flags}")
