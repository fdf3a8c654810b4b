#pragma once

#include <cstddef>
#include <optional>

#include "exec/warp.hpp"

namespace softwarp::exec {

// Where both engines find the Specials that are the same for a whole warp.
struct SpecialField {
  enum class Owner : uint8_t { Launch, Block, Warp };
  Owner owner;
  size_t offset;
};

constexpr std::optional<SpecialField> field_of(ir::Special which) {
  using ir::Special;
  using Owner = SpecialField::Owner;
  const auto in_launch = [](size_t offset) { return SpecialField{Owner::Launch, offset}; };
  const auto in_block = [](size_t offset) { return SpecialField{Owner::Block, offset}; };
  const auto axis = [which](Special x) { return 4 * (static_cast<size_t>(which) - static_cast<size_t>(x)); };
  switch (which) {
    case Special::BlockSizeX:
    case Special::BlockSizeY:
    case Special::BlockSizeZ: return in_launch(offsetof(Launch, block) + axis(Special::BlockSizeX));
    case Special::BlockX:
    case Special::BlockY:
    case Special::BlockZ: return in_block(offsetof(Block, index) + axis(Special::BlockX));
    case Special::GridSizeX:
    case Special::GridSizeY:
    case Special::GridSizeZ: return in_launch(offsetof(Launch, grid) + axis(Special::GridSizeX));
    case Special::ClusterSizeX:
    case Special::ClusterSizeY:
    case Special::ClusterSizeZ: return in_launch(offsetof(Launch, cluster) + axis(Special::ClusterSizeX));
    case Special::ClusterRank: return in_block(offsetof(Block, rank));
    case Special::IsExplicitCluster: return in_launch(offsetof(Launch, is_explicit_cluster));
    case Special::Significand:
    case Special::ExponentMin:
    case Special::ExponentMax: return in_launch(offsetof(Launch, precision) + axis(Special::Significand));
    case Special::Warp: return SpecialField{Owner::Warp, offsetof(Warp, index)};
    case Special::LocalMemory: return SpecialField{Owner::Warp, offsetof(Warp, local)};
    case Special::Processor: return in_block(offsetof(Block, processor));
    case Special::ProcessorCount: return in_launch(offsetof(Launch, processor_count));
    case Special::DynamicSharedBytes: return in_launch(offsetof(Launch, dynamic_shared_bytes));
    case Special::LocalBytes: return in_block(offsetof(Block, local_bytes));
    case Special::SharedWindow: return in_block(offsetof(Block, shared));
    case Special::ConstantBank: return in_launch(offsetof(Launch, constant_bank));
    case Special::Parameters: return in_launch(offsetof(Launch, parameters));
    case Special::GridId: return in_launch(offsetof(Launch, grid_id));
    case Special::GridWorkspace: return in_launch(offsetof(Launch, grid_workspace));
    default: return std::nullopt;
  }
}

}  // namespace softwarp::exec
