// How processes tell the command that started them what they saw: each appends lines to FOLDER/PID.jsonl.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace softwarp {

// Appends a line to this process's file. Says so on standard error, and returns false, if it cannot.
bool append_to_journal(const std::string& folder, std::string line);
// If a Journal listens in that folder, hands it the line and waits until it has been dealt with. Otherwise appends it.
bool deliver_to_journal(const std::string& folder, std::string line);

// A temporary folder for such files, which lasts as long as this object.
class Journal {
 public:
  Journal();
  Journal(const Journal&) = delete;
  ~Journal();

  const std::string& folder() const { return folder_; }
  // The whole lines that have come since the last call.
  std::vector<std::string> read_new();
  // From now on, lines that are delivered come to receive() and not to a file.
  void listen();
  // A descriptor that is readable while such a line waits, or -1.
  int listener() const { return listener_; }
  // Takes one. Its sender goes on when `take` has returned.
  void receive(const std::function<void(const std::string&)>& take);

 private:
  std::string folder_;
  int listener_ = -1;
  std::map<std::string, int64_t> read_bytes_;
};

}  // namespace softwarp
