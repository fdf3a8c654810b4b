// Structs with padding, passed by value to a kernel and to functions, and returned from them.
#include "common.cuh"

struct Settings {
  signed char bias;
  double scale;
  u16 table[5];
  const u32* in;
};

struct Record {
  u8 tag;
  short delta;
  float weight;
  u64 key;
  u8 bytes[3];
};

__device__ __noinline__ Record make_record(Settings settings, u32 x) {
  return {u8(x),
          short(settings.table[x % 5] * settings.bias),
          float(settings.scale * (x >> 12)),
          u64(x) * x,
          {u8(x >> 8), u8(x >> 16), u8(x >> 24)}};
}

__device__ __noinline__ Record merge(Record a, signed char shift, Record b, bool flip) {
  a.bytes[b.tag % 3] += shift;
  a.delta -= b.delta;
  a.key ^= b.key >> 7;
  if (flip) a.weight = -b.weight;
  return a;
}

__device__ __noinline__ uint4 pack(Record r) {
  return make_uint4(r.tag | r.bytes[0] << 8 | r.bytes[1] << 16 | u32(r.bytes[2]) << 24, r.delta,
                    __float_as_uint(r.weight), u32(r.key ^ r.key >> 32));
}

KERNEL struct_passing(u8 rounds, Settings settings, short salt, uint4* out) {
  const u32 x = settings.in[thread_index()];
  Record record = make_record(settings, x);
  for (u32 k = 0; k < x % rounds; ++k) record = merge(record, salt, make_record(settings, mix(x, k)), x >> k & 8);
  out[thread_index()] = pack(record);
}
