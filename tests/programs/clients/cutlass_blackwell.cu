// A Blackwell GEMM from CUTLASS against the host's. -DKERNEL names one of the structures below.
// An argument makes the matrices square.
#include <cutlass/detail/sm100_blockscaled_layout.hpp>
#include <cutlass/epilogue/collective/collective_builder.hpp>
#include <cutlass/gemm/collective/collective_builder.hpp>
#include <cutlass/gemm/device/gemm_universal_adapter.h>
#include <cutlass/gemm/kernel/gemm_universal.hpp>
#include <cutlass/transform/device/transform_universal_adapter.hpp>
#include <cutlass/transform/kernel/sparse_gemm_compressor.hpp>
#include <cutlass/util/packed_stride.hpp>

#include "../workloads/common.h"

using namespace cute;
using namespace cutlass::arch;
using Rows = cutlass::layout::RowMajor;
using Columns = cutlass::layout::ColumnMajor;

struct OneBlock {
  using Arch = Sm100;
  using Class = OpClassTensorOp;
  using A = half_t;
  using B = half_t;
  using LayoutA = Rows;
  using LayoutB = Columns;
  using Tile = Shape<_128, _128, _64>;
  using Cluster = Shape<_1, _1, _1>;
  using Schedule = cutlass::gemm::collective::KernelScheduleAuto;
  using EpilogueSchedule = cutlass::epilogue::collective::EpilogueScheduleAuto;
  static constexpr int ALIGNMENT_A = 8, ALIGNMENT_B = 8;
};
struct Pair : OneBlock {
  using Tile = Shape<_256, _128, _64>;
  using Cluster = Shape<_2, _2, _1>;
};
// Each block has 64 rows, so N is folded.
struct NarrowPair : OneBlock {
  using A = tfloat32_t;
  using B = tfloat32_t;
  using LayoutA = Columns;
  using LayoutB = Rows;
  using Tile = Shape<_128, _128, _32>;
  using Cluster = Shape<_2, _1, _1>;
  static constexpr int ALIGNMENT_A = 4, ALIGNMENT_B = 4;
};
struct SixBits : OneBlock {
  using A = float_e3m2_t;
  using B = float_e2m1_t;
  using Tile = Shape<_64, _128, _128>;
  static constexpr int ALIGNMENT_A = 128, ALIGNMENT_B = 128;
};
struct Nvfp4 : OneBlock {
  using Class = OpClassBlockScaledTensorOp;
  using A = cutlass::nv_float4_t<float_e2m1_t>;
  using B = A;
  using Tile = Shape<_128, _128, _256>;
  static constexpr int ALIGNMENT_A = 32, ALIGNMENT_B = 32;
};
struct MixedPair : Nvfp4 {
  using A = cutlass::mx_float8_t<float_e4m3_t>;
  using B = cutlass::mx_float4_t<float_e2m1_t>;
  using Tile = Shape<_256, _128, _128>;
  using Cluster = Shape<_2, _1, _1>;
  static constexpr int ALIGNMENT_A = 16, ALIGNMENT_B = 128;
};
struct Sparse : OneBlock {
  using Class = OpClassSparseTensorOp;
  using Tile = Shape<_128, _128, _128>;
  using Schedule = cutlass::gemm::KernelSparseTmaWarpSpecialized1SmSm100;
  using EpilogueSchedule = cutlass::epilogue::TmaWarpSpecialized1Sm;
  static constexpr int ALIGNMENT_A = 16;
};
struct SparseBytes : Sparse {
  using A = float_e4m3_t;
  using B = float_e5m2_t;
  using Tile = Shape<_256, _128, _256>;
  using Cluster = Shape<_2, _1, _1>;
  using Schedule = cutlass::gemm::KernelSparseTmaWarpSpecialized2SmSm100;
  using EpilogueSchedule = cutlass::epilogue::TmaWarpSpecialized2Sm;
  static constexpr int ALIGNMENT_A = 32, ALIGNMENT_B = 16;
};
struct GeforceNvfp4 : Nvfp4 {
  using Arch = Sm120;
  using Tile = Shape<_128, _128, _128>;
};
struct GeforceMixed : GeforceNvfp4 {
  using A = cutlass::mx_float6_t<float_e2m3_t>;
  using B = cutlass::mx_float8_t<float_e4m3_t>;
  static constexpr int ALIGNMENT_A = 128, ALIGNMENT_B = 16;
};
struct GeforceSixBits : SixBits {
  using Arch = Sm120;
  using B = float_e2m3_t;
  using Tile = Shape<_128, _128, _128>;
};

template <class Its> struct Built {
  using Epilogue = typename cutlass::epilogue::collective::CollectiveBuilder<
      typename Its::Arch, typename Its::Class, typename Its::Tile, typename Its::Cluster,
      cutlass::epilogue::collective::EpilogueTileAuto, float, float, float, Rows, 4, float, Rows, 4,
      typename Its::EpilogueSchedule>::CollectiveOp;
  using Stages = cutlass::gemm::collective::StageCountAutoCarveoutEpi<Epilogue>;
  using Left = cutlass::gemm::collective::StageCountAutoCarveout<sizeof(typename Epilogue::SharedStorage)>;
  static constexpr bool IS_SPARSE = is_same_v<typename Its::Class, OpClassSparseTensorOp>;
  static constexpr bool IS_SCALED = is_same_v<typename Its::Class, OpClassBlockScaledTensorOp>;
  using Mainloop = typename cutlass::gemm::collective::CollectiveBuilder<
      typename Its::Arch, typename Its::Class, typename Its::A, typename Its::LayoutA, Its::ALIGNMENT_A, typename Its::B,
      typename Its::LayoutB, Its::ALIGNMENT_B, float, typename Its::Tile, typename Its::Cluster,
      conditional_t<IS_SPARSE, Stages, Left>, typename Its::Schedule>::CollectiveOp;
  using Gemm = cutlass::gemm::device::GemmUniversalAdapter<
      cutlass::gemm::kernel::GemmUniversal<Shape<int, int, int, int>, Mainloop, Epilogue>>;
};

