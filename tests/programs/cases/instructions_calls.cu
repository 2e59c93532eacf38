// Calls of every kind, each against the same code on the host.
#include <alloca.h>

#include "case.h"

#define BOTH __host__ __device__
#define CALLED BOTH __noinline__

template <u64 (*f)(u32)> __global__ void for_each_thread(u64* v) { v[threadIdx.x] = f(threadIdx.x); }
template <u64 (*f)(u32)> static void check_against_host() {
  auto v = on_block(for_each_thread<f>, 70, std::vector<u64>(70));
  for (u32 thread = 0; thread < 70; thread++) EXPECT(v[thread], f(thread));
}

struct Mixed { signed char small; short pair[2]; double weight; unsigned char bytes[5]; };
struct __attribute__((packed)) Packed { char tag; u64 wide; short last; };

CALLED Mixed stir(Mixed m, signed char by, bool flip, float scale) {
  m.small -= by, m.pair[flip] += m.bytes[4], m.weight *= scale, m.bytes[1] ^= 0x81;
  return m;
}
CALLED Packed stir(Packed p, short by) { return {char(p.last & 63), p.wide * 3 + p.tag, short(p.last - by)}; }
CALLED signed char narrow(int x) { return x; }
CALLED int4 rotate(int4 v) { return {v.y, v.z, v.w, v.x}; }
BOTH u64 pass_structs(u32 t) {
  Mixed m = stir({(signed char)(t * 5), {short(-t), 7}, t + 0.5, {1, 2, 3, 4, (unsigned char)(200 + t)}}, -3, t % 2, 4);
  Packed p = stir(Packed{char(t), 0x123456789abcull * t, short(t * 900)}, -5);
  int4 v = rotate({int(t), 2, 3, 4});
  return m.small + m.pair[0] * 3 + m.pair[1] * 1000 + u64(m.weight) * 77 + m.bytes[1] + p.tag + p.wide + p.last +
         narrow(t * 9) + v.x - v.w;
}
CASE(structs_by_value) { check_against_host<pass_structs>(); }

struct Large { u32 words[40]; };
CALLED u32 sum_from(const u32* words, u32 count) { return count ? words[0] + sum_from(words + 1, count - 1) * 3 : 0; }
CALLED u32 pick(Large large, u32 index) {
  large.words[index % 7] += 1000;
  return large.words[index % 40] + sum_from(large.words, 7);
}
CALLED Large spread(u32 seed) {
  Large large{};
  for (u32 i = 0; i < 40; i += 1 + seed % 3) large.words[i] = seed * i;
  return large;
}
BOTH u64 index_parameters(u32 t) {
  Large large = spread(t);
  return pick(large, t) + large.words[t % 7];
}
CASE(parameters_whose_address_is_taken) { check_against_host<index_parameters>(); }

CALLED u64 fibonacci(u32 n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
CALLED u32 odd_level(u32 depth, u32* above);
CALLED u32 even_level(u32 depth, u32* above) {
  alignas(64) u32 mine[3] = {depth, above[depth % 2], 5};
  if ((size_t)mine % 64) return 0xbad;
  return depth ? odd_level(depth - 1, mine) * 3 + mine[depth % 3] : above[1];
}
CALLED u32 odd_level(u32 depth, u32* above) {
  u32 mine[2] = {above[0]++, depth * 7};
  return depth ? even_level(depth - 1, mine) + mine[depth % 2] : 1;
}
BOTH u64 recurse(u32 t) {
  u32 top[2] = {t, 9};
  return fibonacci(t % 12) << 32 | even_level(t % 6, top);
}
CASE(recursion_with_frames) { check_against_host<recurse>(); }

CALLED u32 on_dynamic_stack(u32 count) {
  u32* first = (u32*)alloca(4 * count);
  u32* second = (u32*)alloca(4 * count);
  for (u32 i = 0; i < count; i++) first[i] = i, second[i] = 100 * i;
  return pick(spread(count), 3) + sum_from(first, count) + second[count - 1];
}
BOTH u64 allocate_on_stack(u32 t) { return on_dynamic_stack(t % 5 + 1) + on_dynamic_stack(2); }
CASE(dynamic_stack_allocation) { check_against_host<allocate_on_stack>(); }

struct Shape {
  BOTH virtual ~Shape() {}
  BOTH virtual double area(float scale) const = 0;
};
struct Named {
  u32 id = 17;
  BOTH virtual u32 name() { return id; }
};
struct Square : Shape {
  double side;
  BOTH Square(double side) : side(side) {}
  BOTH double area(float scale) const override { return side * side * scale; }
};
struct Line : Named, Shape {
  BOTH double area(float scale) const override { return id + scale; }
};
CALLED Shape* make_shape(u32 t) { return t % 3 ? (Shape*)new Square(t) : new Line; }
BOTH u64 call_virtually(u32 t) {
  Shape* shape = make_shape(t);
  u64 area = shape->area(2);
  delete shape;
  return area;
}
CASE(virtual_calls_on_the_heap) { check_against_host<call_virtually>(); }

using Step = u64 (*)(u64, u32);
CALLED Step step_for(u32 t);
CALLED u64 twice(u64 x, u32) { return 2 * x; }
CALLED u64 onward(u64 x, u32 left) { return left ? step_for(left)(x + left, left - 1) + 1 : x; }
CALLED Step step_for(u32 t) { return t % 5 ? onward : twice; }
BOTH u64 call_through_pointers(u32 t) { return step_for(t)(t, t % 9) * 2 + (step_for(t) == twice); }
CASE(recursion_through_pointers) { check_against_host<call_through_pointers>(); }
