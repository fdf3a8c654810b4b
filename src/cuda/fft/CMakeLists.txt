include(DropIn)

find_path(SOFTWARP_KISSFFT_INCLUDE kissfft.hh PATH_SUFFIXES kissfft REQUIRED)

set(include ${SOFTWARP_CUFFT_INCLUDE})
softwarp_library(cufft MAJORS 11 12 PREFIX cufft UNSUPPORTED 16 HEADERS ${include}/cufft.h ${include}/cufftXt.h
                 NAMES cufftXtSetDistribution cufftSetCompatibilityMode)
target_include_directories(cufft_routines SYSTEM PRIVATE ${SOFTWARP_KISSFFT_INCLUDE})
# Without the limited range, each complex product is a call that looks for infinities.
set_source_files_properties(line.cpp PROPERTIES COMPILE_OPTIONS "-O3;$<$<CXX_COMPILER_ID:GNU>:-fcx-limited-range>")
