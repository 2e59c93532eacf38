// The host's own accesses to pinned and managed memory.
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csetjmp>
#include <thread>

#include "bugs.h"

static u32* pinned(size_t n) {
  u32* v;
  CHECK(cudaMallocHost(&v, n * sizeof(u32)));
  memset(v, 0, n * sizeof(u32));
  return v;
}
static u32* fresh_managed(size_t n) {
  u32* v;
  CHECK(cudaMallocManaged(&v, n * sizeof(u32)));
  return v;
}
static u32* managed(size_t n) { return (u32*)memset(fresh_managed(n), 0, n * sizeof(u32)); }
static volatile u32 sink;

// ---- Reads and writes before the device is done

static void fetch(bool mended) {
  u32 *device = zeros(64), *host = pinned(64);
  CHECK(cudaMemcpyAsync(host, device, 256, cudaMemcpyDeviceToHost));  // BUG read_before_the_copy
  cudaEvent_t done = end_of(0);
  if (mended) CHECK(cudaEventSynchronize(done));
  sink = host[9];  // BUG read_before_the_copy
}
TWINS(data_race__read_before_the_copy, clean__read_after_the_event, fetch)

static void upload_twice(bool mended) {
  u32 *device = zeros(128), *host = pinned(64);
  for (u32 step = 0; step < 2; step++) {
    for (u32 i = 0; i < 64; i++) host[i] = step + 1;  // BUG source_refilled
    CHECK(cudaMemcpyAsync(device + step * 64, host, 256, cudaMemcpyHostToDevice));  // BUG source_refilled
    if (mended) CHECK(cudaStreamSynchronize(0));
  }
}
TWINS(data_race__source_refilled, clean__source_refilled_after_waiting, upload_twice)

__global__ void fill(u32* v) {
  v[blockIdx.x * blockDim.x + threadIdx.x] = 3;  // BUG managed_read_too_soon, BUG registered_read_too_soon, BUG query_ignored, BUG copied_by_memcpy, BUG written_to_a_file, BUG read_by_a_callback, BUG other_stream_awaited, BUG held_up_kernel, BUG end_of_a_long_array
}
static void read_managed(bool mended) {
  u32* v = managed(32);
  fill<<<1, 32>>>(v);
  if (mended) CHECK(cudaDeviceSynchronize());
  sink = v[4];  // BUG managed_read_too_soon
}
TWINS(data_race__managed_read_too_soon, clean__managed_read_after_waiting, read_managed)

static void add_up(bool mended) {
  volatile u32* v = fresh_managed(1 << 14);
  for (u32 i = 0; i < 1 << 14; i++) v[i] = 1;
  fill<<<1, 5>>>((u32*)v + (1 << 14) - 5);
  if (mended) CHECK(cudaDeviceSynchronize());
  for (u32 i = 0; i < 1 << 14; i++) sink = v[i];  // BUG end_of_a_long_array
}
TWINS(data_race__end_of_a_long_array, clean__long_array_read_after_waiting, add_up)

static void read_registered(bool mended) {
  u32* v = (u32*)aligned_alloc(1 << 16, 1 << 16);
  CHECK(cudaHostRegister(v, 1 << 16, cudaHostRegisterMapped));
  fill<<<1, 32>>>(v);
  if (mended) CHECK(cudaDeviceSynchronize());
  sink = v[4];  // BUG registered_read_too_soon
}
TWINS(data_race__registered_read_too_soon, clean__registered_read_after_waiting, read_registered)

__managed__ u32 total;
__global__ void count() {
  atomicAdd(&total, 1);  // BUG sum_read_too_soon
}
static void read_sum(bool mended) {
  count<<<4, 32>>>();
  if (mended) CHECK(cudaDeviceSynchronize());
  sink = total;  // BUG sum_read_too_soon
}
TWINS(data_race__sum_read_too_soon, clean__sum_read_after_waiting, read_sum)

__global__ void gather(u32* to, const u32* from) {
  to[threadIdx.x] = from[threadIdx.x + 5000];  // BUG input_cleared_by_memset
}
static void clear_input(bool mended) {
  u32* v = managed(8192);
  gather<<<1, 32>>>(zeros(32), v);
  sink = v[5001];
  if (mended) CHECK(cudaDeviceSynchronize());
  memset(v, 1, 8192 * sizeof(u32) - sink);  // BUG input_cleared_by_memset
  EXPECT(v[0] & v[5001] & v[8191], 0x01010101);
}
TWINS(data_race__input_cleared_by_memset, clean__input_read_under_its_kernel, clear_input)

