// Grids of many blocks, in a few of which something goes wrong. The argument names the case, and without one they are listed.
// It prints a hash of the results, which `check` must give alike on any number of threads.
#include <cstring>

#include "../workloads/common.h"

constexpr int BLOCKS = 3000, THREADS = 64, WORDS = BLOCKS * THREADS;
enum Case { CLEAN, IN_PLACE, WRITES_NEIGHBOURS, READS_EARLIER, READS_LATER, SHARED_RACE, OVERRUN, UNWRITTEN, SUMS, SCATTERS, REREADS };
const char* NAMES[] = {"clean",   "in_place",  "writes_neighbours", "reads_earlier", "reads_later", "shared_race",
                       "overrun", "unwritten", "sums",              "scatters",      "rereads"};

template <Case CASE> __global__ void step(const unsigned* in, unsigned* out, unsigned* blank) {
  __shared__ unsigned tile[THREADS];
  int own = blockIdx.x * THREADS + threadIdx.x;
  bool is_odd_one = blockIdx.x % 701 == 700;
  tile[threadIdx.x] = in[own];
  if (CASE != SHARED_RACE || !is_odd_one) __syncthreads();
  unsigned value = 3 * tile[threadIdx.x ^ 32] + 1;
  if (CASE == IN_PLACE) value += out[own];
  if (CASE == READS_EARLIER && is_odd_one) value += out[own - THREADS];
  if (CASE == READS_LATER && is_odd_one) value += out[own + THREADS];
  if (CASE == UNWRITTEN && is_odd_one && blank[own] == 7) out[0] = 0;
  if (CASE == SUMS) return void(atomicAdd(out + own % 1000, value));
  out[CASE == SCATTERS ? own * 77 % WORDS : own] = value;
  if (CASE == WRITES_NEIGHBOURS && is_odd_one) out[own + THREADS] = 5;
  if (CASE == OVERRUN && is_odd_one) out[own + WORDS] = 5;
  if (CASE == REREADS && is_odd_one) {
    __syncthreads();
    blank[own] = out[own ^ 32];
    __syncthreads();
    out[own] = blank[own];
  }
}

template <int CASE = REREADS> void launch(const char* name, unsigned* in, unsigned* out, unsigned* blank) {
  if (!strcmp(name, NAMES[CASE])) step<Case(CASE)><<<BLOCKS, THREADS>>>(in, out, blank);
  if constexpr (CASE > 0) launch<CASE - 1>(name, in, out, blank);
}

int main(int argc, char** argv) {
  if (argc < 2) {
    for (auto name : NAMES) puts(name);
    return 0;
  }
  std::vector<unsigned> words(WORDS);
  for (auto& word : words) word = next_random();
  unsigned *in = upload(words), *out = upload(words), *blank;
  CHECK(cudaMalloc(&blank, WORDS * sizeof(unsigned)));
  launch(argv[1], in, out, blank);
  launch(argv[1], out, in, blank);
  unsigned long hash = 0;
  for (unsigned word : download(in, WORDS)) hash = hash * 1000003 + word;
  printf("%lx\n", hash);
}
