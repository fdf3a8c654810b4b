softwarp_layer(interp USES exec)
set_source_files_properties(accesses.cpp chain.cpp handlers.cpp run.cpp PROPERTIES COMPILE_OPTIONS
  "-O3;-Wno-unknown-pragmas;-fno-math-errno;-fno-strict-aliasing;${host_wide_vector_flags}")
