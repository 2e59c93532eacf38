// Texture reads that CUDA and HIP share. The values follow the formulas of the programming guide's "Texture Fetching".
#pragma once
#include "case.h"

using Texture = GPU(TextureObject_t);
using Description = GPU(TextureDesc);
#ifdef __HIP__
using Properties = hipDeviceProp_t;
#else
using Properties = cudaDeviceProp;
#endif

Texture texture_of(GPU(ResourceDesc) resource, Description description) {
  Texture texture;
  CHECK(GPU(CreateTextureObject)(&texture, &resource, &description, nullptr));
  return texture;
}

template <class T> void fill(GPU(Array_t) array, std::vector<T> texels, size_t width, size_t height, size_t depth) {
  GPU(Memcpy3DParms) copy{};
  copy.srcPtr = {texels.data(), width * sizeof(T), width, height ? height : 1};
  copy.dstArray = array;
  copy.extent = {width, height ? height : 1, depth ? depth : 1};
  copy.kind = GPU(MemcpyHostToDevice);
  CHECK(GPU(Memcpy3D)(&copy));
}

template <class T> GPU(ResourceDesc) array_of(std::vector<T> texels, size_t width, size_t height = 0, size_t depth = 0, u32 flags = 0) {
  GPU(ResourceDesc) resource{GPU(ResourceTypeArray)};
  auto format = GPU(CreateChannelDesc)<T>();
  if (std::is_same_v<T, uchar4>) format.f = GPU(ChannelFormatKindUnsigned);  // HIP 5.2's header calls it signed.
  CHECK(GPU(Malloc3DArray)(&resource.res.array.array, &format, {width, height, depth}, flags));
  fill(resource.res.array.array, texels, width, height, depth);
  return resource;
}

Description sampling(GPU(TextureAddressMode) mode, bool filters, bool normalized) {
  Description description{{mode, mode, mode}, filters ? GPU(FilterModeLinear) : GPU(FilterModePoint)};
  description.normalizedCoords = normalized;
  return description;
}

// Defines a function that reads a texture on the device, at x, y and z.
#define READER(name, expression)                                                                        \
  __global__ void name##_kernel(Texture t, float x, float y, float z, float* out) { *out = expression; } \
  float name(Texture texture, float x, float y = 0, float z = 0) {                                      \
    float* out = upload(std::vector<float>(1));                                                         \
    name##_kernel<<<1, 1>>>(texture, x, y, z, out);                                                     \
    return download(out, 1)[0];                                                                         \
  }
#define EXPECT_FLOAT(got, want) EXPECT((long long)((got) * 65536.0), (long long)((want) * 65536.0))

READER(read_1d, tex1D<float>(t, x))
READER(read_2d, tex2D<float>(t, x, y))
READER(read_3d, tex3D<float>(t, x, y, z))
READER(read_layer, tex2DLayered<float>(t, x, y, int(z)))
READER(read_third_channel, tex2D<float4>(t, x, y).z)
READER(fetch, tex1Dfetch<short2>(t, int(x)).y)

CASE(texture_address_modes) {
  auto line = array_of<float>({10, 20, 30, 40}, 4);
  auto at = [&](GPU(TextureAddressMode) mode, float x) { return read_1d(texture_of(line, sampling(mode, false, true)), x); };
  EXPECT_FLOAT(at(GPU(AddressModeWrap), 1.3f), 20);
  EXPECT_FLOAT(at(GPU(AddressModeWrap), -0.1f), 40);
  EXPECT_FLOAT(at(GPU(AddressModeMirror), 1.3f), 30);
  EXPECT_FLOAT(at(GPU(AddressModeClamp), 1.3f), 40);
  EXPECT_FLOAT(at(GPU(AddressModeBorder), 1.3f), 0);
  EXPECT_FLOAT(read_1d(texture_of(line, sampling(GPU(AddressModeWrap), true, true)), 0), 25);
}

CASE(texture_filters_with_eight_bits) {
  auto linear = sampling(GPU(AddressModeClamp), true, false);
  EXPECT_FLOAT(read_1d(texture_of(array_of<float>({0, 256}, 2), linear), 0.5f + 77.2f / 256), 77);
  EXPECT_FLOAT(read_2d(texture_of(array_of<float>({0, 4, 9, 16, 20, 9}, 3, 2), linear), 0.75f, 1), 9);
  EXPECT_FLOAT(read_3d(texture_of(array_of<float>({0, 1, 2, 3, 4, 5, 6, 7}, 2, 2, 2), linear), 1, 0.75f, 1.25f), 4);
  EXPECT_FLOAT(read_layer(texture_of(array_of<float>({0, 1, 2, 3, 4, 5}, 2, 1, 3, GPU(ArrayLayered)), linear), 1, 0.5f, 2), 4.5);
}

CASE(texture_of_normalized_bytes) {
  auto description = sampling(GPU(AddressModeClamp), false, false);
  description.readMode = GPU(ReadModeNormalizedFloat);
  auto pixels = array_of<uchar4>({{1, 2, 3, 4}, {5, 6, 51, 8}}, 1, 2);
  EXPECT_FLOAT(read_third_channel(texture_of(pixels, description), 0, 1), 0.2f);
}

