// For the subcommands that run a command and then report on it.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "support/journal.hpp"

namespace softwarp::cli {

// Runs a command in Softwarp's environment, where `variable` names the journal, and passes on its lines as they come.
// Returns the command's status as a shell would.
int run_watched(const std::vector<std::string>& command, const char* variable, Journal& journal,
                const std::function<void(const std::string&)>& take_line);

// Made before the command runs, so that a bad path costs no run. An empty path means none, and - standard output.
class ReportFile {
 public:
  explicit ReportFile(std::string path);
  // Throws if both would go to one place.
  void keep_apart_from(const ReportFile& other) const;
  void write(const std::function<std::string()>& make_text) const;

 private:
  std::string path_;
};

}  // namespace softwarp::cli
