// A planted case of each bottleneck. The argument names it, and a comment `blame: NAME` marks the line that the report
// should blame. Most cases then launch a twin that follows the advice, in which `mended` is true.
#include <cstdio>
#include <cstring>

#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)
#define KERNEL template <bool mended> __global__ void

template <class T>
__device__ T chain(T x, int steps) {
#pragma unroll 32
  for (int i = 0; i < steps; i++) x = x * x + T(0.25);
  return x;
}

// Four loads, one after the other.
__device__ void stream(float* v) {
#pragma unroll 1
  for (int i = 0; i < 4; i++) v[i * gridDim.x * blockDim.x + INDEX] += 1;
}

__global__ void tiny(float* v) { v[INDEX] += 1; }
__global__ void streaming(float* v) { stream(v); }
__global__ void computing(float* v, int steps) { v[INDEX] = chain<float>(threadIdx.x, steps); }
template <class T> __global__ void in_precision(float* v) { v[INDEX] = chain<T>(threadIdx.x, 128); }
__global__ void uneven(float* v) { v[INDEX] = chain<float>(threadIdx.x, blockIdx.x ? 64 : 8192); }

KERNEL printing() {
  if (!mended) printf("%s", "");
}

KERNEL conflicts(float* v) {
  __shared__ volatile float tile[32][32 + mended];
  float sum = 0;
  for (int i = 0; i < 32; i++)
    sum += tile[threadIdx.x % 32][i];  // blame: conflicts
  v[INDEX] = sum;
}

KERNEL shared_loads(float* v) {
  __shared__ volatile double tile[32][32];
  long long bits = 0;
  for (int i = 0; i < (mended ? 32 : 256); i++)
    bits += __double_as_longlong(tile[i % 32][threadIdx.x % 32]);  // blame: shared_loads
  v[INDEX] = mended ? 8 * bits : bits;
}

KERNEL strided_load(float* v) {
  float x = v[INDEX * (mended ? 1 : 32)];  // blame: strided_load
  v[(16 << 20) + INDEX] = x;
}

KERNEL strided_store(float* v) {
  float x = v[(16 << 20) + INDEX];
  for (int word = 0; word < 3; word++) v[mended ? INDEX + (word << 19) : INDEX * 32 + 8 * word] = x;  // blame: strided_store
}

__device__ __forceinline__ float load(const float* from) { return *from; }

KERNEL short_helper(float* v) {
  float near = load(v + (16 << 20) + INDEX);
  float far = load(v + INDEX * (mended ? 1 : 32));  // blame: short_helper
  v[(17 << 20) + INDEX] = near + far;
}

__device__ __forceinline__ float gather(const float* v, int stride) {
  int at = INDEX * stride;
  float x = v[at];
  x = x * x + 1;
  x = fminf(x, 3);
  return x * 0.5f;
}

KERNEL long_helper(float* v) {
  float far = gather(v, mended ? 1 : 32);  // blame: long_helper
  float near = gather(v + (16 << 20), 1);
  v[(17 << 20) + INDEX] = near + far;
}

KERNEL diverging(float* v) {
  bool is_long = mended ? threadIdx.x < 8 : threadIdx.x % 32 == 0;
  v[INDEX] = chain<float>(threadIdx.x, is_long ? 1024 : 32);
}

// The arms are so short that they become predicates, and no branch diverges.
KERNEL predicated(float* v) {
  __shared__ volatile float word[256];
  float x = threadIdx.x;
  int turn = mended ? threadIdx.x / 32 : threadIdx.x % 8;
#pragma unroll 1
  for (int round = 0; round < 32; round++) {
    if (mended && turn != round % 8) continue;
#pragma unroll
    for (int i = 0; i < 16; i++)
      if (turn == round % 8) x = x * x + 1, x = x * x + 2, x = x * x + 3, x = x * x + 4, word[threadIdx.x] = x;
  }
  v[INDEX] = x;
}

KERNEL dividing(unsigned* v, unsigned divisor) {
  unsigned x = INDEX;
  for (int i = 0; i < 64; i++)
    x += mended ? x >> __ffs(divisor) - 1 : x / divisor;  // blame: dividing
  v[INDEX] = x;
}

