#include "profile/profile.hpp"

#include <numeric>

namespace softwarp::profile {

Counts& Counts::operator+=(const Counts& other) {
  for (size_t i = 0; i < size(); ++i) (*this)[i] += other[i];
  return *this;
}

uint64_t Counts::instructions() const { return std::accumulate(begin(), begin() + kKinds, uint64_t{0}); }

double Counts::lanes_per_instruction() const {
  return instructions() ? double(at(kActiveLanes)) / double(instructions()) : 0;
}

double Counts::flops_per_byte() const {
  return at(kSectors) ? double(at(kFlops)) / double(at(kSectors) * kSectorBytes) : 0;
}

Counts KernelProfile::total() const {
  Counts sum;
  for (const auto& [line, counts] : lines) sum += counts;
  return sum;
}

}  // namespace softwarp::profile
