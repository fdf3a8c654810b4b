#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace softwarp {

// A file's lines, without their ends or a byte order mark. None if it cannot be read.
std::optional<std::vector<std::string>> read_lines(const std::string& path);

// The lines of a file that PTX names as its source. Empty unless that is a regular file of at most 16 MiB.
std::vector<std::string> read_source(const std::string& path);

// Without the space around it, and with spaces for control characters, which a terminal would obey.
std::string tidy_line(std::string line);

// Whether a source file is a toolkit's or an installed package's, and so not the user's.
bool is_library_file(std::string_view path);

}  // namespace softwarp
