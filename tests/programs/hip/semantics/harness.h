#pragma once
// HIP 5's headers refuse waves of 64 on RDNA, which the compiler and the hardware have.
static constexpr unsigned WAVE_OF_THIS_PASS = __AMDGCN_WAVEFRONT_SIZE;
#if defined(__gfx1010__) || defined(__gfx1030__) || defined(__gfx1100__)
#define RDNA
#undef __AMDGCN_WAVEFRONT_SIZE
#define __AMDGCN_WAVEFRONT_SIZE 32
#endif
#include <hip/hip_runtime.h>

#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <limits>
#include <type_traits>

#define BOTH __host__ __device__
using u8 = uint8_t;
using u16 = uint16_t;
using u32 = uint32_t;
using u64 = unsigned long long;
using i64 = long long;
template <class T, int N> using Vector = T __attribute__((ext_vector_type(N)));

// Not a whole number of waves, so that the last has lanes with no thread.
constexpr u32 BLOCK = 200, COUNT = 5 * BLOCK;
static int failures;

template <class To, class From> BOTH To bits(From from) {
  To to{};
  __builtin_memcpy(&to, &from, sizeof(from) < sizeof(to) ? sizeof(from) : sizeof(to));
  return to;
}

inline u64 random_bits() {
  static u64 state = 88172645463325252;
  state ^= state << 13, state ^= state >> 7, state ^= state << 17;
  return state;
}

// Often at the edges of the type.
template <class T> T random_value() {
  u64 kind = random_bits() % 8, word = random_bits();
  if constexpr (std::is_floating_point_v<T>) {
    using L = std::numeric_limits<T>;
    T edges[] = {0, 1, 0.5, 2.5, L::infinity(), L::quiet_NaN(), L::max(), L::min(), L::denorm_min()};
    T sign = word >> 63 ? -1 : 1, unit = T(word << 1 >> 11) / T(1ull << 53);
    if (kind == 0) return sign * edges[word % 9];
    if (kind == 1) return sign * unit * L::min();
    return kind < 4 ? bits<T>(word) : sign * std::ldexp(unit, kind < 6 ? 1 : word % 8);
  } else {
    u64 value = kind == 0 ? word % 3 : kind == 1 ? (1ull << word % (8 * sizeof(T))) - word / 64 % 2 : kind < 5 ? word >> random_bits() % 64 : word;
    return T(random_bits() % 4 ? value : -value);
  }
}

template <class T> T* managed(size_t count = COUNT) {
  T* memory;
  if (hipMallocManaged(&memory, count * sizeof(T)) != hipSuccess) exit(2);
  memset((void*)memory, 0, count * sizeof(T));
  return memory;
}

template <class T> T* random_values(size_t count = COUNT) {
  T* values = managed<T>(count);
  for (size_t i = 0; i < count; i++) values[i] = random_value<T>();
  return values;
}

template <class F> __global__ void __launch_bounds__(256) each_thread(F body) { body(blockIdx.x * BLOCK + threadIdx.x); }

template <class F> void launch(F body) {
  each_thread<<<COUNT / BLOCK, BLOCK>>>(body);
  if (hipDeviceSynchronize() != hipSuccess) exit(2);
}

template <class T> bool same(T a, T b) { return bits<u64>(a) == bits<u64>(b) || (a != a && b != b); }

// Reports the first index at which a check fails.
template <class F> void expect(const char* name, F holds, u32 count = COUNT) {
  for (u32 i = 0; i < count; i++)
    if (!holds(i)) return void((failures++, printf("%s: wrong at %u\n", name, i)));
}

// With `uniform`, all lanes have the same operands, so the compiler uses the scalar unit.
template <class T, bool uniform, class D, class H> void compare(const char* name, D device, H host) {
  constexpr u32 CASES = uniform ? 64 : COUNT;
  using R = decltype(host(T(), T(), T()));
  const T* in = random_values<T>(3 * COUNT);
  R* out = managed<R>();
  launch([=] __device__(u32 i) {
    auto scalar = (const __attribute__((address_space(4))) T*)in;
    if constexpr (uniform) {
#pragma nounroll
      for (u32 k = 0; k < CASES; k++) {
        R value = device(scalar[3 * k], scalar[3 * k + 1], scalar[3 * k + 2]);
        if (i == k) out[k] = value;
      }
    } else {
      out[i] = device(in[3 * i], in[3 * i + 1], in[3 * i + 2]);
    }
  });
  expect(name, [=](u32 i) {
    R wanted = host(in[3 * i], in[3 * i + 1], in[3 * i + 2]);
    if (same(out[i], wanted)) return true;
    printf("%llx %llx %llx gave %llx, not %llx\n", bits<u64>(in[3 * i]), bits<u64>(in[3 * i + 1]), bits<u64>(in[3 * i + 2]), bits<u64>(out[i]), bits<u64>(wanted));
    return false;
  }, CASES);
}

#define OF_THREE(T, ...) [] BOTH(T a, T b, T c) { return __VA_ARGS__; }
#define SAME(T, ...) compare<T, false>(#T " " #__VA_ARGS__, OF_THREE(T, __VA_ARGS__), OF_THREE(T, __VA_ARGS__))
#define SAME_ON_BOTH_UNITS(T, ...) \
  SAME(T, __VA_ARGS__), compare<T, true>("uniform " #T " " #__VA_ARGS__, OF_THREE(T, __VA_ARGS__), OF_THREE(T, __VA_ARGS__))
#define MEANS(T, device, ...) \
  compare<T, false>(#device, [] __device__(T a, T b, T c) { return device; }, [](T a, T b, T c) { return __VA_ARGS__; })

// Several results in one word. Each is made whole first, so that the compiler picks the usual instruction for it.
template <class... T> BOTH u64 mix(T... values) {
  u64 sum = 0;
  auto canonical = [](auto value) { return value != value ? 1 : bits<u64>(value); };
  ((sum = (sum << 7 | sum >> 57) ^ canonical(values)), ...);
  return sum;
}
