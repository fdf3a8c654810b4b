#include <llvm/Analysis/VectorUtils.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "jit/emit/emitter.hpp"

namespace softwarp::jit {
namespace {

using llvm::Value;
using List = std::vector<int>;

int length_of(const Value* vector) {
  return int(llvm::cast<llvm::FixedVectorType>(vector->getType())->getNumElements());
}

// The sources from which a list takes elements.
List sources_of(const List& list, int length) {
  List used;
  for (const int element : list) {
    if (element >= 0 && std::find(used.begin(), used.end(), element / length) == used.end())
      used.push_back(element / length);
  }
  return used;
}

}  // namespace

Value* opaque(Emitter& e, Value* vector) {
  auto* reals = llvm::FixedVectorType::get(e.getFloatTy(), vector->getType()->getPrimitiveSizeInBits() / 32);
  return e.CreateBitCast(e.CreateArithmeticFence(e.CreateBitCast(vector, reals), reals),
                         vector->getType()->getScalarSizeInBits() == 32 ? reals : vector->getType());
}

Values pack(Emitter& e, Values pieces, unsigned length) {
  while (length_of(pieces[0]) < int(length)) {
    List order(2 * size_t(length_of(pieces[0])));
    std::iota(order.begin(), order.end(), 0);
    if (pieces.size() % 2) pieces.push_back(llvm::PoisonValue::get(pieces[0]->getType()));
    for (size_t i = 0; i < pieces.size(); i += 2)
      pieces[i / 2] = e.CreateShuffleVector(pieces[i], pieces[i + 1], order);
    pieces.resize(pieces.size() / 2);
  }
  return pieces;
}

// A shuffle has two sources. With more, each half of them first yields its share of the results, packed as tightly as
// they fit, so that a transpose takes n log n shuffles.
Values rearrange(Emitter& e, llvm::ArrayRef<Value*> sources, const std::vector<List>& wanted) {
  const int length = length_of(sources[0]);
  const size_t half = std::bit_ceil(sources.size()) / 2;
  std::vector<List> shares[2];
  std::vector<std::array<size_t, 2>> share_of(wanted.size());
  std::vector<List> orders = wanted;
  std::vector<List> used;
  for (size_t i = 0; i < wanted.size(); ++i) {
    const List& direct = used.emplace_back(sources_of(wanted[i], length));
    if (direct.size() <= 2) {
      for (int& element : orders[i])
        element = element < 0 ? -1 : element % length + (element / length == direct[0] ? 0 : length);
      continue;
    }
    for (const int side : {0, 1}) {
      const int first = side * int(half) * length;
      const auto is_here = [&](int element) { return element >= first && element < first + int(half) * length; };
      const auto needed = size_t(std::count_if(wanted[i].begin(), wanted[i].end(), is_here));
      if (shares[side].empty() || shares[side].back().size() + needed > size_t(length)) shares[side].emplace_back();
      share_of[i][side] = shares[side].size() - 1;
      for (size_t at = 0; at < wanted[i].size(); ++at) {
        if (!is_here(wanted[i][at])) continue;
        orders[i][at] = side * length + int(shares[side].back().size());
        shares[side].back().push_back(wanted[i][at] - first);
      }
    }
  }

  Values halves[2];
  for (const int side : {0, 1}) {
    for (List& share : shares[side]) share.resize(length, -1);
    if (!shares[side].empty())
      halves[side] = rearrange(e, side ? sources.drop_front(half) : sources.take_front(half), shares[side]);
  }
  Value* nothing = llvm::PoisonValue::get(sources[0]->getType());
  Values results;
  for (size_t i = 0; i < wanted.size(); ++i) {
    const auto operand = [&](size_t side) {
      return used[i].size() > 2      ? halves[side][share_of[i][side]]
             : side < used[i].size() ? sources[used[i][side]]
                                     : nothing;
    };
    results.push_back(e.CreateShuffleVector(operand(0), operand(1), orders[i]));
  }
  return results;
}

Values rearrange_pieces(Emitter& e, llvm::ArrayRef<Value*> sources, const std::vector<List>& wanted) {
  const size_t length = length_of(sources[0]);
  const size_t size = wanted[0].size();
  const bool are_alike = std::ranges::all_of(wanted, [&](const List& list) { return list.size() == size; });
  if (!are_alike || size == 1 || size == length) return rearrange(e, sources, wanted);
  std::vector<List> joined((wanted.size() * size - 1) / length + 1, List(length, -1));
  for (size_t at = 0; at < wanted.size() * size; ++at) joined[at / length][at % length] = wanted[at / size][at % size];
  Values pieces;
  for (Value* whole : rearrange(e, sources, joined)) {
    whole = opaque(e, whole);  // or LLVM would shuffle each piece by itself after all
    for (unsigned first = 0; first < length && pieces.size() < wanted.size(); first += size)
      pieces.push_back(e.CreateShuffleVector(whole, llvm::createSequentialMask(first, size, 0)));
  }
  return pieces;
}

Values transpose_quads(Emitter& e, const Values& rows) {
  const int length = length_of(rows[0]);
  const auto interleave = [&](Value* a, Value* b, const List& pattern) {
    List low;
    for (int at = 0; at < length; ++at) low.push_back(pattern[at % 4] + at / 4 * 4);
    List high = low;
    for (int& element : high) element += 2;
    return Values{e.CreateShuffleVector(a, b, low), e.CreateShuffleVector(a, b, high)};
  };
  const List singly{0, length, 1, length + 1};
  const List in_pairs{0, 1, length, length + 1};
  const Values top = interleave(rows[0], rows[1], singly);
  const Values bottom = interleave(rows[2], rows[3], singly);
  Values columns = interleave(top[0], bottom[0], in_pairs);
  columns.append(interleave(top[1], bottom[1], in_pairs));
  return columns;
}

}  // namespace softwarp::jit
