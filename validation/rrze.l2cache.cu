// The bandwidth of the caches that all SMs share: blocks come and go, and each reads one portion of the footprint.
#include "harness.h"

constexpr int THREADS = 1024;
// The portions are interleaved in pieces of a pair of loads for each thread.
constexpr size_t PIECE = 2 * THREADS;
// How often the timed launch fills the GPU.
constexpr int TIMED_ROUNDS = 4;

__global__ void __launch_bounds__(THREADS) read_portion(double* data, int pieces, int portions, int first_portion) {
  const double* piece = data + (first_portion + blockIdx.x) % portions * PIECE + threadIdx.x;
  double sum = 0;
#pragma unroll 4
  for (int done = 0; done < pieces; done++, piece += portions * PIECE) sum += piece[0] * piece[THREADS];
  if (sum != 0) *data = sum;
}

Figure measure(Row row) {
  size_t portion_bytes = 1024 * row.number("KiB_per_block="), piece_bytes = PIECE * sizeof(double);
  int resident = sm_count() * resident_blocks(read_portion, THREADS);
  // Nothing is hit in a footprint past the caches' size in which no two blocks that run together read one portion.
  size_t missed_bytes = std::max<size_t>(MISS_FACTOR * last_cache_bytes(), resident * portion_bytes);
  size_t footprint_bytes = std::min<double>(1024 * row.number("footprint_KiB="), missed_bytes);
  if (portion_bytes == 0 || portion_bytes % piece_bytes || footprint_bytes < portion_bytes) row.refuse();
  int pieces = portion_bytes / piece_bytes, portions = footprint_bytes / portion_bytes;
  Buffer<double> data(size_t(portions) * pieces * PIECE);

  // The portions that come before the first, in the order of a launch that never ends.
  int warm_blocks = std::min<size_t>(portions, 2 * last_cache_bytes() / portion_bytes + 1);
  read_portion<<<warm_blocks, THREADS>>>(data, pieces, portions, portions - warm_blocks);
  int blocks = TIMED_ROUNDS * resident;
  double seconds = seconds_of([&] { read_portion<<<blocks, THREADS>>>(data, pieces, portions, 0); });
  return {1e-9 * blocks * portion_bytes / seconds, "GB/s"};
}

int main(int argc, char** argv) {
  auto rows = product({"KiB_per_block=512;footprint_KiB="}, {"2048", "4096", "8192", "16384", "32768", "65536", "262144"});
  return print_rows("rrze.l2cache", argc, argv, rows, measure);
}
