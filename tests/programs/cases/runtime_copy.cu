// Every form of copy and fill, between every kind of memory, and which of them the host waits for.
#include "runtime.h"

using Bytes = std::vector<unsigned char>;
constexpr size_t SIZE = 1024;

static Bytes counting() {
  Bytes bytes(SIZE);
  for (size_t i = 0; i < SIZE; i++) bytes[i] = i % 251 + 1;
  return bytes;
}

// Device, managed, pinned and pageable memory, each holding `bytes`.
static std::vector<unsigned char*> every_kind(const Bytes& bytes) {
  unsigned char* managed;
  CHECK(cudaMallocManaged(&managed, SIZE));
  std::vector<unsigned char*> all = {upload(bytes), managed, pinned<unsigned char>(SIZE), new unsigned char[SIZE]};
  for (int i = 1; i < 4; i++) memcpy(all[i], bytes.data(), SIZE);
  return all;
}

static Bytes contents(const unsigned char* memory) {
  Bytes bytes(SIZE);
  CHECK(cudaMemcpy(bytes.data(), memory, SIZE, cudaMemcpyDefault));
  return bytes;
}

// `copy` must do between any two kinds of memory what `expected` shows for zeros and counting bytes.
template <class F> void between_all_kinds(const Bytes& expected, F copy) {
  for (unsigned char* from : every_kind(counting()))
    for (unsigned char* to : every_kind(Bytes(SIZE))) {
      CHECK(copy(to, from));
      EXPECT(contents(to) == expected, true);
    }
}

// A box of 5 by 3 by `depth`, from rows of 16 in slices of 8, to rows of 32 in slices of 4.
static Bytes box(size_t to, size_t from, size_t depth) {
  Bytes source = counting(), result(SIZE);
  for (size_t z = 0; z < depth; z++)
    for (size_t y = 0; y < 3; y++) memcpy(&result[to + (z * 4 + y) * 32], &source[from + (z * 8 + y) * 16], 5);
  return result;
}

static cudaMemcpy3DParms box_parameters(void* to, void* from) {
  cudaMemcpy3DParms p = {};
  p.dstPtr = make_cudaPitchedPtr(to, 32, 32, 4), p.dstPos = make_cudaPos(3, 1, 2);
  p.srcPtr = make_cudaPitchedPtr(from, 16, 16, 8), p.srcPos = make_cudaPos(1, 2, 1);
  p.extent = make_cudaExtent(5, 3, 2), p.kind = cudaMemcpyDefault;
  return p;
}
static Bytes positioned_box() { return box(3 + (2 * 4 + 1) * 32, 1 + (1 * 8 + 2) * 16, 2); }

CASE(copies_in_one_dimension) {
  cudaStream_t s = new_stream();
  between_all_kinds(counting(), [](void* to, void* from) { return cudaMemcpy(to, from, SIZE, cudaMemcpyDefault); });
  between_all_kinds(counting(),
                    [=](void* to, void* from) { return cudaMemcpyAsync(to, from, SIZE, cudaMemcpyDefault, s); });
}

CASE(copies_in_two_dimensions) {
  cudaStream_t s = new_stream();
  const auto any = cudaMemcpyDefault;
  between_all_kinds(box(0, 0, 1), [=](void* to, void* from) { return cudaMemcpy2D(to, 32, from, 16, 5, 3, any); });
  between_all_kinds(box(0, 0, 1),
                    [=](void* to, void* from) { return cudaMemcpy2DAsync(to, 32, from, 16, 5, 3, any, s); });
}

CASE(copies_in_three_dimensions) {
  for (cudaStream_t stream : {cudaStream_t(0), new_stream()})
    between_all_kinds(positioned_box(), [=](void* to, void* from) {
      cudaMemcpy3DParms p = box_parameters(to, from);
      return stream ? cudaMemcpy3DAsync(&p, stream) : cudaMemcpy3D(&p);
    });
}

CASE(copies_to_itself_as_a_peer) {
  unsigned char *from = upload(counting()), *to = zeroed<unsigned char>(SIZE);
  cudaMemcpy3DParms box = box_parameters(to, from);
  cudaMemcpy3DPeerParms p = {nullptr, box.srcPos, box.srcPtr, 0, nullptr, box.dstPos, box.dstPtr, 0, box.extent};
  CHECK(cudaMemcpy3DPeer(&p));
  EXPECT(contents(to) == positioned_box(), true);
  CHECK(cudaMemcpyPeer(to, 0, from, 0, SIZE / 2));
  CHECK(cudaMemcpyPeerAsync(to + SIZE / 2, 0, from + SIZE / 2, 0, SIZE / 2, new_stream()));
  EXPECT(contents(to) == counting(), true);
  REFUSED(cudaMemcpyPeer(to, 1, from, 0, SIZE), cudaErrorInvalidDevice);
}

