// On AMD's GPUs. The names mean what bugs.h says.
#include "../cases/case.h"

static u32* zeros(size_t n) { return upload(std::vector<u32>(n)); }

__global__ void fill(u32* v, u32 n) {
  if (threadIdx.x <= n) v[threadIdx.x] = 1;  // BUG one_past_the_end, BUG freed_buffer
}
CASE(out_of_bounds__one_past_the_end) { fill<<<1, 128>>>(zeros(100), 100); }
CASE(clean__exact_fit) { fill<<<1, 128>>>(zeros(100), 99); }
CASE(use_after_free__freed_buffer) {
  u32* v = zeros(128);
  hipFree(v);
  fill<<<1, 32>>>(v, 31);
}

__global__ void accumulate(u32* v, u32 n) {
  u32 sum = v[threadIdx.x] + threadIdx.x;  // BUG never_written
  v[64 + threadIdx.x] = __shfl_xor(threadIdx.x < n ? sum : 0, 1);
}
static void fetch_sums(u32 n) {
  u32* v;
  hipMalloc(&v, 128 * sizeof(u32));
  hipMemset(v, 0, 20 * sizeof(u32));
  accumulate<<<1, 64>>>(v, n);
  download(v + 64, 64);
}
CASE(uninitialized_read__never_written) { fetch_sums(21); }
CASE(clean__padding_is_dropped) { fetch_sums(20); }

__global__ void reverse(u32* v, u32 span, bool barrier) {
  __shared__ u32 tile[128];
  tile[threadIdx.x] = v[threadIdx.x] + threadIdx.x;  // BUG missing_barrier
  if (barrier) __syncthreads();
  v[threadIdx.x] = tile[threadIdx.x ^ (span - 1)];  // BUG missing_barrier
}
CASE(data_race__missing_barrier) { reverse<<<1, 128>>>(zeros(128), 128, false); }
CASE(clean__with_barrier) { reverse<<<1, 128>>>(zeros(128), 128, true); }
CASE(clean__a_wave_runs_in_lockstep) { reverse<<<1, 128>>>(zeros(128), 32, false); }

__global__ void count_blocks(u32* v, bool atomic) {
  if (threadIdx.x != 0) return;
  if (atomic) atomicAdd(v, 1); else *v += 1;  // BUG between_blocks
}
CASE(data_race__between_blocks) { count_blocks<<<8, 32>>>(zeros(1), false); }
CASE(clean__atomic_counter) { count_blocks<<<8, 32>>>(zeros(1), true); }

template <bool Fence, bool Atomic> __global__ void publish(u32* v) {
  if (blockIdx.x == 1) {
    v[1] = 42;  // BUG no_fence
    if (Fence) __threadfence();
    if (Atomic) atomicExch(&v[0], 1); else *(volatile u32*)v = 1;
  } else {
    while (atomicAdd(&v[0], 0) == 0) {}
    if (Fence) __threadfence(); else asm volatile("" ::: "memory");
    v[2] = v[1];  // BUG no_fence
  }
}
CASE(data_race__no_fence) { publish<false, true><<<2, 1>>>(zeros(3)); }
CASE(clean__fence_and_flag) { publish<true, true><<<2, 1>>>(zeros(3)); }
CASE(clean__fence_and_volatile_flag) { publish<true, false><<<2, 1>>>(zeros(3)); }

__global__ void wait_forever(u32* flag) {
  while (atomicAdd(flag, 0) == 0) {}  // BUG flag_never_set
}
CASE(deadlock__flag_never_set) { wait_forever<<<1, 32>>>(zeros(1)); hipDeviceSynchronize(); }

__global__ void talk() { printf("%u\n", u32(threadIdx.x)); }
CASE(clean__printf) { talk<<<2, 128>>>(); }

// These are loops of compare-and-swap.
__global__ void float_atomics(float* v) {
  __shared__ double sum;
  if (threadIdx.x == 0) sum = 0;
  __syncthreads();
  atomicAdd(v, 1.0f);
  atomicMax(v + 1, (float)threadIdx.x);
  atomicAdd((double*)v + 1, 1.0);
  atomicAdd(&sum, 1.0);
}
CASE(clean__float_atomics) { float_atomics<<<3, 128>>>((float*)zeros(4)); }

// The compiler turns an atomic addition of zero into a load.
template <int How> __global__ void peek_at_a_counter(u32* out) {
  __shared__ u32 count;
  if (threadIdx.x == 0) count = 0;
  __syncthreads();
  atomicAdd(&count, 1);  // BUG plain_read_of_a_counter
  if (How == 0) out[threadIdx.x] = count;  // BUG plain_read_of_a_counter
  if (How == 1) out[threadIdx.x] = atomicAdd(&count, 0);
  if (How == 2) out[threadIdx.x] = __atomic_load_n(&count, __ATOMIC_RELAXED);
}
CASE(data_race__plain_read_of_a_counter) { peek_at_a_counter<0><<<1, 256>>>(zeros(256)); }
CASE(clean__atomic_read_of_a_counter) { peek_at_a_counter<1><<<1, 256>>>(zeros(256)), peek_at_a_counter<2><<<1, 256>>>(zeros(256)); }

__global__ void flag_in_lds(u32* v) {
  __shared__ volatile u32 flag;
  if (threadIdx.x == 0) flag = 0;
  __syncthreads();
  if (threadIdx.x == 64) flag = 1;
  if (threadIdx.x == 0) while (flag == 0) {}
}
CASE(clean__volatile_flag_in_lds) { flag_in_lds<<<1, 128>>>(zeros(1)); }

__global__ void count_up(volatile u32* v) {
  *v = *v + 1;  // BUG volatile_update_is_lost
}
CASE(data_race__volatile_update_is_lost) { count_up<<<1, 32>>>(zeros(1)); }

