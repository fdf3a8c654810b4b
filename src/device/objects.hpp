// The objects that clients name by handle, and the one lock that guards them.
//
// Every call into the device holds the lock, and lets go of it only to wait or to do long work. Streams' workers never
// take it: what they touch (queues, the memory registry, a context's services) has its own. An object's last reference
// may be a worker's, so destructors touch nothing else.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <typeinfo>

#include "device/status.hpp"

namespace softwarp::device {

std::mutex& device_lock();

// Lets go of the device's lock for a scope.
class Unlocked {
 public:
  Unlocked() { device_lock().unlock(); }
  Unlocked(const Unlocked&) = delete;
  ~Unlocked() { device_lock().lock(); }
};

// A handle is a number that is never used again, so a stale one finds nothing.
using Key = uintptr_t;
Key new_key();

class Object : public std::enable_shared_from_this<Object> {
 public:
  Object() = default;
  Object(const Object&) = delete;
  virtual ~Object() = default;

  // Makes the handle valid, until withdraw() or the end of the owner.
  void publish(CUcontext owner = nullptr, Key key = new_key());
  // The caller holds a reference of its own.
  void withdraw();
  bool is_published() const { return is_published_; }

  static Object* find(Key key);
  static void withdraw_all(CUcontext owner);

 protected:
  Key key() const { return key_; }
  virtual void on_withdraw() {}

 private:
  Key key_ = 0;
  CUcontext owner_ = nullptr;
  bool is_published_ = false;
};

// An object of the class Self, whose handles have the type Handle. kStale is the error for one that names no such
// object.
template <typename Self, typename Handle, CUresult kStale = CUDA_ERROR_INVALID_HANDLE>
class Named : public Object {
 public:
  template <typename... Args>
  static std::shared_ptr<Self> create(CUcontext owner, Args&&... args) {
    auto object = std::make_shared<Self>(std::forward<Args>(args)...);
    object->publish(owner);
    return object;
  }

  static std::shared_ptr<Self> find(Handle handle) {
    Object* object = Object::find((Key)handle);
    return object && typeid(*object) == typeid(Self) ? static_cast<Self*>(object)->shared() : nullptr;
  }

  static std::shared_ptr<Self> get(Handle handle) {
    auto object = find(handle);
    require(object != nullptr, kStale);
    return object;
  }

  Handle handle() const { return (Handle)key(); }
  std::shared_ptr<Self> shared() { return std::static_pointer_cast<Self>(shared_from_this()); }
};

}  // namespace softwarp::device
