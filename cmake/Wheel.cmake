# What the wheel holds beyond an ordinary installation. scripts/wheel.sh then has auditwheel copy in the system's libraries.

# An empty library that links another, whose symbols `dlsym` finds through it.
function(softwarp_install_forwarder file library)
  set(source ${PROJECT_BINARY_DIR}/empty.cpp)
  file(CONFIGURE OUTPUT ${source} CONTENT "")
  add_library(to_${file} MODULE ${source})
  target_link_libraries(to_${file} PRIVATE ${library})
  target_link_options(to_${file} PRIVATE LINKER:--no-as-needed)
  set_target_properties(to_${file} PROPERTIES PREFIX "" OUTPUT_NAME ${file} INSTALL_RPATH $ORIGIN
                                              LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/forwarders)
  install(CODE "file(REMOVE \"\${CMAKE_INSTALL_PREFIX}/lib/softwarp/${file}.so\")")
  install(TARGETS to_${file} LIBRARY DESTINATION lib/softwarp)
endfunction()

# auditwheel follows only what is linked, and cuBLAS opens OpenBLAS late.
find_library(SOFTWARP_OPENBLAS openblas REQUIRED)
softwarp_install_forwarder(libsoftwarp_openblas ${SOFTWARP_OPENBLAS})

# A wheel turns a link into a copy, and a copy of the driver would be a second device. So programs that open libcuda.so get a
# forwarder, and the linker gets scripts.
softwarp_install_forwarder(libcuda softwarp_driver)
foreach(library libcuda.so.1 libcudart.so.13 libcublas.so.13 libcublasLt.so.13 libcufft.so.12 libcurand.so.10
                libcusolver.so.12 libcusparse.so.12 libnccl.so.2 libnvidia-ml.so.1)
  cmake_path(REMOVE_EXTENSION library LAST_ONLY OUTPUT_VARIABLE script)
  file(CONFIGURE OUTPUT link/${script} CONTENT "INPUT(../${library})\n")
  install(FILES ${PROJECT_BINARY_DIR}/link/${script} DESTINATION lib/softwarp/link)
endforeach()

softwarp_install_notice(OpenBLAS libopenblas-dev openblas)
softwarp_install_notice(libgfortran libgfortran5 gcc-libs)
softwarp_install_notice(Gloo libgloo-dev gloo)
softwarp_install_notice(hiredis libhiredis0.14 libhiredis1.1.0 hiredis)
softwarp_install_notice(libibverbs libibverbs1 rdma-core)
softwarp_install_notice(libnl libnl-3-200 libnl)
softwarp_install_notice(zstd libzstd-dev zstd)
softwarp_install_notice(LZ4 liblz4-dev lz4)
softwarp_install_notice(elfutils libdw-dev elfutils)
softwarp_install_notice(bzip2 libbz2-1.0 bzip2)
softwarp_install_notice(XZ liblzma5 xz)
softwarp_install_notice(libedit libedit-dev libedit)
softwarp_install_notice(ncurses libtinfo6 ncurses)
softwarp_install_notice(libbsd libbsd0 libbsd)
softwarp_install_notice(libmd libmd0 libmd)
# Debian's notices of libgfortran, libquadmath and elfutils refer to these.
install(FILES /usr/share/common-licenses/GPL-3 /usr/share/common-licenses/LGPL-2.1 /usr/share/common-licenses/LGPL-3
        DESTINATION share/doc/softwarp/notices OPTIONAL)
