// printf, malloc and free in device code.
#include <unistd.h>

#include "case.h"

template <class F> static std::string printed_by(F work) {
  FILE* file = tmpfile();
  int original = dup(1);
  fflush(stdout);
  dup2(fileno(file), 1);
  timed(work);
  fflush(stdout);
  dup2(original, 1);
  std::string text(lseek(fileno(file), 0, SEEK_CUR), 0);
  EXPECT(pread(fileno(file), text.data(), text.size(), 0), text.size());
  return text;
}

__host__ __device__ void print_everything(int n, double x) {
  char own[] = {char('a' + n), 'b', 0};
  printf("plain, 100%% so\n");
  printf("%d %i %u %x %X %o %c|%5d|%-5d|%05d|%+d|% d|%#x|%.3d\n", -n, n, -n, 255 * n, 255, 8, 'A' + n, n, n, n, n, n, n, n);
  printf("%hd %hu %d %ld %d %lld %llx %lu\n", 70000 * n, 30000 * n, n, -(1l << 40) * n, n, -5ll, ~0ull, sizeof own);
  // A card does not know these.
  if (!ON_CARD) printf("%hhu %d %zu %.*f\n", 300 * n, n, sizeof own, n, x);
  printf("%d %f %.2f %10.3e %E %g %G %a %lf %#.0f\n", n, x, float(x), x, x, x / 1e9, x * 1e20, x, -x, x);
  printf("%f %f %f\n", x / (n - 3), -x / (n - 3), 1e300 * x);
  printf("%s|%8s|%-8s|%.2s|%s|%p|%*d\n", "text", "right", "left", "cut", own, (void*)(size_t)(n << 12), 6, n);
}
__global__ void print_on_device(int n, double x) { print_everything(n, x); }
CASE(printf_formats_as_the_host_does) {
  std::string got = printed_by([] { print_on_device<<<1, 1>>>(3, 1234.56789); });
  std::string want = printed_by([] { print_everything(3, 1234.56789); });
  if (got != want) printf("got:\n%swant:\n%s", got.c_str(), want.c_str());
  EXPECT(got == want && want.size() > 400, true);
}

__global__ void print_from_shared(u32* v) {
  __shared__ char word[4];
  for (u32 i = 0; i < 4; i++) word[i] = i < 3 ? v[0] + i : 0;
  v[0] = printf("%s %s %d\n", word, (char*)(size_t)v[1], 7);
}
CASE(printf_reads_any_space_and_counts_its_arguments) {
  u32* v = upload(std::vector<u32>{'x', 0});
  EXPECT(printed_by([&] { print_from_shared<<<1, 1>>>(v); }) == "xyz (null) 7\n", true);
  EXPECT(download(v, 1)[0], 3);
}

__global__ void print_after_uneven_work(u32* v) {
  u32 x = v[0];
  for (u32 i = 0; i < (gridDim.x - blockIdx.x) * 200; i++) x = x * x + i;
  printf("%d.%d%.0s ", blockIdx.x, threadIdx.x, (char*)v + x % 2);
}
// A card prints them in any order.
#if !ON_CARD
CASE(blocks_print_in_order_on_any_number_of_threads) {
  std::string want;
  for (int i = 0; i < size_or(500, 100) * 3; i++) want += std::to_string(i / 3) + "." + std::to_string(i % 3) + " ";
  u32* v = upload(std::vector<u32>(1));
  EXPECT(printed_by([&] { print_after_uneven_work<<<size_or(500, 100), 3>>>(v); }) == want, true);
}
#endif

__global__ void print_in_turn(volatile u32* turn) {
  while (*turn != gridDim.x - 1 - blockIdx.x) {}
  printf("%d", blockIdx.x);
  *turn = gridDim.x - blockIdx.x;
}
CASE(blocks_that_signal_print_in_the_order_of_time) {
  u32* turn = upload(std::vector<u32>(1));
  EXPECT(printed_by([&] { print_in_turn<<<8, 1>>>(turn); }) == "76543210", true);
}

__global__ void take(u32** pieces) {
  u32 i = blockIdx.x * blockDim.x + threadIdx.x;
  pieces[i] = (u32*)malloc(4 * (1 + i % 50));
  for (u32 word = 0; word <= i % 50; word++) pieces[i][word] = i;
}
__global__ void give_back(u32** pieces, u32* wrong) {
  u32 i = (blockIdx.x * blockDim.x + threadIdx.x) * 37 % 4096;
  for (u32 word = 0; word <= i % 50; word++) atomicAdd(wrong, pieces[i][word] != i || (size_t)pieces[i] % 16);
  free(pieces[i]);
}
__global__ void try_sizes(u32* v) {
  void* volatile most = malloc(v[0]);
  void* volatile more = malloc(v[1]);
  v[0] = most != nullptr;
  v[1] = more != nullptr;
  free(more);
}
CASE(the_heap_outlives_kernels_and_has_its_limit) {
  CHECK(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 16 << 20));
  u32 **pieces = upload(std::vector<u32*>(4096)), *wrong = upload(std::vector<u32>(1));
  take<<<16, 256>>>(pieces);
  give_back<<<16, 256>>>(pieces, wrong);
  EXPECT(download(wrong, 1)[0], 0);
  auto fits = on_block<u32>(try_sizes, 1, {12 << 20, 12 << 20});
  EXPECT(fits[0], 1);
  EXPECT(fits[1], 0);
}
