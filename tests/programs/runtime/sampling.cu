// Samples textures of many kinds at seeded places, in and around them, and prints a hash for each kind.
#include <random>

#include "../workloads/common.h"

constexpr int COUNT = 200;

template <class Read> __global__ void sample(cudaTextureObject_t texture, int dimensions, const float4* places, Read* out) {
  float4 at = places[threadIdx.x];
  if (dimensions == 0) out[threadIdx.x] = tex1Dfetch<Read>(texture, at.x);
  if (dimensions == 1) out[threadIdx.x] = tex1D<Read>(texture, at.x);
  if (dimensions == 2) out[threadIdx.x] = tex2D<Read>(texture, at.x, at.y);
  if (dimensions == 3) out[threadIdx.x] = tex3D<Read>(texture, at.x, at.y, at.z);
}

// With no dimensions, the texture is linear memory.
template <class Texel, class Read> void sweep(const char* name, bool reads_floats, bool normalises) {
  std::mt19937 random(1);
  std::vector<unsigned char> bytes(7 * 5 * 3 * sizeof(Texel));
  for (auto& byte : bytes) byte = random() & 0xbf;  // No float is infinite.
  std::vector<float4> places(COUNT);
  for (size_t dimensions = 0; dimensions <= 3; dimensions++) {
    cudaResourceDesc resource{dimensions ? cudaResourceTypeArray : cudaResourceTypeLinear};
    auto format = cudaCreateChannelDesc<Texel>();
    if (dimensions) {
      cudaMemcpy3DParms copy{.srcPtr = {bytes.data(), 7 * sizeof(Texel), 7, 5}, .extent = {7, dimensions > 1 ? 5u : 1, dimensions > 2 ? 3u : 1}, .kind = cudaMemcpyHostToDevice};
      CHECK(cudaMalloc3DArray(&copy.dstArray, &format, {7, dimensions > 1 ? 5u : 0, dimensions > 2 ? 3u : 0}));
      CHECK(cudaMemcpy3D(&copy));
      resource.res.array.array = copy.dstArray;
    } else {
      resource.res.linear = {upload(bytes), format, 7 * sizeof(Texel)};
    }
    for (int kind = 0; kind < (dimensions ? 8 << reads_floats : 1); kind++) {
      auto mode = cudaTextureAddressMode(kind % 4);
      cudaTextureDesc description{{mode, mode, mode}, cudaTextureFilterMode(kind / 8), cudaTextureReadMode(normalises)};
      description.normalizedCoords = kind / 4 % 2;
      auto place = [&](int size) { return (int(random() % 2048) - 512) / 1024.f * (description.normalizedCoords ? 1 : size); };
      for (auto& at : places) at = {place(7), place(5), place(3)};
      cudaTextureObject_t texture;
      CHECK(cudaCreateTextureObject(&texture, &resource, &description, nullptr));
      Read* out = upload(std::vector<Read>(COUNT));
      sample<<<1, COUNT>>>(texture, dimensions, upload(places), out);
      unsigned hash = 0;
      for (auto byte : download((unsigned char*)out, COUNT * sizeof(Read))) hash = (hash + byte) * 16777619;
      printf("%s %zu %d %08x\n", name, dimensions, kind, hash);
    }
  }
}

int main() {
  sweep<float, float>("float", true, false);
  sweep<float4, float4>("float4", true, false);
  sweep<uchar4, float4>("normalised uchar4", true, true);
  sweep<unsigned char, float>("normalised uchar", true, true);
  sweep<short2, float2>("normalised short2", true, true);
  sweep<uchar4, uchar4>("uchar4", false, false);
  sweep<ushort4, ushort4>("ushort4", false, false);
  sweep<char2, char2>("char2", false, false);
  sweep<int2, int2>("int2", false, false);
}
