// Where AMD's library has rules of its own for arrays and textures.

CASE(an_array_is_a_public_structure) {
  hipArray* array = array_of<short2>(std::vector<short2>(24), 4, 3, 2).res.array.array;
  EXPECT(array->width * 100 + array->height * 10 + array->depth, 432);
  EXPECT(array->Format == HIP_AD_FORMAT_SIGNED_INT16 && array->NumChannels == 2, true);
  EXPECT(array->desc.y == 16 && array->desc.z == 0 && array->desc.f == hipChannelFormatKindSigned, true);
  hipMemoryType type;
  CHECK(hipPointerGetAttribute(&type, HIP_POINTER_ATTRIBUTE_MEMORY_TYPE, array));
  EXPECT(type, LIBRARY == 5 ? hipMemoryTypeArray : 10);  // HIP 6 renumbered the types.
  CHECK(hipFreeArray(array));
  EXPECT(hipFreeArray(nullptr), hipErrorInvalidValue);
}

CASE(arrays_have_hips_limits_and_codes) {
  auto allocate = [](hipExtent extent, u32 flags = 0, hipChannelFormatDesc format = hipCreateChannelDesc<char>()) {
    hipArray* array;
    return hipMalloc3DArray(&array, &format, extent, flags);
  };
  EXPECT(allocate({16384, 1, 0}), hipSuccess);
  EXPECT(allocate({16385, 1, 0}), hipErrorInvalidValue);
  EXPECT(allocate({1, 1, 8192}, hipArrayLayered), hipSuccess);
  EXPECT(allocate({1, 1, 8193}), hipErrorInvalidValue);
  EXPECT(allocate({2, 2, 6}, hipArrayCubemap), hipErrorInvalidValue);
  EXPECT(allocate({2, 2, 0}, 0, {8, 8, 8, 0, hipChannelFormatKindSigned}), hipErrorInvalidValue);
  EXPECT(allocate({2, 2, 0}, 0, {8, 0, 0, 0, hipChannelFormatKind(5)}), hipErrorInvalidValue);
}

CASE(the_sampler_is_amds) {
  auto square = array_of<float>({1, 2, 3, 4}, 2, 2);
  auto description = sampling(hipAddressModeBorder, false, false);
  description.addressMode[1] = hipAddressModeClamp, description.borderColor[0] = 9;
  Texture texture = texture_of(square, description);
  EXPECT_FLOAT(read_2d(texture, 0, 5), 0);
  EXPECT_FLOAT(read_fourth_channel(texture, 0, 0), 1);
  hipResourceViewDesc view{hipResViewFormatFloat1};
  CHECK(hipGetTextureObjectResourceViewDesc(&view, texture));
  EXPECT(view.format, hipResViewFormatNone);
  description.readMode = hipReadModeNormalizedFloat;
  EXPECT(try_texture(array_of<int>({1}, 1), description), hipSuccess);
  description.maxAnisotropy = 2;
  EXPECT(try_texture(square, description), hipErrorNotSupported);
}

CASE(a_mipmapped_array_and_its_levels_are_public_structures) {
  HIP_ARRAY3D_DESCRIPTOR wanted{8, 4, 0, HIP_AD_FORMAT_HALF, 2};
  hipMipmappedArray_t levels;
  hipArray* level;
  CHECK(hipMipmappedArrayCreate(&levels, &wanted, 3));
  EXPECT(levels->width * 100 + levels->height * 10 + levels->max_mipmap_level, 842);
  EXPECT(levels->format == HIP_AD_FORMAT_HALF && levels->desc.y == 16, true);
  CHECK(hipMipmappedArrayGetLevel(&level, levels, 2));
  EXPECT(level->width * 100 + level->height * 10 + level->NumChannels, 212);
  REFUSED(hipMipmappedArrayGetLevel(&level, levels, 3), hipErrorInvalidValue);
  CHECK(hipArray3DGetDescriptor(&wanted, level));
  EXPECT(wanted.Width == 2 && wanted.Format == HIP_AD_FORMAT_HALF, true);
  CHECK(hipMipmappedArrayDestroy(levels));
  REFUSED(hipFreeMipmappedArray(nullptr), hipErrorInvalidValue);
}

// On GCN only the descriptor says which registers hold the level and the gradients.
READER(read_level_1d, tex1DLod<float>(t, x, z))
READER(read_level_3d, tex3DLod<float>(t, x, y, y, z))
READER(read_by_gradient_1d, tex1DGrad<float>(t, x, y, z))
READER(read_by_gradient_3d, tex3DGrad<float>(t, x, x, x, {0, y, 0, 0}, {0, 0, z, 0}))
READER(read_layer_by_gradient, tex2DLayeredGrad<float>(t, x, x, int(y), {0, 0}, {0, z}))
// The compiler packs constants into halves.
READER(read_constant_level, tex3DLod<float>(t, 0.25f, 0.75f, 0.75f, 1))
READER(read_by_constant_gradient, tex3DGrad<float>(t, 0.75f, 0.25f, 0.75f, {0, 0, 0, 0}, {0, 0, 0.5f, 0}))
CASE(levels_are_chosen_in_every_shape) {
  // A texel holds 100 times its level, plus its index.
  auto mipmap = [](size_t height, size_t depth, u32 flags = 0) {
    hipResourceDesc resource{hipResourceTypeMipmappedArray};
    auto format = hipCreateChannelDesc<float>();
    CHECK(hipMallocMipmappedArray(&resource.res.mipmap.mipmap, &format, {4, height, depth}, 3, flags));
    for (int level = 0; level < 3; level++) {
      hipArray* array;
      std::vector<float> texels(64);
      std::iota(texels.begin(), texels.end(), 100 * level);
      CHECK(hipGetMipmappedArrayLevel(&array, resource.res.mipmap.mipmap, level));
      fill(array, texels, 4 >> level, height >> level, flags ? depth : depth >> level);
    }
    auto description = sampling(hipAddressModeClamp, false, true);
    description.maxMipmapLevelClamp = 2;
    return texture_of(resource, description);
  };
  Texture line = mipmap(0, 0), volume = mipmap(4, 4);
  EXPECT_FLOAT(read_level_1d(line, 0.75f, 0, 1), 101);
  EXPECT_FLOAT(read_by_gradient_1d(line, 0.75f, 0, 0.5f), 101);
  EXPECT_FLOAT(read_level_3d(volume, 0.25f, 0.75f, 1), 106);
  EXPECT_FLOAT(read_by_gradient_3d(volume, 0.75f, 0.5f, 0), 107);
  EXPECT_FLOAT(read_by_gradient_3d(volume, 0.75f, 0, 1), 200);
  EXPECT_FLOAT(read_constant_level(volume, 0), 106);
  EXPECT_FLOAT(read_by_constant_gradient(volume, 0), 105);
  EXPECT_FLOAT(read_layer_by_gradient(mipmap(4, 3, hipArrayLayered), 0.75f, 2, 0.5f), 111);
}

// HIP's headers mix up the numbers of the channels, so all four are the same here.
__global__ void gather(Texture texture, float4* out) { *out = tex2Dgather<float4>(texture, 1, 1, 2); }
CASE(gather) {
  auto pixels = array_of<float4>({float4(1.f), float4(2.f), float4(3.f), float4(4.f)}, 2, 2, 0, hipArrayTextureGather);
  float4* out = zeroed<float4>(1);
  gather<<<1, 1>>>(texture_of(pixels, sampling(hipAddressModeClamp, false, false)), out);
  float4 got = value_at(out);
  EXPECT(got.x * 1000 + got.y * 100 + got.z * 10 + got.w, 3421);
}
