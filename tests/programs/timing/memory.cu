// Coalescing, banks, caches, DRAM and the link.
#include <algorithm>
#include <numeric>
#include <random>

#include "probe.h"

template <class T> __global__ void global_stride(const T* in, T* out, u32 stride, u32 offset) {
  u32 at = threadIdx.x * stride + offset;
  out[at] = in[at];
}
// One launch for each row of the test's table.
CASE(global_strides) {
  auto *in = zeros<float4>(4096), *out = zeros<float4>(4096);
  for (u32 stride : {0, 1, 2, 3, 4, 8, 32, 33}) {
    for (u32 offset : {0, 1}) {
      global_stride<<<1, 32>>>((char*)in, (char*)out, stride, offset);
      global_stride<<<1, 32>>>((float*)in, (float*)out, stride, offset);
      global_stride<<<1, 32>>>((double*)in, (double*)out, stride, offset);
      global_stride<<<1, 32>>>(in, out, stride, offset);
    }
  }
  CHECK(cudaDeviceSynchronize());
}

template <class T> __global__ void shared_stride(T* data, u32 stride) {
  __shared__ volatile T words[2048];
  words[threadIdx.x * stride] = data[threadIdx.x];
  data[threadIdx.x] = words[threadIdx.x * stride + 1];
}
CASE(shared_strides) {
  double* data = zeros<double>(32);
  for (u32 stride : {1, 2, 3, 4, 6, 8, 16, 24, 32, 33}) {
    shared_stride<<<1, 32>>>((float*)data, stride);
    shared_stride<<<1, 32>>>(data, stride);
  }
  shared_stride<<<1, 32>>>((float*)data, 0);
  CHECK(cudaDeviceSynchronize());
}

__global__ void shared_rate(float* out, long long* cycles, u32 stride) {
  __shared__ volatile float words[2048];
  float sum = 0;
  __syncthreads();
  long long start = clock64();
#pragma unroll 16
  for (int i = 0; i < 512; i++) sum += words[threadIdx.x % 32 * stride + i];
  __syncthreads();
  *cycles = clock64() - start, out[threadIdx.x] = sum;
}
CASE(shared_throughput) {
  auto* cycles = zeros<long long>(1);
  for (u32 stride : {1, 4, 32}) {
    shared_rate<<<1, 1024>>>(zeros<float>(1024), cycles, stride);
    tell("cycles." + std::to_string(stride), download(cycles, 1)[0] / (32 * 512.0));
  }
}

// The last lap counts.
__global__ void chase(void** start, int hops, int laps, long long* cycles) {
  for (int lap = 0; lap < laps; lap++) {
    void** at = start;
    long long begin = clock64();
#pragma unroll 32
    for (int hop = 0; hop < hops; hop++) asm volatile("ld.global.u64 %0, [%0];" : "+l"(at));
    cycles[at == nullptr] = clock64() - begin;
  }
}
__global__ void chase_shared(int hops, long long* cycles) {
  __shared__ u32 cell;
  u32 at = __cvta_generic_to_shared(&cell);
  cell = at;
  __syncthreads();
  long long begin = clock64();
#pragma unroll 32
  for (int hop = 0; hop < hops; hop++) asm volatile("ld.shared.u32 %0, [%0];" : "+r"(at));
  cycles[at == 1] = clock64() - begin;
}
static double hop_cycles(size_t bytes) {
  size_t lines = bytes / 128, hops = std::max<size_t>(lines, 4096);
  std::vector<size_t> order(lines);
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), std::mt19937(1));
  void** device = zeros<void*>(16 * lines);
  std::vector<void*> chain(16 * lines);
  for (size_t i = 0; i < lines; i++) chain[16 * order[i]] = device + 16 * order[(i + 1) % lines];
  CHECK(cudaMemcpy(device, chain.data(), bytes, cudaMemcpyHostToDevice));
  auto* cycles = zeros<long long>(2);
  chase<<<1, 1>>>(device, hops, 3, cycles);
  return double(download(cycles, 1)[0]) / hops;
}
// For a GPU with 2 MiB of L2.
CASE(latencies) {
  auto* cycles = zeros<long long>(2);
  chase_shared<<<1, 1>>>(4096, cycles);
  tell("shared", download(cycles, 1)[0] / 4096.0);
  tell("l1", hop_cycles(16 << 10));
  tell("l1_large", hop_cycles(128 << 10));
  tell("l2", hop_cycles(1 << 20));
  tell("dram", hop_cycles(8 << 20));
  CHECK(cudaFuncSetAttribute(chase, cudaFuncAttributePreferredSharedMemoryCarveout, 100));
  tell("l1_carved_out", hop_cycles(128 << 10));
}