int M = 392, N = 264, K = 512;

// Small whole numbers, packed as the type is, and the same as floats.
template <class T, class Layout> struct Factor {
  std::vector<float> values;
  T* packed;

  Factor(int lines, bool is_sparse) : values(lines * K) {
    constexpr int bits = sizeof_bits_v<T>;
    std::vector<uint8_t> bytes(values.size() * bits / 8);
    for (int at = 0, skipped = 0; at < lines * K; at++) {
      if (at % 4 == 0) skipped = "\3\5\6\11\12\14"[rand() % 6];
      T value(values[at] = is_sparse && skipped >> at % 4 & 1 ? 0 : rand() % 9 - 4);
      size_t first = size_t(is_same_v<Layout, Rows> ? at : at % K * lines + at / K) * bits;
      for (int bit = 0; bit < bits; bit++)
        bytes[(first + bit) / 8] |= (reinterpret_cast<uint8_t*>(&value)[bit / 8] >> bit % 8 & 1) << (first + bit) % 8;
    }
    packed = reinterpret_cast<T*>(upload(bytes));
  }

  // Multiplies the values by factors of its own choice, and gives those.
  template <class Scale, class Places> Scale* scale(Places places) {
    std::vector<Scale> scales(size(filter_zeros(places)));
    for (Scale& scale : scales) scale = Scale(float(1 << rand() % 3) / 2);
    for (size_t at = 0; at < values.size(); at++) values[at] *= float(scales[places(at / K, at % K, 0)]);
    return upload(scales);
  }
};

template <class Its> bool is_right(int step) {
  using Gemm = typename Built<Its>::Gemm;
  using Mainloop = typename Built<Its>::Mainloop;
  using ElementA = typename Gemm::ElementA;
  auto problem = make_shape(M, N, K, 1);
  Factor<ElementA, typename Its::LayoutA> a(M, Built<Its>::IS_SPARSE);
  Factor<typename Gemm::ElementB, typename cutlass::layout::LayoutTranspose<typename Its::LayoutB>::type> b(N, false);
  auto stride_a = cutlass::make_cute_packed_stride(cutlass::gemm::TagToStrideA_t<typename Its::LayoutA>{}, {M, K, 1});
  auto stride_b = cutlass::make_cute_packed_stride(cutlass::gemm::TagToStrideB_t<typename Its::LayoutB>{}, {N, K, 1});
  auto stride_c = make_stride(int64_t(N), _1{}, int64_t(0));
  float* c = upload(std::vector<float>(M * N, 5));
  typename Gemm::Arguments arguments{cutlass::gemm::GemmUniversalMode::kGemm, problem, {}, {{1, 2}, c, stride_c, c, stride_c}};
  if constexpr (Built<Its>::IS_SCALED) {
    using Scale = typename Mainloop::ElementSF;
    auto places_a = Mainloop::Sm1xxBlkScaledConfig::tile_atom_to_shape_SFA(problem);
    auto places_b = Mainloop::Sm1xxBlkScaledConfig::tile_atom_to_shape_SFB(problem);
    arguments.mainloop = {a.packed, stride_a, b.packed, stride_b, a.template scale<Scale>(places_a), places_a,
                          b.template scale<Scale>(places_b), places_b};
  } else if constexpr (Built<Its>::IS_SPARSE) {
    using Config = typename Mainloop::SparseConfig;
    using Compress = cutlass::transform::device::TransformUniversalAdapter<
        cutlass::transform::kernel::StructuredSparseCompressor<decltype(problem), ElementA, Rows, Config, Sm100>>;
    auto* kept = upload(std::vector<ElementA>((M + 128) * K));
    auto* metadata = upload(std::vector<uint8_t>((M + 128) * K));
    cutlass::KernelHardwareInfo gpu{0, cutlass::KernelHardwareInfo::query_device_multiprocessor_count()};
    if (Compress()({problem, {a.packed, stride_a, kept, metadata}, {gpu}}) != cutlass::Status::kSuccess) return false;
    arguments.mainloop = {kept, Config::fill_layoutA(problem), b.packed, stride_b, metadata, Config::fill_layoutE(problem)};
  } else {
    arguments.mainloop = {a.packed, stride_a, b.packed, stride_b};
  }
  bool right = Gemm()(arguments, upload(std::vector<uint8_t>(Gemm::get_workspace_size(arguments) + 1))) == cutlass::Status::kSuccess;
  std::vector<float> got = download(c, M * N);
  for (int at = 0; at < M * N; at += step) {
    float sum = 10;
    for (int k = 0; k < K; k++) sum += a.values[at / N * K + k] * b.values[at % N * K + k];
    right &= got[at] == sum;
  }
  return right;
}

int main(int argc, char** argv) {
  if (argc > 1) M = N = K = atoi(argv[1]);
  bool right = is_right<KERNEL>(argc > 1 ? 1009 : 1);
  puts(right ? "PASS" : "FAIL");
  return !right;
}
