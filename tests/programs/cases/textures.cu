// CUDA's own kinds of texture, and surfaces.
#include "textures.h"

READER(read_cube, texCubemap<float>(t, x, y, z))

CASE(cubemap) {
  std::vector<float> faces(24);
  for (int at = 0; at < 24; at++) faces[at] = at;
  Texture cube = texture_of(array_of(faces, 2, 2, 6, cudaArrayCubemap), sampling(cudaAddressModeClamp, false, true));
  EXPECT_FLOAT(read_cube(cube, 1, 0.5f, -0.5f), 1);
  EXPECT_FLOAT(read_cube(cube, 0.5f, -2, 0.5f), 12 + 1);
  EXPECT_FLOAT(read_cube(cube, 0.5f, -0.5f, -1), 20 + 2);
}

CASE(a_cubemap_has_seams_unless_it_is_seamless) {
  std::vector<float> faces(24);
  for (int at = 0; at < 24; at++) faces[at] = 3 * at;
  auto cube = array_of(faces, 2, 2, 6, cudaArrayCubemap);
  auto description = sampling(cudaAddressModeWrap, true, true);
  EXPECT_FLOAT(read_cube(texture_of(cube, description), -1, 0.5f, 1), 3 * 16.5f);
  description.seamlessCubemap = 1;
  Texture seamless = texture_of(cube, description), nearest = texture_of(cube, sampling(cudaAddressModeWrap, false, true));
  // On each of the 12 edges, and at each of the 8 corners, a read is the mean of the texels that meet there.
  // A card has no exact weight of a third.
  for (int place = 0; place < 64; place++) {
    const float STEPS[] = {-1, -0.5f, 0.5f, 1};
    float at[] = {STEPS[place % 4], STEPS[place / 4 % 4], STEPS[place / 16]}, sum = 0, count = 0;
    for (int axis = 0; axis < 3; axis++) {
      if (fabsf(at[axis]) < 1) continue;
      sum += read_cube(nearest, at[0] * (1 + (axis == 0)), at[1] * (1 + (axis == 1)), at[2] * (1 + (axis == 2)));
      count++;
    }
    float bound = ON_CARD && count == 3 ? 0.25f : 1 / 32.f;
    if (count > 1) EXPECT(fabsf(read_cube(seamless, at[0], at[1], at[2]) - sum / count) < bound, true);
  }
  CHECK(cudaGetTextureObjectTextureDesc(&(description = {}), seamless));
  EXPECT(description.seamlessCubemap, 1);
  EXPECT(try_texture(array_of(faces, 2, 2, 6, cudaArrayLayered), description), cudaErrorInvalidValue);
}

READER(gather_first, tex2Dgather<float4>(t, x, y).x)
READER(read_cube_by_gradient, texCubemapGrad<float>(t, 2, 0, 0, {x, y, z}, {0, 0, 0}))
CASE(mipmaps_with_a_bias_or_of_cubes) {
  auto resource = three_levels();
  auto description = trilinear(1.5f);
  description.mipmapLevelBias = 1;
  EXPECT_FLOAT(read_level(texture_of(resource, description), 0.5f, 0.5f, 0.25f), 10);
  EXPECT_FLOAT(read_2d(texture_of(resource, description), 0.5f, 0.5f), 0);
  description.minMipmapLevelClamp = 1;
  EXPECT_FLOAT(read_level(texture_of(resource, description), 0.5f, 0.5f, -1), 8);
  EXPECT_FLOAT(gather_first(texture_of(resource, description), 0.5f, 0.5f), 0);

  // A step along the direction itself does not move on the face.
  Texture cube = texture_of(three_levels(6, cudaArrayCubemap), trilinear(2));
  EXPECT_FLOAT(read_cube_by_gradient(cube, 0, 2, 0), 8);
  EXPECT_FLOAT(read_cube_by_gradient(cube, 2, 0, 0), 0);
}

READER(read_stretched, tex2DGrad<float>(t, x, y, {z, 0}, {0, 0}))
CASE(anisotropic_filtering_samples_along_the_longer_gradient) {
  auto levels = three_levels(), row = array_of<float>({0, 8, 0, 24}, 4, 1);
  auto description = trilinear(2);
  for (auto [anisotropy, level] : {std::pair{0, 2}, {1, 2}, {2, 1}, {100, 0}}) {
    description.maxAnisotropy = anisotropy;
    EXPECT_FLOAT(read_stretched(texture_of(levels, description), 0.5f, 0.5f, 1), 8 * level);
  }
  EXPECT_FLOAT(read_by_gradient(texture_of(levels, description), 0.5f, 0.5f, 1), 16);
  EXPECT_FLOAT(read_stretched(texture_of(row, description), 0.5f, 0.5f, 1), 8);
  EXPECT_FLOAT(read_2d(texture_of(row, description), 0.5f, 0.5f), 4);
}

