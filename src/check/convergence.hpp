#pragma once

#include <array>
#include <map>
#include <vector>

#include "check/reporter.hpp"
#include "interp/memory_access.hpp"

namespace softwarp::check {

// Finds barriers that only some threads reach, and masks that don't match the lanes that use them.
class Convergence {
 public:
  struct Arrival {
    const ir::Inst* barrier;
    Thread thread;
    bool is_aligned;
  };
  struct BlockState {
    struct WarpState {
      // Since each lane's last barrier.
      std::array<const ir::Inst*, exec::kWarpSize> last_shared_access{};
      std::array<const ir::Inst*, exec::kWarpSize> last_global_store{};
      std::array<uint32_t, exec::kWarpSize> last_wait{};  // sites
      exec::Mask excused = 0;                             // lanes that exited, and have been looked at
    };
    std::vector<WarpState> warps;
    std::array<std::vector<Arrival>, 16> arrivals;
    const ir::Inst* suspension = nullptr;     // the latest
    const ir::Inst* short_barrier = nullptr;  // the latest to open, if some threads had exited

    void start(const exec::Block& block);
  };

  Convergence(const Subject& subject, Reporter& reporter) : subject_(subject), reporter_(reporter) {}

  static void note_access(BlockState& block, const interp::MemoryAccess& access);
  static void note_suspension(BlockState& block, const exec::Step& step);
  static void note_arrival(BlockState& block, const exec::Warp& warp, exec::Mask lanes, unsigned barrier,
                           bool is_aligned);
  // For an Op::Present.
  void check_mask(const exec::Step& step);
  void report_absent_lanes(const BlockState& block, const exec::Warp& warp, exec::Mask came);
  void check_barrier(BlockState& state, const exec::Block& block, unsigned barrier, bool is_for_all);

 private:
  void report_mask(const exec::Warp& warp, unsigned lane, uint32_t site, exec::Mask members, const char* problem,
                   exec::Mask culprits);
  enum class Path : uint8_t { None, Straight, OutOfLoop };
  Path path_between(const ir::Inst* barrier, const ir::Inst* access);

  const Subject& subject_;
  Reporter& reporter_;
  std::map<std::pair<const ir::Inst*, const ir::Inst*>, Path> paths_;
};

}  // namespace softwarp::check
