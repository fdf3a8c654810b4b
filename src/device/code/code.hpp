#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "device/code/demands.hpp"
#include "device/engine/kernel.hpp"
#include "image/machine_code.hpp"
#include "lower/program.hpp"

namespace softwarp::device {

using Bytes = std::span<const std::byte>;

struct Contents {
  std::vector<lower::Source> sources;
  image::MachineCode machine_code;
};

// The PTX in an image. `name` stands for the image in messages, unless it is empty.
Contents extract_contents(std::span<const Bytes> images, const std::string& name);
// An image of our own that holds several modules: what cuLinkComplete gives.
std::string pack_sources(std::span<const lower::Source> sources);
// Indexes PTX, and checks all of it if it is small.
std::shared_ptr<const lower::Program> make_program(std::vector<lower::Source> sources, bool validates);
std::string read_image_file(const char* path);

// A module image and the kernels in it, shared by the contexts that load it.
class Code {
 public:
  // Copies the image, unless the client keeps it for us.
  Code(const void* image, bool is_preserved);
  static std::shared_ptr<Code> from_file(const char* path);

  // Unpacks and indexes the image if that is still to do, and lets go of the device's lock meanwhile.
  void load(bool validates = false);
  // These come after load().
  const lower::Program& program() const { return *program_; }
  Kernel& kernel(size_t index);
  // Lowers the kernel if that is still to do, and lets go of the device's lock meanwhile.
  const Demands& demands(size_t index);
  // Refuses a name that is not there, with a message.
  size_t find_kernel(const char* name) const;

  // What the options of NVIDIA's compiler ask for. They are set before load().
  uint32_t max_threads = 0;
  bool limits_registers = false;

 private:
  Code() = default;

  std::string name_;
  std::vector<std::string> copies_;
  std::vector<Bytes> images_;
  std::mutex loading_;
  std::shared_ptr<const lower::Program> program_;
  image::MachineCode machine_code_;
  bool is_loaded_ = false;
  std::unordered_map<size_t, Demands> demands_;
  std::vector<std::unique_ptr<Kernel>> kernels_;
};

}  // namespace softwarp::device
