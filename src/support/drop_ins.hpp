#pragma once

#include <string_view>

namespace softwarp {

// NVIDIA's libraries that Softwarp stands in for, by their names before the version.
constexpr std::string_view kDropIns[] = {"libcuda.so",      "libcudart.so", "libcublas.so",   "libcublasLt.so",
                                         "libcufft.so",     "libcurand.so", "libcusolver.so", "libcusparse.so",
                                         "libnvidia-ml.so", "libnccl.so"};

// What `softwarp run` has the loader set aside for the thread-local variables of libraries. See
// cuda/loader/static_tls.cpp.
constexpr std::string_view kStaticTlsTunable = "glibc.rtld.optional_static_tls=";
constexpr unsigned kStaticTlsBytes = 4096;

}  // namespace softwarp
