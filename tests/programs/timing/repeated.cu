// One launch a hundred times. The argument says what else happens. It prints the time between two events around them.
#include <string>

#include "../workloads/common.h"

constexpr int LAUNCHES = 100, WORDS = 4096;

__global__ void advance(int* words, const int* trips) {
  int* own = words + blockIdx.x * blockDim.x + threadIdx.x;
  for (int trip = 0; trip < *trips; trip++) atomicAdd(own, 1);
}

int main(int, char** argv) {
  std::string name = argv[1];
  int *words = upload(std::vector<int>(WORDS)), *trips = upload(std::vector<int>{2}), wanted = 0, now = 2;
  cudaStream_t streams[2];
  cudaEvent_t start, end;
  for (auto& stream : streams) CHECK(cudaStreamCreate(&stream));
  for (auto event : {&start, &end}) CHECK(cudaEventCreate(event));
  CHECK(cudaEventRecord(start));
  for (int launch = 0; launch < LAUNCHES; launch++, wanted += now) {
    if (name == "changing" && launch == 50) CHECK(cudaMemcpy(trips, &(now = 40), sizeof now, cudaMemcpyHostToDevice));
    advance<<<WORDS / 128, 128, 0, streams[name == "overlapping" && launch % 2]>>>(words, trips);
  }
  CHECK(cudaEventRecord(end));
  bool is_right = download(words, WORDS) == std::vector<int>(WORDS, wanted);
  float milliseconds;
  CHECK(cudaEventElapsedTime(&milliseconds, start, end));
  printf("%f\n", milliseconds);
  return !is_right;
}
