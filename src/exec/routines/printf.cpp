// vprintf. The host's printf sees only conversions that were parsed here and written out anew.
#include <algorithm>
#include <cstdio>
#include <optional>

#include "exec/routine.hpp"
#include "exec/routines/strings.hpp"

namespace softwarp::exec {
namespace {

constexpr int kMaxArguments = 32;
constexpr int kMaxField = 1 << 20;  // for widths and precisions

// %[flags][width][.precision][size]type, in parts. CUDA knows no * for a precision, and no sizes but h, l and ll.
struct Conversion {
  std::string_view flags;
  std::string_view width;
  std::optional<std::string_view> precision;
  std::string_view size;
  char type = 0;
};

std::string_view take_any(std::string_view& text, std::string_view characters) {
  const std::string_view taken = text.substr(0, text.find_first_not_of(characters));
  text.remove_prefix(taken.size());
  return taken;
}

std::string_view take_one(std::string_view& text, std::initializer_list<std::string_view> words) {
  for (const std::string_view word : words) {
    if (!text.starts_with(word)) continue;
    text.remove_prefix(word.size());
    return word;
  }
  return {};
}

constexpr std::string_view kDigits = "0123456789";

// Moves past a conversion that starts after its %, unless it is malformed.
std::optional<Conversion> take_conversion(std::string_view& text) {
  std::string_view rest = text;
  Conversion conversion;
  conversion.flags = take_any(rest, "#0+- ");
  conversion.width = rest.starts_with('*') ? take_one(rest, {"*"}) : take_any(rest, kDigits);
  if (!take_one(rest, {"."}).empty()) conversion.precision = take_any(rest, kDigits);
  conversion.size = take_one(rest, {"h", "ll", "l"});
  if (rest.find_first_of("cdiouxXpeEfFgGaAs") != 0) return std::nullopt;
  conversion.type = rest[0];
  text = rest.substr(1);
  return conversion;
}

// One thread's call.
class Printer {
 public:
  Printer(const RoutineCall& call, unsigned lane) : call_(call), lane_(lane), next_(call.args[1].b64[lane]) {}

  // Returns how many arguments the format took.
  int print(std::string_view format) {
    for (size_t percent; (percent = format.find('%')) != std::string_view::npos;) {
      output_ += format.substr(0, percent);
      format.remove_prefix(percent + 1);
      const bool is_escaped = !take_one(format, {"%"}).empty();
      const auto conversion = !is_escaped && count_ < kMaxArguments ? take_conversion(format) : std::nullopt;
      if (conversion) {
        convert(*conversion);
      } else {
        output_ += '%';
      }
    }
    output_ += format;
    call_.launch().services->print(output_);
    return count_;
  }

 private:
  template <typename T>
  T argument() {
    T value;
    next_ = (next_ + sizeof(T) - 1) / sizeof(T) * sizeof(T);
    call_.read(lane_, next_, &value, sizeof(T));
    next_ += sizeof(T);
    ++count_;
    return value;
  }

  int field(std::string_view text) {
    if (text == "*") return std::clamp(argument<int32_t>(), -kMaxField, kMaxField);
    int number = 0;
    for (const char digit : text) number = std::min(number * 10 + (digit - '0'), kMaxField);
    return number;
  }

  void convert(const Conversion& conversion) {
    const int width = field(conversion.width);
    const int precision = conversion.precision ? field(*conversion.precision) : -1;
    const auto append = [&](std::string_view size, auto value) {
      const std::string format = fmt::format("%{}*.*{}{}", conversion.flags, size, conversion.type);
      const size_t start = output_.size();
      const size_t length = std::max(std::snprintf(nullptr, 0, format.c_str(), width, precision, value), 0);
      output_.resize(start + length);
      std::snprintf(&output_[start], length + 1, format.c_str(), width, precision, value);
    };
    if (conversion.type == 's') {
      append("", read_string(call_, lane_, argument<uint64_t>(), precision < 0 ? SIZE_MAX : precision).c_str());
    } else if (conversion.type == 'p') {
      append("", argument<void*>());
    } else if (conversion.type == 'c') {
      append("", argument<int>());
    } else if (std::string_view("diouxX").find(conversion.type) == std::string_view::npos) {
      append("", argument<double>());
    } else if (!conversion.size.starts_with('l')) {
      append(conversion.size, argument<int>());
    } else {
      append("ll", argument<long long>());
    }
  }

  const RoutineCall& call_;
  unsigned lane_;
  uint64_t next_;
  int count_ = 0;
  std::string output_;
};

}  // namespace

// The operands are the format and the address of its arguments, each of which is aligned to its size.
void print_formatted(const RoutineCall& call) {
  for (const unsigned lane : LanesOf(call.mask)) {
    const uint64_t format = call.args[0].b64[lane];
    call.results[0].b32[lane] = format == 0 ? -1 : Printer(call, lane).print(read_string(call, lane, format));
  }
}

}  // namespace softwarp::exec
