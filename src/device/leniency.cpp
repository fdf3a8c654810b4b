#include "device/leniency.hpp"

#include <mutex>
#include <set>

#include "check/options.hpp"
#include "support/settings.hpp"

namespace softwarp::device {
namespace {

bool is_first_lapse(std::string_view rule) {
  static std::mutex mutex;
  static auto& broken = *new std::set<std::string>;
  const std::lock_guard lock(mutex);
  return broken.emplace(rule).second;
}

}  // namespace

bool is_strict() { return settings().strict; }
bool is_vigilant() { return is_strict() || check::options().is_on; }

void tolerate_lapse(CUresult result, std::string_view rule, const std::string& message) {
  if (check::options().is_on) {
    check::publish({check::Kind::GpuError, message, {}, "This fails on a GPU, and under --strict."});
  } else if (!is_strict() && is_first_lapse(rule)) {
    report(fmt::format("warning: {}. This fails on a GPU, and under --strict.", message));
  }
  if (is_strict()) throw Refusal(result, message);
}

}  // namespace softwarp::device
