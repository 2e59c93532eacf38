// Holds tensor-core dot products to recorded bits: tensor_cores ROWS GPU. See rows.txt.
// With no argument it lists its forms; with one, it prints that form's answers for seeded rows.
// Every row of A is `a` and every column of B is `b`, so each element of the product is the answer.
#include <mma.h>

#include <fstream>
#include <map>
#include <sstream>
#include <string>

#include "../workloads/common.h"

using namespace nvcuda::wmma;
using u32 = unsigned;
using u64 = unsigned long long;

// A half is in both halves of `c`, and in the low half of `d`.
struct Row {
  u32 a[8], b[8], c, d;
};

#define SUMS(S) "+" S(d[0]), "+" S(d[1]), "+" S(d[2]), "+" S(d[3])
#define KERNEL(name, body)                                            \
  __global__ void name(Row* rows) {                                   \
    Row& row = rows[blockIdx.x];                                      \
    u32 t = threadIdx.x % 4, *a = row.a, *b = row.b, d[8];            \
    for (u32& sum : d) sum = row.c;                                   \
    body;                                                             \
    if (threadIdx.x == 0) row.d = d[0];                               \
  }
#define FOUR "{%0,%1,%2,%3}"
#define TWO "{%0,%1}"

#define MMA(shape, types, sums)                                                                   \
  asm("mma.sync.aligned." shape ".row.col." types " " sums ", {%4,%4,%5,%5}, {%6,%7}, " sums ";"  \
      : SUMS("r") : "r"(a[t]), "r"(a[4 + t]), "r"(b[t]), "r"(b[4 + t]))

// A holds the first two of each four columns. B has NaNs in the others.
#define SPARSE(types, sums)                                                                                   \
  u32 spread[4];                                                                                              \
  for (int i = 0; i < 4; i++) spread[i] = t % 2 ? ~0u : b[2 * i + t / 2];                                     \
  asm("mma.sp::ordered_metadata.sync.aligned.m16n8k32.row.col." types " " sums                                \
      ", {%4,%4,%5,%5}, {%6,%7,%8,%9}, " sums ", %10, 0;"                                                     \
      : SUMS("r") : "r"(a[t]), "r"(a[4 + t]), "r"(spread[0]), "r"(spread[1]), "r"(spread[2]), "r"(spread[3]), \
        "r"(0x44444444 + threadIdx.y))

#define QUADS(types, sums)                                                            \
  asm("mma.sync.aligned.m8n8k4.row.col." types " " sums ", {%8,%9}, {%10,%11}, " sums ";" \
      : SUMS("r"), "+r"(d[4]), "+r"(d[5]), "+r"(d[6]), "+r"(d[7]) : "r"(a[0]), "r"(a[1]), "r"(b[0]), "r"(b[1]))

#if __CUDA_ARCH__ >= 890
#define FP8 MMA
#else
#define FP8(...) __trap()
#endif

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#define WGMMA(shape, types, sums, transposes)                                                                    \
  __shared__ __align__(128) u32 tile[64];                                                                        \
  if (threadIdx.x < 64) tile[threadIdx.x] = b[threadIdx.x / 32 * 4 + t];                                         \
  asm volatile("fence.proxy.async;" ::: "memory");                                                               \
  __syncthreads();                                                                                               \
  asm volatile("wgmma.fence.sync.aligned;"                                                                       \
               "wgmma.mma_async.sync.aligned." shape "." types " " sums ", {%4,%4,%5,%5}, %6, 1, 1, 1" transposes \
               "; wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"                             \
               : SUMS("r") : "r"(a[t]), "r"(a[4 + t]), "l"(u64(__cvta_generic_to_shared(tile) >> 4 | 8 << 16)) : "memory")
#else
#define WGMMA(...) __trap()
#endif

KERNEL(mma_f16, MMA("m16n8k16", "f32.f16.f16.f32", FOUR))
KERNEL(mma_f16_halves, MMA("m16n8k16", "f16.f16.f16.f16", TWO))
KERNEL(mma_bf16, MMA("m16n8k16", "f32.bf16.bf16.f32", FOUR))
KERNEL(mma_tf32, MMA("m16n8k8", "f32.tf32.tf32.f32", FOUR))
KERNEL(mma_e4m3, FP8("m16n8k32", "f32.e4m3.e4m3.f32", FOUR))
KERNEL(mma_e5m2, FP8("m16n8k32", "f32.e5m2.e5m2.f32", FOUR))
KERNEL(mma_e4m3_halves, FP8("m16n8k32", "f16.e4m3.e4m3.f16", TWO))
KERNEL(mma_e5m2_halves, FP8("m16n8k32", "f16.e5m2.e5m2.f16", TWO))
KERNEL(sparse_f16, SPARSE("f32.f16.f16.f32", FOUR))
KERNEL(quads, QUADS("f32.f16.f16.f32", "{%0,%1,%2,%3,%4,%5,%6,%7}"))
KERNEL(quads_halves, QUADS("f16.f16.f16.f16", FOUR))
KERNEL(wgmma_f16, WGMMA("m64n8k16", "f32.f16.f16", FOUR, ", 0"))
KERNEL(wgmma_f16_halves, WGMMA("m64n8k16", "f16.f16.f16", TWO, ", 0"))
KERNEL(wgmma_e4m3, WGMMA("m64n8k32", "f32.e4m3.e4m3", FOUR, ""))
KERNEL(wgmma_e5m2, WGMMA("m64n8k32", "f32.e5m2.e5m2", FOUR, ""))

