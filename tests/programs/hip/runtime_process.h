// Cases that a test judges by what the process prints, or by how it ends. Their names start with `process_`.

__global__ void greet() {
  int block = blockIdx.x, blocks = gridDim.x;
  if (threadIdx.x == 1) printf("%s %d of %d, %.2f %#llx\n", "block", block, blocks, 2.5, 1ull << 40);
}
__global__ void insist(int limit) { assert(threadIdx.x < limit); }

CASE(process_prints) {
  puts("host");
  timed([] { greet<<<2, 64>>>(); });
}

// The kernel has not started when the exit begins.
CASE(process_exits_without_waiting) {
  static std::atomic<bool> is_exiting;
  CHECK(hipStreamAddCallback(0, [](auto...) { while (!is_exiting) std::this_thread::yield(); }, nullptr, 0));
  greet<<<1, 2>>>();
  atexit([] { is_exiting = true; });
}

CASE(process_has_two_devices) {
  for (auto [what, want] : {std::pair{hipDevP2PAttrPerformanceRank, 0}, {hipDevP2PAttrAccessSupported, 1},
                            {hipDevP2PAttrNativeAtomicSupported, 1}, {hipDevP2PAttrHipArrayAccessSupported, 1}}) {
    int value = -1;
    CHECK(hipDeviceGetP2PAttribute(&value, what, 0, 1));
    EXPECT(value, want);
  }
  int value;
  REFUSED(hipDeviceGetP2PAttribute(&value, hipDeviceP2PAttr(4), 0, 1), hipErrorInvalidValue);
}

// The error lasts until a reset.
inline void expect_fault(hipError_t error) {
  EXPECT(hipDeviceSynchronize(), error);
  EXPECT(hipGetLastError(), error);
  EXPECT(hipGetLastError(), error);
  CHECK(hipDeviceReset());
  timed([] { store<<<1, 1>>>(zeroed<int>(1), 1); });
}

CASE(process_asserts) {
  insist<<<1, 4>>>(3);
  expect_fault(hipErrorAssert);
}

CASE(process_faults) {
  store<<<1, 1>>>(zeroed<int>(100) + 100, 1);
  expect_fault(hipErrorIllegalAddress);
}

CASE(process_dereferences_a_device_pointer) { *(volatile int*)zeroed<int>(1) = 1; }

CASE(process_calls_what_is_unsupported) {
  hipIpcMemHandle_t handle;
  REFUSED(hipIpcGetMemHandle(&handle, nullptr), hipErrorNotSupported);
  REFUSED(hipIpcGetMemHandle(&handle, nullptr), hipErrorNotSupported);
}

CASE(process_loads_damaged_code) {
  hipModule_t module;
  std::string code = code_object_in(module_bytes()), bundle = module_bytes();
  // The offset of the table of sections, and the size of the bundle's first entry.
  code[0x2c] = bundle[0x2b] = 0x3f;
  REFUSED(hipModuleLoadData(&module, code.data()), hipErrorInvalidImage);
  REFUSED(hipModuleLoadData(&module, bundle.data()), hipErrorInvalidImage);
  REFUSED(hipModuleLoadData(&module, "no code at all"), hipErrorInvalidImage);
}

CASE(process_launches) {
  int* number = nullptr;
  puts(hipGetErrorName(hipMalloc(&number, 4)));
  store<<<1, 1>>>(number, 1);
  puts(hipGetErrorName(hipGetLastError()));
  (void)hipDeviceSynchronize();
}

CASE(process_describes_its_device) {
  hipDeviceProp_t p;
  CHECK(hipGetDeviceProperties(&p, 0));
  printf("gfx%d %d %d\n", p.gcnArch, p.multiProcessorCount, p.clockRate);
}

CASE(process_lists_its_mappings) {
  zeroed<int>(1);
  FILE* maps = fopen("/proc/self/maps", "r");
  for (int c; (c = fgetc(maps)) != EOF;) putchar(c);
}

// A line for each: its bus and its UUID.
CASE(process_lists_the_visible_devices) {
  int count = -1;
  hipError_t status = hipGetDeviceCount(&count);
  EXPECT(status, count ? hipSuccess : hipErrorNoDevice);
  for (int device = 0; device < count; device++) {
    char bus[16];
    hipUUID uuid;
    CHECK(hipDeviceGetPCIBusId(bus, sizeof bus, device));
    CHECK(hipDeviceGetUuid(&uuid, device));
    printf("%s GPU-%.16s\n", bus, uuid.bytes);
  }
}