// The textbook's first reduction.
KERNEL modulo(float* v) {
  __shared__ float part[256];
  int t = threadIdx.x;
  part[t] = t;
  __syncthreads();
  for (int step = 1; step < blockDim.x; step *= 2) {
    if ((mended ? t & 2 * step - 1 : t % (2 * step)) == 0) part[t] += part[t + step];  // blame: modulo
    __syncthreads();
  }
  if (t == 0) v[blockIdx.x] = part[0];
}

__global__ void hoarding(volatile float* v, bool never) {
  if (never) {
    float kept[160];
#pragma unroll
    for (int i = 0; i < 160; i++) kept[i] = v[i];
#pragma unroll
    for (int i = 0; i < 160; i++) v[i] = kept[159 - i];
  }
  stream(const_cast<float*>(v));
}

__global__ void wide(float4* v) { v[INDEX] = v[(2 << 20) + INDEX]; }

// Four passes over more than L2 holds.
KERNEL passes(float4* v) {
  int blocks = gridDim.x / (mended ? 1 : 4);
  float4 x = v[blockIdx.x % blocks * blockDim.x + threadIdx.x];
  if (x.x + x.y + x.z + x.w == 1) v->x = 0;
}

KERNEL rereading(float4* v) {
  float sum = 0;
  for (int i = 0; i < 32; i++) {
    float4* from = v + (INDEX + i % 2 * 1024) % (1 << 16);
    float4 x = mended ? *from : __ldcg(from + i / 2 * 2048);
    sum += x.x + x.y + x.z + x.w;
  }
  v[(1 << 17) + INDEX].x = sum;
}

KERNEL sines(float* v) {
  float x = threadIdx.x, step = __sinf(x);
  for (int i = 0; i < 128; i++) x = mended ? x * step + 1 : __sinf(x);  // blame: sines
  v[INDEX] = x;
}

KERNEL partial_sums(float* v) {
  float x[4] = {float(threadIdx.x), 1, 2, 3};
#pragma unroll 64
  for (int i = 0; i < 4096; i++) x[mended ? i % 4 : 0] = x[mended ? i % 4 : 0] * threadIdx.x + 1;
  v[INDEX] = x[0] + x[1] + x[2] + x[3];
}

KERNEL waiting(float* v) {
  float x = threadIdx.x;
  for (int round = 0; round < (mended ? 1 : 16); round++) {
    if (mended ? threadIdx.x / 32 < 16 : threadIdx.x / 32 == round) x = chain(x, 256);
    __syncthreads();  // blame: waiting
  }
  v[INDEX] = x;
}

KERNEL fencing(volatile float* v) {
  for (int i = 0; i < 16; i++) {
    v[i * gridDim.x * blockDim.x + INDEX] = i;
    if (!mended || i == 15) __threadfence();  // blame: fencing
  }
}

KERNEL global_atomics(float* v) {
  float x = threadIdx.x;
  for (int distance = 16; mended && distance > 0; distance /= 2) x += __shfl_down_sync(~0u, x, distance);
  if (!mended || threadIdx.x % 32 == 0) atomicAdd(v, x);  // blame: global_atomics
}

KERNEL global_bins(int* bins) {
  __shared__ int own[64];
  for (int i = 0; i < 16; i++)
    atomicAdd(&(mended ? own : bins)[(INDEX * 37 + i * 11) % 64], 1);  // blame: global_bins
  if (mended) __syncthreads();
  if (mended && threadIdx.x < 64) atomicAdd(&bins[threadIdx.x], own[threadIdx.x]);
}

KERNEL shared_atomics(float* v) {
  __shared__ int bins[32];
  for (int i = 0; i < 32; i++)
    atomicMax(&bins[threadIdx.x % (mended ? 32 : 2)], i * threadIdx.x);  // blame: shared_atomics
  v[INDEX] = bins[0];
}

KERNEL indexed_array(float* v, int step) {
  float table[32] = {};
  for (int i = 0; i < 32; i++) table[i * (mended ? 3 : step) % 32] += i;
  v[INDEX] = table[mended ? 3 : step];
}

__constant__ float weights[32];

KERNEL constants(float* v) {
  __shared__ volatile float copied[32];
  if (mended && threadIdx.x < 32) copied[threadIdx.x] = weights[threadIdx.x];
  if (mended) __syncthreads();
  float sum = 0;
  for (int i = 0; i < 32; i++)
    sum += mended ? copied[(threadIdx.x + i) % 32] : weights[(threadIdx.x + i) % 32];  // blame: constants
  v[INDEX] = sum;
}

