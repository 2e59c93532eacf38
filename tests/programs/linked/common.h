// What both files of a program built with -rdc=true have, each in its own copy.
#pragma once
#include <cstdio>

struct Shape {
  __device__ virtual unsigned sides() const { return 3; }
};

template <int N> __device__ __noinline__ unsigned next_ticket() {
  static unsigned tickets = N;
  return tickets++;
}

extern __device__ unsigned total;
extern __constant__ unsigned weight;
__device__ unsigned from_second(const Shape& shape, unsigned* slot, float angle);
void launch_second(unsigned* v);
