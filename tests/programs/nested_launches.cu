// Kernels launch kernels. It needs -rdc=true.
#include "cases/case.h"

__global__ void add_ids(u32* total) { atomicAdd(total, threadIdx.x); }
__global__ void append(u32* number, char digit) { *number = *number * 10 + digit; }

__global__ void each_launches(u32* total) { add_ids<<<1, 8>>>(total); }
CASE(every_thread_launches) { EXPECT(on_block<u32>(each_launches, 70, {0})[0], 70 * 28); }

__global__ void append_twice(u32* number, char digit) {
  append<<<1, 1, 0, cudaStreamTailLaunch>>>(number, digit + 1);
  append<<<1, 1>>>(number, digit);
}
__global__ void tails(u32* number) {
  *number = 1;
  append_twice<<<1, 1, 0, cudaStreamTailLaunch>>>(number, 5);
  append<<<1, 1, 0, cudaStreamTailLaunch>>>(number, 7);
  append_twice<<<1, 1>>>(number, 2);
  append<<<1, 1>>>(number, 4);
}
CASE(a_stream_waits_for_grandchildren_and_the_tail_for_all) { EXPECT(on_block<u32>(tails, 1, {0})[0], 1234567); }

__global__ void double_it(u32* total) { *total *= 2; }
__global__ void forgets(u32* total) {
  add_ids<<<2, 4, 0, cudaStreamFireAndForget>>>(total);
  if (threadIdx.x == 0) double_it<<<1, 1, 0, cudaStreamTailLaunch>>>(total);
}
CASE(the_tail_follows_launches_that_were_forgotten) { EXPECT(on_block<u32>(forgets, 40, {0})[0], 40 * 12 * 2); }

__global__ void with_events(u32* words) {
  cudaStream_t first, second;
  cudaEvent_t filled;
  cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking), cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking);
  cudaEventCreateWithFlags(&filled, cudaEventDisableTiming);
  cudaMemsetAsync(words, 0, 4, second);
  append<<<1, 1, 0, second>>>(words, 4);
  cudaEventRecord(filled, second), cudaStreamWaitEvent(first, filled, 0);
  append<<<1, 1, 0, first>>>(words, 2);
  cudaMemcpyAsync(words + 1, words, 4, cudaMemcpyDeviceToDevice, first);
  cudaStreamDestroy(first), cudaStreamDestroy(second), cudaEventDestroy(filled);
  words[2] = cudaGetLastError();
}
CASE(events_order_streams) {
  auto words = on_block<u32>(with_events, 1, {9, 9, 9});
  EXPECT(words[1], 42);
  EXPECT(words[2], cudaSuccess);
}

struct Range {
  short depth;
  double weight;
  u32* total;
};
__global__ void split(Range range) {
  extern __shared__ u32 staged[];
  staged[threadIdx.x] = range.weight;
  if (range.depth == 0) return void(atomicAdd(range.total, staged[threadIdx.x]));
  split<<<1, 2, 8, cudaStreamPerThread>>>({short(range.depth - 1), range.weight + 1, range.total});
}
CASE(recursion_ends_before_the_streams_next_kernel) {
  u32* total = upload(std::vector<u32>{0});
  split<<<1, 2, 8>>>({6, 0, total});
  double_it<<<1, 1>>>(total);
  EXPECT(download(total, 1)[0], 128 * 6 * 2);
}

__global__ void asks(u32* words) {
  add_ids<<<1, 5000>>>(words);
  words[0] = cudaPeekAtLastError(), words[1] = cudaGetErrorName(cudaGetLastError())[9], words[2] = cudaGetLastError();
  cudaDeviceGetAttribute((int*)words + 3, cudaDevAttrWarpSize, 0);
  u32* own;
  words[4] = cudaMalloc((void**)&own, 16), own[3] = 6, words[5] = own[3] + cudaFree(own);
}
CASE(errors_attributes_and_memory) {
  auto words = on_block<u32>(asks, 1, std::vector<u32>(6, 9));
  EXPECT(words == std::vector<u32>({cudaErrorInvalidConfiguration, 'I', cudaSuccess, 32, cudaSuccess, 6}), true);
}