// Its loop is larger than the instruction cache that the test gives the GPU.
KERNEL sprawling(float* v) {
  float x = threadIdx.x, y = x + 1, z = x + 2, w = x + 3;
#pragma unroll 1
  for (int round = 0; round < (mended ? 64 : 8); round++) {
#pragma unroll
    for (int i = 0; i < (mended ? 32 : 256); i++) x = x * x + 1, y = y * y + 1, z = z * z + 1, w = w * w + 1;
  }
  v[INDEX] = x + y + z + w;
}

KERNEL chasing(float* v) {
  int at = INDEX, stride = gridDim.x * blockDim.x;
  for (int i = 0; i < 16; i++)
    at += stride + __float_as_int(v[mended ? INDEX + i * stride : at]);  // blame: chasing
  v[INDEX] = at < 0;
}

__device__ unsigned shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
__device__ void wait_for(unsigned barrier, int phase) {
  asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1; @!p bra again; }"
               : : "r"(barrier), "r"(phase & 1) : "memory");
}
#endif

// No global memory is touched.
KERNEL meeting() {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  __shared__ unsigned long long barrier;
  unsigned at = shared_address(&barrier);
  if (threadIdx.x == 0) asm volatile("mbarrier.init.shared::cta.b64 [%0], 128;" : : "r"(at));
  __syncthreads();
  for (int i = 0; i < (mended ? 20 : 200); i++) {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" : : "r"(at) : "memory");
    wait_for(at, i);
  }
#endif
}

// The spilled array has far fewer sectors than the copies, and so is not to blame.
KERNEL copying(float* v, int zero) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  constexpr int STAGES = mended ? 4 : 1, STEPS = 64, BYTES = 2048;
  __shared__ __align__(128) volatile float tiles[STAGES][BYTES / 4];
  __shared__ unsigned long long full[STAGES];
  float sums[2] = {};
  for (int stage = 0; stage < STAGES && threadIdx.x == 0; stage++)
    asm volatile("mbarrier.init.shared::cta.b64 [%0], 1; fence.proxy.async;" : : "r"(shared_address(full + stage)));
  float sum = 0;
#pragma unroll 1
  for (int step = 1 - STAGES; step < STEPS; step++) {
    __syncthreads();
    int ahead = step + STAGES - 1;
    unsigned to = shared_address((void*)tiles[ahead % STAGES]), barrier = shared_address(full + ahead % STAGES);
    float* from = v + (blockIdx.x * STEPS + ahead) * BYTES / 4;
    if (threadIdx.x == 0 && ahead < STEPS) {
      asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" : : "r"(barrier), "n"(BYTES) : "memory");
      asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" : : "r"(to), "l"(from), "n"(BYTES), "r"(barrier) : "memory");  // blame: copying
    }
    if (step < 0) continue;
    wait_for(shared_address(full + step % STAGES), step / STAGES);
    sum += tiles[step % STAGES][threadIdx.x];
  }
  sums[zero] = sum;
  v[(16 << 20) + INDEX] = sums[threadIdx.x % 2];
#endif
}

KERNEL multiplying(float* v, int steps) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  __shared__ __align__(128) short b[16 * 16];
  float d[8] = {};
  unsigned long long descriptor = shared_address(b) >> 4 | 8ull << 16;
  asm volatile("wgmma.fence.sync.aligned;");
#pragma unroll 16
  for (int step = 0; step < steps; step++) {
    asm volatile("wgmma.mma_async.sync.aligned.m64n16k16.f32.f16.f16 {%0,%1,%2,%3,%4,%5,%6,%7}, {%8,%8,%8,%8}, %9, 1, 1, 1, 0;"
                 : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]), "+f"(d[4]), "+f"(d[5]), "+f"(d[6]), "+f"(d[7])
                 : "r"(threadIdx.y), "l"(descriptor));
    if (!mended) asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" ::: "memory");
  }
  asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" ::: "memory");
  v[INDEX] = d[0] + d[1] + d[2] + d[3] + d[4] + d[5] + d[6] + d[7];
#endif
}

