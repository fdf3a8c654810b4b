include(DropIn)

softwarp_library(cusparse MAJORS 12 PREFIX cusparse UNSUPPORTED 10 HEADERS ${SOFTWARP_CUSPARSE_INCLUDE}/cusparse.h)
target_compile_definitions(cusparse_routines PRIVATE DISABLE_CUSPARSE_DEPRECATED)
set_source_files_properties(products.cpp PROPERTIES COMPILE_OPTIONS -O2)
