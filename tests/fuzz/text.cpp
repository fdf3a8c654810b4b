// The search for PTX in text, and its repairs.
#include "image/search/text.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace softwarp::image;
  for (const FoundModule& module : modules_in_text({reinterpret_cast<const char*>(data), size}, 0)) {
    target_of(module.text);
  }
  return 0;
}