#if CUDART_VERSION >= 13000
#define FAILED_INDEX
#else
static size_t failed_index;
#define FAILED_INDEX &failed_index,
#endif

CASE(copies_in_batches) {
  cudaStream_t stream = new_stream();
  between_all_kinds(counting(), [=](unsigned char* to, unsigned char* from) {
    void *tos[] = {to, to + 24}, *froms[] = {from, from + 24};
    size_t sizes[] = {24, SIZE - 24}, starts[] = {0, 1};
    cudaMemcpyAttributes attributes[] = {{cudaMemcpySrcAccessOrderStream}, {cudaMemcpySrcAccessOrderDuringApiCall}};
    return cudaMemcpyBatchAsync(tos, froms, sizes, 2, attributes, starts, 2, FAILED_INDEX stream);
  });
  between_all_kinds(box(0, 0, 2), [=](void* to, void* from) {
    cudaMemcpy3DBatchOp op = {{cudaMemcpyOperandTypePointer, {{from, 16, 8}}},
                              {cudaMemcpyOperandTypePointer, {{to, 32, 4}}},
                              {5, 3, 2},
                              cudaMemcpySrcAccessOrderAny};
    return cudaMemcpy3DBatchAsync(1, &op, FAILED_INDEX 0, stream);
  });
}

CASE(fills_in_every_dimension) {
  Bytes expected = box(0, 0, 2);
  for (auto& byte : expected) byte = byte ? 3 : 0;
  expected[500] = expected[501] = expected[600] = expected[610] = 1;
  for (cudaStream_t s : {cudaStream_t(0), new_stream()}) {
    auto kinds = every_kind(Bytes(SIZE));
    REFUSED(cudaMemset(kinds.back(), 0, 1), cudaErrorInvalidValue);
    kinds.pop_back();
    for (unsigned char* memory : kinds) {
      cudaPitchedPtr volume = make_cudaPitchedPtr(memory, 32, 32, 4);
      CHECK(s ? cudaMemsetAsync(memory + 500, 0x701, 2, s) : cudaMemset(memory + 500, 0x701, 2));
      CHECK(s ? cudaMemset2DAsync(memory + 600, 10, 1, 1, 2, s) : cudaMemset2D(memory + 600, 10, 1, 1, 2));
      CHECK(s ? cudaMemset3DAsync(volume, 3, {5, 3, 2}, s) : cudaMemset3D(volume, 3, {5, 3, 2}));
      EXPECT(contents(memory) == expected, true);
    }
  }
}