READER(read_fourth_channel, tex2D<float4>(t, x, y).w)
CASE(srgb_decodes_colours_and_not_alpha) {
  auto description = sampling(GPU(AddressModeClamp), false, false);
  description.readMode = GPU(ReadModeNormalizedFloat), description.sRGB = 1;
  Texture texture = texture_of(array_of<uchar4>({{0, 0, 128, 51}}, 1, 1), description);
  EXPECT(std::lround(100 * read_third_channel(texture, 0, 0)), 22);
  EXPECT_FLOAT(read_fourth_channel(texture, 0, 0), 0.2f);
}

template <class T> GPU(ResourceDesc) linear_memory(T* start, size_t count) {
  GPU(ResourceDesc) resource{GPU(ResourceTypeLinear)};
  resource.res.linear = {start, GPU(CreateChannelDesc)<T>(), count * sizeof(T)};
  return resource;
}

GPU(Error_t) try_texture(GPU(ResourceDesc) resource, Description description = {}, const GPU(ResourceViewDesc)* view = nullptr) {
  Texture texture;
  return GPU(CreateTextureObject)(&texture, &resource, &description, view);
}

CASE(linear_memory_is_aligned_as_the_device_says) {
  Properties device;
  CHECK(GPU(GetDeviceProperties)(&device, 0));
  char* memory = upload(std::vector<char>(4096));
  auto pitched = [&](size_t start, size_t pitch) {
    GPU(ResourceDesc) resource{GPU(ResourceTypePitch2D)};
    resource.res.pitch2D = {memory + start, GPU(CreateChannelDesc)<float>(), 2, 2, pitch};
    return resource;
  };
  size_t start = device.textureAlignment, pitch = device.texturePitchAlignment;
  EXPECT(try_texture(linear_memory((float*)(memory + start), 4)), GPU(Success));
  EXPECT(try_texture(linear_memory((float*)(memory + start / 2), 4)), GPU(ErrorInvalidValue));
  EXPECT(try_texture(pitched(start, pitch)), GPU(Success));
  EXPECT(try_texture(pitched(start / 2, pitch)), GPU(ErrorInvalidValue));
  EXPECT(try_texture(pitched(start, pitch / 2)), GPU(ErrorInvalidValue));
  GPU(ResourceViewDesc) view{GPU(ResViewFormatFloat1), 4};
  if (!ON_CARD) EXPECT(try_texture(linear_memory((float*)memory, 4), {}, &view), GPU(ErrorInvalidValue));
}

CASE(texture_of_linear_memory) {
  GPU(ResourceDesc) resource{GPU(ResourceTypeLinear)};
  resource.res.linear = {upload(std::vector<short>{1, 2, 3, -4, 5, 6}), GPU(CreateChannelDesc)<short2>(), 8};
  EXPECT_FLOAT(fetch(texture_of(resource, {}), 1), -4);
  EXPECT_FLOAT(fetch(texture_of(resource, {}), 2), 0);

  std::vector<float> rows(256);
  rows[128 + 2] = 7;
  resource.resType = GPU(ResourceTypePitch2D);
  resource.res.pitch2D = {upload(rows), GPU(CreateChannelDesc)<float>(), 3, 2, 512};
  Texture pitched = texture_of(resource, sampling(GPU(AddressModeClamp), false, false));
  EXPECT_FLOAT(read_2d(pitched, 9, 9), 7);
  CHECK(GPU(DestroyTextureObject)(pitched));
}

// Each texel of a level holds 8 times the level's number.
GPU(ResourceDesc) three_levels(size_t layers = 0, u32 flags = 0) {
  GPU(ResourceDesc) resource{GPU(ResourceTypeMipmappedArray)};
  auto format = GPU(CreateChannelDesc)<float>();
  CHECK(GPU(MallocMipmappedArray)(&resource.res.mipmap.mipmap, &format, {4, 4, layers}, 3, flags));
  for (int level = 0; level < 3; level++) {
    GPU(Array_t) array;
    CHECK(GPU(GetMipmappedArrayLevel)(&array, resource.res.mipmap.mipmap, level));
    fill(array, std::vector<float>(96, 8 * level), 4 >> level, 4 >> level, layers);
  }
  return resource;
}

Description trilinear(float last_level) {
  auto description = sampling(GPU(AddressModeClamp), true, true);
  description.mipmapFilterMode = GPU(FilterModeLinear), description.maxMipmapLevelClamp = last_level;
  return description;
}

READER(read_level, tex2DLod<float>(t, x, y, z))
READER(read_by_gradient, tex2DGrad<float>(t, x, y, {z, 0}, {0, z}))
CASE(mipmaps) {
  auto resource = three_levels();
  auto description = trilinear(1.5f);
  Texture texture = texture_of(resource, description);
  EXPECT_FLOAT(read_level(texture, 0.5f, 0.5f, 0.25f), 2);
  EXPECT_FLOAT(read_level(texture, 0.5f, 0.5f, 2), 12);
  EXPECT_FLOAT(read_by_gradient(texture, 0.5f, 0.5f, 0.5f), 8);
  description.minMipmapLevelClamp = 1;
  EXPECT_FLOAT(read_level(texture_of(resource, description), 0.5f, 0.5f, -1), 8);
  description.normalizedCoords = 0;
  if (!ON_CARD) EXPECT(try_texture(resource, description), GPU(ErrorInvalidValue));
  CHECK(GPU(FreeMipmappedArray)(resource.res.mipmap.mipmap));
}
