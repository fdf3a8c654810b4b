#include "lower/sites.hpp"

#include "support/text_file.hpp"

namespace softwarp::lower {

void Sites::enter(const ptx::Function& function, const ptx::Body& body) {
  function_ = &function;
  body_ = &body;
  first_frame_ = 0;
}

uint32_t Sites::add(const ptx::Module& module, const ptx::Instruction& instruction) {
  if (!first_frame_) add_frames(module);
  return unit_.add_site({.module = intern(module.text.name),
                         .ptx_line = instruction.line,
                         .opcode = intern(instruction.spelling->text),
                         .frame = first_frame_ + instruction.location});
}

void Sites::add_frames(const ptx::Module& module) {
  first_frame_ = unit_.frames.size();
  std::unordered_map<uint32_t, ir::SourceFrame> files;
  const uint32_t own_name = intern(function_->name);
  ir::SourceFrame start;
  uint32_t latest_own = 0;
  for (const ptx::Location& location : body_->locations) {
    const auto [file, is_new] = files.try_emplace(location.file);
    if (const auto path = module.files.find(location.file); is_new && path != module.files.end()) {
      file->second = {.file = intern(path->second), .is_library = is_library_file(path->second)};
    }
    ir::SourceFrame frame = file->second;
    if (frame.file) frame.line = location.line;
    if (!start.line) start = frame;
    if (location.inlined_at) {
      frame.inlined_at = first_frame_ + location.inlined_at;
    } else if (module.is_for_debugging && frame.line && (frame.file != start.file || frame.line < start.line)) {
      // A -G build's lines don't say what is inlined, but a line from before the function's own start must be.
      frame.inlined_at = latest_own;
    } else {
      frame.function = own_name;
      if (frame.line) latest_own = unit_.frames.size();
    }
    if (location.inlined_at && names_inlined_) {
      const ptx::DebugStrings& names = debug_strings_.try_emplace(&module, module.debug_strings).first->second;
      frame.function = intern(names.at(location.function, location.function_offset));
    }
    unit_.frames.push_back(frame);
  }
}

uint32_t Sites::intern(std::string_view text) {
  const auto [entry, is_new] = strings_.try_emplace(text, unit_.strings.size());
  if (is_new) unit_.strings.emplace_back(text);
  return entry->second;
}

}  // namespace softwarp::lower
