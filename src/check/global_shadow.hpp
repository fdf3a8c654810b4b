// The shadow of global memory, which a launch's workers share.
#pragma once

#include <mutex>

#include "check/shadow.hpp"
#include "check/spin_lock.hpp"
#include "check/strips.hpp"

namespace softwarp::check {

// A page keeps whole strips for as long as they clearly don't race, in a fraction of the room that cells take. From the
// first doubt on it has cells.
class GlobalPage {
 public:
  // Records a weak access that lies in this page, unless it takes cells to judge it.
  bool keep(const Strip& strip, bool is_write, const Stamp& stamp, const Ordering& ordering, unsigned warp);
  ShadowPage& cells();

  SpinLock lock;

 private:
  struct Run {
    Stamp stamp;
    uint16_t start;
    uint16_t end;
    uint16_t stride;
    uint8_t bytes;
    bool is_write;
  };

  static bool meets_other_thread(const Run& earlier, const Run& now);

  std::vector<Run> runs_;  // oldest first
  std::unique_ptr<ShadowPage> cells_;
};

class GlobalShadow {
  static constexpr uint64_t kChunkPages = 32;
  using Chunk = std::array<GlobalPage, kChunkPages>;

 public:
  // One worker's way to the pages.
  class Cursor {
   public:
    explicit Cursor(GlobalShadow& shadow) : shadow_(shadow) {}

    GlobalPage& page(uint64_t address) {
      const uint64_t number = address / ShadowPage::kBytes / kChunkPages;
      Recent& recent = recent_[number * 0x9e3779b97f4a7c15 >> 57];
      if (recent.number != number) recent = {number, &shadow_.chunk(number)};
      return (*recent.chunk)[address / ShadowPage::kBytes % kChunkPages];
    }

   private:
    struct Recent {
      uint64_t number = UINT64_MAX;
      Chunk* chunk = nullptr;
    };
    GlobalShadow& shadow_;
    std::array<Recent, 128> recent_;
  };

 private:
  struct alignas(64) Shard {
    std::mutex mutex;
    std::unordered_map<uint64_t, Chunk> chunks;
  };

  Chunk& chunk(uint64_t number);

  std::array<Shard, 16> shards_;
};

}  // namespace softwarp::check
