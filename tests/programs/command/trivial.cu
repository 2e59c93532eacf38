// One launch of one thread. It prints the peak memory of its parent and then its own, for the benchmark.
#include <unistd.h>

#include <cstdio>
#include <cstring>

__global__ void answer(int* out) { *out = 42; }

void print_peak(pid_t process) {
  char path[64], line[256];
  snprintf(path, sizeof path, "/proc/%d/status", process);
  FILE* status = fopen(path, "r");
  while (status && fgets(line, sizeof line, status))
    if (strncmp(line, "VmHWM:", 6) == 0) fputs(line, stdout);
}

int main() {
  int got = 0, *device = nullptr;
  cudaMalloc(&device, sizeof got);
  answer<<<1, 1>>>(device);
  cudaMemcpy(&got, device, sizeof got, cudaMemcpyDeviceToHost);
  print_peak(getppid());
  print_peak(getpid());
  puts(got == 42 ? "PASS" : "FAIL");
  return got != 42;
}
