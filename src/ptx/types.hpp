#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace softwarp::ptx {

enum class TypeKind : uint8_t { Pred, Bits, Unsigned, Signed, Float, Opaque };

// TYPE(Name, spelling, kind, bits, how many values those bits hold, whether variables may be declared with it)
#define SOFTWARP_PTX_TYPES(TYPE)                \
  TYPE(Pred, "pred", Pred, 1, 1, true)          \
  TYPE(B1, "b1", Bits, 1, 1, false)             \
  TYPE(B8, "b8", Bits, 8, 1, true)              \
  TYPE(B16, "b16", Bits, 16, 1, true)           \
  TYPE(B32, "b32", Bits, 32, 1, true)           \
  TYPE(B64, "b64", Bits, 64, 1, true)           \
  TYPE(B128, "b128", Bits, 128, 1, true)        \
  TYPE(U2, "u2", Unsigned, 2, 1, false)         \
  TYPE(U4, "u4", Unsigned, 4, 1, false)         \
  TYPE(U8, "u8", Unsigned, 8, 1, true)          \
  TYPE(U16, "u16", Unsigned, 16, 1, true)       \
  TYPE(U32, "u32", Unsigned, 32, 1, true)       \
  TYPE(U64, "u64", Unsigned, 64, 1, true)       \
  TYPE(U16x2, "u16x2", Unsigned, 32, 2, false)  \
  TYPE(S2, "s2", Signed, 2, 1, false)           \
  TYPE(S4, "s4", Signed, 4, 1, false)           \
  TYPE(S8, "s8", Signed, 8, 1, true)            \
  TYPE(S16, "s16", Signed, 16, 1, true)         \
  TYPE(S32, "s32", Signed, 32, 1, true)         \
  TYPE(S64, "s64", Signed, 64, 1, true)         \
  TYPE(S16x2, "s16x2", Signed, 32, 2, false)    \
  TYPE(E2M1, "e2m1", Float, 4, 1, false)        \
  TYPE(E2M1x2, "e2m1x2", Float, 8, 2, false)    \
  TYPE(E2M1x4, "e2m1x4", Float, 16, 4, false)   \
  TYPE(E2M3, "e2m3", Float, 8, 1, false)        \
  TYPE(E2M3x2, "e2m3x2", Float, 16, 2, false)   \
  TYPE(E2M3x4, "e2m3x4", Float, 32, 4, false)   \
  TYPE(E3M2, "e3m2", Float, 8, 1, false)        \
  TYPE(E3M2x2, "e3m2x2", Float, 16, 2, false)   \
  TYPE(E3M2x4, "e3m2x4", Float, 32, 4, false)   \
  TYPE(UE4M3, "ue4m3", Float, 8, 1, false)      \
  TYPE(UE8M0, "ue8m0", Float, 8, 1, false)      \
  TYPE(UE8M0x2, "ue8m0x2", Float, 16, 2, false) \
  TYPE(S2F6x2, "s2f6x2", Float, 16, 2, false)   \
  TYPE(E4M3, "e4m3", Float, 8, 1, false)        \
  TYPE(E5M2, "e5m2", Float, 8, 1, false)        \
  TYPE(E4M3x2, "e4m3x2", Float, 16, 2, false)   \
  TYPE(E5M2x2, "e5m2x2", Float, 16, 2, false)   \
  TYPE(E4M3x4, "e4m3x4", Float, 32, 4, false)   \
  TYPE(E5M2x4, "e5m2x4", Float, 32, 4, false)   \
  TYPE(F16, "f16", Float, 16, 1, true)          \
  TYPE(F16x2, "f16x2", Float, 32, 2, true)      \
  TYPE(BF16, "bf16", Float, 16, 1, false)       \
  TYPE(BF16x2, "bf16x2", Float, 32, 2, false)   \
  TYPE(TF32, "tf32", Float, 32, 1, false)       \
  TYPE(VF32, "vf32", Float, 32, 1, false)       \
  TYPE(F32, "f32", Float, 32, 1, true)          \
  TYPE(F32x2, "f32x2", Float, 64, 2, false)     \
  TYPE(F64, "f64", Float, 64, 1, true)          \
  TYPE(Texture, "texref", Opaque, 64, 1, true)  \
  TYPE(Surface, "surfref", Opaque, 64, 1, true) \
  TYPE(Sampler, "samplerref", Opaque, 64, 1, true)

// VF32 is the variable-precision type, whose values live in F32 registers.
enum class Type : uint8_t {
#define TYPE(name, ...) name,
  SOFTWARP_PTX_TYPES(TYPE)
#undef TYPE
};

struct TypeInfo {
  std::string_view name;
  TypeKind kind;
  uint8_t bits;
  uint8_t count;
  bool is_declarable;
};

inline constexpr TypeInfo kTypes[] = {
#define TYPE(name, spelling, kind, ...) {spelling, TypeKind::kind, __VA_ARGS__},
    SOFTWARP_PTX_TYPES(TYPE)
#undef TYPE
};

constexpr const TypeInfo& info(Type type) { return kTypes[static_cast<unsigned>(type)]; }
constexpr unsigned bits(Type type) { return info(type).bits; }
constexpr unsigned bytes(Type type) { return info(type).bits / 8; }
constexpr bool is_signed(Type type) { return info(type).kind == TypeKind::Signed; }
constexpr bool is_float(Type type) { return info(type).kind == TypeKind::Float; }
constexpr bool is_integer(Type type) { return is_signed(type) || info(type).kind == TypeKind::Unsigned; }
constexpr bool is_packed(Type type) { return info(type).count > 1; }

// The name comes without its dot.
constexpr std::optional<Type> find_type(std::string_view name) {
  for (const TypeInfo& type : kTypes) {
    if (type.name == name) return static_cast<Type>(&type - kTypes);
  }
  return std::nullopt;
}

}  // namespace softwarp::ptx
