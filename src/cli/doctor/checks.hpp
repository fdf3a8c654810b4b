#pragma once

#include <string>
#include <string_view>

namespace softwarp::cli {

// Prints findings as they come, and remembers whether any stands in the way.
class Checklist {
 public:
  using Verdict = void (Checklist::*)(std::string_view);

  void good(std::string_view finding) { print("ok", finding); }
  void note(std::string_view finding) { print("note", finding); }
  void problem(std::string_view finding) {
    print("problem", finding);
    ++problems_;
  }
  unsigned problems() const { return problems_; }

 private:
  static void print(std::string_view verdict, std::string_view finding);

  unsigned problems_ = 0;
};

void check_installation(Checklist& list);

// The interpreter that a name stands for, if it is that of one or of an environment's folder. Otherwise empty.
std::string python_named_by(const std::string& name);
// Reports on its PyTorch.
void check_python(Checklist& list, const std::string& python, Checklist::Verdict of_obstacles);

// Reads a program, a library or a module, and the libraries that it needs, without running it. Returns whether any of
// them has CUDA code or calls CUDA.
bool check_program(Checklist& list, const std::string& name);

}  // namespace softwarp::cli
