include(DropIn)

set(headers cusolver_common.h cusolverDn.h cusolverSp.h cusolverSp_LOWLEVEL_PREVIEW.h cusolverRf.h)
list(TRANSFORM headers PREPEND ${SOFTWARP_CUSOLVER_INCLUDE}/)
# The first forms of the generic routines, which CUDA 13 has dropped.
set(dropped Potrf Geqrf Getrf Syevd Syevdx Gesvd)
list(TRANSFORM dropped APPEND _bufferSize OUTPUT_VARIABLE sizes)
list(APPEND dropped ${sizes} Potrs Getrs)
list(TRANSFORM dropped PREPEND cusolverDn)
softwarp_library(cusolver MAJORS 11 12 PREFIX cusolver UNSUPPORTED 9 HEADERS ${headers} NAMES ${dropped})
