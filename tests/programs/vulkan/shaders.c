// What shaders compute from seeded inputs, to compare with another driver's. A case that starts with `exact` gives words
// that must be identical, and the others give floats that must be close.
#include "case.h"

enum { INVOCATIONS = 256, MOST_RESULTS = 256 };

// An invocation has random words in `u`, `v` and `w`, and floats from -2 to 2 in `a`, `b` and `c`.
#define PRELUDE                                                                                                       \
  "#extension GL_EXT_shader_explicit_arithmetic_types : enable\n"                                                     \
  "#extension GL_EXT_shader_16bit_storage : enable\n"                                                                 \
  "#extension GL_EXT_shader_8bit_storage : enable\n"                                                                  \
  "#extension GL_EXT_shader_atomic_int64 : enable\n"                                                                  \
  "#extension GL_EXT_null_initializer : enable\n"                                                                     \
  "#extension GL_EXT_scalar_block_layout : enable\n"                                                                  \
  "layout(local_size_x = 16, local_size_y = 2, local_size_z = 2) in;"                                                 \
  "layout(binding = 0) readonly buffer In { uvec4 inputs[]; };"                                                       \
  "layout(binding = 1) writeonly buffer Out { uint results[]; };"                                                     \
  "uint id = gl_WorkGroupID.x * 64 + gl_LocalInvocationIndex, count = 0;"                                             \
  "uvec4 u = inputs[3 * id], v = inputs[3 * id + 1], w = inputs[3 * id + 2];"                                         \
  "ivec4 s = ivec4(u), t = ivec4(v);"                                                                                 \
  "vec4 a = (s >> 16) / 16384.0, b = (t >> 16) / 16384.0, c = (ivec4(w) >> 16) / 16384.0;"                            \
  "void put(uint x) { results[256 * count++ + id] = x; }"                                                             \
  "void put(int x) { put(uint(x)); } void put(float x) { put(floatBitsToUint(x)); } void put(bool x) { put(uint(x)); }" \
  "void put(uint64_t x) { put(uint(x)), put(uint(x >> 32)); } void put(int64_t x) { put(uint64_t(x)); }"              \
  "void put(double x) { put(doubleBitsToUint64(x)); }"                                                                \
  "void put(vec2 x) { put(x.x), put(x.y); } void put(vec3 x) { put(x.xy), put(x.z); }"                                \
  "void put(vec4 x) { put(x.xy), put(x.zw); } void put(uvec4 x) { put(x.x), put(x.y), put(x.z), put(x.w); }\n"

// `extra` is binding 2, and is kept too.
static void run_with(Source source, Buffer extra, VkDescriptorType type) {
  Buffer inputs = random_words(12 * INVOCATIONS), results = mapped(4 * INVOCATIONS * MOST_RESULTS, NULL);
  const u32 edges[] = {0, 1, -1, 1u << 31, 0x7fffffff};
  for (u32 i = 0; i < 25; i++) inputs.words[12 * i] = edges[i % 5], inputs.words[12 * i + 4] = edges[i / 5];
  COMPUTE(source, STORAGE(inputs), STORAGE(results), {1, type, {extra.handle, 0, VK_WHOLE_SIZE}});
  vkCmdDispatch(commands, INVOCATIONS / 64, 1, 1);
  finish();
  keep_result(results), keep_result(extra);
}

static void run(Source source) { run_with(source, mapped(256, NULL), VK_DESCRIPTOR_TYPE_STORAGE_BUFFER); }

