// One word of a launch's command line, as each kind of parameter and variable. A file holds its own name.
#include "cli/launch/arguments.hpp"

#include <cstdlib>

#include "support/error.hpp"

namespace {

using namespace softwarp;

// Large buffers are allowed, but filling them would be all that the fuzzer did.
bool asks_for_much(const std::string& word) {
  double elements = 1;
  for (size_t at = 0; at < word.size(); ++at) {
    if (word[at] != ':' && word[at] != 'x') continue;
    const double length = std::strtoull(word.c_str() + at + 1, nullptr, 10);
    elements = word[at] == 'x' ? elements * length : length;
    if (elements > 1e4 && elements <= cli::kMaxArrayBytes) return true;
  }
  return false;
}

template <typename Parse>
void attempt(Parse parse) {
  cli::Arguments arguments([](const std::string& path) { return path; });
  try {
    parse(arguments);
  } catch (const Error&) {
    return;
  }
  for (const cli::Value& value : arguments.parameters) {
    for (const auto& [offset, buffer] : value.pointers) {
      if (offset + 8 > value.bytes.size() || buffer >= arguments.buffers.size()) std::abort();
    }
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string word(reinterpret_cast<const char*>(data), size);
  if (asks_for_much(word)) return -1;
  for (const lower::Parameter& parameter :
       {lower::Parameter{"p", "u64", 0, 8}, {"p", "f32", 0, 4}, {"p", "b16", 0, 2}, {"p", "b8", 0, 24}}) {
    attempt([&](cli::Arguments& arguments) { arguments.set_parameters({parameter}, {word}); });
  }
  for (const auto kind : {lower::ProgramVariable::Kind::Global, lower::ProgramVariable::Kind::Texture}) {
    attempt([&](cli::Arguments& arguments) { arguments.bind({"v", kind, 8}, word); });
  }
  return 0;
}
