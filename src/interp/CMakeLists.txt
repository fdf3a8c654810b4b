softwarp_layer(interp USES exec)
set_source_files_properties(accesses.cpp handlers.cpp PROPERTIES COMPILE_OPTIONS
  "-O3;-fno-strict-aliasing;-mprefer-vector-width=512")
