// The 32 lanes of a warp share one stream of instructions. Where they disagree on a branch, each side
// runs in turn while the other lanes wait.
#include <cstdio>

// The first active lane draws all that are active.
__device__ __noinline__ void draw(unsigned active, const char* place) {
  if (threadIdx.x != __ffs(active) - 1) return;
  char picture[33] = {};
#pragma unroll 1
  for (int lane = 0; lane < 32; lane++) picture[lane] = active >> lane & 1 ? '#' : '.';
  printf("%s  %s\n", picture, place);
}

extern "C" __global__ void divergence() {
  int lane = threadIdx.x;
  draw(__activemask(), "at the start");
  __syncwarp();
  if (lane < 8) {
    draw(__activemask(), "if (lane < 8)");
  } else if (lane % 2) {
    draw(__activemask(), "else if (lane % 2)");
  } else {
    draw(__activemask(), "else");
  }
  __syncwarp();
  draw(__activemask(), "together again");
}

int main() {
  printf("The active lanes of one warp, drawn by the kernel's own printf:\n\n");
  divergence<<<1, 32>>>();
  return cudaDeviceSynchronize() != cudaSuccess;
}
