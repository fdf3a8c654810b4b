#include <algorithm>
#include <utility>

#include "ir/passes/passes.hpp"
#include "ir/rewrite.hpp"

namespace softwarp::ir {
namespace {

// Whether a value is a generic address of local memory. A Distance from one may be, and may also lead away from one.
enum class Locality : uint8_t { Unseen, Never, Always, Maybe, Distance };

Locality either(Locality a, Locality b) {
  return a == Locality::Unseen || a == b ? b : b == Locality::Unseen ? a : std::max({a, b, Locality::Maybe});
}

class Localities {
 public:
  explicit Localities(const Function& function) : function_(function), of_(function.value_count()) {
    const std::vector<BlockId> order = reverse_postorder(function);
    while (changed_) {
      changed_ = false;
      for (const BlockId id : order) {
        for (const Inst& inst : function.blocks[id].insts) visit(inst);
        for (const Edge& edge : function.blocks[id].edges) {
          for (size_t i = 0; i < edge.args.size(); ++i) merge(function.blocks[edge.to].params[i], of(edge.args[i]));
        }
      }
    }
  }

  Locality of(Value value) const {
    return value >= of_.size() || function_.is_constant(value) ? Locality::Never : of_[value];
  }

 private:
  void merge(Value value, Locality locality) {
    const Locality merged = either(of_[value], locality);
    changed_ |= std::exchange(of_[value], merged) != merged;
  }

  bool any_local(std::span<const Value> values) const {
    return std::any_of(values.begin(), values.end(), [&](Value value) { return of(value) >= Locality::Always; });
  }

  Locality result_of(const Inst& inst) const {
    const auto is = [&](size_t i, Locality locality) { return of(inst.args[i]) == locality; };
    const bool has_distance =
        std::any_of(inst.args.begin(), inst.args.end(), [&](Value arg) { return of(arg) == Locality::Distance; });
    switch (inst.op) {
      case Op::ToGeneric: return inst.attribute.as<Access>().space == Space::Local ? Locality::Always : Locality::Never;
      case Op::FromGeneric: return Locality::Never;
      case Op::Load:
      case Op::Atomic: return escapes_ ? Locality::Maybe : Locality::Never;
      case Op::Select: return either(of(inst.args[1]), of(inst.args[2]));
      case Op::Add:
        if (is(0, Locality::Always) != is(1, Locality::Always) && !has_distance) return Locality::Always;
        break;
      case Op::Sub:
        if (is(1, Locality::Never)) return of(inst.args[0]);
        if (is(1, Locality::Always) && !is(0, Locality::Always)) return Locality::Distance;
        break;
      default: break;
    }
    if (function_.type(inst.result()) == Type::B1 || !any_local(inst.args)) return Locality::Never;
    return has_distance ? Locality::Distance : Locality::Maybe;
  }

  void visit(const Inst& inst) {
    if ((inst.op == Op::Store || inst.op == Op::Atomic) && !escapes_ && any_local(std::span(inst.args).subspan(2))) {
      escapes_ = changed_ = true;
    }
    for (unsigned i = 0; i < inst.result_count; ++i) merge(inst.result(i), result_of(inst));
  }

  const Function& function_;
  std::vector<Locality> of_;
  bool escapes_ = false;  // whether memory may hold such an address
  bool changed_ = true;
};

Value window(Builder& b, Space space) {
  return space == Space::Local ? b.u64(kLocalWindow) : b.special(Special::SharedWindow);
}

Value is_in(Builder& b, Space space, Value address) { return b.lt_u(b.sub(address, window(b, space)), kWindowBytes); }

void split_access(Rewriter& b, const Inst& inst, Locality locality) {
  const Value is_local = locality == Locality::Always ? b.boolean(true) : is_in(b, Space::Local, inst.args[1]);
  Inst local = inst;
  auto access = inst.attribute.as<Access>();
  access.space = Space::Local;
  local.attribute = access;
  local.args[0] = b.bit_and(inst.args[0], is_local);
  local.args[1] = b.resize(inst.args[1], Type::B32);
  Inst host = inst;
  host.args[0] = b.bit_and(inst.args[0], b.bit_not(is_local));
  const std::vector<Value> from_local = b.emit_like(local);
  const std::vector<Value> from_host = b.emit_like(host);
  for (unsigned i = 0; i < inst.result_count; ++i) b.replace(inst.result(i), b.bit_or(from_local[i], from_host[i]));
}

}  // namespace

void resolve_generic_addresses(Function& function) {
  const Localities localities(function);
  rewrite(function, [&](Rewriter& b, const Inst& inst) {
    const Space space = inst.attribute.as<Access>().space;
    switch (inst.op) {
      case Op::ToGeneric:
        b.replace(inst.result(), b.add(window(b, space), b.resize(inst.args[0], Type::B64)));
        return true;
      case Op::FromGeneric:
        b.replace(inst.result(), b.sub(b.resize(inst.args[0], Type::B32), b.resize(window(b, space), Type::B32)));
        return true;
      case Op::InSpace: b.replace(inst.result(), is_in(b, space, inst.args[0])); return true;
      case Op::Load:
      case Op::Store:
        if (space != Space::Generic || localities.of(inst.args[1]) < Locality::Always) return false;
        split_access(b, inst, localities.of(inst.args[1]));
        return true;
      default: return false;
    }
  });
}

}  // namespace softwarp::ir
