include(DropIn)

find_path(SOFTWARP_BOOST_INCLUDE boost/random/detail/sobol_table.hpp REQUIRED)

softwarp_library(curand MAJORS 10 PREFIX curand UNSUPPORTED 103 HEADERS ${SOFTWARP_CURAND_INCLUDE}/curand.h)
target_include_directories(curand_routines SYSTEM PRIVATE ${SOFTWARP_BOOST_INCLUDE})
set_source_files_properties(pseudorandom.cpp PROPERTIES COMPILE_OPTIONS -O2)
