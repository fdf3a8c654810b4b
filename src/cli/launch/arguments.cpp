#include "cli/launch/arguments.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <cstring>
#include <random>
#include <utility>

#include "cli/text.hpp"
#include "support/error.hpp"
#include "support/numbers.hpp"
#include "support/plural.hpp"

namespace softwarp::cli {

const char* const kArgumentHelp =
    "Give one ARGUMENT for each of the kernel's parameters:\n"
    "\n"
    "  42, -1.5, 0xff, null          a number, of the parameter's type\n"
    "  TYPE:NUMBER                   a number of type u8..u64, s8..s64, f16, bf16, f32 or f64\n"
    "  FILE.npy                      a buffer from a NumPy file\n"
    "  raw:TYPE:FILE                 a buffer from a file of bare elements\n"
    "  zeros:TYPE:SHAPE              a buffer of zeros; SHAPE is like 1024 or 64x32\n"
    "  fill:TYPE:SHAPE:NUMBER        a buffer of one value\n"
    "  iota:TYPE:SHAPE               a buffer of 0, 1, 2 and so on\n"
    "  random:TYPE:SHAPE[:LOW:HIGH]  a buffer that is the same in each run: floats from -1 to 1, or any integers\n"
    "  NAME=BUFFER                   a buffer with a name, which makes it an output\n"
    "  struct:FIELD,FIELD...         typed numbers, buffers and pad:BYTES, laid out as in C\n"
    "  bytes:FILE                    a file's contents, passed by value\n";

namespace {

constexpr size_t kPointerBytes = 8;
constexpr size_t kMaxValueBytes = 1 << 20;

// "a:b:c" gives "a" and "b:c".
std::pair<std::string_view, std::string_view> cut(std::string_view text, char separator) {
  const size_t at = text.find(separator);
  if (at == std::string_view::npos) return {text, {}};
  return {text.substr(0, at), text.substr(at + 1)};
}

bool is_name(std::string_view text) {
  return !text.empty() &&
         std::all_of(text.begin(), text.end(), [](unsigned char c) { return std::isalnum(c) || c == '_'; });
}

bool is_bare_number(std::string_view word) {
  return parse_number<double>(word) || (word.starts_with("0x") && is_name(word));
}

Value scalar(const Element& element, uint64_t bits) {
  return {std::string(reinterpret_cast<const char*>(&bits), element.bytes), {}};
}

// PTX's types say little: nvcc declares an int as .u32, and LLVM declares a float as .b32.
const Element& element_for(const lower::Parameter& parameter, std::string_view number) {
  const Element* declared = find_element(parameter.type);
  if (declared != nullptr && declared->bytes == parameter.bytes && declared->is_float()) return *declared;
  const bool is_integer = number.starts_with("0x") || number.find_first_not_of("-0123456789") == std::string_view::npos;
  const char kind = !is_integer && declared == nullptr ? 'f' : number.starts_with('-') ? 's' : 'u';
  const Element* element = find_element(fmt::format("{}{}", kind, 8 * uint64_t{parameter.bytes}));
  if (element == nullptr || (parameter.type == "b8" && parameter.bytes > 1)) {
    fail(Failure::InvalidInput, "a parameter of {} bytes needs struct:, bytes: or a typed number", parameter.bytes);
  }
  return *element;
}

void check_type(const lower::Parameter& parameter, std::string_view word, const Value& value) {
  if (value.bytes.size() != parameter.bytes) {
    fail(Failure::InvalidInput, "it has {} bytes{}, and the parameter has {}", value.bytes.size(),
         value.pointers.empty() || word.starts_with("struct:") ? "" : " (a buffer's address)", parameter.bytes);
  }
  const Element* declared = find_element(parameter.type);
  const Element* given = value.pointers.empty() ? find_element(cut(word, ':').first) : find_element("u64");
  if (declared != nullptr && given != nullptr && declared->bytes == given->bytes &&
      declared->is_float() != given->is_float()) {
    fail(Failure::InvalidInput, "it is {}a float, and the parameter is .{}", given->is_float() ? "" : "not ",
         parameter.type);
  }
}

std::string signature(const std::vector<lower::Parameter>& parameters) {
  std::string text;
  for (const lower::Parameter& parameter : parameters) {
    text += fmt::format("\n  .{} {} ({})", parameter.type, parameter.name, count_of(parameter.bytes, "byte"));
  }
  return text;
}

template <typename Generator>
void fill(Array& array, Generator next) {
  const uint32_t bytes = array.element->bytes;
  for (size_t at = 0; at < array.data.size(); at += bytes) {
    const uint64_t bits = next();
    std::memcpy(&array.data[at], &bits, bytes);
  }
}

// The standard fixes the engine's output but not the distributions', so those are written out.
void fill_randomly(Array& array, std::span<const std::string_view> bounds, uint64_t seed) {
  const Element& element = *array.element;
  std::mt19937_64 engine(seed);
  if (!element.is_float() && bounds.empty()) return fill(array, engine);
  const double low = bounds.empty() ? -1 : element.decode(element.parse(bounds[0]));
  const double high = bounds.empty() ? 1 : element.decode(element.parse(bounds[1]));
  if (!(low <= high) || !std::isfinite(high - low)) fail(Failure::InvalidInput, "LOW to HIGH is not a finite range");
  if (element.is_float()) {
    return fill(array,
                [&] { return element.encode(low + (high - low) * static_cast<double>(engine() >> 11) * 0x1p-53); });
  }
  const uint64_t first = element.parse(bounds[0]);
  const uint64_t choices = element.distance(first, element.parse(bounds[1])) + 1;
  fill(array, [&] { return choices == 0 ? engine() : first + engine() % choices; });
}

Array generate(std::string_view word, uint64_t seed) {
  const std::vector<std::string_view> parts = split(word, ':');
  const std::string_view kind = parts[0];
  const size_t count = parts.size();
  const bool well_formed = kind == "fill" ? count == 4 : count == 3 || (kind == "random" && count == 5);
  if (!well_formed) {
    fail(Failure::InvalidInput, "it must be {}:TYPE:SHAPE{}", kind,
         kind == "fill"     ? ":NUMBER"
         : kind == "random" ? "[:LOW:HIGH]"
                            : "");
  }
  Array array = {&element_named(parts[1])};
  for (const std::string_view length : split(parts[2], 'x')) {
    array.shape.push_back(parse_count(length, "a length in its shape", 1, kMaxArrayBytes));
  }
  array.data.resize(array_bytes(*array.element, array.shape));
  if (kind == "fill") fill(array, [bits = array.element->parse(parts[3])] { return bits; });
  if (kind == "iota") fill(array, [&, next = 0.0]() mutable { return array.element->encode(next++); });
  if (kind == "random") fill_randomly(array, std::span(parts).subspan(3), seed);
  return array;
}

// Says which argument an error is about.
template <typename Parse>
auto about(const std::string& what, std::string_view word, Parse parse) {
  try {
    return parse();
  } catch (const Error& error) {
    fail(error.failure(), "{}, '{}': {}", what, word, error.what());
  }
}

}  // namespace

Array Arguments::parse_array(std::string_view word) const {
  const auto [kind, rest] = cut(word, ':');
  if (kind == "zeros" || kind == "fill" || kind == "iota" || kind == "random") return generate(word, buffers.size());
  if (kind == "raw") {
    const auto [type, path] = cut(rest, ':');
    Array array = {&element_named(type), {}, read_(std::string(path))};
    array.shape = {array.count()};
    if (array.data.size() % array.element->bytes != 0) {
      fail(Failure::InvalidInput, "the file's {} bytes are not a whole number of {}", array.data.size(), type);
    }
    return array;
  }
  if (word.ends_with(".npy")) return parse_npy(read_(std::string(word)));
  fail(Failure::InvalidInput, "it is not a typed number, a buffer or a struct; --help lists the forms");
}

Value Arguments::parse_value(std::string_view word, const std::string& default_name) {
  const auto [kind, rest] = cut(word, ':');
  if (word == "null") return {std::string(kPointerBytes, '\0'), {}};
  if (const Element* element = find_element(kind)) return scalar(*element, element->parse(rest));
  if (kind == "bytes") return {read_(std::string(rest)), {}};

  const auto [name, after_name] = cut(word, '=');
  const bool named = is_name(name) && !after_name.empty();
  Buffer buffer = {named ? std::string(name) : default_name, named, parse_array(named ? after_name : word)};
  if (std::any_of(buffers.begin(), buffers.end(), [&](const Buffer& other) { return other.name == buffer.name; })) {
    fail(Failure::InvalidInput, "another buffer is called {}", buffer.name);
  }
  buffers.push_back(std::move(buffer));
  return {std::string(kPointerBytes, '\0'), {{0, buffers.size() - 1}}};
}

Value Arguments::parse_struct(std::string_view fields, const std::string& default_name) {
  Value whole;
  size_t widest = 1;
  const auto align = [&](size_t to) { whole.bytes.resize((whole.bytes.size() + to - 1) / to * to); };
  size_t index = 0;
  for (const std::string_view word : split(fields, ',')) {
    const auto [kind, rest] = cut(word, ':');
    const Value field = about(fmt::format("field {}", index), word, [&, kind = kind, rest = rest] {
      if (kind == "pad") return Value{std::string(parse_count(rest, "the padding", 1, kMaxValueBytes), '\0'), {}};
      return parse_value(word, fmt::format("{}_{}", default_name, index));
    });
    const size_t alignment = kind == "pad" || kind == "bytes" ? 1 : field.bytes.size();
    widest = std::max(widest, alignment);
    align(alignment);
    for (const Value::Pointer& pointer : field.pointers) whole.pointers.push_back({whole.bytes.size(), pointer.buffer});
    whole.bytes += field.bytes;
    if (whole.bytes.size() > kMaxValueBytes) fail(Failure::Limit, "a struct may have at most {} bytes", kMaxValueBytes);
    ++index;
  }
  align(widest);
  return whole;
}

Value Arguments::parse_parameter(const lower::Parameter& parameter, std::string_view word,
                                 const std::string& default_name) {
  if (is_bare_number(word)) {
    const Element& element = element_for(parameter, word);
    return scalar(element, element.parse(word));
  }
  Value value =
      word.starts_with("struct:") ? parse_struct(cut(word, ':').second, default_name) : parse_value(word, default_name);
  check_type(parameter, word, value);
  return value;
}

void Arguments::set_parameters(const std::vector<lower::Parameter>& declared, const std::vector<std::string>& words) {
  if (words.size() != declared.size()) {
    fail(Failure::InvalidInput, "the kernel takes {}, and got {}{}", count_of(declared.size(), "argument"),
         words.size(), signature(declared));
  }
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string name = fmt::format("arg{}", i);
    parameters.push_back(about(name, words[i], [&] { return parse_parameter(declared[i], words[i], name); }));
  }
}

void Arguments::bind(const lower::ProgramVariable& variable, std::string_view word) {
  using Kind = lower::ProgramVariable::Kind;
  const bool is_texture = variable.kind == Kind::Texture;
  Value value = about(variable.name, word, [&] {
    if (variable.kind == Kind::Surface || variable.kind == Kind::Sampler) {
      fail(Failure::Unsupported, "surfaces and samplers cannot be set");
    }
    if (word.starts_with("struct:") && !is_texture) return parse_struct(cut(word, ':').second, variable.name);
    Value parsed = parse_value(word, variable.name);
    if (is_texture && parsed.pointers.empty()) fail(Failure::InvalidInput, "a texture needs a buffer");
    if (is_texture || parsed.pointers.empty()) return parsed;
    // An array gives the variable its contents; struct:BUFFER gives its address.
    parsed = {std::move(buffers.back().array.data), {}};
    buffers.pop_back();
    return parsed;
  });
  if (!is_texture && value.bytes.size() != variable.bytes) {
    fail(Failure::InvalidInput, "{} has {} bytes, and '{}' has {}", variable.name, variable.bytes, word,
         value.bytes.size());
  }
  bindings.push_back({variable.name, is_texture, std::move(value)});
}

}  // namespace softwarp::cli
