#include "common.h"

__constant__ unsigned weight = 7;
static __device__ unsigned own = 20;
static __device__ __noinline__ unsigned helper() { return printf("second\n"), own; }

static __global__ void second(unsigned* v) { *v = next_ticket<100>() + total; }

void launch_second(unsigned* v) { second<<<1, 1>>>(v); }

__device__ unsigned from_second(const Shape& shape, unsigned* slot, float angle) {
  total++;
  // A test names the next line by its number.
  *slot = total;
  return helper() + next_ticket<100>() + shape.sides() + (unsigned)(100 * sin((double)angle));
}
