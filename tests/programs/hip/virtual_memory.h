// Pools and virtual memory, where HIP has fewer kinds than CUDA, or other layouts.

CASE(a_pool_is_always_pinned_memory_of_a_device) {
  hipMemPool_t pool;
  hipMemPoolProps managed{hipMemAllocationType(2), {}, {hipMemLocationTypeDevice}};
  hipMemPoolProps on_host{hipMemAllocationTypePinned, {}, {hipMemLocationType(2)}};
  for (auto properties : {managed, on_host}) REFUSED(hipMemPoolCreate(&pool, &properties), hipErrorInvalidValue);
}

// HIP 5.3 reordered hipMemAllocationProp. These are its words, as of 5.2 and as of later.
CASE(memory_gives_its_properties_back_in_the_layout_that_they_came_in) {
  for (auto words : {std::array{0, 1, 1, 1, 1, 0, 0, 0}, {1, 1, 1, 1, 0, 0, 0, 0}}) {
    hipMemGenericAllocationHandle_t memory;
    decltype(words) found;
    CHECK(hipMemCreate(&memory, GRANULE, (hipMemAllocationProp*)&words, 0));
    CHECK(hipMemGetAllocationPropertiesFromHandle((hipMemAllocationProp*)&found, memory));
    EXPECT(found == words, true);
  }
}

CASE(a_ring_is_mapped_in_units_of_the_granularity) {
  auto properties = on_device();
  size_t half, bytes;
  CHECK(hipMemGetAllocationGranularity(&half, &properties, hipMemAllocationGranularityMinimum));
  EXPECT(half, GRANULE);
  char *ring = reserved(2), *base;
  Memory memory = created();
  mapped(ring, memory), mapped(ring + half, memory, hipMemAccessFlagsProtRead);
  u64 flags;
  CHECK(hipMemGetAccess(&flags, &properties.location, ring + half));
  EXPECT(flags, hipMemAccessFlagsProtRead);
  CHECK(hipMemGetAddressRange((void**)&base, &bytes, ring + half + 8));
  EXPECT(base == ring + half && bytes == half, true);
}
