// The latest accesses to each piece of memory, in pages that exist once they are touched.
#pragma once

#include <array>
#include <memory>
#include <unordered_map>

#include "check/ordering.hpp"

namespace softwarp::check {

// Strong accesses are the volatile and atomic ones. Accesses of one kind that don't conflict with each other have two
// planes: the latest, and after it one by a thread as distant from that as any.
enum Plane : uint8_t { kWrite = 0, kRead = 1, kStrongWrite = 3, kStrongRead = 5, kPlanes = 7 };

// A page has a cell for each piece as large as the smallest access to it, and only the planes that were needed.
class ShadowPage {
 public:
  static constexpr unsigned kBytes = 1024;

  unsigned shift() const { return shift_; }
  // A bit for each plane that exists.
  unsigned planes() const { return planes_; }
  Stamp& at(unsigned plane, unsigned cell) {
    if (!(planes_ >> plane & 1)) add(plane);
    return stamps_[plane][cell];
  }
  // A plane that does not exist reads as empty.
  const Stamp* view(unsigned plane) const { return planes_ >> plane & 1 ? stamps_[plane].get() : kEmpty.data(); }
  void fit(unsigned access_bytes) {
    if (access_bytes < 1U << shift_) refine(std::countr_zero(access_bytes));
  }
  void clear();

  bool has_narrow = false;  // some access had block scope

 private:
  void add(unsigned plane);
  void refine(unsigned shift);

  static constexpr std::array<Stamp, kBytes> kEmpty{};

  uint8_t shift_ = 6;
  uint8_t planes_ = 0;
  std::array<std::unique_ptr<Stamp[]>, kPlanes> stamps_;
};

class Shadow {
 public:
  ShadowPage& page(uint64_t address) {
    const uint64_t number = address / ShadowPage::kBytes;
    Recent& recent = recent_[number * 0x9e3779b97f4a7c15 >> 56];
    if (recent.number != number) recent = {number, &pages_[number]};
    return *recent.page;
  }
  void clear();

 private:
  struct Recent {
    uint64_t number = UINT64_MAX;
    ShadowPage* page = nullptr;
  };
  std::unordered_map<uint64_t, ShadowPage> pages_;
  std::array<Recent, 256> recent_;
};

}  // namespace softwarp::check
