// NumPy files. Whatever is accepted must survive being written with a header of our own and read again.
#include <cstdlib>

#include "cli/launch/array.hpp"
#include "support/error.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace softwarp::cli;
  Array array;
  try {
    array = parse_npy({reinterpret_cast<const char*>(data), size});
  } catch (const softwarp::Error&) {
    return 0;
  }
  if (array.count() != 0) array.subscript(array.count() - 1);
  array.npy_header.clear();
  const Array again = parse_npy(npy_header(array) + array.data);
  if (again.shape != array.shape || again.data != array.data) std::abort();
  return 0;
}
