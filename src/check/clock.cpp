#include "check/clock.hpp"

#include <bit>

namespace softwarp::check {

struct Clock::Node {
  uint64_t actor;  // of a branch, any that is below it
  uint64_t bit;    // the highest in which the actors below differ; 0 in a leaf
  uint32_t time;
  Tree sides[2];
};

Clock::Clock(uint64_t actor, uint32_t time) : root_(std::make_shared<Node>(Node{actor, 0, time})) {}

uint32_t Clock::time_of(uint64_t actor) const {
  const Node* node = root_.get();
  while (node && node->bit) node = node->sides[(actor & node->bit) != 0].get();
  return node && node->actor == actor ? node->time : 0;
}

// Returns one of its operands wherever it can, so that clocks go on sharing their nodes.
Clock::Tree Clock::join(const Tree& a, const Tree& b) {
  if (!a || a == b) return b;
  if (a->bit < b->bit) return join(b, a);
  const uint64_t bit = std::bit_floor(a->actor ^ b->actor);
  if (!bit && !a->bit) return a->time > b->time ? a : b;

  Node joined{a->actor, std::max(bit, a->bit), 0};
  const bool side = b->actor & joined.bit;
  if (bit > a->bit) {
    joined.sides[side] = b;
    joined.sides[!side] = a;
  } else if (a->bit > b->bit) {
    joined.sides[side] = join(b, a->sides[side]);
    joined.sides[!side] = a->sides[!side];
  } else {
    for (const int each : {0, 1}) joined.sides[each] = join(a->sides[each], b->sides[each]);
  }
  for (const Tree* old : {&b, &a}) {
    if ((*old)->sides[0] == joined.sides[0] && (*old)->sides[1] == joined.sides[1]) return *old;
  }
  return std::make_shared<Node>(std::move(joined));
}

}  // namespace softwarp::check