// The kernel's word is in the middle of one of the C library's wide loads.
static void copy_around(bool mended) {
  u32 *v = managed(256), own[100];
  fill<<<1, 1>>>(v + (mended ? 100 : 37));
  sink = sizeof own;
  memcpy(own, v, sink);  // BUG copied_by_memcpy
  sink = own[sink / 8];
}
TWINS(data_race__copied_by_memcpy, clean__memcpy_beside_the_kernel, copy_around)

static void query(bool mended) {
  u32* v = managed(32);
  fill<<<1, 32>>>(v);
  while (cudaStreamQuery(0) != cudaSuccess && mended) {}
  sink = v[4];  // BUG query_ignored
}
TWINS(data_race__query_ignored, clean__query_until_it_succeeds, query)

static void await_one(bool mended) {
  u32* v = managed(64);
  cudaStream_t streams[] = {stream(), stream()};
  for (u32 i = 0; i < 2; i++) fill<<<1, 32, 0, streams[i]>>>(v + 32 * i);
  CHECK(cudaStreamSynchronize(streams[0]));
  sink = v[mended ? 31 : 32];  // BUG other_stream_awaited
}
TWINS(data_race__other_stream_awaited, clean__own_stream_awaited, await_one)

static void peek(void* v) {
  sink = *(u32*)v;  // BUG read_by_a_callback
}
static void call_back(bool mended) {
  u32* v = managed(32);
  cudaStream_t own = stream();
  fill<<<1, 32, 0, own>>>(v);
  CHECK(cudaLaunchHostFunc(mended ? own : stream(), peek, v));
}
TWINS(data_race__read_by_a_callback, clean__callback_in_the_same_stream, call_back)

// The halves share a page, and there are more accesses than are followed one by one.
CASE(clean__double_buffer) {
  u32 *device = zeros(64 * 100), *host = pinned(128);
  cudaEvent_t copied[2];
  for (u32 step = 0; step < 100; step++) {
    u32* half = host + step % 2 * 64;
    if (step >= 2) CHECK(cudaEventSynchronize(copied[step % 2]));
    for (u32 i = 0; i < 64; i++) ((volatile u32*)half)[i] = step;
    CHECK(cudaMemcpyAsync(device + 64 * step, half, 256, cudaMemcpyHostToDevice));
    copied[step % 2] = end_of(0);
  }
  EXPECT(download(device, 6400)[64 * 77 + 5], 77);
}

// ---- The host and a kernel that runs beside it

template <bool Mended> __global__ void hand_to_host(u32* data, volatile u32* flag) {
  data[0] = 5;  // BUG flag_without_a_fence
  if (Mended) __threadfence_system();
  *flag = 1;
}
static void poll_flag(bool mended) {
  u32 *data = pinned(1), *flag = pinned(1);
  (mended ? hand_to_host<true> : hand_to_host<false>)<<<1, 1>>>(data, flag);
  while (*(volatile u32*)flag == 0) {}
  sink = data[0];  // BUG flag_without_a_fence
}
TWINS(data_race__flag_without_a_fence, clean__host_polls_a_flag, poll_flag)

__global__ void serve(volatile u32* turn, u32* data) {
  for (u32 round = 0, tries = 0; round < 20; round++) {
    while (*turn != 2 * round + 1) tries++;
    __threadfence_system();
    data[1] = data[0] + 1, data[2] = tries;
    __threadfence_system();
    *turn = 2 * round + 2;
  }
}
CASE(clean__host_and_kernel_take_turns) {
  volatile u32 *turn = pinned(1), *data = managed(3);
  serve<<<1, 1>>>(turn, (u32*)data);
  for (u32 round = 0; round < 20; round++) {
    data[0] = round;
    *turn = 2 * round + 1;
    while (*turn != 2 * round + 2) {}
    EXPECT(data[1], round + 1);
  }
  CHECK(cudaDeviceSynchronize());
}

__global__ void hold(volatile u32* gate) {
  while (*gate == 0) {}
}
// The host's read comes first in time, so the kernel is compared with it.
static void hold_up(bool mended) {
  u32 *gate = pinned(1), *v = managed(33);
  hold<<<1, 1>>>(gate);
  fill<<<1, 32>>>(v);
  sink = v[mended ? 32 : 31];  // BUG held_up_kernel
  *(volatile u32*)gate = 1;
}
TWINS(data_race__held_up_kernel, clean__beside_a_held_up_kernel, hold_up)

CASE(clean__callback_waits_for_the_host) {
  static std::atomic<bool> goes_on;
  u32* v = managed(32);
  CHECK(cudaLaunchHostFunc(0, [](void*) { while (!goes_on) std::this_thread::yield(); }, nullptr));
  fill<<<1, 32>>>(v);
  goes_on = true;
  CHECK(cudaDeviceSynchronize());
  EXPECT(v[3], 3);
}