template <class Stored, class In, class Out> __global__ void by_wmma(Row* rows) {
  constexpr int K = 32 / sizeof(Stored);
  Row& row = rows[blockIdx.x];
  __shared__ __align__(32) u32 a[128], b[128];
  a[threadIdx.x] = row.a[threadIdx.x % 8], b[threadIdx.x] = row.b[threadIdx.x % 8];
  __syncthreads();
  fragment<matrix_a, 16, 16, K, In, row_major> left;
  fragment<matrix_b, 16, 16, K, In, col_major> right;
  fragment<accumulator, 16, 16, K, Out> sums;
  fill_fragment(sums, *(Out*)&row.c);
  load_matrix_sync(left, (Stored*)a, K);
  load_matrix_sync(right, (Stored*)b, K);
  mma_sync(sums, left, right, sums);
  if (threadIdx.x == 0) *(Out*)&row.d = sums.x[0];
}

// By the instruction, the factors' type and the sums' type.
const std::map<std::string, void (*)(Row*)> kernels = {
    {"mma f16 f32", mma_f16},
    {"mma f16 f16", mma_f16_halves},
    {"mma bf16 f32", mma_bf16},
    {"mma tf32 f32", mma_tf32},
    {"mma e4m3 f32", mma_e4m3},
    {"mma e5m2 f32", mma_e5m2},
    {"mma e4m3 f16", mma_e4m3_halves},
    {"mma e5m2 f16", mma_e5m2_halves},
    {"mma.sp f16 f32", sparse_f16},
    {"m8n8k4 f16 f32", quads},
    {"m8n8k4 f16 f16", quads_halves},
    {"wgmma f16 f32", wgmma_f16},
    {"wgmma f16 f16", wgmma_f16_halves},
    {"wgmma e4m3 f32", wgmma_e4m3},
    {"wgmma e5m2 f32", wgmma_e5m2},
    {"wmma f16 f32", by_wmma<half, half, float>},
    {"wmma f16 f16", by_wmma<half, half, half>},
    {"wmma bf16 f32", by_wmma<nv_bfloat16, nv_bfloat16, float>},
    {"wmma tf32 f32", by_wmma<float, precision::tf32, float>},
};

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

void pack(const std::string& elements, u32* words) {
  int bit = 0;
  for (auto& element : split(elements, ',')) {
    words[bit / 32] |= std::stoul(element, nullptr, 16) << bit % 32;
    bit += 4 * element.size();
  }
}

// A word of values near 1, with either sign.
u32 random_word(const std::string& type) {
  static const std::map<std::string, std::pair<u32, u32>> free_and_set_bits = {
      {"f16", {0x8fff8fff, 0x30003000}},  {"bf16", {0x81ff81ff, 0x3e003e00}}, {"tf32", {0x81ffe000, 0x3e000000}},
      {"e4m3", {0x9f9f9f9f, 0x20202020}}, {"e5m2", {0x8f8f8f8f, 0x30303030}}, {"f32", {0x81ffffff, 0x3e000000}}};
  auto [free, set] = free_and_set_bits.at(type);
  return next_random() & free | set;
}

int print_answers(const std::string& form) {
  auto parts = split(form, ' ');
  bool in_halves = parts.at(2) == "f16";
  std::vector<Row> rows(256);
  for (Row& row : rows) {
    for (int word = 0; word < 8; word++) row.a[word] = random_word(parts[1]), row.b[word] = random_word(parts[1]);
    row.c = in_halves ? random_word("f16") % 0x10000 * 0x10001 : random_word("f32");
  }
  Row* device = upload(rows);
  timed([&] { kernels.at(form)<<<rows.size(), 128>>>(device); });
  for (Row& row : download(device, rows.size())) printf("%x ", in_halves ? row.d & 0xffff : row.d);
  puts("");
  return 0;
}

int main(int argc, char** argv) {
  if (argc == 2) return print_answers(argv[1]);
  if (argc == 1) {
    for (auto& entry : kernels) puts(entry.first.c_str());
    return 0;
  }
  std::ifstream file(argv[1]);
  std::map<std::string, std::vector<Row>> recorded;
  for (std::string line; std::getline(file, line);) {
    auto cells = split(line, ' ');
    if (cells.empty() || cells[0] != argv[2]) continue;
    Row row = {};
    pack(cells[4], row.a), pack(cells[5], row.b), pack(cells[6], &row.c), pack(cells[7], &row.d);
    if (cells[3] == "f16") row.c *= 0x10001;
    for (auto& instruction : split(cells[1], ',')) recorded[instruction + " " + cells[2] + " " + cells[3]].push_back(row);
  }
  long wrong = recorded.empty();
  for (auto& [form, rows] : recorded) {
    std::vector<Row> questions = rows;
    for (Row& row : questions) row.d = ~row.d;
    Row* device = upload(questions);
    timed([&] { kernels.at(form)<<<rows.size(), 128>>>(device); });
    auto answers = download(device, rows.size());
    u32 mask = form.substr(form.size() - 3) == "f16" ? 0xffff : ~0u;
    for (size_t at = 0; at < rows.size(); at++)
      if ((answers[at].d & mask) != rows[at].d && wrong++ < 20)
        printf("%s, row %zu: got %x, want %x\n", form.c_str(), at, answers[at].d & mask, rows[at].d);
  }
  return verdict(wrong, 0);
}
