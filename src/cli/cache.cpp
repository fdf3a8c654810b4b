#include "jit/cache.hpp"

#include <fmt/core.h>

#include <memory>

#include "cli/command.hpp"
#include "cli/text.hpp"
#include "support/error.hpp"
#include "support/plural.hpp"

namespace softwarp::cli {
namespace {

int show_cache(bool clear) {
  const std::string folder = jit::Cache::default_folder();
  if (folder.empty()) fail(Failure::InvalidInput, "there is no cache, since neither XDG_CACHE_HOME nor HOME is set");
  const jit::Cache cache(folder);
  if (clear) cache.clear();
  const auto [entries, bytes] = cache.usage();
  constexpr double kMebibyte = 1 << 20;
  fmt::print("{}: {}, {:.1f} of {:.0f} MiB\n", folder, count_of(entries, "compiled kernel"),
             static_cast<double>(bytes) / kMebibyte, jit::Cache::kMaxBytes / kMebibyte);
  if (clear && entries != 0) fail(Failure::InvalidInput, "not all of {} could be removed", folder);
  return kSuccess;
}

}  // namespace

Command cache_command() {
  const auto clear = std::make_shared<bool>();
  return {.name = "cache",
          .summary = "Show or clear the cache of compiled kernels",
          .details = "The cache is softwarp/kernels in XDG_CACHE_HOME, or else in ~/.cache.",
          .options = {{"--clear", "", "Remove all that it holds", store(*clear)}},
          .run = [clear] { return show_cache(*clear); }};
}

}  // namespace softwarp::cli