READER(read_int, tex2D<int>(t, x, y))
CASE(a_border_has_the_format_of_the_texels) {
  auto with_border = [](cudaResourceDesc resource, auto colour, bool normalizes = false) {
    auto description = sampling(cudaAddressModeBorder, false, false);
    description.readMode = cudaTextureReadMode(normalizes);
    for (float& channel : description.borderColor) memcpy(&channel, &colour, 4);
    return texture_of(resource, description);
  };
  EXPECT_FLOAT(read_int(with_border(array_of<int>({1}, 1, 1), -42), -5, 0), -42);
  EXPECT_FLOAT(read_int(with_border(array_of<signed char>({1}, 1, 1), 0x1ff), -5, 0), -1);
  EXPECT_FLOAT(read_2d(with_border(array_of<unsigned char>({1}, 1, 1), 0.5f, true), -5, 0), 127 / 255.f);
  EXPECT_FLOAT(read_2d(with_border(array_of<short>({1}, 1, 1), -7.f, true), -5, 0), -1);
  Texture single = with_border(array_of<float>({1}, 1, 1), 2.5f);
  EXPECT_FLOAT(read_2d(single, 0, 5), 2.5f);
  EXPECT_FLOAT(read_fourth_channel(single, 0, 5) + read_fourth_channel(single, 0, 0), 0);

  cudaResourceDesc halves{cudaResourceTypeArray};
  auto format = cudaCreateChannelDescHalf();
  CHECK(cudaMallocArray(&halves.res.array.array, &format, 1, 1));
  EXPECT_FLOAT(read_2d(with_border(halves, 2051.f), -5, 0), 2050);
}

READER(fetch_float, tex1Dfetch<float>(t, int(x)))
CASE(srgb_is_for_unsigned_bytes_in_any_memory) {
  Description description{};
  description.readMode = cudaReadModeNormalizedFloat, description.sRGB = 1;
  auto first = [&](auto texel) { return fetch_float(texture_of(linear_memory(upload(std::vector{texel}), 1), description), 0); };
  EXPECT(std::lround(100 * first((unsigned char)128)), 22);
  EXPECT(std::lround(100 * first((unsigned short)32768)), 50);
}

CASE(a_view_chooses_a_format_levels_and_layers) {
  auto through = [](cudaResourceDesc resource, cudaResourceViewDesc view, Description description = trilinear(2)) {
    Texture texture;
    CHECK(cudaCreateTextureObject(&texture, &resource, &description, &view));
    return texture;
  };
  auto word = array_of<int>({0x40200000}, 1, 1), layers = array_of<float>({1, 2, 3}, 1, 1, 3, cudaArrayLayered);
  EXPECT_FLOAT(read_2d(through(word, {cudaResViewFormatFloat1, 1, 1}, {}), 0, 0), 2.5f);
  EXPECT_FLOAT(read_level(through(three_levels(), {{}, 4, 4, 0, 1, 2}), 0, 0, 0.5f), 12);
  EXPECT_FLOAT(read_layer(through(layers, {{}, 1, 1, 3, 0, 0, 1, 2}), 0, 0, 0), 2);
  auto cube = array_of<float>({0, 1, 2, 3, 4, 5}, 1, 1, 6, cudaArrayCubemap);
  EXPECT_FLOAT(read_cube(through(cube, {{}, 1, 1, 6}), 0, 0, -1), 5);
  for (cudaResourceViewDesc view : {cudaResourceViewDesc{cudaResViewFormatFloat2, 1, 1}, {cudaResourceViewFormat(35), 1, 1},
                                    {{}, 2, 1}, {{}, 1, 2}, {{}, 1, 1, 2}, {{}, 1, 1, 0, 0, 1}, {{}, 1, 1, 0, 0, 0, 0, 1}})
    EXPECT(try_texture(word, {}, &view), cudaErrorInvalidValue);
}

CASE(each_kind_of_array_has_its_own_limits) {
  cudaDeviceProp device;
  CHECK(cudaGetDeviceProperties(&device, 0));
  auto format = cudaCreateChannelDesc<char>();
  auto allocate = [&](cudaExtent extent, u32 flags) {
    cudaArray_t array;
    return cudaMalloc3DArray(&array, &format, extent, flags);
  };
  auto expect_widest = [&](size_t width, size_t height, size_t depth, u32 flags) {
    EXPECT(allocate({width, height, depth}, flags), cudaSuccess);
    EXPECT(allocate({width + 1, height, depth}, flags), cudaErrorInvalidValue);
  };
  expect_widest(device.maxTexture1D, 0, 0, 0);
  expect_widest(device.maxSurface1D, 0, 0, cudaArraySurfaceLoadStore);
  expect_widest(device.maxTexture2DGather[0], 1, 0, cudaArrayTextureGather);
  expect_widest(device.maxTexture1DLayered[0], 0, 1, cudaArrayLayered);
  expect_widest(device.maxTexture2DLayered[0], 1, 1, cudaArrayLayered);
  expect_widest(device.maxTexture3D[0], 1, 1, 0);
  size_t deepest = device.maxTexture3DAlt[2];
  EXPECT(allocate({1, 1, deepest}, 0), cudaSuccess);
  EXPECT(allocate({1, 1, deepest}, cudaArraySurfaceLoadStore), cudaErrorInvalidValue);
  EXPECT(allocate({device.maxTexture3DAlt[0] + 1u, 1, deepest}, 0), cudaErrorInvalidValue);
  cudaMipmappedArray_t levels;
  EXPECT(cudaMallocMipmappedArray(&levels, &format, {device.maxTexture2DMipmap[0] + 1u, 1, 0}, 1), cudaErrorInvalidValue);
}

