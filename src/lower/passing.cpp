#include "lower/passing.hpp"

#include <algorithm>

#include "lower/function_state.hpp"
#include "ptx/expression.hpp"

namespace softwarp::lower {
namespace {

using Kind = ptx::Operand::Kind;

unsigned word_bytes(const ptx::Variable& variable) {
  return variable.alignment >= 8 && variable.bytes % 8 == 0 && !variable.is_unsized() ? 8 : 4;
}

uint64_t byte_mask(unsigned bytes) { return ~uint64_t{0} >> (64 - 8 * bytes); }
Value shift_left(Context& c, Value value, unsigned bits) { return bits == 0 ? value : c.shl(value, bits); }
Value shift_right(Context& c, Value value, unsigned bits) { return bits == 0 ? value : c.shr_u(value, bits); }

// Calls visit(word, first byte in the word, first byte in the range, bytes) for each word that a range overlaps.
template <typename Visit>
void for_each_overlap(Context& c, std::span<const ir::Variable> words, uint64_t offset, unsigned bytes, Visit visit) {
  const unsigned size = width(c.function().variables[words[0]]) / 8;
  for (unsigned done = 0; done < bytes && (offset + done) / size < words.size();) {
    const unsigned skipped = (offset + done) % size;
    const unsigned count = std::min(bytes - done, size - skipped);
    visit(words[(offset + done) / size], skipped, done, count);
    done += count;
  }
}

[[noreturn]] void mismatch(Context& c, const ptx::Operand& actual, const ptx::Variable& formal) {
  c.state().module().text.fail_at(actual.text,
                                  fmt::format("{} cannot stand for {}, which has {} bytes", ptx::quote(actual.text),
                                              ptx::quote(formal.name), formal.bytes));
}

void require_size(Context& c, const ptx::Operand& actual, const ptx::Variable& formal, uint64_t bytes) {
  if (round_up(bytes, 4) != round_up(formal.bytes, 4)) mismatch(c, actual, formal);
}

bool is_variable(Context& c, const ptx::Operand& actual) {
  const ptx::Variable* variable = c.state().variable(actual);
  return variable && variable->space == ptx::Space::Param;
}

// The type in which registers or a constant are passed.
ptx::Type passed_type(Context& c, const ptx::Operand& actual, const ptx::Variable& formal) {
  const std::span<const ptx::Operand> parts = parts_of(actual);
  const ptx::Type type = parts[0].kind == Kind::Register ? parts[0].type : formal.type;
  for (const ptx::Operand& part : parts) {
    const bool fits = part.kind == Kind::Register ? bits(part.type) == bits(type)
                                                  : part.kind == Kind::Immediate && ptx::fits(part.value, type);
    if (!fits || (part.inverted && type != ptx::Type::Pred)) mismatch(c, actual, formal);
  }
  if (type == ptx::Type::Pred && parts.size() != 1) mismatch(c, actual, formal);
  require_size(c, actual, formal, parts.size() * ((bits(type) + 7) / 8));
  return type;
}

Value read_word(Context& c, const ptx::Operand& variable, uint64_t offset, Type type) {
  const auto bytes = uint8_t(width(type) / 8);
  if (const auto words = c.state().words(variable); !words.empty()) return read_bytes(c, words, offset, bytes, type);
  if (const std::optional<uint64_t> at = c.state().kernel_parameter(variable)) {
    return c.emit(Op::Param, type, {}, ir::ParamField{uint32_t(*at + offset), bytes});
  }
  return c.load(type, c.boolean(true), c.add(c.state().locate(c, variable).value, offset), {ir::Space::Local, bytes});
}

void store_word(Context& c, Value base, uint64_t offset, Value word) {
  c.store(c.boolean(true), c.add(base, offset), word, {ir::Space::Local, uint8_t(width(c.type(word)) / 8)});
}

}  // namespace

std::vector<Type> word_types(std::span<const ptx::Variable> formals) {
  std::vector<Type> types;
  for (const ptx::Variable& formal : formals) {
    const unsigned size = word_bytes(formal);
    types.insert(types.end(), formal.is_unsized() ? 1 : (formal.bytes + size - 1) / size, type_of_bits(8 * size));
  }
  return types;
}

void send(Context& c, const ptx::Operand& actual, const ptx::Variable& formal, std::vector<Value>& words) {
  const unsigned size = word_bytes(formal);
  if (!is_variable(c, actual)) {
    const ptx::Type type = passed_type(c, actual, formal);
    const std::vector<Value> parts = c.read_all(actual, type);
    for (const Value word : repack(c, parts, std::min(bits(type), 64U), 8 * size)) words.push_back(word);
    return;
  }
  const ptx::Variable& variable = *c.state().variable(actual);
  if (!formal.is_unsized()) {
    require_size(c, actual, formal, variable.bytes);
    for (uint64_t at = 0; at < formal.bytes; at += size)
      words.push_back(read_word(c, actual, at, type_of_bits(8 * size)));
  } else if (variable.is_unsized()) {
    words.push_back(c.state().locate(c, actual).value);
  } else {
    words.push_back(c.state().allocate(c, variable));
    for (uint64_t at = 0; at < variable.bytes; at += 4)
      store_word(c, words.back(), at, read_word(c, actual, at, Type::B32));
  }
}

void receive(Context& c, const ptx::Operand& actual, const ptx::Variable& formal, std::span<const Value> words) {
  const unsigned size = word_bytes(formal);
  if (actual.kind == Kind::Sink) return;
  if (!is_variable(c, actual)) {
    const ptx::Type type = passed_type(c, actual, formal);
    if (type == ptx::Type::Pred) return c.write_operand(actual, type, c.ne(words[0], 0));
    return c.write_all(actual, type, repack(c, words, 8 * size, std::min(bits(type), 64U)));
  }
  if (c.state().kernel_parameter(actual)) mismatch(c, actual, formal);
  require_size(c, actual, formal, c.state().variable(actual)->bytes);
  const std::span<const ir::Variable> held = c.state().words(actual);
  for (size_t i = 0; i < words.size(); ++i) {
    if (held.empty()) {
      store_word(c, c.state().locate(c, actual).value, i * size, words[i]);
    } else {
      write_bytes(c, held, i * size, size, words[i]);
    }
  }
}

Value read_bytes(Context& c, std::span<const ir::Variable> words, uint64_t offset, unsigned bytes, Type result) {
  Value value = c.constant(result, 0);
  for_each_overlap(c, words, offset, bytes, [&](ir::Variable word, unsigned skipped, unsigned done, unsigned count) {
    Value part = c.resize(shift_right(c, c.get(word), 8 * skipped), result);
    if (8 * count < width(result)) part = c.bit_and(part, byte_mask(count));
    value = done == 0 ? part : c.bit_or(value, c.shl(part, 8 * done));
  });
  return value;
}

void write_bytes(Context& c, std::span<const ir::Variable> words, uint64_t offset, unsigned bytes, Value value) {
  for_each_overlap(c, words, offset, bytes, [&](ir::Variable word, unsigned skipped, unsigned done, unsigned count) {
    const Type type = c.function().variables[word];
    const Value part = shift_left(c, c.resize(shift_right(c, value, 8 * done), type), 8 * skipped);
    const uint64_t mask = byte_mask(count) << 8 * skipped;
    c.assign(word, mask == all_ones(type) ? part : c.bit_or(c.bit_and(c.get(word), ~mask), c.bit_and(part, mask)));
  });
}

std::vector<Value> repack(Context& c, std::span<const Value> parts, unsigned from_bits, unsigned to_bits) {
  const Type type = type_of_bits(to_bits);
  std::vector<Value> packed;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (const unsigned shift = i * from_bits % to_bits; shift != 0) {
      packed.back() = c.bit_or(packed.back(), c.shl(c.resize(parts[i], type), shift));
      continue;
    }
    for (unsigned at = 0; at < from_bits; at += to_bits) packed.push_back(c.resize(shift_right(c, parts[i], at), type));
  }
  return packed;
}

}  // namespace softwarp::lower
