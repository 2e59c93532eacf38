// What sm_100a adds, against the host.
#include <cooperative_groups.h>
#include <cuda.h>
#include <cuda_fp16.h>
#include <cuda_fp4.h>
#include <cuda_fp6.h>
#include <cuda_fp8.h>

#include "tcgen05.h"

__host__ __device__ int left(int row, int k) { return (row * 3 + k) % 7 - 3; }
__host__ __device__ int right(int column, int k) { return (column + k * 5) % 5 + column % 3 - 2; }

template <int ROWS> __device__ void read_rows(u32 sums, u32* out) {
  for (int column = 0; column < ROWS; column++) LOAD(out[(blockIdx.x * 128 + threadIdx.x) * ROWS + column], OWN_LANES(sums) + column);
}
template <class Scale> void expect_product(u32* out, int rows, int columns, int depth, Scale scale) {
  auto got = download((float*)out, rows * columns);
  for (int row = 0; row < rows; row++)
    for (int column = 0; column < columns; column++) {
      float sum = 0;
      for (int k = 0; k < depth; k++) sum += left(row, k) * right(column, k);
      EXPECT(got[row * columns + column] == sum * scale(row, column), true);
    }
}

__global__ void multiply_twice(u32* out) {
  __shared__ Operand<half, 128> a;
  __shared__ Operand<half, 16> b;
  __shared__ Barrier done;
  a.fill(left), b.fill(right);
  if (threadIdx.x == 0) done.init();
  ALLOCATE(sums, 32);
  if (threadIdx.x == 0) {
    for (int adds = 0; adds < 2; adds++) MULTIPLY(1, sums, a, b, shape(128, 16) | SUMS_IN_F32, adds);  // the product
    done.commit();
  }
  done.wait();
  read_rows<16>(sums, out);
  FREE(sums, 32);
}
CASE(one_block_multiplies) {
  u32* out = zeros(128 * 16);
  multiply_twice<<<1, 128>>>(out);
  expect_product(out, 128, 16, 16, [](int, int) { return 2; });
}

// Each block has half of A's rows and half of B's columns.
__global__ void __cluster_dims__(2) multiply_in_pair(u32* out) {
  __shared__ Operand<half, 128> a;
  __shared__ Operand<half, 16> b;
  __shared__ Barrier done;
  __shared__ u32 sums;
  a.fill([](int row, int k) { return left(128 * blockIdx.x + row, k); });
  b.fill([](int column, int k) { return right(16 * blockIdx.x + column, k); });
  if (threadIdx.x == 0) done.init();
  if (threadIdx.x < 32) PTX("tcgen05.alloc.cta_group::2.sync.aligned.shared::cta.b32 [%0], 32;" ::"r"(shared_address(&sums)));
  meet();
  cooperative_groups::this_cluster().sync();
  if (blockIdx.x == 0 && threadIdx.x == 0) {
    MULTIPLY(2, sums, a, b, shape(256, 32) | SUMS_IN_F32, false);
    PTX("tcgen05.commit.cta_group::2.mbarrier::arrive::one.shared::cluster.multicast::cluster.b64 [%0], %1;" ::"r"(shared_address(&done)), "h"(short(3)));
  }
  done.wait();
  read_rows<32>(sums, out);
  cooperative_groups::this_cluster().sync();
  if (threadIdx.x < 32) PTX("tcgen05.dealloc.cta_group::2.sync.aligned.b32 %0, 32;" ::"r"(sums));
}
CASE(a_pair_multiplies) {
  u32* out = zeros(256 * 32);
  multiply_in_pair<<<2, 128>>>(out);
  expect_product(out, 256, 32, 16, [](int, int) { return 1; });
}

