#include "device/check_table.hpp"

#include <map>
#include <thread>

#include "check/options.hpp"
#include "device/checking.hpp"
#include "device/pool_pieces.hpp"
#include "support/error.hpp"

namespace softwarp::device {
namespace {

struct Refusals {
  struct Refusal {
    std::string message;
    check::HostCall call;
  };

  std::mutex mutex;
  std::map<std::thread::id, std::vector<Refusal>> unchecked;
};

Refusals& refusals() {
  static Refusals& all = *new Refusals;
  return all;
}

// The checker must never take its host down, even with a malformed variable or no memory.
template <typename Body>
void if_checking(Body body) noexcept try {
  if (check::options().is_on) body();
} catch (const std::exception& error) {
  report(error.what());
}

void refused(const char* what, const char* error) noexcept {
  constexpr size_t kMaxKept = 64;
  if_checking([&] {
    if (checking::take_reported_range()) return;
    Refusals::Refusal refusal{fmt::format("{} was refused with {}, and the program never asked", what, error),
                              check::CallScope::current()};
    const std::lock_guard lock(refusals().mutex);
    auto& own = refusals().unchecked[std::this_thread::get_id()];
    if (own.size() < kMaxKept) own.push_back(std::move(refusal));
  });
}

void asked() noexcept {
  const std::lock_guard lock(refusals().mutex);
  refusals().unchecked.erase(std::this_thread::get_id());
}

template <auto method, typename... Args>
void on_pieces(Args... args) noexcept {
  if_checking([&] { (pool_pieces().*method)(args...); });
}

}  // namespace

const CheckTable& check_table() {
  static constexpr CheckTable kTable{refused,
                                     asked,
                                     on_pieces<&PoolPieces::add_pool>,
                                     on_pieces<&PoolPieces::clear_pool>,
                                     on_pieces<&PoolPieces::add_piece>,
                                     on_pieces<&PoolPieces::resize_piece>,
                                     on_pieces<&PoolPieces::free_piece>};
  return kTable;
}

void report_unchecked_errors() {
  const std::lock_guard lock(refusals().mutex);
  for (const auto& [thread, unchecked] : refusals().unchecked) {
    for (const auto& [message, call] : unchecked) {
      check::Finding finding(check::Kind::UncheckedError, message, {},
                             "It did nothing. cudaGetLastError would have told.");
      finding.add_call("Called", call, true);
      check::publish(std::move(finding));
    }
  }
}

}  // namespace softwarp::device
