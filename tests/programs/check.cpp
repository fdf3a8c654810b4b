#include "check.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <string>

namespace {

struct Case {
  std::string name;
  void (*body)();
};

std::vector<Case>& cases() {
  static std::vector<Case> all;
  return all;
}

std::atomic<int> failures{0};

bool passes(const Case& test) {
  constexpr unsigned kSecondsForAHang = 120;
  const pid_t child = fork();
  if (child == 0) {
    alarm(kSecondsForAHang);
    test.body();
    std::exit(failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
  }
  int status = -1;
  waitpid(child, &status, 0);
  if (status != 0) std::fprintf(stderr, "FAILED %s (wait status %#x)\n", test.name.c_str(), status);
  return status == 0;
}

}  // namespace

bool add_case(const char* name, void (*body)()) {
  cases().push_back({name, body});
  return true;
}

void expect_equal(double actual, double expected, const char* what, const char* file, int line) {
  if (actual == expected) return;
  std::fprintf(stderr, "%s:%d: %s is %.17g, not %.17g\n", file, line, what, actual, expected);
  ++failures;
}

void expect_code(cudaError_t actual, cudaError_t expected, const char* what, const char* file, int line) {
  if (actual == expected) return;
  std::fprintf(stderr, "%s:%d: %s gave %s, not %s\n", file, line, what, cudaGetErrorName(actual),
               cudaGetErrorName(expected));
  ++failures;
}

int main(int argc, char** argv) {
  int run = 0;
  int passed = 0;
  for (const Case& test : cases()) {
    if (argc > 1 && std::find(argv + 1, argv + argc, test.name) == argv + argc) continue;
    ++run;
    passed += passes(test);
  }
  std::printf("%d of %d cases passed\n", passed, run);
  return run > 0 && passed == run ? EXIT_SUCCESS : EXIT_FAILURE;
}