// Row r has its scale factor in lane r % 32 of every quarter, and in column r / 32.
__global__ void multiply_scaled(u32* out) {
  __shared__ Operand<__nv_fp8_e4m3, 128> a;
  __shared__ Operand<__nv_fp8_e4m3, 16> b;
  __shared__ Barrier done;
  a.fill([](int row, int k) { return __nv_fp8_e4m3(left(row, k)); });
  b.fill([](int column, int k) { return __nv_fp8_e4m3(right(column, k)); });
  if (threadIdx.x == 0) done.init();
  ALLOCATE(sums, 32);
  for (u32 column = 0; column < 4; column++) {
    STORE(OWN_LANES(sums) + 16 + column, 127 + (32 * column + threadIdx.x % 32) % 3);
    STORE(OWN_LANES(sums) + 20 + column, 127 - threadIdx.x % 2);
  }
  meet();
  if (threadIdx.x == 0) {
    PTX("{ .reg .pred p; setp.ne.u32 p, 0, 0; tcgen05.mma.cta_group::1.kind::mxf8f6f4.block_scale [%0], %1, %2, %3, [%4], [%5], p; }" ::"r"(sums),
        "l"(a.descriptor()), "l"(b.descriptor()), "r"(shape(128, 16) | 1 << 23), "r"(sums + 16), "r"(sums + 20));
    done.commit();
  }
  done.wait();
  read_rows<16>(sums, out);
  FREE(sums, 32);
}
CASE(blocks_are_scaled) {
  u32* out = zeros(128 * 16);
  multiply_scaled<<<1, 128>>>(out);
  expect_product(out, 128, 16, 32, [](int row, int column) { return float(1 << row % 3) / (1 << column % 2); });
}

__global__ void copy_and_load(u32* out) {
  __shared__ Operand<u32, 128> words;
  __shared__ Barrier done;
  words.fill([](int row, int k) { return row * 8 + k; });
  if (threadIdx.x == 0) done.init();
  ALLOCATE(columns, 32);
  if (threadIdx.x == 0) {
    PTX("tcgen05.cp.cta_group::1.128x256b [%0], %1;" ::"r"(columns), "l"(words.descriptor()));
    done.commit();
  }
  done.wait();
  u32* own = out + 4 * threadIdx.x;
  PTX("tcgen05.ld.sync.aligned.16x256b.x1.b32 {%0, %1, %2, %3}, [%4]; tcgen05.wait::ld.sync.aligned;"
      : "=r"(own[0]), "=r"(own[1]), "=r"(own[2]), "=r"(own[3]) : "r"(OWN_LANES(columns)));
  FREE(columns, 32);
}
CASE(a_copy_is_loaded_as_mma_fragments) {
  auto got = on_block(copy_and_load, 128, std::vector<u32>(512));
  for (int thread = 0; thread < 128; thread++)
    for (int word = 0; word < 4; word++)
      EXPECT(got[4 * thread + word], (thread / 32 * 32 + thread % 32 / 4 + word / 2 * 8) * 8 + thread % 4 * 2 + word % 2);
}

__global__ void take_over_blocks(u32* done) {
  __shared__ uint4 response;
  __shared__ Barrier answered;
  answered.init();
  for (u32 block = blockIdx.x, phase = 0, is_cancelled = 1; is_cancelled; phase ^= 1) {
    atomicAdd(done + block, 1);
    PTX("fence.proxy.async;" ::);
    answered.expect(16);
    PTX("clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes.b128 [%0], [%1];" ::"r"(shared_address(&response)), "r"(shared_address(&answered)));
    answered.wait(phase);
    PTX("{ .reg .b128 r; .reg .pred p; ld.shared.b128 r, [%2]; clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 p, r; selp.u32 %0, 1, 0, p;"
        "@p clusterlaunchcontrol.query_cancel.get_first_ctaid::x.b32.b128 %1, r; }" : "=r"(is_cancelled), "+r"(block) : "r"(shared_address(&response)));
  }
  atomicAdd(done + gridDim.x, 1);
}
CASE(cancelled_blocks_are_done_by_others) {
  constexpr u32 BLOCKS = 600;
  u32* done = zeros(BLOCKS + 1);
  CHECK(cudaFuncSetAttribute(take_over_blocks, cudaFuncAttributeMaxDynamicSharedMemorySize, 200000));
  take_over_blocks<<<BLOCKS, 1, 200000>>>(done);
  auto got = download(done, BLOCKS + 1);
  for (u32 block = 0; block < BLOCKS; block++) EXPECT(got[block], 1);
  EXPECT(got[BLOCKS] < BLOCKS, true);
}

// The host's side of NVIDIA's headers does these in software.
__host__ __device__ u32 narrowed(u32 thread) {
  float2 pair{(int(thread) - 128) / 16.f, thread * thread / 512.f};
  auto four = __nv_cvt_float2_to_fp4x2(pair, __NV_E2M1, cudaRoundNearest);
  auto six = __nv_cvt_float2_to_fp6x2(pair, thread % 2 ? __NV_E2M3 : __NV_E3M2, cudaRoundNearest);
  auto scale = __nv_cvt_float_to_e8m0(pair.y, __NV_SATFINITE, thread % 2 ? cudaRoundZero : cudaRoundPosInf);
  return (four | six << 8 | scale << 24) ^ __nv_cvt_fp4x2_to_halfraw2(thread, __NV_E2M1).y;
}
__global__ void narrow(u32* out) { out[threadIdx.x] = narrowed(threadIdx.x); }
CASE(narrow_floats_convert) {
  auto got = on_block(narrow, 256, std::vector<u32>(256));
  for (u32 thread = 0; thread < 256; thread++) EXPECT(got[thread], narrowed(thread));
}

