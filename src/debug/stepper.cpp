#include "debug/stepper.hpp"

#include <algorithm>
#include <span>

namespace softwarp::debug {

Stepper::Stepper(const Orders& orders, const std::vector<Frame>& frames)
    : motion_(frames.empty() ? Motion::Instruction : orders.motion), thread_(orders.thread) {
  if (frames.empty()) return;
  const size_t from = std::min<size_t>(orders.frame, frames.size() - 1);
  has_lines_ = std::ranges::any_of(frames, &Frame::line);
  skips_libraries_ = !frames[from].is_library;
  start_ = levels_of({frames.begin() + ptrdiff_t(from), frames.end()});
}

std::vector<Stepper::Level> Stepper::levels_of(const std::vector<Frame>& frames) const {
  auto first = frames.begin();
  while (skips_libraries_ && first + 1 != frames.end() && first->is_library) ++first;
  std::vector<Level> levels;
  for (const Frame& frame : std::span(first, frames.end()))
    levels.insert(levels.begin(), {frame.function, frame.file, has_lines_ ? frame.line : frame.ptx_line});
  return levels;
}

std::optional<uint32_t> Stepper::stop_at(const std::vector<Frame>& frames, bool is_prologue) const {
  if (motion_ == Motion::Instruction) return 0;
  std::vector<Level> now = levels_of(frames);
  const size_t callers = start_.size() - 1;
  const bool has_returned = now.size() <= callers || !std::equal(start_.begin(), start_.end() - 1, now.begin()) ||
                            now[callers].function != start_.back().function;
  if (motion_ == Motion::Finish && !has_returned) return std::nullopt;
  if (motion_ != Motion::Step) {
    // The outermost frame that has moved.
    const size_t same = std::ranges::mismatch(start_, now).in2 - now.begin();
    now.resize(std::min({now.size(), same + 1, start_.size()}));
  } else if (is_prologue && now.size() > start_.size()) {
    return std::nullopt;
  }
  if (now == start_ || now.back().line == 0) return std::nullopt;
  return frames.size() - now.size();
}

}  // namespace softwarp::debug