CASE(a_copy_must_suit_its_array) {
  cudaArray_t array = array_of<int>({1, 2}, 2, 1).res.array.array;
  int host[2];
  EXPECT(cudaMemcpy2DToArray(array, 0, 0, host, 8, 8, 1, cudaMemcpyHostToHost), cudaErrorInvalidMemcpyDirection);
  EXPECT(cudaMemcpy2DFromArray(host, 8, array, 0, 0, 8, 1, cudaMemcpyHostToDevice), cudaErrorInvalidMemcpyDirection);
  if (!ON_CARD) EXPECT(cudaMemcpy2DFromArray(host, 8, array, 2, 0, 4, 1, cudaMemcpyDefault), cudaErrorInvalidValue);
}

__global__ void gather(Texture texture, int4* out) { *out = tex2Dgather<int4>(texture, 1, 1, 1); }
CASE(gather) {
  auto pixels = array_of<int2>({{0, 1}, {0, 2}, {0, 3}, {0, 4}}, 2, 2, 0, cudaArrayTextureGather);
  int4* out = upload(std::vector<int4>(1));
  gather<<<1, 1>>>(texture_of(pixels, sampling(cudaAddressModeClamp, false, false)), out);
  int4 got = download(out, 1)[0];
  EXPECT(got.x * 1000 + got.y * 100 + got.z * 10 + got.w, 3421);
}

__global__ void sum_neighbours(cudaSurfaceObject_t surface, int row) {
  int x = threadIdx.x * sizeof(int);
  int sum = surf2Dread<int>(surface, x - 4, 0, cudaBoundaryModeZero) + surf2Dread<int>(surface, x + 4, 0, cudaBoundaryModeClamp);
  surf2Dwrite(sum, surface, x, row);
}
CASE(surfaces) {
  auto resource = array_of<int>({1, 2, 3, 0, 0, 0}, 3, 2, 0, cudaArraySurfaceLoadStore);
  cudaSurfaceObject_t surface;
  CHECK(cudaCreateSurfaceObject(&surface, &resource));
  sum_neighbours<<<1, 3>>>(surface, 1);
  int row[3];
  CHECK(cudaMemcpy2DFromArray(row, 12, resource.res.array.array, 0, 1, 12, 1, cudaMemcpyDeviceToHost));
  EXPECT(row[0] * 100 + row[1] * 10 + row[2], 245);
  EXPECT(cudaMemcpy2DFromArray(row, 12, resource.res.array.array, 4, 1, 12, 1, cudaMemcpyDeviceToHost), cudaErrorInvalidValue);
  sum_neighbours<<<1, 3>>>(surface, 2);
  EXPECT(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
}

CASE(bad_textures) {
  Texture texture;
  auto resource = array_of<int>({1}, 1);
  auto description = sampling(cudaAddressModeClamp, true, false);
  EXPECT(cudaCreateTextureObject(&texture, &resource, &description, nullptr), cudaErrorInvalidFilterSetting);
  description = {}, description.readMode = cudaReadModeNormalizedFloat;
  EXPECT(try_texture(resource, description), cudaErrorInvalidNormSetting);
  EXPECT(try_texture(array_of<float>({1}, 1), description), cudaErrorInvalidNormSetting);
  auto too_wide = cudaCreateChannelDesc(16, 0, 0, 0, cudaChannelFormatKindUnsignedNormalized8X1);
  EXPECT(cudaMallocArray(&resource.res.array.array, &too_wide, 4), cudaErrorInvalidChannelDescriptor);
  auto three_channels = cudaCreateChannelDesc(8, 8, 8, 0, cudaChannelFormatKindUnsigned);
  EXPECT(cudaMallocArray(&resource.res.array.array, &three_channels, 4), cudaErrorInvalidChannelDescriptor);
  if (ON_CARD) return;
  read_1d_kernel<<<1, 1>>>(0, 0, 0, 0, upload(std::vector<float>(1)));
  EXPECT(cudaDeviceSynchronize(), cudaErrorIllegalInstruction);
}
