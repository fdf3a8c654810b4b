softwarp_layer(ir USES support)
set_source_files_properties(lane_functions.cpp PROPERTIES COMPILE_OPTIONS
  "-O3;-Wno-unknown-pragmas;-fno-math-errno;-fno-trapping-math;${host_wide_vector_flags}")