#define PAIR(name, grid, block, ...) \
  if (is(#name)) name<false><<<grid, block>>>(__VA_ARGS__), name<true><<<grid, block>>>(__VA_ARGS__)

int main(int, char** argv) {
  auto is = [=](const char* name) { return !strcmp(argv[1], name); };
  int sms;
  cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0);
  float *v, *far = nullptr;
  cudaMalloc(&v, 80 << 20);
  if (is("mapped")) cudaMallocHost(&far, 4 << 20);
  if (is("managed") || is("one_page")) cudaMallocManaged(&far, 4 << 20);
  if (far) memset(far, 0, 4 << 20);
  if (is("peer")) cudaSetDevice(1), cudaMalloc(&far, 4 << 20), cudaSetDevice(0), cudaDeviceEnablePeerAccess(1, 0);

  if (is("tiny")) tiny<<<1, 32>>>(v);
  if (is("floats")) computing<<<8 * sms, 256>>>(v, 4096);
  if (is("wide")) wide<<<8192, 256>>>(reinterpret_cast<float4*>(v));

  if (is("one_page")) tiny<<<1, 32>>>(far), tiny<<<1, 32>>>(far);
  if (is("short_blocks")) tiny<<<1 << 16, 32>>>(v), tiny<<<1 << 13, 256>>>(v);
  if (is("one_block")) computing<<<1, 1024>>>(v, 4096), computing<<<8, 128>>>(v, 4096);
  if (is("tail")) computing<<<4 * sms + 1, 64, 48 << 10>>>(v, 16384), computing<<<4 * sms, 64, 48 << 10>>>(v, 16896);
  if (is("one_lane")) computing<<<32 * sms, 1>>>(v, 1024), computing<<<sms, 32>>>(v, 1024);
  if (is("uneven")) uneven<<<sms, 128>>>(v), computing<<<sms, 128>>>(v, 64 + 8192 / sms);
  if (is("doubles")) in_precision<double><<<4 * sms, 256>>>(v), in_precision<float><<<4 * sms, 256>>>(v);
  if (is("by_registers")) hoarding<<<16 * sms, 128>>>(v, false), streaming<<<16 * sms, 128>>>(v);
  if (is("by_shared")) streaming<<<16 * sms, 128, 48 << 10>>>(v), streaming<<<16 * sms, 128>>>(v);
  if (is("by_blocks")) streaming<<<128 * sms, 32>>>(v), streaming<<<64 * sms, 64>>>(v);
  if (is("mapped") || is("peer")) streaming<<<4 * sms, 256>>>(far), streaming<<<4 * sms, 256>>>(v);
  if (is("managed")) streaming<<<4 * sms, 256>>>(far), streaming<<<4 * sms, 256>>>(far);
  if (is("passes")) passes<false><<<4096, 256>>>((float4*)v), passes<true><<<1024, 256>>>((float4*)v);
  PAIR(printing, sms, 128);
  PAIR(conflicts, 4 * sms, 256, v);
  PAIR(shared_loads, 4 * sms, 256, v);
  PAIR(strided_load, 2048, 256, v);
  PAIR(strided_store, 2048, 256, v);
  PAIR(short_helper, 1024, 256, v);
  PAIR(long_helper, 1024, 256, v);
  PAIR(diverging, 4 * sms, 256, v);
  PAIR(predicated, 8 * sms, 256, v);
  PAIR(dividing, 8 * sms, 256, (unsigned*)v, 16);
  PAIR(modulo, 16 * sms, 256, v);
  PAIR(rereading, 6 * sms, 256, (float4*)v);
  PAIR(sines, 8 * sms, 256, v);
  PAIR(partial_sums, sms, 128, v);
  PAIR(waiting, 2 * sms, 1024, v);
  PAIR(fencing, 8 * sms, 256, v);
  PAIR(global_atomics, 8 * sms, 256, v);
  PAIR(global_bins, 8 * sms, 256, (int*)v);
  PAIR(shared_atomics, 4 * sms, 256, v);
  PAIR(indexed_array, 16 * sms, 256, v, 3);
  PAIR(constants, 4 * sms, 256, v);
  PAIR(sprawling, sms, 128, v);
  PAIR(chasing, 8 * sms, 256, v);
  PAIR(meeting, sms, 128);
  PAIR(copying, sms, 128, v, 0);
  PAIR(multiplying, sms, 128, v, 512);
  return cudaDeviceSynchronize();
}