CASE(exact_integers) {
  run((Source)GLSL(PRELUDE R"(
    void main() {
      uint x = u.x, y = v.x, n = w.x % 32, carry, high, low;
      int i = s.x, j = t.x, d = t.y >> 20 | 2, top, bottom;
      put(x + y), put(x - y), put(x * y), put(-i), put(x / (y >> n | 1)), put(x % (y >> n | 1)), put(i / d), put((i & 0x7fffffff) % abs(d));
      put(x << n), put(x >> n), put(i >> n), put(x & y), put(x | y), put(x ^ y), put(~x);
      put(x < y), put(x <= y), put(i > j), put(i >= j), put(x == y), put(i != j), put(x < y ^^ i < j);
      put(min(x, y)), put(max(i, j)), put(abs(i)), put(sign(i)), put(clamp(i, -1000000000, 5)), put(clamp(x, 7u, 1u << 31));
      put(bitCount(x)), put(bitfieldReverse(x)), put(findLSB(x)), put(findMSB(x)), put(findMSB(i));
      int bits = int(w.y % (33 - n));
      put(bitfieldExtract(x, int(n), bits)), put(bitfieldExtract(i, int(n), bits)), put(bitfieldInsert(x, y, int(n), bits));
      put(uaddCarry(x, y, carry)), put(carry), put(usubBorrow(x, y, carry)), put(carry);
      umulExtended(x, y, high, low), put(high), put(low), imulExtended(i, j, top, bottom), put(top), put(bottom);
      put(mix(u, v, lessThan(s, t))), put(any(greaterThan(u, v))), put(all(notEqual(u & 3, v & 3))), put(uvec4(not(equal(u & 1, v & 1))));
      put(u.wzyx + uvec4(v.xx, 1, 2)), put(u[w.z % 4]);
      put(gl_NumWorkGroups.x), put(uvec4(gl_GlobalInvocationID, gl_WorkGroupSize.y)), put(uvec4(gl_LocalInvocationID, 0));
    })"));
}

CASE(exact_integers_of_other_widths) {
  run((Source)GLSL(PRELUDE R"(
    void main() {
      uint64_t x = packUint2x32(u.yx), y = packUint2x32(v.yx);
      int64_t i = int64_t(x), j = int64_t(y);
      put(x + y), put(x - y), put(x * y), put(x / (y >> w.x % 64 | 1)), put(x % (y >> w.x % 64 | 1)), put(i / (j >> 20 | 2)), put(-i);
      put(x << w.x % 64), put(x >> w.x % 64), put(i >> w.x % 64), put(x ^ ~y), put(x < y), put(i < j), put(min(i, j)), put(max(x, y));
      put(abs(i)), put(sign(i)), put(int64_t(s.x)), put(uint64_t(u.x)), put(unpack32(x).y), put(double(i)), put(float(x >> 40));
      int16_t p = int16_t(s.y), q = int16_t(t.y);
      uint16_t m = uint16_t(u.z), n = uint16_t(v.z);
      put(int(p + q)), put(int(p * q)), put(int(p / (q | 2s))), put(int(p >> w.x % 16)), put(p < q), put(int(min(p, q))), put(int(abs(p)));
      put(uint(m - n)), put(uint(m / (n | 1us))), put(uint(m % (n | 1us))), put(uint(m << w.x % 16)), put(uint(m >> w.x % 16)), put(m * n < n);
      int8_t e = int8_t(s.z), f = int8_t(t.z);
      put(int(e * f)), put(e + f < e), put(uint(uint8_t(e) >> 3)), put(int(max(e, f))), put(float(e - f)), put(float(uint8_t(e)));
      put(pack32(u8vec4(u))), put(pack32(i16vec2(p, q))), put(uint(unpack16(u.w).y)), put(pack64(u16vec4(v)));
    })"));
}

CASE(exact_floats) {
  run((Source)GLSL(PRELUDE R"(
    void main() {
      float x = 100 * a.y, y = b.y, whole, nan = uintBitsToFloat(0x7fc00000 & u.y | 0x7f800000);
      int exponent;
      put(x + y), put(x - y), put(x * y), put(floor(x)), put(ceil(x)), put(trunc(x)), put(roundEven(floor(2 * x) / 2)), put(fract(x));
      put(abs(x)), put(sign(x)), put(min(x, y)), put(max(x, y)), put(clamp(x, -3, 9)), put(step(x, y)), put(mix(x, y, x < y));
      put(modf(x, whole)), put(whole), put(frexp(x, exponent)), put(exponent), put(ldexp(x, t.y >> 27));
      put(int(x)), put(uint(abs(x))), put(float(s.x)), put(float(u.x)), put(isnan(nan)), put(isinf(nan)), put(nan < x), put(nan != x), put(!(nan >= x));
      put(packUnorm4x8(a + 0.0001)), put(packSnorm4x8(a + 0.0001)), put(packHalf2x16(trunc(a.yz * 256) / 64)), put(unpackHalf2x16(u.y & 0xfbfffbff | 0x08000800));
      double p = double(s.y) / 1024, q = t.y;
      put(p + q), put(p * q), put(floor(p)), put(fract(p)), put(trunc(p)), put(min(p, q)), put(float(p)), put(int(p)), put(p < q), put(int64_t(p * 4096));
      put(unpackDouble2x32(p).y), put(packDouble2x32(u.yz >> 2)), put(frexp(p, exponent)), put(exponent), put(ldexp(p, t.z >> 24));
      float16_t g = float16_t(trunc(a.y * 16)), h = float16_t(trunc(b.y * 16) / 8);
      put(float(g + h)), put(float(g * h)), put(float(max(g, h))), put(float(floor(h))), put(g < h), put(int(h)), put(packFloat2x16(f16vec2(g, h)));
    })"));
}

CASE(functions_of_floats) {
  run((Source)GLSL(PRELUDE R"(
    void main() {
      float x = a.y, y = b.y, z = c.y, positive = abs(x) + 0.01;
      put(x / (abs(y) + 0.1)), put(fma(x, y, z)), put(mod(x, 0.75)), put(sqrt(positive)), put(inversesqrt(positive)), put(pow(positive, y));
      put(pow(x, 0.0)), put(pow(x, 1.0)), put(pow(x, 2.0)), put(pow(positive, 3.0)), put(pow(vec2(x, y), vec2(4, 2)));
      put(exp(4 * x)), put(exp2(4 * x)), put(log(positive)), put(log2(positive)), put(radians(x)), put(degrees(x));
      put(sin(x)), put(cos(x)), put(tan(x / 2)), put(asin(x / 2)), put(acos(x / 2)), put(atan(4 * x)), put(atan(y, x));
      put(sinh(x)), put(cosh(x)), put(tanh(10 * x)), put(asinh(x)), put(acosh(1 + positive)), put(atanh(x / 2.1));
      put(mix(x, y, z)), put(smoothstep(-1, 1.5, x)), put(dot(a, b)), put(length(a)), put(distance(a, b)), put(normalize(a));
      put(cross(a.xyz, b.xyz)), put(faceforward(a, b, c)), put(reflect(a, normalize(b))), put(refract(normalize(a), normalize(b), 1.2));
      put(unpackUnorm4x8(u.y)), put(unpackSnorm4x8(u.y)), put(unpackUnorm2x16(u.y)), put(unpackSnorm2x16(u.y));
      put(unpackUnorm2x16(packUnorm2x16(a.yz))), put(unpackSnorm2x16(packSnorm2x16(a.yz)));
      mat4 m = mat4(a, b, c, a * b) + mat4(9);
      mat3x2 wide = mat3x2(a, b.xy);
      put(m * c), put(c * m), put((m * transpose(m))[1]), put(determinant(m)), put(inverse(m)[2]), put(inverse(mat3(m))[1]), put(inverse(mat2(m))[0]);
      put(determinant(mat3(m))), put((wide * transpose(wide))[1]), put(outerProduct(a.xy, b.xyz)[2]), put(matrixCompMult(m, m * x)[w.z % 4]);
      dvec3 d = a.xyz;
      put(float(d.x / (abs(d.y) + 1))), put(float(sqrt(abs(d.y)))), put(vec3(normalize(d))), put(float(mod(d.y, 0.75)));
    })"));
}

CASE(exact_control_flow) {
  run((Source)GLSL(PRELUDE R"(
    struct Pair { uint first; uvec2 rest[2]; };
    const uint PRIMES[] = {2, 3, 5, 7, 11, 13};
    uint history[9];
    uint collatz(uint n, out uint peak) {
      peak = n;
      for (uint steps = 0; steps < 60; steps++) {
        if (n == 1) return steps;
        n = n % 2 == 0 ? n / 2 : 3 * n + 1;
        peak = max(peak, n);
      }
      return 99;
    }
    void swap(inout uint x, inout uint y) { uint old = x; x = y, y = old; }
    bool noted(uint x) { history[x % 9]++; return x % 3 == 0; }
    Pair changed(Pair pair, uint at) { pair.rest[at % 2][at / 2 % 2] = pair.first++; return pair; }
    void main() {
      uint peak, sum = 0, x = u.y, y = v.y, values[12];
      for (int i = 0; i < 9; i++) history[i] = 0;
      put(collatz(u.y % 50 + 1, peak)), put(peak);
      for (uint i = 0; i < 12; i++) values[i] = u[i % 4] >> i;
      for (uint i = 1; i < 12; i++)
        for (uint j = i; j > 0 && values[j - 1] > values[j]; j--) swap(values[j], values[j - 1]);
      for (uint i = 0; i < v.z % 12; i++) {
        if (values[i] % 5 == 0) continue;
        switch (values[i] % 7) {
          case 0: sum += 3;
          case 4: sum *= 5; break;
          case 1: if (sum > 20) continue;
          default: sum ^= PRIMES[i % 6];
          case 6: swap(x, y);
        }
        if (noted(sum) && noted(x) || noted(y)) break;
      }
      do x >>= 3; while (x > 100);
      Pair pair = changed(changed(Pair(x, uvec2[](u.xy, u.zw)), w.y), w.z);
      put(sum), put(x), put(y), put(values[w.y % 12]), put(history[w.z % 9]), put(uvec4(pair.rest[0], pair.rest[1])), put(pair.first);
      uvec4 vector = u;
      vector[w.w % 4] = 7, put(vector), put(pair == Pair(x + 2, pair.rest));
    })"));
}

CASE(exact_layouts_of_uniforms) {
  Buffer uniforms = random_words(256);
  for (u32 i = 0; i < 256; i++) ((float*)uniforms.words)[i] = i;
  run_with((Source)GLSL(PRELUDE R"(
    struct Light { vec3 direction; float power; vec2 range[2]; };
    layout(binding = 2) uniform Block { float first; Light lights[3]; mat3 columns; layout(row_major) mat3x4 rows[2]; float spaced[5]; bool flag; };
    void main() {
      Light light = lights[u.y % 3];
      put(first), put(light.direction), put(light.range[v.y % 2]), put(lights[1].power), put(columns[u.y % 3]), put(columns[2][1]);
      put(rows[u.y % 2][v.y % 3]), put(rows[1][2][w.y % 4]), put(rows[0] * vec3(1, 2, 3)), put(spaced[u.y % 5]), put(flag);
    })"), uniforms, VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER);
}

CASE(exact_layouts_of_storage) {
  run_with((Source)GLSL(PRELUDE R"(
    struct Mixed { uint8_t byte; i16vec3 halves; uvec3 words; uint64_t wide; f16vec2 small; u8vec4 bytes; };
    layout(binding = 2, scalar) buffer Block { uint first; Mixed all[]; };
    void main() {
      Mixed own = all[id];
      put(all.length()), put(first), put(uint(own.byte)), put(int(own.halves.z)), put(own.words.y), put(own.wide), put(uint(all[id].bytes[u.y % 4]));
      all[id].halves = i16vec3(s), all[id].words.zx = u.xy, all[id].byte++, all[id].small = f16vec2(u.yz % 64), all[id].bytes.y = uint8_t(id);
    })"), random_words(10 * INVOCATIONS + 7), VK_DESCRIPTOR_TYPE_STORAGE_BUFFER);
}

CASE(exact_atomics_and_barriers) {
  run((Source)GLSL(PRELUDE R"(
    layout(binding = 2) buffer Totals { uint words[8]; int numbers[2]; uint64_t wide[3]; };
    shared uint tree[64], bins[4] = {}, lock;
    shared struct { vec3 place; bool is_odd; } records[64];
    void main() {
      uint own = gl_LocalInvocationIndex;
      tree[own] = u.y, records[own].place = a.xyz, records[own].is_odd = u.y % 2 == 1;
      if (own == 0) lock = 0;
      barrier();
      for (uint width = 32; width > 0; width /= 2) {
        if (own < width) tree[own] += tree[own + width];
        barrier();
      }
      atomicAdd(bins[u.y % 4], 1);
      if (atomicCompSwap(lock, 0, 1) == 0) atomicAdd(words[0], 1);
      atomicAdd(words[1], u.y), atomicMin(words[2], u.y), atomicMax(words[3], u.y), atomicOr(words[4], 1u << id % 19), atomicXor(words[5], u.y);
      atomicAnd(words[6], u.y), atomicAdd(words[7], atomicExchange(lock, 1));
      atomicMin(numbers[0], s.y), atomicMax(numbers[1], s.y), atomicAdd(wide[0], uint64_t(u.y) << 9), atomicMax(wide[1], packUint2x32(u.yz));
      memoryBarrierShared(), barrier();
      put(tree[0]), put(bins[own % 4]), put(records[63 - own].place), put(records[v.y % 64].is_odd);
    })"));
}

// Subgroups differ in size, so each result is whether it is what shared memory gives.
CASE(exact_subgroups) {
  run((Source)GLSL(R"(
    #extension GL_KHR_shader_subgroup_arithmetic : enable
    #extension GL_KHR_shader_subgroup_ballot : enable
    #extension GL_KHR_shader_subgroup_vote : enable
    #extension GL_KHR_shader_subgroup_shuffle : enable
    #extension GL_KHR_shader_subgroup_shuffle_relative : enable
    #extension GL_KHR_shader_subgroup_quad : enable
    )" PRELUDE R"(
    shared uint all_words[64];
    uint lane = gl_SubgroupInvocationID, size = gl_SubgroupSize;
    uint of(uint other) { return all_words[gl_SubgroupID * size + other]; }
    void main() {
      uint x = u.y;
      all_words[gl_SubgroupID * size + lane] = x;
      barrier();
      put(gl_NumSubgroups * size), put(subgroupBroadcast(x, 3) == of(3)), put(subgroupShuffle(x, v.y % size) == of(v.y % size));
      put(subgroupShuffleXor(x, 5) == of(lane ^ 5));
      uint up = subgroupShuffleUp(x, 2), down = subgroupShuffleDown(x, 3);
      put(lane < 2 || up == of(lane - 2)), put(lane + 3 >= size || down == of(lane + 3));
      put(subgroupQuadBroadcast(x, 2) == of(lane & ~3 | 2)), put(subgroupQuadSwapVertical(x) == of(lane ^ 2)), put(subgroupQuadSwapDiagonal(x) == of(lane ^ 3));
      // Once with all the lanes, and once with some.
      for (uint least = 0; least < 2; least++) {
        uint sum = 0, before = 0, product = 1, bits = 0, odd = 0, odd_before = 0, first = size, last = 0;
        int top = -0x7fffffff - 1;
        float low = 1e30;
        for (uint other = 0; other < size; other++) {
          uint y = of(other);
          if (y % 3 < least) continue;
          first = min(first, other), last = other, sum += y, bits ^= y, top = max(top, int(y)), odd += y % 2;
          if (other < lane) before += y, odd_before += y % 2;
          if (other <= lane) product *= y | 1, low = min(low, float(y));
        }
        bool is_right = true;
        if (x % 3 >= least) {
          uvec4 ballot = subgroupBallot(x % 2 == 1), present = subgroupBallot(true);
          bool checks[] = {subgroupAdd(x) == sum, subgroupExclusiveAdd(x) == before, subgroupInclusiveMul(x | 1) == product,
                           subgroupXor(x) == bits, subgroupMax(int(x)) == top, subgroupInclusiveMin(float(x)) == low,
                           subgroupElect() == (lane == first), subgroupBroadcastFirst(x) == of(first), subgroupAny(x % 2 == 1) == (odd > 0),
                           subgroupAll(x % 3 > 0) || least == 0, subgroupAllEqual(least), subgroupBallotBitCount(ballot) == odd,
                           subgroupBallotExclusiveBitCount(ballot) == odd_before, subgroupBallotBitExtract(ballot, lane) == (x % 2 == 1),
                           subgroupInverseBallot(ballot) == (x % 2 == 1), subgroupBallotFindLSB(present) == first,
                           subgroupBallotFindMSB(present) == last, subgroupBallotBitCount(gl_SubgroupLeMask) == lane + 1};
          for (int i = 0; i < checks.length(); i++) put(checks[i]);
        }
        count = 32;
      }
    })"));
}