__global__ void reverse_and_clear(u64* v) {
  __shared__ u64 words[4];
  u64 a, b, c, d;
  PTX("ld.global.v4.u64 {%0, %1, %2, %3}, [%4];" : "=l"(a), "=l"(b), "=l"(c), "=l"(d) : "l"(v));
  words[0] = a, words[1] = b, words[2] = c, words[3] = d;
  PTX("st.bulk.weak.shared::cta [%0], 16, 0;" ::"r"(shared_address(words + 1)));
  PTX("st.global.v4.u64 [%0], {%1, %2, %3, %4};" ::"l"(v), "l"(words[3]), "l"(words[2]), "l"(words[1]), "l"(words[0]));
}
CASE(wide_accesses_and_bulk_stores) { EXPECT(on_block<u64>(reverse_and_clear, 1, {1, 2, 3, 4}) == std::vector<u64>({4, 0, 0, 1}), true); }

// Element (row, column) of the tensor is 100 * row + column.
static CUtensorMap map_of(u32 columns, u32 rows, CUtensorMapSwizzle swizzle) {
  std::vector<u32> values;
  for (u32 i = 0; i < 16 * 100; i++) values.push_back(i);
  CUtensorMap map;
  cuuint64_t sizes[] = {100, 16}, stride = 400;
  cuuint32_t box[] = {columns, rows}, steps[] = {1, 1};
  EXPECT(DRIVER(cuTensorMapEncodeTiled)(&map, CU_TENSOR_MAP_DATA_TYPE_UINT32, 2, upload(values), sizes, &stride, box, steps, {}, swizzle, {}, {}), 0);
  return map;
}
template <bool GATHERS> __global__ void load_box(const __grid_constant__ CUtensorMap map, u32* out) {
  __shared__ __align__(1024) u32 tile[128];
  __shared__ Barrier done;
  tile[threadIdx.x] = ~0u;
  if (threadIdx.x == 0) done.init(), done.expect(128);
  meet();
  if (threadIdx.x == 0 && GATHERS)
    PTX("cp.async.bulk.tensor.2d.shared::cta.global.tile::gather4.mbarrier::complete_tx::bytes [%0], [%1, {4, 9, 2, 20, 5}], [%2];" ::"r"(shared_address(tile)), "l"(&map), "r"(shared_address(&done)));
  if (threadIdx.x == 0 && !GATHERS)
    PTX("cp.async.bulk.tensor.2d.shared::cta.global.mbarrier::complete_tx::bytes [%0], [%1, {4, 1}], [%2];" ::"r"(shared_address(tile)), "l"(&map), "r"(shared_address(&done)));
  done.wait();
  out[threadIdx.x] = tile[threadIdx.x];
}
CASE(four_rows_are_gathered) {
  u32 *out = zeros(128), rows[] = {9, 2, 20, 5};
  load_box<true><<<1, 128>>>(map_of(8, 1, CU_TENSOR_MAP_SWIZZLE_NONE), out);
  auto got = download(out, 128);
  for (u32 i = 0; i < 32; i++) EXPECT(got[i], rows[i / 8] < 16 ? 100 * rows[i / 8] + 4 + i % 8 : 0);
}
CASE(short_rows_take_the_whole_span_of_a_swizzle) {
  u32* out = zeros(128);
  load_box<false><<<1, 128>>>(map_of(8, 4, CU_TENSOR_MAP_SWIZZLE_128B), out);
  auto got = download(out, 128);
  for (u32 row = 0; row < 4; row++)
    for (u32 x = 0; x < 32; x++) EXPECT(got[32 * row + (x ^ 4 * row)], x < 8 ? 100 * (1 + row) + 4 + x : ~0u);
}

__block_size__((16, 2, 1), (2, 1, 1)) __global__ void count_threads(u32* out) { atomicAdd(out + __clusterIdx().x, 1); }
CASE(a_grid_may_count_clusters) {
  u32* out = zeros(4);
  count_threads<<<dim3(3)>>>(out);
  EXPECT(download(out, 4) == std::vector<u32>({64, 64, 64, 0}), true);
}
