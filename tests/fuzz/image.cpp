// Fatbins, cubins and programs. Seed it with nvcc's output.
#include "image/image.hpp"

#include "image/elf.hpp"
#include "image/search/search.hpp"

namespace {

template <typename Read>
void attempt(Read read) {
  try {
    read();
  } catch (const softwarp::Error& error) {
    if (error.failure() == softwarp::Failure::Internal) throw;
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace softwarp::image;
  const Bytes images[] = {std::as_bytes(std::span(data, size))};
  attempt([&] { choose_ptx(images, 80); });
  attempt([&] { find_modules(images[0]); });
  attempt([&] { Elf(images[0]).symbols(); });
  attempt([&] { Elf(images[0]).needed_libraries(); });
  return 0;
}
