// Surfaces. HIP's functions take no boundary mode, and convert each texel by the array's format.

hipSurfaceObject_t surface_of(hipResourceDesc resource) {
  hipSurfaceObject_t surface;
  CHECK(hipCreateSurfaceObject(&surface, &resource));
  return surface;
}

template <class T> std::vector<T> texels_of(hipResourceDesc resource, size_t width, size_t height = 1, size_t depth = 1) {
  std::vector<T> texels(width * height * depth);
  hipMemcpy3DParms copy{};
  copy.srcArray = resource.res.array.array, copy.dstPtr = {texels.data(), width * sizeof(T), width, height};
  copy.extent = {width, height, depth}, copy.kind = hipMemcpyDeviceToHost;
  CHECK(hipMemcpy3D(&copy));
  return texels;
}

// The last thread is past the edge, and each reads back what it has written.
__global__ void sum_neighbours(hipSurfaceObject_t surface) {
  int x = threadIdx.x * sizeof(float);
  float left, right, sum;
  surf2Dread(&left, surface, x - 4, 0);
  surf2Dread(&right, surface, x + 4, 0);
  surf2Dwrite(left + right, surface, x, 1);
  surf2Dread(&sum, surface, x, 1);
  surf2Dwrite(sum * 10, surface, x, 2);
  surf2Dwrite(sum, surface, x, 3);
}
CASE(outside_a_surface_a_read_gives_zero_and_a_write_is_dropped) {
  auto resource = array_of<float>({1, 2, 3, 0, 0, 0, 0, 0, 0}, 3, 3, 0, hipArraySurfaceLoadStore);
  hipSurfaceObject_t surface = surface_of(resource);
  sum_neighbours<<<1, 4>>>(surface);
  EXPECT(texels_of<float>(resource, 3, 3) == std::vector<float>({1, 2, 3, 2, 4, 2, 20, 40, 20}), true);
  CHECK(hipDestroySurfaceObject(surface));
  resource = linear_memory(zeroed<float>(1), 1);
  REFUSED(hipCreateSurfaceObject(&surface, &resource), hipErrorInvalidValue);
}

__global__ void copy_in_each_shape(hipSurfaceObject_t line, hipSurfaceObject_t volume, hipSurfaceObject_t lines,
                                   hipSurfaceObject_t squares) {
  float texel;
  surf1Dread(&texel, line, 4), surf1Dwrite(texel, line, 0);
  surf3Dread(&texel, volume, 4, 0, 1), surf3Dwrite(texel, volume, 0, 1, 0);
  surf1DLayeredread(&texel, lines, 4, 1), surf1DLayeredwrite(texel, lines, 0, 2);
  surf2DLayeredread(&texel, squares, 4, 0, 1), surf2DLayeredwrite(texel, squares, 0, 1, 0);
}
CASE(surfaces_have_every_shape) {
  using Texels = std::vector<float>;
  Texels numbers{0, 1, 2, 3, 4, 5, 6, 7}, moved{0, 1, 5, 3, 4, 5, 6, 7};
  auto line = array_of(numbers, 2), volume = array_of(numbers, 2, 2, 2);
  auto lines = array_of(numbers, 2, 0, 3, hipArrayLayered), squares = array_of(numbers, 2, 2, 2, hipArrayLayered);
  copy_in_each_shape<<<1, 1>>>(surface_of(line), surface_of(volume), surface_of(lines), surface_of(squares));
  EXPECT(texels_of<float>(line, 2) == Texels({1, 1}), true);
  EXPECT(texels_of<float>(volume, 2, 2, 2) == moved, true);
  EXPECT(texels_of<float>(lines, 2, 1, 3) == Texels({0, 1, 2, 3, 3, 5}), true);
  EXPECT(texels_of<float>(squares, 2, 2, 2) == moved, true);
}

// The headers of 5.2 turn every channel into a float first. Later ones pass its bits, as this does through a float4.
__global__ void exchange_texel(hipSurfaceObject_t surface, int x, float4* channels) {
  float4 old;
  surf1Dread(&old, surface, x);
  surf1Dwrite(*channels, surface, x);
  *channels = old;
}
CASE(a_surface_converts_its_channels) {
  // The middle one of three texels holds `before`, which reads as `read`. Writing `written` leaves `after`.
  auto expect = [](hipChannelFormatKind kind, auto before, auto read, decltype(read) written, decltype(before) after) {
    using Texel = decltype(before);
    int bits = 8 * sizeof before[0], count = before.size();
    hipChannelFormatDesc format{bits, count > 1 ? bits : 0, count > 2 ? bits : 0, count > 2 ? bits : 0, kind};
    hipResourceDesc resource{hipResourceTypeArray};
    CHECK(hipMallocArray(&resource.res.array.array, &format, 3, 0, hipArraySurfaceLoadStore));
    fill(resource.res.array.array, std::vector(3, before), 3, 0, 0);
    auto* channels = upload(std::vector{written});
    exchange_texel<<<1, 1>>>(surface_of(resource), sizeof before, (float4*)channels);
    EXPECT(value_at(channels) == read, true);
    EXPECT(texels_of<Texel>(resource, 3) == std::vector({before, after, before}), true);
  };
  using std::array;
  const auto is_signed = hipChannelFormatKindSigned, is_unsigned = hipChannelFormatKindUnsigned, is_float = hipChannelFormatKindFloat;
  expect(is_unsigned, array<uint8_t, 1>{200}, array{200, 0, 0, 1}, {7, 8, 9, 10}, {7});
  expect(is_unsigned, array<uint8_t, 2>{1, 255}, array{1, 255, 0, 1}, {256, 8}, {255, 8});
  expect(is_signed, array<int8_t, 4>{-1, 2, -128, 4}, array{-1, 2, -128, 4}, {-200, 200, -3, 4}, {-128, 127, -3, 4});
  expect(is_signed, array<int16_t, 4>{-1, 2, -300, 400}, array{-1, 2, -300, 400}, {5, -6, 70000, -8}, {5, -6, 32767, -8});
  expect(is_float, array<uint16_t, 2>{0x3c00, 0xc100}, array{1.f, -2.5f, 0.f, 1.f}, {0.5f, 3}, {0x3800, 0x4200});
  expect(is_signed, array{-5, 1 << 20}, array{-5, 1 << 20, 0, 1}, {1 << 30, -2, 3, 4}, {1 << 30, -2});
  expect(is_float, array{1.f, 2.f, 3.f, 4.f}, array{1.f, 2.f, 3.f, 4.f}, {5, 6, 7, 8}, {5, 6, 7, 8});
}
