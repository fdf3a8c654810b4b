// Textures and surfaces: what clients say of them, turned into the descriptions that kernels read.
#pragma once

#include <memory>
#include <optional>

#include "device/memory/registry.hpp"
#include "device/objects.hpp"
#include "ir/texture.hpp"

namespace softwarp::device {

class Context;

// `view` may be null.
ir::Texture describe_texture(const CUDA_RESOURCE_DESC& resource, const CUDA_TEXTURE_DESC& sampling,
                             const CUDA_RESOURCE_VIEW_DESC* view = nullptr);

// A texture or surface object. Its handle is the address of its description.
class TextureObject final : public Named<TextureObject, CUtexObject, CUDA_ERROR_INVALID_VALUE> {
 public:
  TextureObject(const Context& context, const CUDA_RESOURCE_DESC& resource, const CUDA_TEXTURE_DESC* sampling,
                const CUDA_RESOURCE_VIEW_DESC* view);
  // A surface has no sampling.
  static CUtexObject open(const Context& context, const CUDA_RESOURCE_DESC& resource, const CUDA_TEXTURE_DESC* sampling,
                          const CUDA_RESOURCE_VIEW_DESC* view);

  const CUDA_RESOURCE_DESC resource;
  const CUDA_TEXTURE_DESC sampling;
  const CUDA_RESOURCE_VIEW_DESC view;

 private:
  OwnedMemory description_;
};

// A module's .texref or .surfref. A launch takes it as it is at that time.
class TextureReference final : public Named<TextureReference, CUtexref> {
 public:
  struct State {
    std::optional<CUDA_RESOURCE_DESC> resource;
    CUDA_TEXTURE_DESC sampling{
        .addressMode = {CU_TR_ADDRESS_MODE_CLAMP, CU_TR_ADDRESS_MODE_CLAMP, CU_TR_ADDRESS_MODE_CLAMP}};
    // Of linear memory; an array has its own.
    CUarray_format format = CU_AD_FORMAT_FLOAT;
    unsigned channels = 1;
  };

  explicit TextureReference(ir::TextureRole role = ir::TextureRole::Texture) : role_(role) {}

  const State& state() const { return state_; }
  State& change() {
    ++version_;
    return state_;
  }
  uint64_t version() const { return version_; }

  // Returns how far the texture starts before the address, which need not be aligned.
  uint64_t bind_linear(uint64_t address, uint64_t bytes);
  void bind(const CUDA_RESOURCE_DESC& resource);
  // If it is not bound, or no longer, every fetch gives zero.
  ir::Texture describe() const;

 private:
  const ir::TextureRole role_;
  State state_;
  uint64_t version_ = 0;
};

}  // namespace softwarp::device
