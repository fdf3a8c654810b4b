#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

// These throw InvalidInput, with the path and the system's reason.
namespace softwarp::cli {

// "-" is standard input.
std::string read_file(const std::string& path);

// Makes the folders that are missing. The file appears whole or not at all, even if the process is killed.
void write_file(const std::string& path, std::initializer_list<std::string_view> parts);
// Fails now if write_file would later.
void check_writable(const std::string& path);

}  // namespace softwarp::cli
