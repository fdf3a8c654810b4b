#include "cli/child.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>

#include "cli/command.hpp"
#include "support/error.hpp"

namespace softwarp::cli {
namespace {

// What goes through the pipe is the result, or the message of a failure; the exit status says which.
[[noreturn]] void serve(int pipe, const std::function<std::string()>& work) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  std::string answer;
  int status = kSuccess;
  try {
    answer = work();
  } catch (const std::exception& error) {
    answer = error.what();
    status = kTrouble;
  }
  FILE* stream = fdopen(pipe, "wb");
  if (stream == nullptr || std::fwrite(answer.data(), 1, answer.size(), stream) != answer.size()) status = kTrouble;
  std::fflush(nullptr);
  _exit(status);
}

}  // namespace

std::string in_child_process(std::string_view what, const std::function<std::string()>& work) {
  std::fflush(nullptr);
  int ends[2] = {};
  const pid_t child = pipe(ends) == 0 ? fork() : -1;
  if (child < 0) fail(Failure::OutOfMemory, "{}: cannot start a process: {}", what, std::strerror(errno));
  close(ends[child == 0 ? 0 : 1]);
  if (child == 0) serve(ends[1], work);

  std::string answer;
  char block[1 << 16];
  for (ssize_t count = 0; (count = read(ends[0], block, sizeof block)) > 0;) answer.append(block, count);
  close(ends[0]);
  int status = 0;
  waitpid(child, &status, 0);
  if (WIFSIGNALED(status)) fail(Failure::Internal, "{}: {}", what, strsignal(WTERMSIG(status)));
  if (WEXITSTATUS(status) != kSuccess) fail(Failure::InvalidInput, "{}: {}", what, answer);
  return answer;
}

std::string output_of(const char* command) {
  std::string text;
  FILE* output = popen(command, "r");
  if (output == nullptr) return text;
  for (int c = 0; (c = std::fgetc(output)) != EOF;) text += static_cast<char>(c);
  pclose(output);
  return text;
}

}  // namespace softwarp::cli
