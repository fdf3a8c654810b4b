// The tensors that stand in for CUDA tensors during one call of a CPU kernel, and the way back from them.
#pragma once

#include <cstdlib>

#include "allocator.hpp"
#include "values.hpp"

namespace softwarp {

class StandIns {
 public:
  enum class Kind {
    Aliases,  // CPU tensors over the same bytes
    Zeros,    // CPU tensors over other bytes, to learn the results' shapes
    Meta,     // the same, with no bytes at all
  };

  StandIns(Kind kind, c10::Device device) : kind_(kind), device_(device) {}

  void replace_arguments(const c10::FunctionSchema& schema, Stack& stack) {
    for (size_t i = 0; i < stack.size(); ++i) {
      if (stack[i].isDevice()) stack[i] = stand_in_device();
      const bool will_write = is_written(schema.arguments()[i]);
      replace_tensors(stack[i], [&](const Tensor& tensor) { return stand_in(tensor, will_write); });
    }
  }

  Tensor stand_in(const Tensor& tensor, bool will_write) {
    const c10::Storage& storage = storage_of(tensor);
    if (will_write) storage.mutable_data();  // which ends any copy-on-write
    for (const TensorPair& pair : tensors_) {
      if (pair.real.is_same(tensor)) return pair.stand_in;
    }
    if (!tensor.is_cuda()) return tensor;
    TORCH_CHECK(storage.data() != nullptr || tensor.numel() == 0 || tensor._is_zerotensor(),
                "The tensor has elements, but its storage has been freed or resized to nothing");
    const auto key = kind_ == Kind::Meta ? c10::DispatchKey::Meta : c10::DispatchKey::CPU;
    return tensors_.emplace_back(TensorPair{tensor, view_like(tensor, stand_in(storage), key)}).stand_in;
  }

  // Carries back what the kernel did to its arguments' storages and shapes, and makes its results CUDA tensors.
  void replace_results(Stack& stack) {
    for (const StoragePair& pair : storages_) {
      if (pair.stand_in.data() == pair.first_data && pair.stand_in.nbytes() == pair.real.nbytes()) continue;
      pair.real.set_data_ptr_noswap(move_to_device(pair.stand_in));
      pair.real.set_nbytes(pair.stand_in.nbytes());
    }
    for (const TensorPair& pair : tensors_) {
      c10::TensorImpl* real = pair.real.unsafeGetTensorImpl();
      const Tensor& now = pair.stand_in;
      if (!storage_of(now).is_alias_of(pair.first_storage)) real->set_storage_keep_dtype(real_storage(storage_of(now)));
      if (real->sizes() != now.sizes() || real->strides() != now.strides() ||
          real->storage_offset() != now.storage_offset()) {
        real->set_sizes_and_strides(now.sizes(), now.strides(), now.storage_offset());
      }
    }
    for (IValue& result : stack) replace_tensors(result, [&](const Tensor& tensor) { return real_tensor(tensor); });
  }

 private:
  struct TensorPair {
    Tensor real;
    Tensor stand_in;
    c10::Storage first_storage = storage_of(stand_in);
  };

  struct StoragePair {
    c10::Storage real;
    c10::Storage stand_in;
    const void* first_data = stand_in.data();
  };

  static const c10::Storage& storage_of(const Tensor& tensor) { return tensor.unsafeGetTensorImpl()->unsafe_storage(); }

  static Tensor view_like(const Tensor& model, c10::Storage storage, c10::DispatchKey key) {
    Tensor view = at::detail::make_tensor<c10::TensorImpl>(std::move(storage), c10::DispatchKeySet(key), model.dtype());
    view.unsafeGetTensorImpl()->set_sizes_and_strides(model.sizes(), model.strides(), model.storage_offset());
    if (model.is_conj()) view._set_conj(true);
    if (model.is_neg()) view._set_neg(true);
    if (model._is_zerotensor()) view._set_zero(true);
    return view;
  }

  c10::Device stand_in_device() const { return kind_ == Kind::Meta ? c10::kMeta : c10::kCPU; }

  c10::Storage stand_in(const c10::Storage& storage) {
    for (const StoragePair& pair : storages_) {
      if (pair.real.is_alias_of(storage)) return pair.stand_in;
    }
    c10::DataPtr data(kind_ == Kind::Aliases ? const_cast<void*>(storage.data()) : nullptr, stand_in_device());
    if (kind_ == Kind::Zeros) {
      void* zeros = std::calloc(storage.nbytes() + 1, 1);
      if (zeros == nullptr) throw std::bad_alloc();
      data = {zeros, zeros, std::free, c10::kCPU};
    }
    c10::Storage made({}, storage.nbytes(), std::move(data), c10::GetAllocator(stand_in_device().type()),
                      storage.resizable());
    return storages_.emplace_back(StoragePair{storage, std::move(made)}).stand_in;
  }

  c10::DataPtr move_to_device(const c10::Storage& storage) const {
    if (c10::DataPtr block = SwitchedAllocator::instance().take(storage.data())) {
      storage.mutable_data_ptr().release_context();
      return block;
    }
    c10::DataPtr block = device_allocator()->allocate(storage.nbytes());
    if (kind_ == Kind::Aliases && storage.data() != nullptr) std::memcpy(block.get(), storage.data(), storage.nbytes());
    return block;
  }

  c10::Storage real_storage(const c10::Storage& storage) {
    for (const StoragePair& pair : storages_) {
      if (pair.stand_in.is_alias_of(storage)) return pair.real;
    }
    c10::Storage made({}, storage.nbytes(), move_to_device(storage), device_allocator(), true);
    return storages_.emplace_back(StoragePair{std::move(made), storage}).real;
  }

  Tensor real_tensor(const Tensor& tensor) {
    for (const TensorPair& pair : tensors_) {
      if (pair.stand_in.is_same(tensor)) return pair.real;
    }
    // The clone is in host memory, as the source of a copy to the device must be.
    if (tensor.layout() != c10::kStrided || tensor.is_quantized() || tensor.is_nested())
      return tensor.clone().to(device_);
    return view_like(tensor, real_storage(storage_of(tensor)), c10::DispatchKey::CUDA);
  }

  const Kind kind_;
  const c10::Device device_;
  c10::SmallVector<TensorPair, 6> tensors_;
  c10::SmallVector<StoragePair, 6> storages_;
};

}  // namespace softwarp
