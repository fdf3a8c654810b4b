// suld, sust and sured, which are ordinary global accesses once their coordinates are checked.
#include "ir/routines.hpp"
#include "lower/texture.hpp"

namespace softwarp::lower {
namespace {

using ir::AtomicOp;
using ir::Texture;
using ir::TextureLevel;

// Where an instruction reaches a surface, and in which lanes it does.
struct Place {
  Value predicate;
  Value address;
};

Value texel_bytes(Context& c, const Descriptor& surface) {
  return c.mul(surface.field(&Texture::channels), surface.field(&Texture::channel_bytes));
}

// For an access of this size, a power of two. The first coordinate counts bytes, or with .p such sizes.
Place locate(Context& c, const Descriptor& surface, size_t index, Value size) {
  const Coordinates at = coordinates(c, index);
  const Value shift = c.op(Op::Popc, {c.sub(size, 1)});
  const Value row_bytes = c.mul(surface.field(&TextureLevel::width), texel_bytes(c, surface));

  if (c.has("b")) {
    c.trap_if(c.bit_and(c.guard(), c.ne(c.bit_and(at.axes[0], c.sub(size, 1)), 0)), Failure::MisalignedAddress);
  }

  const Value depth = surface.field(&TextureLevel::depth);
  Value is_inside = c.boolean(true);
  Value address = surface.field(&TextureLevel::address);
  const auto advance = [&](Value coordinate, Value count, Value pitch) {
    if (c.has("clamp")) coordinate = c.max_s(c.min_s(coordinate, c.sub(count, 1)), 0);
    is_inside = c.bit_and(is_inside, c.lt_u(coordinate, count));
    address = c.add(address, c.mul(c.resize(coordinate, Type::B64), pitch));
  };
  advance(c.has("p") ? at.axes[0] : c.shr_s(at.axes[0], shift), c.shr_u(row_bytes, shift), c.resize(size, Type::B64));
  if (at.axes.size() > 1)
    advance(at.axes[1], surface.field(&TextureLevel::height), surface.field(&TextureLevel::row_pitch));
  const Value slice_pitch = surface.field(&TextureLevel::slice_pitch);
  if (at.axes.size() > 2) advance(at.axes[2], depth, slice_pitch);
  if (at.layer) advance(c.min_u(*at.layer, depth), depth, slice_pitch);  // a layer has no sign
  if (c.has("trap")) c.trap_if(c.bit_and(c.guard(), c.bit_not(is_inside)), Failure::IllegalAddress);
  return {c.bit_and(c.guard(), is_inside), address};
}

ir::Access access(const Context& c) { return {.space = ir::Space::Global, .bytes = uint8_t(ptx::bytes(c.ptx_type()))}; }

Value access_bytes(Context& c) { return c.u32(ptx::bytes(c.ptx_type()) * c.spelling().vector_length); }

}  // namespace

void lower_suld(Context& c) {
  const Place place = locate(c, Descriptor(c, c.texture(1)), 1, access_bytes(c));
  const std::vector<Type> types(c.length(0), ir_type(c.ptx_type()));
  c.set(0, c.emit(Op::Load, types, {place.predicate, place.address}, access(c)));
}

void lower_sust(Context& c) {
  const Value handle = c.texture(0);
  const Descriptor surface(c, handle);
  const Place place = locate(c, surface, 0, c.has("p") ? texel_bytes(c, surface) : access_bytes(c));
  std::vector<Value> args = c.sources(1);
  if (c.has("p")) {
    args.resize(4, c.u32(0));
    args.insert(args.begin(), {place.predicate, handle, place.address});
    c.effect(Op::Routine, std::move(args), ir::RoutineUse{ir::RoutineId::StoreTexel});
  } else {
    args.insert(args.begin(), {place.predicate, place.address});
    c.effect(Op::Store, std::move(args), access(c));
  }
}

void lower_sured(Context& c) {
  const Descriptor surface(c, c.texture(0));
  const Place place = locate(c, surface, 0, access_bytes(c));
  const Value value = c.source(1);
  const auto reduce = [&](Value predicate, bool is_signed) {
    ir::Access atomic = access(c);
    atomic.order = ir::Order::Relaxed;
    atomic.atomic = c.choose<AtomicOp>({{"min", is_signed ? AtomicOp::MinS : AtomicOp::MinU},
                                        {"max", is_signed ? AtomicOp::MaxS : AtomicOp::MaxU},
                                        {"and", AtomicOp::And},
                                        {"or", AtomicOp::Or}},
                                       AtomicOp::Add);
    c.emit(Op::Atomic, c.type(value), {predicate, place.address, value}, atomic);
  };
  if (c.has("b")) return reduce(place.predicate, ptx::is_signed(c.ptx_type()));
  const Value is_signed = surface.has_kind(ir::ChannelKind::Signed);
  reduce(c.bit_and(place.predicate, is_signed), true);
  reduce(c.bit_and(place.predicate, c.bit_not(is_signed)), false);
}

}  // namespace softwarp::lower
