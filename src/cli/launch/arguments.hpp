#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/launch/array.hpp"
#include "lower/program.hpp"

namespace softwarp::cli {

// The syntax, for the help.
extern const char* const kArgumentHelp;

struct Buffer {
  std::string name;
  bool named = false;  // by the user, which makes it an output even if the kernel leaves it as it is
  Array array;
};

// The bytes of a parameter or a variable, but for the addresses of buffers, which only the device knows.
struct Value {
  struct Pointer {
    size_t offset = 0;
    size_t buffer = 0;
  };
  std::string bytes;
  std::vector<Pointer> pointers;
};

struct Binding {
  std::string symbol;
  bool is_texture = false;  // then the value is one buffer's address
  Value value;
};

// Turns the words of a command line into what a launch needs. All of it throws InvalidInput or Limit.
class Arguments {
 public:
  using FileReader = std::function<std::string(const std::string&)>;
  explicit Arguments(FileReader read) : read_(std::move(read)) {}

  // One word for each parameter.
  void set_parameters(const std::vector<lower::Parameter>& parameters, const std::vector<std::string>& words);
  // The value of a module's variable, or the buffer behind its texture reference.
  void bind(const lower::ProgramVariable& variable, std::string_view word);

  std::vector<Buffer> buffers;
  std::vector<Value> parameters;
  std::vector<Binding> bindings;

 private:
  Value parse_parameter(const lower::Parameter& parameter, std::string_view word, const std::string& default_name);
  Value parse_struct(std::string_view fields, const std::string& default_name);
  // Any word that needs no parameter to give it a type.
  Value parse_value(std::string_view word, const std::string& default_name);
  Array parse_array(std::string_view word) const;

  FileReader read_;
};

}  // namespace softwarp::cli
