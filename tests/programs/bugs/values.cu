// Uninitialised values, which are a bug only once they matter.
#include <mma.h>

#include "bugs.h"

__global__ void branch_on(const u32* v, u32* out) {
  if (v[threadIdx.x] > 5) atomicAdd(out, 1);  // BUG branch
}
TWINS(uninitialized_read__branch, clean__branch, [](bool mended) { (branch_on<<<1, 32>>>(mended ? zeros(32) : unwritten(32), zeros(1))); })

__global__ void gather(const u32* index, u32* v) {
  v[index[0] % 4] = 1;  // BUG address
}
TWINS(uninitialized_read__address, clean__address, [](bool mended) { (gather<<<1, 1>>>(mended ? zeros(1) : unwritten(1), zeros(4))); })

template <bool Mended> __global__ void sum_tile(u32* v) {
  __shared__ u32 tile[64];
  if (Mended || threadIdx.x < 63) tile[threadIdx.x] = 1;
  __syncthreads();
  u32 value = tile[threadIdx.x];  // BUG shared_through_shuffles
  for (int step = 16; step; step /= 2) value += __shfl_down_sync(~0u, value, step);
  if (threadIdx.x % 32 == 0) atomicAdd(v, value);
}
static void fetch_sum(bool mended) {
  u32* v = zeros(1);
  (mended ? sum_tile<true> : sum_tile<false>)<<<1, 64>>>(v);
  download(v, 1);
}
TWINS(uninitialized_read__shared_through_shuffles, clean__shared_through_shuffles, fetch_sum)

__global__ void count(u32* counter) {
  atomicAdd(counter, 1);  // BUG counter_never_cleared
}
TWINS(uninitialized_read__counter_never_cleared, clean__counter_cleared, [](bool mended) { (count<<<2, 32>>>(mended ? zeros(1) : unwritten(1))); })

__device__ __noinline__ u32 twice(u32 value, u32 depth) { return depth ? twice(depth, depth - 1) * value : 2; }
__global__ void print(const u32* v, u32 depth) {
  printf("%u\n", twice(v[0], depth));  // BUG printed_after_calls
}
TWINS(uninitialized_read__printed_after_calls, clean__dropped_by_a_call, [](bool mended) { (print<<<1, 1>>>(unwritten(1), mended ? 0 : 3)); })

__global__ void relay(u32* to, const u32* from) {
  to[threadIdx.x] = from[threadIdx.x];  // BUG through_copies, BUG into_managed_memory
}
static void relay_and_fetch(bool mended) {
  u32 *from = unwritten(32), *to = unwritten(32), *last = unwritten(32);
  cudaMemset(from, 0, 31 * sizeof(u32));
  relay<<<1, 32>>>(to, from);
  cudaMemcpy(last, to, 32 * sizeof(u32), cudaMemcpyDeviceToDevice);
  download(last, mended ? 31 : 32);
}
TWINS(uninitialized_read__through_copies, clean__garbage_left_behind, relay_and_fetch)
CASE(uninitialized_read__into_managed_memory) {
  u32* managed;
  cudaMallocManaged(&managed, 4);
  relay<<<1, 1>>>(managed, unwritten(1));
}

static u32 words[32];
CASE(uninitialized_read__fetched_unwritten) {
  cudaMemcpy(words, unwritten(32), sizeof words, cudaMemcpyDeviceToHost);  // BUG fetched_unwritten
  fflush(stdout);
}
CASE(warning_uninitialized_read__fetched_half_written) {
  u32* v = unwritten(32);
  relay<<<1, 16>>>(v, zeros(16));
  cudaMemcpy(words, v, sizeof words, cudaMemcpyDeviceToHost);  // BUG fetched_half_written
  fflush(stdout);
}

// A whole tile is loaded and worked on, and only its valid part is used.
__global__ void padded(const u32* v, u32* out, u32 n) {
  __shared__ u32 tile[32];
  tile[threadIdx.x] = v[threadIdx.x] * 3;
  __syncwarp();
  u32 value = tile[threadIdx.x] + (tile[31] & 0xff00 & n);
  out[threadIdx.x] = threadIdx.x < n ? value : 0;
}
CASE(clean__padding_is_loaded_and_dropped) {
  u32 *v = unwritten(32), *out = unwritten(32);
  cudaMemset(v, 0, 20 * sizeof(u32));
  padded<<<1, 32>>>(v, out, 20);
  download(out, 32);
}

