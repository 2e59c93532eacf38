// For the debugger, built with -G: variables of each kind, calls, a race and a NaN. Tests find lines by their comments.
#include <cstdio>
#include <string>

enum class Phase { Load, Reduce = 5 };

struct Particle {
  float3 position;
  int id;
  short charges[3];
  unsigned low : 4, high : 12;
  Particle* next;
};

struct Weights {
  double scale;
  int offsets[2];
};

__constant__ int primes[4] = {2, 3, 5, 7};
__device__ int launches = 41;

__device__ int square(int x) {
  int result = x * x;  // the square
  return result;       // the square's return
}

__device__ int factorial(int k) {
  int below = k > 1 ? factorial(k - 1) : 1;
  return k * below;  // the product
}

__device__ __forceinline__ float halve(const float& value) {
  float half = value / 2;
  return half;  // the half
}

__global__ void work(const float* in, int* out, Particle* particles, Weights weights) {
  __shared__ float tile[2][32];
  extern __shared__ int spare[];
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  int window[4] = {i, i + 1, i + 2, i + 3};
  Particle own = {{1.5f, 2.0f * i, 0}, i, {-1, 0, 1}, 9, 1000, particles + i};
  Phase phase = Phase::Reduce;
  bool is_odd = i % 2;
  char letter = 'a';
  tile[threadIdx.y + threadIdx.x / 32][threadIdx.x % 32] = in[i];
  spare[threadIdx.x] = -i;
  particles[i] = own;
  __syncthreads();
  for (int k = 0; k < 3; k++) {
    sum += in[i] * k;  // the loop
  }
  int area = square(i) + square(window[1]);  // the calls
  if (i < 8) {
    int inner = factorial(3);  // the branch
    area += inner;
  }
  sum = halve(sum);                                                                        // the inlined call
  out[i] = area + int(sum * weights.scale) + is_odd + letter + int(phase) + primes[i % 4];  // the result
  if (i == 0) launches = 42;
}

__global__ void reverse(int* v) {
  __shared__ int tile[64];
  int mine = v[threadIdx.x];
  tile[threadIdx.x] = mine;
  v[threadIdx.x] = tile[63 - threadIdx.x];  // the race
}

__global__ void normalise(float* v) {
  float total = v[threadIdx.x / 8 * 8];
  float share = (v[threadIdx.x] - threadIdx.x) / total;  // the NaN
  __syncthreads();
  v[threadIdx.x] = share;
}

int main(int count, char** arguments) {
  std::string asked = count > 1 ? arguments[1] : "";
  float values[128], *in;
  int* out;
  Particle* particles;
  for (int i = 0; i < 128; i++) values[i] = i;
  cudaMalloc(&in, 512), cudaMalloc(&out, 512), cudaMalloc(&particles, 128 * sizeof(Particle));
  cudaMemcpy(in, values, 512, cudaMemcpyHostToDevice);
  work<<<2, 64, 256>>>(in, out, particles, {2.0, {10, 20}});
  if (asked == "race") reverse<<<1, 64>>>(out);
  if (asked == "nan") normalise<<<1, 32>>>(in);
  int last;
  cudaMemcpy(&last, out + 127, 4, cudaMemcpyDeviceToHost);
  cudaFree(in), cudaFree(out), cudaFree(particles);
  puts(asked == "race" || last == 127 * 127 + 128 * 128 + 381 + 1 + 97 + 5 + 7 ? "PASS" : "FAIL");
}