CASE(bad_copies_are_refused_whole) {
  unsigned char *device = zeroed<unsigned char>(SIZE), *freed = zeroed<unsigned char>(1);
  Bytes source = counting();
  unsigned char* host = source.data();
  CHECK(cudaFree(freed));
  CHECK(cudaMemcpy(nullptr, nullptr, 0, cudaMemcpyHostToDevice));
  REFUSED(cudaMemcpy(device + 1, host, SIZE, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
  REFUSED(cudaMemcpy(host, device, SIZE_MAX, cudaMemcpyDeviceToHost), cudaErrorInvalidValue);
  if (!ON_CARD) REFUSED(cudaMemcpy(freed, host, 1, cudaMemcpyDefault), cudaErrorInvalidValue);
  REFUSED(cudaMemcpy(nullptr, device, 1, cudaMemcpyDeviceToHost), cudaErrorInvalidValue);
  if (!ON_CARD) REFUSED(cudaMemcpy(host, device, 1, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
  if (!ON_CARD) REFUSED(cudaMemcpy(device, host, 1, cudaMemcpyDeviceToHost), cudaErrorInvalidValue);
  REFUSED(cudaMemcpy(device, host, 1, cudaMemcpyKind(5)), cudaErrorInvalidMemcpyDirection);
  REFUSED(cudaMemcpy2D(device, 4, host, 8, 5, 2, cudaMemcpyDefault), cudaErrorInvalidPitchValue);
  REFUSED(cudaMemcpy2D(device, 512, host, 8, 5, 3, cudaMemcpyDefault), cudaErrorInvalidValue);
  REFUSED(cudaMemcpy2D(device, 8, host, 8, 8, SIZE_MAX, cudaMemcpyDefault), cudaErrorInvalidValue);
  REFUSED(cudaMemcpy3D(nullptr), cudaErrorInvalidValue);
  cudaMemcpy3DParms p = box_parameters(device, host);
  p.dstPos.x = 28;
  REFUSED(cudaMemcpy3D(&p), cudaErrorInvalidValue);
  REFUSED(cudaMemset(device, 1, SIZE + 1), cudaErrorInvalidValue);
  EXPECT(contents(device) == Bytes(SIZE), true);
}

__constant__ int factors[4] = {1, 2, 3, 4};
__device__ int product;
__managed__ int offset = 100;
__global__ void multiply() { product = factors[0] * factors[1] * factors[2] * factors[3] + offset; }

CASE(copies_to_and_from_symbols) {
  int five = 5, value = 0, *address, *six = upload<int>({6});
  size_t bytes;
  cudaStream_t stream = new_stream();
  CHECK(cudaMemcpyToSymbol(factors, &five, 4, 4));
  CHECK(cudaMemcpyToSymbolAsync(factors, six, 4, 12, cudaMemcpyDeviceToDevice, stream));
  offset += 100;
  multiply<<<1, 1, 0, stream>>>();
  CHECK(cudaMemcpyFromSymbolAsync(&value, product, 4, 0, cudaMemcpyDefault, stream));
  CHECK(cudaStreamSynchronize(stream));
  EXPECT(value, 290);
  CHECK(cudaMemcpyToSymbol(offset, &five, 4));
  EXPECT(offset, 5);
  CHECK(cudaGetSymbolSize(&bytes, factors));
  EXPECT(bytes, 16);
  CHECK(cudaGetSymbolAddress((void**)&address, product));
  EXPECT(value_at(address), 290);

  REFUSED(cudaFree(address), cudaErrorInvalidValue);
  REFUSED(cudaMemcpyToSymbol(factors, &five, 4, 13), cudaErrorInvalidValue);
  REFUSED(cudaMemcpyToSymbol(factors, &five, 4, 0, cudaMemcpyDeviceToHost), cudaErrorInvalidMemcpyDirection);
  REFUSED(cudaMemcpyFromSymbol(&value, five, 4), cudaErrorInvalidSymbol);
}

CASE(the_host_goes_on_past_these) {
  int *a = zeroed<int>(1), *b = zeroed<int>(1), *host = pinned<int>(2), pageable = 1;
  Gate gate(0);
  CHECK(cudaMemset(a, 1, 4));
  CHECK(cudaMemcpy(b, a, 4, cudaMemcpyDeviceToDevice));
  CHECK(cudaMemcpyAsync(&host[0], b, 4, cudaMemcpyDeviceToHost));
  CHECK(cudaMemcpyAsync(a, &pageable, 4, cudaMemcpyHostToDevice));
  CHECK(cudaMemcpyAsync(b, &host[1], 4, cudaMemcpyHostToDevice));
  // Pageable memory has been staged by now, and pinned memory is read in its turn.
  pageable = host[1] = 2;
  EXPECT(host[0], 0);
  gate.open();
  EXPECT(value_at(a), 1);
  EXPECT(value_at(b), 2);
  EXPECT(host[0], 0x01010101);
}

CASE(the_host_waits_for_these) {
  int *device = zeroed<int>(1), *host = pinned<int>(2), pageable = 0;
#define WAITS(call) EXPECT(Gate(0).is_waited_for([&] { CHECK(call); }), true)
  WAITS(cudaMemcpy(device, &pageable, 4, cudaMemcpyHostToDevice));
  WAITS(cudaMemcpy(device, host, 4, cudaMemcpyHostToDevice));
  WAITS(cudaMemcpy(host, device, 4, cudaMemcpyDeviceToHost));
  WAITS(cudaMemcpyAsync(&pageable, device, 4, cudaMemcpyDeviceToHost));
  WAITS(cudaMemcpyAsync(host, host + 1, 4, cudaMemcpyHostToHost));
  WAITS(cudaMemset(host, 0, 4));
}

CASE(with_sync_memops_the_host_waits_within_device_memory_too) {
  int* words = zeroed<int>(2);
  CHECK(cudaSetDeviceFlags(cudaDeviceSyncMemops));
  EXPECT(Gate(0).is_waited_for([&] { CHECK(cudaMemset(words, 1, 4)); }), true);
  EXPECT(Gate(0).is_waited_for([&] { CHECK(cudaMemcpy(words + 1, words, 4, cudaMemcpyDeviceToDevice)); }), true);
  Gate gate(0);
  CHECK(cudaMemsetAsync(words, 1, 4));
  gate.open();
  CHECK(cudaDeviceSynchronize());
}
