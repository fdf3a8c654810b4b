// The names and descriptions of error codes.
#include <cctype>
#include <map>
#include <string>

#include "api.hpp"

using namespace softwarp::driver;

namespace {

struct ResultText {
  const char* name;
  std::string description;
};

// CUDA_ERROR_INVALID_VALUE gives "invalid value".
std::string describe_result(std::string_view name) {
  std::string words(name.substr(name.starts_with("CUDA_ERROR_") ? 11 : 5));
  for (char& letter : words) letter = letter == '_' ? ' ' : static_cast<char>(std::tolower(letter));
  return words;
}

std::map<int, ResultText> make_result_texts() {
  static constexpr std::pair<CUresult, const char*> kNames[] = {
#define RESULT(name) {name, #name},
#include "results.inc"
#undef RESULT
  };
  std::map<int, ResultText> texts;
  for (const auto& [result, name] : kNames) texts[result] = {name, describe_result(name)};
  // Clients' own tests and error handlers look for these words.
  texts[CUDA_SUCCESS].description = "no error";
  texts[CUDA_ERROR_INVALID_VALUE].description = "invalid argument";
  texts[CUDA_ERROR_NOT_INITIALIZED].description = "initialization error";
  texts[CUDA_ERROR_INVALID_DEVICE].description = "invalid device ordinal";
  texts[CUDA_ERROR_INVALID_CONTEXT].description = "invalid device context";
  texts[CUDA_ERROR_INVALID_HANDLE].description = "invalid resource handle";
  texts[CUDA_ERROR_NOT_FOUND].description = "named symbol not found";
  texts[CUDA_ERROR_NOT_READY].description = "device not ready";
  texts[CUDA_ERROR_ILLEGAL_ADDRESS].description = "an illegal memory access was encountered";
  texts[CUDA_ERROR_ASSERT].description = "device-side assert triggered";
  texts[CUDA_ERROR_LAUNCH_FAILED].description = "unspecified launch failure";
  texts[CUDA_ERROR_NOT_SUPPORTED].description = "operation not supported";
  return texts;
}

CUresult give_result_text(CUresult result, const char** text, bool wants_name) try {
  static const auto texts = make_result_texts();
  if (!text) return CUDA_ERROR_INVALID_VALUE;
  const auto found = texts.find(result);
  *text = found == texts.end() ? nullptr : wants_name ? found->second.name : found->second.description.c_str();
  return *text ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
} catch (const std::exception& error) {
  return result_of(error);
}

}  // namespace

CUresult cuGetErrorName(CUresult result, const char** text) { return give_result_text(result, text, true); }
CUresult cuGetErrorString(CUresult result, const char** text) { return give_result_text(result, text, false); }