// ---- Managed memory starts uninitialised

__global__ void mark_positive(const u32* from, u32* to) {
  if (from[blockIdx.x * blockDim.x + threadIdx.x] > 0) *to = 1;  // BUG never_written, BUG tail_never_written, BUG tail_of_many_pages, BUG page_never_written, BUG short_read
}
static void test_all(u32* v, u32 blocks = 1) { mark_positive<<<blocks, 32>>>(v, zeros(1)); }
CASE(uninitialized_read__never_written) { test_all(fresh_managed(32)); }

static void write_zeros(u32 count, u32 written) {
  volatile u32* v = fresh_managed(count);
  for (u32 i = 0; i < written; i++) v[i] = 0;
  test_all((u32*)v, count / 32);
}
TWINS(uninitialized_read__tail_never_written, clean__zeros_written_by_the_host, [](bool mended) { write_zeros(32, 31 + mended); })
CASE(uninitialized_read__tail_of_many_pages) { write_zeros(1 << 16, (1 << 16) - 1); }
TWINS(uninitialized_read__page_never_written, clean__many_pages_written, [](bool mended) { write_zeros(1 << 16, mended ? 1 << 16 : 1 << 15); })

CASE(clean__written_by_several_threads) {
  volatile u32* v = fresh_managed(1024);
  std::vector<std::thread> threads;
  for (u32 first = 0; first < 4; first++) threads.emplace_back([=] { for (u32 i = first; i < 1024; i += 4) v[i] = 0; });
  for (auto& thread : threads) thread.join();
  test_all((u32*)v, 32);
}
CASE(clean__written_by_the_device) {
  u32* v = fresh_managed(96);
  CHECK(cudaMemset(v, 0, 128));
  CHECK(cudaMemcpy(v + 32, zeros(32), 128, cudaMemcpyDefault));
  CHECK(cudaMemcpy(v + 64, std::vector<u32>(32).data(), 128, cudaMemcpyDefault));
  test_all(v, 3);
}

// ---- System calls and signals still work

static void read_zeros(bool mended) {
  u32* v = fresh_managed(32);
  EXPECT(read(open("/dev/zero", O_RDONLY), v, mended ? 128 : 124), mended ? 128 : 124);
  test_all(v);
}
TWINS(uninitialized_read__short_read, clean__read_from_a_file, read_zeros)

CASE(clean__every_kind_of_read) {
  const size_t bytes = 1 << 16;
  int file = open("/dev/zero", O_RDONLY);
  u32* v[5];
  for (u32*& each : v) each = fresh_managed(bytes / 4);
  iovec parts[] = {{v[2], 100}, {(char*)v[2] + 100, bytes - 100}};
  EXPECT(fread(v[0], 4, bytes / 4, fopen("/dev/zero", "rb")), bytes / 4);
  EXPECT(pread(file, v[1], bytes, 0), bytes);
  EXPECT(readv(file, parts, 2), bytes);
  EXPECT(syscall(SYS_read, file, v[3], bytes), bytes);
  EXPECT(fstat(file, (struct stat*)v[4]), 0);
  for (u32 i = 0; i < 4; i++) test_all(v[i], bytes / 128);
}

static void write_out(bool mended) {
  u32* v = pinned(64);
  int ends[2];
  EXPECT(pipe(ends), 0);
  fill<<<1, 32>>>(v);
  long written = write(ends[1], v + (mended ? 32 : 31), 128);  // BUG written_to_a_file
  EXPECT(written, 128);
}
TWINS(data_race__written_to_a_file, clean__neighbour_written_to_a_file, write_out)

CASE(clean__own_handler_and_blocked_signals) {
  static sigjmp_buf back;
  u32* v = managed(64);
  fill<<<1, 32>>>(v);
  signal(SIGSEGV, [](int) { siglongjmp(back, 1); });
  std::thread([=] {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    v[40] = 7;
  }).join();
  EXPECT(v[40], 7);
  int jumped = sigsetjmp(back, 1);
  if (!jumped) sink = *(volatile u32*)(size_t)(sink & 0);
  EXPECT(jumped, 1);
}

CASE(clean__forked_child) {
  u32 *v = fresh_managed(64), *busy = managed(64);
  fill<<<1, 32>>>(busy);
  if (fork() == 0) _exit((v[0] = 5) + busy[40]);
  int status;
  wait(&status);
  EXPECT(status, 5 << 8);
}
