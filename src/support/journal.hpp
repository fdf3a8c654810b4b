// How processes tell the command that started them what they saw: each appends lines to FOLDER/PID.jsonl.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace softwarp {

// Appends a line to this process's file. Says so on standard error, and returns false, if it cannot.
bool append_to_journal(const std::string& folder, std::string line);

// A temporary folder for such files, which lasts as long as this object.
class Journal {
 public:
  Journal();
  Journal(const Journal&) = delete;
  ~Journal();

  const std::string& folder() const { return folder_; }
  // The whole lines that have come since the last call.
  std::vector<std::string> read_new();

 private:
  std::string folder_;
  std::map<std::string, int64_t> read_bytes_;
};

}  // namespace softwarp