// The compiler loads both words at once.
__global__ void differences(u32* out, const u32* in) {
  out[threadIdx.x] = in[threadIdx.x + 1] - in[threadIdx.x];  // BUG merged_load_past_the_end
}
CASE(out_of_bounds__merged_load_past_the_end) { differences<<<1, 100>>>(zeros(100), zeros(100)); }
CASE(clean__merged_load_at_the_end) { differences<<<1, 99>>>(zeros(100), zeros(100)); }

// It loads four words for three, and a word for a byte.
struct alignas(16) Triple { u32 a, b, c; };
__global__ void widened(u32* out, const Triple* __restrict__ triple, const u32* __restrict__ byte) {
  *out = triple->a + triple->b + triple->c + *(const unsigned char*)byte;
}
CASE(clean__widened_loads) { widened<<<1, 1>>>(zeros(1), (Triple*)zeros(3), (u32*)upload(std::vector<char>(1))); }

__global__ void store_at(u32* v, const long* at) {
  v[*at + threadIdx.x] = 1;  // BUG neighbouring_allocation
}
CASE(out_of_bounds__neighbouring_allocation) {
  u32 *v = zeros(64), *other = zeros(64);
  store_at<<<1, 64>>>(v, upload(std::vector<long>(1, other - v)));
}

__device__ u32 first_table[64], second_table[64];
__global__ void fill_tables() {
  first_table[threadIdx.x] = 1;  // BUG past_a_variable
  if (threadIdx.x == 0) second_table[5] = 2;
}
CASE(out_of_bounds__past_a_variable) { fill_tables<<<1, 65>>>(); }

__global__ void fill_managed(u32* v) {
  v[threadIdx.x] = 3;  // BUG managed_read_too_soon
}
static void read_managed(bool waits) {
  u32* v;
  hipMallocManaged(&v, 128);
  fill_managed<<<1, 32>>>(v);
  if (waits) hipDeviceSynchronize();
  printf("%u\n", v[4]);  // BUG managed_read_too_soon
}
CASE(data_race__managed_read_too_soon) { read_managed(false); }
CASE(clean__managed_read_after_waiting) { read_managed(true); }

template <bool Mended> __global__ void private_histogram(u32* v) {
  u32 bins[256];
  for (u32 i = 0; i < v[0] + (Mended ? 8 : 3); i++) bins[i] = 0;
  for (u32 i = 0; i < v[0] + 8; i++) bins[v[i] + i]++;  // BUG local_array_partly_cleared
  v[1] = bins[v[2] + 5];
}
static void count_privately(void (*kernel)(u32*)) { EXPECT(on_block(kernel, 1, std::vector<u32>(8))[1], 1); }
CASE(uninitialized_read__local_array_partly_cleared) { count_privately(private_histogram<false>); }
CASE(clean__local_array_cleared) { count_privately(private_histogram<true>); }

__global__ void clear_and_add(float* v) {
  if (blockIdx.x + threadIdx.x == 0) *v = 0;  // BUG sum_cleared_under_its_atomics
  atomicAdd(v, 1.0f);  // BUG sum_cleared_under_its_atomics
}
CASE(data_race__sum_cleared_under_its_atomics) { clear_and_add<<<2, 64>>>((float*)zeros(1)); }

// The compiler turns these into stores.
template <bool Mended> __global__ void leave_a_number(u32* v) {
  __shared__ u32 last;
  atomicExch(&last, threadIdx.x);
  atomicExch(v + v[2], threadIdx.x);
  __syncthreads();
  v[Mended ? 3 + blockIdx.x * 128 + threadIdx.x : 1] = last + threadIdx.x;  // BUG store_beside_exchanges
}
CASE(data_race__store_beside_exchanges) { leave_a_number<false><<<2, 128>>>(zeros(3)); }
CASE(quiet__exchanges_whose_results_are_unused) { leave_a_number<true><<<2, 128>>>(zeros(259)); }

__global__ void bump(u32* v) {
  v[threadIdx.x]++;  // BUG value_awaited_with_no_mask
}
static void pass_a_value(u32 mask) {
  u32* v = zeros(32);
  void* signal;
  hipStream_t first, second;
  CHECK(hipExtMallocWithFlags(&signal, 8, hipMallocSignalMemory));
  *(u64*)signal = 0x80000000;
  CHECK(hipStreamCreate(&first));
  CHECK(hipStreamCreate(&second));
  CHECK(hipStreamWaitValue32(second, signal, 1, hipStreamWaitValueGte, mask));
  bump<<<1, 32, 0, second>>>(v);
  bump<<<1, 32, 0, first>>>(v);
  CHECK(hipStreamWriteValue32(first, signal, 1, 0));
  EXPECT(download(v, 32)[7], 2);
  CHECK(hipFree(signal));
}
CASE(data_race__value_awaited_with_no_mask) { pass_a_value(~0u); }
CASE(quiet__streams_ordered_by_a_value) { pass_a_value(0xff); }

// The unlocking store has no mark, and the third holder must still come after the first.
template <bool Mended> __global__ void take_turns(u32* v) {
  if (Mended || blockIdx.x != 2) while (atomicCAS(v, 0, 1) != 0) {}
  __threadfence();
  v[1]++;  // BUG one_block_takes_no_lock
  __threadfence();
  if (Mended || blockIdx.x != 2) *(volatile u32*)v = 0;
}
CASE(data_race__one_block_takes_no_lock) { take_turns<false><<<5, 1>>>(zeros(2)); }
CASE(quiet__lock_released_by_a_store) { take_turns<true><<<5, 1>>>(zeros(2)); }
