// A process may load both versions of a library, and may never use what it links.
#include <dlfcn.h>

#include "fixture.hpp"

namespace {

const bool openblas_was_loaded_at_start = dlopen("libopenblas.so.0", RTLD_NOW | RTLD_NOLOAD) != nullptr;

template <typename Function>
Function* find(const char* library, const char* name) {
  void* function = dlvsym(dlopen(library, RTLD_NOW | RTLD_GLOBAL), name, library);
  EXPECT_NE(function, nullptr) << library << ": " << name;
  return reinterpret_cast<Function*>(function);
}

TEST(LoadingOnSoftwarp, OpenBlasWaitsForTheFirstHandle) { EXPECT_FALSE(openblas_was_loaded_at_start); }

TEST(LoadingOnSoftwarp, EachVersionKeepsToItself) {
  int version = 0;
  OK(find<decltype(cublasGetProperty)>("libcublas.so.12", "cublasGetProperty")(MAJOR_VERSION, &version));
  EXPECT_EQ(version, 12);
  EXPECT_EQ(find<size_t()>("libcublasLt.so.12", "cublasLtGetVersion")() / 10000, 12);
  EXPECT_EQ(find<size_t()>("libcublasLt.so.13", "cublasLtGetVersion")() / 10000, 13);

  cudaGetLastError();
  EXPECT_EQ(find<decltype(cudaStreamCreate)>("libcudart.so.12", "cudaStreamCreate")(nullptr), cudaErrorInvalidValue);
  OK(cudaGetLastError());
  EXPECT_EQ(find<decltype(cudaGetLastError)>("libcudart.so.12", "cudaGetLastError")(), cudaErrorInvalidValue);
}

}  // namespace
