#include <memory>

#include "cli/command.hpp"
#include "cli/environment.hpp"
#include "cli/setting_options.hpp"

namespace softwarp::cli {

Command run_command() {
  const auto words = std::make_shared<std::vector<std::string>>();
  Command command = {
      "run", "Run a command with Softwarp as its CUDA device",
      "The command and all that it starts use Softwarp in place of NVIDIA's driver, runtime and libraries.\n"
      "Builds that it runs link the shared runtime and keep their PTX. The exit status is the command's.\n"
      "\n"
      "  softwarp run -- make\n"
      "  softwarp run --engine jit --threads 4 -- ./app"};
  add_setting_options(command.options);
  command.take_command = [words](std::vector<std::string> given) { *words = std::move(given); };
  command.run = [words] {
    enter_softwarp_environment();
    return execute(*words);
  };
  return command;
}

}  // namespace softwarp::cli
