// A GEMM from CUTLASS against the host's. Built for sm_90a it uses tensor copies, wgmma and clusters.
// An argument makes the matrices square.
#include <cutlass/gemm/device/gemm.h>
#ifdef HOPPER
#include <cutlass/epilogue/collective/collective_builder.hpp>
#include <cutlass/gemm/collective/collective_builder.hpp>
#include <cutlass/gemm/device/gemm_universal_adapter.h>
#include <cutlass/gemm/kernel/gemm_universal.hpp>
#endif

#include "../workloads/common.h"

using Half = cutlass::half_t;
using Rows = cutlass::layout::RowMajor;
using Columns = cutlass::layout::ColumnMajor;
// No multiples of a tile.
int M = 392, N = 264, K = 328;

#ifdef HOPPER
using Tile = cute::Shape<cute::_128, cute::_128, cute::_64>;
using Cluster = cute::Shape<cute::_2, cute::_1, cute::_1>;
using Epilogue = cutlass::epilogue::collective::CollectiveBuilder<
    cutlass::arch::Sm90, cutlass::arch::OpClassTensorOp, Tile, Cluster, cutlass::epilogue::collective::EpilogueTileAuto,
    float, float, float, Rows, 4, float, Rows, 4, cutlass::epilogue::TmaWarpSpecializedCooperative>::CollectiveOp;
using Mainloop = cutlass::gemm::collective::CollectiveBuilder<
    cutlass::arch::Sm90, cutlass::arch::OpClassTensorOp, Half, Rows, 8, Half, Columns, 8, float, Tile, Cluster,
    cutlass::gemm::collective::StageCount<3>, cutlass::gemm::KernelTmaWarpSpecializedCooperative>::CollectiveOp;
using Gemm = cutlass::gemm::device::GemmUniversalAdapter<
    cutlass::gemm::kernel::GemmUniversal<cute::Shape<int, int, int>, Mainloop, Epilogue>>;

cutlass::Status multiply(Half* a, Half* b, float* c) {
  auto rows_of = [](int64_t length) { return cute::make_stride(length, cute::_1{}, int64_t(0)); };
  return Gemm()({cutlass::gemm::GemmUniversalMode::kGemm,
                 {M, N, K},
                 {a, rows_of(K), b, rows_of(K)},
                 {{1, 2}, c, rows_of(N), c, rows_of(N)}});
}
#else
using Gemm = cutlass::gemm::device::Gemm<Half, Rows, Half, Columns, float, Rows, float, cutlass::arch::OpClassTensorOp,
                                         cutlass::arch::Sm80>;

cutlass::Status multiply(Half* a, Half* b, float* c) { return Gemm()({{M, N, K}, {a, K}, {b, K}, {c, N}, {c, N}, {1, 2}}); }
#endif

int main(int argc, char** argv) {
  if (argc > 1) M = N = K = atoi(argv[1]);
  std::vector<Half> a(M * K), b(N * K);
  for (auto* factor : {&a, &b})
    for (Half& value : *factor) value = Half(rand() % 9 - 4);
  float* c = upload(std::vector<float>(M * N, 5));
  bool right = multiply(upload(a), upload(b), c) == cutlass::Status::kSuccess;
  std::vector<float> got = download(c, M * N);
  for (int at = 0; at < M * N; at += argc > 1 ? 1009 : 1) {
    float sum = 10;
    for (int k = 0; k < K; k++) sum += float(a[at / N * K + k]) * float(b[at % N * K + k]);
    right &= got[at] == sum;
  }
  puts(right ? "PASS" : "FAIL");
  return !right;
}
