// The one part of a library that differs between its versions. shim/entry.hpp declares these.
namespace softwarp::shim {

extern const int kLibraryMajor = SOFTWARP_MAJOR;
extern const int kCudaMajor = SOFTWARP_CUDA_MAJOR;

}  // namespace softwarp::shim
