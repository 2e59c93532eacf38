// What loads from shared memory cost, by their width and the pattern of their lanes, against floats side by side.
#include "harness.h"

constexpr int THREADS = 128;
constexpr int SHARED_BYTES = 16 << 10;
constexpr int LOADS_IN_ROUND = 256;
constexpr int MOST_WAYS = 16;

__device__ void add(float& sum, float x) { sum += x; }
__device__ void add(float2& sum, float2 x) { sum.x += x.x, sum.y += x.y; }
__device__ void add(float4& sum, float4 x) { sum.x += x.x, sum.y += x.y, sum.z += x.z, sum.w += x.w; }

// Each `sharers` threads in a row read one element, or `ways` elements that are 32 apart.
template <class T> __global__ void __launch_bounds__(THREADS) add_up(T* out, int sharers, int ways, int rounds) {
  __shared__ T elements[SHARED_BYTES / sizeof(T)];
  int thread = threadIdx.x, first = 32 * (thread % ways) + thread / sharers;
  T sum = {};
  for (int i = thread; i < int(SHARED_BYTES / sizeof(T)); i += THREADS) elements[i] = sum;
  __syncthreads();
#pragma unroll 1
  for (int round = 0; round < rounds; round++) {
#pragma unroll
    for (int load = 0; load < LOADS_IN_ROUND; load++) add(sum, elements[first + load]);
    elements[thread] = sum;
  }
  out[thread] = sum;
}

// What four more rounds take, with four blocks on each compute unit.
template <class T> double cycles_of(int sharers, int ways) {
  Buffer<T> out(THREADS);
  int blocks = 4 * compute_units_per_sm() * sm_count();
  auto seconds = [&](int rounds) { return seconds_of([&] { add_up<T><<<blocks, THREADS>>>(out, sharers, ways, rounds); }); };
  // The first launch also loads the code, and each one's first round fetches it.
  double first = (seconds(1), seconds(2));
  return (seconds(6) - first) * clock_hertz();
}

template <class T> double cycles_of(const Row& row) {
  std::string pattern = row.word("pattern=");
  if (pattern == "normal") return cycles_of<T>(1, 1);
  if (pattern == "multicast_2_way") return cycles_of<T>(2, 1);
  if (pattern == "broadcast") return cycles_of<T>(32, 1);
  int ways = row.number("pattern=conflict_", "_way");
  if (ways == 0 || ways > MOST_WAYS) row.refuse();
  return cycles_of<T>(ways, ways);
}

Figure measure(Row row) {
  std::string type = row.word("type=");
  if (type != "float" && type != "float2" && type != "float4") row.refuse();
  double cycles = type == "float" ? cycles_of<float>(row) : type == "float2" ? cycles_of<float2>(row) : cycles_of<float4>(row);
  return {cycles / cycles_of<float>(1, 1), "times float normal"};
}

int main(int argc, char** argv) {
  auto types = product(product({"type="}, {"float", "float2", "float4"}), {";pattern="});
  auto rows = product(types, {"normal", "multicast_2_way", "broadcast", "conflict_2_way", "conflict_4_way", "conflict_16_way"});
  return print_rows("shm.conflicts", argc, argv, rows, measure);
}
