#include "device/objects.hpp"

#include <unordered_map>
#include <vector>

namespace softwarp::device {
namespace {

std::unordered_map<Key, std::shared_ptr<Object>>& table() {
  static auto& objects = *new std::unordered_map<Key, std::shared_ptr<Object>>;
  return objects;
}

}  // namespace

std::mutex& device_lock() {
  static std::mutex lock;
  return lock;
}

Key new_key() {
  // Like pointers, and unlike any small number or device address.
  static Key last = 0x5357'0000'0000;
  return last += 16;
}

void Object::publish(CUcontext owner, Key key) {
  table().emplace(key, shared_from_this());
  key_ = key;
  owner_ = owner;
  is_published_ = true;
}

void Object::withdraw() {
  if (!is_published_) return;
  is_published_ = false;
  table().erase(key_);
  on_withdraw();
}

Object* Object::find(Key key) {
  const auto found = table().find(key);
  return found == table().end() ? nullptr : found->second.get();
}

void Object::withdraw_all(CUcontext owner) {
  std::vector<std::shared_ptr<Object>> owned;
  for (const auto& [key, object] : table()) {
    if (object->owner_ == owner) owned.push_back(object);
  }
  for (const auto& object : owned) object->withdraw();
}

}  // namespace softwarp::device