__global__ void read_all(const float4* data, size_t count, float* out) {
  float sum = 0;
#pragma unroll 1
  for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    float4 v = data[i];
    sum += v.x + v.y + v.z + v.w;
  }
  if (sum == 1) *out = sum;
}
constexpr size_t STREAM_BYTES = 24 << 20;
CASE(bandwidth) {
  auto* data = zeros<float4>(STREAM_BYTES / 16);
  for (int warps : {1, 2, 4, 8, 16, 32}) read_all<<<132, 32 * warps>>>(data, STREAM_BYTES / 16, (float*)data);
  read_all<<<264, 1024>>>(data, STREAM_BYTES / 16, (float*)data);
  CHECK(cudaDeviceSynchronize());
}

CASE(twice) {
  auto* data = zeros<float4>(1 << 18);
  for (int launch = 0; launch < 2; launch++) read_all<<<264, 1024>>>(data, 1 << 18, (float*)data);
  CHECK(cudaDeviceSynchronize());
}

__global__ void indexed(float* data, u32 salt) {
  float own[32];
  for (int i = 0; i < 32; i++) own[(i + salt) % 32] = data[i];
  data[threadIdx.x] = own[(threadIdx.x + salt) % 32];
}
__global__ void tally(float* bins, u32 step) { atomicAdd(&bins[(blockIdx.x * blockDim.x + threadIdx.x) * step], 1); }
CASE(local_and_atomics) {
  float* data = zeros<float>(1 << 16);
  indexed<<<1, 32>>>(data, 0);
  for (u32 step : {1, 0}) tally<<<256, 256>>>(data, step);
  CHECK(cudaDeviceSynchronize());
}

constexpr size_t LINK_BYTES = 16 << 20;
CASE(link) {
  float4 *pinned, *managed, *device = zeros<float4>(LINK_BYTES / 16);
  std::vector<char> pageable(LINK_BYTES);
  CHECK(cudaMallocHost(&pinned, LINK_BYTES));
  CHECK(cudaMallocManaged(&managed, LINK_BYTES));
  auto copy = [](void* to, void* from) { return between_events([&] { cudaMemcpyAsync(to, from, LINK_BYTES, cudaMemcpyDefault); }); };
  auto read = [&](float4* data) { return between_events([&] { read_all<<<264, 1024>>>(data, LINK_BYTES / 16, (float*)device); }); };
  auto prefetch = [&](cudaMemLocationType to) {
    return between_events([&] { CHECK(cudaMemPrefetchAsync(managed, LINK_BYTES, {to, 0}, 0)); });
  };
  tell("to_device", copy(device, pinned)), tell("to_host", copy(pinned, device));
  tell("pageable", copy(device, pageable.data()));
  tell("mapped", read(pinned));
  tell("faulting", read(managed)), tell("migrated", read(managed));
  tell("prefetch_back", prefetch(cudaMemLocationTypeHost)), tell("prefetch", prefetch(cudaMemLocationTypeDevice));
  tell("prefetched", read(managed));
}

CASE(peers) {
  CHECK(cudaSetDevice(1));
  auto* far = zeros<float4>(LINK_BYTES / 16);
  CHECK(cudaDeviceSynchronize());
  CHECK(cudaSetDevice(0));
  CHECK(cudaDeviceEnablePeerAccess(1, 0));
  auto* near = zeros<float4>(LINK_BYTES / 16);
  tell("read", between_events([&] { read_all<<<264, 1024>>>(far, LINK_BYTES / 16, (float*)near); }));
  tell("copy", between_events([&] { CHECK(cudaMemcpyPeerAsync(near, 0, far, 1, LINK_BYTES)); }));
}

__global__ void fill(float4* data) { data[blockIdx.x * blockDim.x + threadIdx.x] = {}; }
CASE(dirty) {
  fill<<<256, 768>>>(zeros<float4>(256 * 768));
  CHECK(cudaDeviceSynchronize());
}