struct Record { char tag; double value; };
__global__ void fill_records(Record* r) { r[threadIdx.x].tag = 1, r[threadIdx.x].value = 2; }
__global__ void copy_records(u64* to, const u64* from) { to[threadIdx.x] = from[threadIdx.x]; }
CASE(clean__padding_of_a_structure) {
  Record *from = unwritten<Record>(16), *to = unwritten<Record>(16);
  fill_records<<<1, 16>>>(from);
  copy_records<<<1, 32>>>((u64*)to, (u64*)from);
  download(from, 16);
  download(to, 16);
}

template <bool Mended> __global__ void private_histogram(u32* v) {
  u32 bins[16];
  for (u32 i = 0; i < (Mended ? 16 : v[0] + 3); i++) bins[i] = 0;
  for (u32 i = 0; i < v[0] + 8; i++) bins[(v[i] + i) % 16]++;  // BUG local_array_partly_cleared
  if (bins[(v[2] + 5) % 16] == 9) v[1] = 1;
}
KERNEL_TWINS(uninitialized_read__local_array_partly_cleared, clean__local_array_cleared, private_histogram, 1, 1)

// The tile of values has `rows` rows and `columns` columns written. The weights of the other rows are zero, which does not
// cancel a NaN. The other columns of the product are dropped.
template <class Layout> __global__ void weigh_tile(float* out, u32 rows, u32 columns) {
  using namespace nvcuda::wmma;
  __shared__ __align__(32) half weights[256], values[256];
  __shared__ __align__(32) float product[256];
  for (u32 i = threadIdx.x; i < 256; i += 32) {
    weights[i] = i % 16 < rows ? 1.0f : 0.0f;
    if (i / 16 < rows && i % 16 < columns) values[std::is_same_v<Layout, row_major> ? i : i % 16 * 16 + i / 16] = 2.0f;
  }
  __syncwarp();
  fragment<matrix_a, 16, 16, 16, half, row_major> a;
  fragment<matrix_b, 16, 16, 16, half, Layout> b;
  fragment<accumulator, 16, 16, 16, float> c;
  fill_fragment(c, 0);
  load_matrix_sync(a, weights, 16);
  load_matrix_sync(b, values, 16);  // BUG unwritten_row_of_a_tile
  mma_sync(c, a, b, c);
  store_matrix_sync(product, c, 16, mem_row_major);
  __syncwarp();
  for (u32 i = threadIdx.x; i < 256; i += 32) out[i] = i % 16 < columns ? product[i] : 0;
}
template <class Layout> static void weigh(u32 rows, u32 columns) {
  float* out = unwritten<float>(256);
  weigh_tile<Layout><<<1, 32>>>(out, rows, columns);
  EXPECT(download(out, 256)[0], 2 * rows);
}
CASE(uninitialized_read__unwritten_row_of_a_tile) { weigh<nvcuda::wmma::row_major>(15, 16); }
CASE(clean__unwritten_columns_of_a_tile) { weigh<nvcuda::wmma::row_major>(16, 5), weigh<nvcuda::wmma::col_major>(16, 11); }

// One element of a tile is unwritten. Transposed, it is the high half of lane 9's word.
__global__ void load_transposed(u32* v, u32 shift) {
  __shared__ __align__(16) unsigned short tile[64];
  for (u32 i = threadIdx.x; i < 64; i += 32) if (i != 3 * 8 + 2) tile[i] = 1;
  __syncwarp();
  u32 word, row = __cvta_generic_to_shared(tile + threadIdx.x % 8 * 8);
  asm volatile("ldmatrix.sync.aligned.m8n8.x1.trans.shared.b16 {%0}, [%1];" : "=r"(word) : "r"(row) : "memory");  // BUG unwritten_element_of_ldmatrix
  if ((threadIdx.x == 9 ? word >> shift & 0xffff : word) == 7) *v = 1;
}
TWINS(uninitialized_read__unwritten_element_of_ldmatrix, clean__other_elements_of_ldmatrix, ([](bool mended) { load_transposed<<<1, 32>>>(zeros(1), mended ? 0 : 16); }))
