#include "check/shadow.hpp"

namespace softwarp::check {

void ShadowPage::add(unsigned plane) {
  stamps_[plane] = std::make_unique<Stamp[]>(kBytes >> shift_);
  planes_ |= 1U << plane;
}

void ShadowPage::refine(unsigned shift) {
  for (const unsigned plane : exec::LanesOf(planes_)) {
    auto finer = std::make_unique<Stamp[]>(kBytes >> shift);
    for (unsigned cell = 0; cell < kBytes >> shift; ++cell) finer[cell] = stamps_[plane][cell >> (shift_ - shift)];
    stamps_[plane] = std::move(finer);
  }
  shift_ = shift;
}

void ShadowPage::clear() {
  for (const unsigned plane : exec::LanesOf(planes_)) {
    std::memset(static_cast<void*>(stamps_[plane].get()), 0, sizeof(Stamp) * (kBytes >> shift_));
  }
}

void Shadow::clear() {
  for (auto& [number, page] : pages_) page.clear();
}

}  // namespace softwarp::check
