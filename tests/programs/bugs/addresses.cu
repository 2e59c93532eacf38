// Accesses that lie where they should not, and the host's own mistakes.
#include "bugs.h"

__global__ void get(u32* out, const u32* v, int at) {
  *out = v[at];  // BUG read_in_the_padding, BUG before_the_start, BUG neighbouring_allocation, BUG null_pointer, BUG freed_in_stream_order
}
CASE(out_of_bounds__read_in_the_padding) { get<<<1, 1>>>(zeros(1), zeros(3), 3); }
CASE(out_of_bounds__before_the_start) { get<<<1, 1>>>(zeros(1), zeros(3), -1); }
CASE(out_of_bounds__null_pointer) { get<<<1, 1>>>(zeros(1), nullptr, 2); }
CASE(clean__last_element) { get<<<1, 1>>>(zeros(1), zeros(3), 2); }
static void reach_for_neighbour(bool mended) {
  u32 *a, *b;
  for (u32** each : {&a, &b}) cudaMallocManaged(each, 256);
  if (b < a) std::swap(a, b);
  get<<<1, 1>>>(zeros(1), mended ? b : a, mended ? 0 : b - a);
}
TWINS(out_of_bounds__neighbouring_allocation, clean__own_allocation, reach_for_neighbour)
static void free_in_stream(bool mended) {
  u32 *v = zeros(1), *out = zeros(1);
  if (!mended) cudaFreeAsync(v, 0);
  get<<<1, 1>>>(out, v, 0);
  if (mended) cudaFreeAsync(v, 0);
}
TWINS(use_after_free__freed_in_stream_order, clean__freed_after_its_use, free_in_stream)

__global__ void fetch(u32* out, cudaTextureObject_t texture, int at) {
  *out = tex1Dfetch<u32>(texture, at);  // BUG texel_past_the_allocation
}
static void fetch_from_oversized_texture(bool mended) {
  cudaResourceDesc resource = {cudaResourceTypeLinear};
  resource.res.linear = {zeros(64), cudaCreateChannelDesc<u32>(), 4096};
  cudaTextureDesc description = {};
  cudaTextureObject_t texture;
  CHECK(cudaCreateTextureObject(&texture, &resource, &description, nullptr));
  fetch<<<1, 1>>>(zeros(1), texture, mended ? 63 : 64);
}
TWINS(out_of_bounds__texel_past_the_allocation, clean__texture_larger_than_its_allocation, fetch_from_oversized_texture)

template <bool Mended> __global__ void two_tiles(u32* v) {
  __shared__ u32 first[32], second[32];
  second[threadIdx.x] = 1;
  first[threadIdx.x] = 2;
  __syncthreads();
  v[threadIdx.x] = second[threadIdx.x ^ 1] + first[threadIdx.x + !Mended];  // BUG into_the_next_shared_array
}
KERNEL_TWINS(out_of_bounds__into_the_next_shared_array, clean__within_shared_arrays, two_tiles, 1, 32)

__global__ void use_dynamic() {
  extern __shared__ u32 dynamic[];
  dynamic[threadIdx.x] = 1;  // BUG too_little_dynamic_memory
}
TWINS(out_of_bounds__too_little_dynamic_memory, clean__enough_dynamic_memory, [](bool mended) { (use_dynamic<<<1, 32, mended ? 128 : 32>>>()); })

__constant__ u32 weights[8], others[8] = {1};
template <bool Mended> __global__ void weigh(u32* v) {
  v[threadIdx.x] = others[threadIdx.x / 2] + weights[threadIdx.x - Mended * (threadIdx.x / 8)];  // BUG constant_array
}
KERNEL_TWINS(out_of_bounds__constant_array, clean__within_constants, weigh, 1, 9)

template <bool Mended> __global__ void stack_array(u32* v) {
  u32 own[8];
  for (u32 i = 0; i < 8; i++) own[i] = v[i + 1];
  own[v[0] + (Mended ? 7 : 8)] = 1;  // BUG local_array
  v[0] = own[v[1]];
}
KERNEL_TWINS(out_of_bounds__local_array, clean__within_local_array, stack_array, 1, 1)

template <bool Mended> __global__ void load_wide(u32* v) {
  *(uint4*)v = *(uint4*)(v + (Mended ? 8 : 9));  // BUG wide_load
}
KERNEL_TWINS(misaligned__wide_load, clean__aligned_wide_load, load_wide, 1, 1)

template <bool Mended> __global__ void poke_shared(u32* v) {
  __shared__ __align__(4) char bytes[16];
  *(volatile u32*)(bytes + v[0] + (Mended ? 4 : 2)) = 1;  // BUG shared_word
}
KERNEL_TWINS(misaligned__shared_word, clean__aligned_shared_word, poke_shared, 1, 1)

template <bool Mended> __global__ void use_heap(u32* v) {
  volatile u32* piece = (u32*)malloc(16);
  if (!Mended) free((void*)piece);
  piece[3] = 1;  // BUG device_heap
  if (Mended) free((void*)piece);
}
KERNEL_TWINS(use_after_free__device_heap, clean__device_heap, use_heap, 1, 1)

CASE(invalid_free__twice) {
  u32* v = zeros(4);
  cudaFree(v);
  cudaFree(v);  // BUG twice
  fflush(stdout);
}
CASE(invalid_free__from_the_middle) {
  cudaFree(zeros(4) + 1);  // BUG from_the_middle
  fflush(stdout);
}
CASE(invalid_free__host_pointer) {
  u32 own;
  cudaFree(&own);  // BUG host_pointer
}
CASE(invalid_free__by_the_wrong_call) {
  u32* pinned;
  cudaMallocHost(&pinned, 4);
  cudaFree(pinned);  // BUG by_the_wrong_call
}
CASE(warning_leak__never_freed) {
  u32* v;
  for (int i = 0; i < 3; i++) cudaMalloc(&v, 100);  // BUG never_freed
}
CASE(warning_api_error__copy_too_long) {
  u32 words[8] = {}, *v = zeros(4);
  cudaMemcpy(v, words, sizeof words, cudaMemcpyHostToDevice);  // BUG copy_too_long
  cudaFree(v);
}
CASE(warning_api_error__block_too_large) {
  use_dynamic<<<1, 2048>>>();  // BUG block_too_large
  fflush(stdout);
}
CASE(clean__everything_freed) {
  u32* v = zeros(4);
  cudaStreamQuery(0);
  CHECK(cudaFree(v));
  CHECK(cudaFree(nullptr));
}

CASE(several_kernels) {
  u32* v = zeros(16);
  for (int i = 0; i < 2; i++) use_dynamic<<<1, 32, 32>>>();
  load_wide<false><<<1, 1>>>(v);
}

__device__ __forceinline__ void store(u32* to, u32 value) {
  *to = value;  // BUG second_call_of_a_helper
}
__device__ __noinline__ void store_pair(u32* v, u32 second) {
  store(v, 1);
  store(v + second, 2);
}
template <class> __global__ void call_helpers(u32* v, u32 second) { store_pair(v, second); }
using LongName = std::vector<std::pair<std::vector<int>, std::vector<std::vector<float>>>>;
CASE(out_of_bounds__second_call_of_a_helper) { call_helpers<LongName><<<1, 1>>>(zeros(8), 8); }
