// cuBLASLt against plain loops.
#include <cublasLt.h>

#include "matrix.h"

constexpr int M = 13, N = 7, K = 19;

cublasLtHandle_t lt() {
  static cublasLtHandle_t handle;
  if (!handle) OK(cublasLtCreate(&handle));
  return handle;
}

template <class T> constexpr cudaDataType type_of = std::is_same_v<T, float> ? CUDA_R_32F : std::is_same_v<T, double> ? CUDA_R_64F
    : std::is_same_v<T, __half> ? CUDA_R_16F : std::is_same_v<T, __nv_bfloat16> ? CUDA_R_16BF : std::is_same_v<T, int8_t> ? CUDA_R_8I
    : std::is_same_v<T, int> ? CUDA_R_32I : std::is_same_v<T, cuComplex> ? CUDA_C_32F : std::is_same_v<T, __nv_fp8_e4m3> ? CUDA_R_8F_E4M3 : CUDA_R_8F_E5M2;

template <class T> struct Operand : OnDevice<T> {
  cublasLtMatrixLayout_t layout;
  Operand(int rows, int columns) : OnDevice<T>(rows, columns) { OK(cublasLtMatrixLayoutCreate(&layout, type_of<T>, rows, columns, this->ld)); }
  ~Operand() { OK(cublasLtMatrixLayoutDestroy(layout)); }
  template <class V> void set(cublasLtMatrixLayoutAttribute_t attribute, V value) { OK(cublasLtMatrixLayoutSetAttribute(layout, attribute, &value, sizeof value)); }
};

struct Matmul {
  cublasLtMatmulDesc_t desc;
  Matmul(cublasComputeType_t compute = CUBLAS_COMPUTE_32F, cudaDataType scale = CUDA_R_32F) { OK(cublasLtMatmulDescCreate(&desc, compute, scale)); }
  ~Matmul() { OK(cublasLtMatmulDescDestroy(desc)); }
  template <class V> void set(cublasLtMatmulDescAttributes_t attribute, V value) { OK(cublasLtMatmulDescSetAttribute(desc, attribute, &value, sizeof value)); }

  template <class A, class B, class C, class D> cublasStatus_t run(const void* alpha, A& a, B& b, const void* beta, C& c, D& d) {
    cublasLtMatmulPreference_t preference;
    cublasLtMatmulHeuristicResult_t results[2];
    size_t workspace = 1 << 20;
    int count;
    OK(cublasLtMatmulPreferenceCreate(&preference));
    OK(cublasLtMatmulPreferenceSetAttribute(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &workspace, sizeof workspace));
    cublasStatus_t status = cublasLtMatmulAlgoGetHeuristic(lt(), desc, a.layout, b.layout, c.layout, d.layout, preference, 2, results, &count);
    OK(cublasLtMatmulPreferenceDestroy(preference));
    EXPECT(count, status == CUBLAS_STATUS_SUCCESS);
    if (status) return status;
    EXPECT(results[0].state + results[0].workspaceSize, 0);
    return cublasLtMatmul(lt(), desc, alpha, a.at, a.layout, b.at, b.layout, beta, c.at, c.layout, d.at, d.layout, &results[0].algo, nullptr, 0, 0);
  }
};
#define SET(name, value) matmul.set(CUBLASLT_MATMUL_DESC_##name, value)

const float two = 2, minus_one = -1, zero = 0;

template <class T, class D, class F> void plain(cublasComputeType_t compute) {
  Operand<T> a(K, M), b(K, N);
  Operand<D> c(M, N), d(M, N);
  Matmul matmul(compute, type_of<F>);
  F alpha = narrow<F>(2), beta = narrow<F>(-1);
  SET(TRANSA, CUBLAS_OP_C);
  OK(matmul.run(&alpha, a, b, &beta, c, d));
  OK(matmul.run(&alpha, a, b, &beta, c, c));
  for (auto* result : {&c, &d}) result->expect(2 * (a.given.op(2) * b.given) + -1 * c.given);
}

CASE(types) {
  plain<float, float, float>(CUBLAS_COMPUTE_32F);
  plain<double, double, double>(CUBLAS_COMPUTE_64F);
  plain<cuComplex, cuComplex, cuComplex>(CUBLAS_COMPUTE_32F);
  plain<__half, __half, __half>(CUBLAS_COMPUTE_16F);
  plain<__nv_bfloat16, float, float>(CUBLAS_COMPUTE_32F);
  plain<int8_t, int, int>(CUBLAS_COMPUTE_32I);
  plain<__nv_fp8_e4m3, __nv_bfloat16, float>(CUBLAS_COMPUTE_32F);
}

CASE(int8_results_round_and_saturate) {
  Operand<int8_t> a(M, K), b(K, N), d(M, N);
  Matmul matmul(CUBLAS_COMPUTE_32I);
  float alpha = 1.0f / 256;
  OK(matmul.run(&alpha, a, b, &zero, d, d));
  d.expect((a.given * b.given).map([](int, int, Z sum) { return fmin(fmax(nearbyint(sum.real() / 256), -128), 127); }));
}

CASE(row_major_batches) {
  // As column-major matrices they are the transposes, with two side by side.
  Operand<float> a(K, 2 * M), b(N, K), d(N, 2 * M);
  for (auto [operand, rows] : {std::pair{&a, M}, {&b, K}, {&d, M}}) {
    operand->set(CUBLASLT_MATRIX_LAYOUT_ORDER, CUBLASLT_ORDER_ROW);
    operand->set(CUBLASLT_MATRIX_LAYOUT_ROWS, uint64_t(rows));
    operand->set(CUBLASLT_MATRIX_LAYOUT_COLS, uint64_t(operand->given.rows));
    operand->set(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 2);
    operand->set(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, int64_t(operand == &b ? 0 : M * operand->ld));
  }
  OK(Matmul().run(&two, a, b, &zero, d, d));
  d.expect(2 * (b.given * a.given));
}

double gelu(double x) { return 0.5 * x * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))); }
Dense row_sums(const Dense& a) { return a * Dense(a.columns, 1, [](int, int) { return 1; }); }

CASE(epilogues_forward_and_backward) {
  for (bool is_relu : {true, false}) for (bool has_bias : {false, true}) {
    Operand<float> a(M, K), b(K, N), c(M, N), d(M, N);
    OnDevice<float> bias(M, 1), aux(random_matrix(M, N), 1, 16);
    Matmul matmul;
    SET(BIAS_POINTER, bias.at);
    SET(EPILOGUE_AUX_POINTER, is_relu ? upload(std::vector<float>(4 * N)) : aux.at);
    SET(EPILOGUE_AUX_LD, int64_t(is_relu ? 128 : 16));
    Dense product = 2 * (a.given * b.given);
    Dense input = (product + -1 * c.given).map([&](int row, int, Z value) { return value + double(has_bias) * bias.given(row); });
    for (int keeps : {0, 128}) {
      SET(EPILOGUE, (is_relu ? CUBLASLT_EPILOGUE_RELU : CUBLASLT_EPILOGUE_GELU) | has_bias * CUBLASLT_EPILOGUE_BIAS | keeps);
      OK(matmul.run(&two, a, b, &minus_one, c, d));
      d.expect(input.map([&](int, int, Z x) { return is_relu ? fmax(x.real(), 0) : gelu(x.real()); }));
    }
    if (!is_relu) aux.expect(input);

    SET(EPILOGUE, has_bias ? (is_relu ? CUBLASLT_EPILOGUE_DRELU_BGRAD : CUBLASLT_EPILOGUE_DGELU_BGRAD) : (is_relu ? CUBLASLT_EPILOGUE_DRELU : CUBLASLT_EPILOGUE_DGELU));
    OK(matmul.run(&two, a, b, &zero, d, d));
    Dense gradient = product.map([&](int row, int column, Z value) {
      double x = input(row, column).real();
      return value * (is_relu ? x > 0 : (gelu(x + 1e-6) - gelu(x - 1e-6)) / 2e-6);
    });
    d.expect(gradient);
    bias.expect(has_bias ? row_sums(gradient) : bias.given);
  }
}

CASE(bias_and_its_gradients_from_the_factors) {
  Operand<__half> a(M, K), b(N, K), d(M, N);
  OnDevice<float> of_a(M, 1);
  OnDevice<__half> of_b(N, 1);
  Matmul matmul;
  SET(TRANSB, CUBLAS_OP_T);
  SET(EPILOGUE, CUBLASLT_EPILOGUE_BGRADB);
  SET(BIAS_POINTER, of_b.at);
  OK(matmul.run(&two, a, b, &zero, d, d));
  of_b.expect(row_sums(b.given));
  SET(BIAS_DATA_TYPE, CUDA_R_32F);
  SET(BIAS_POINTER, of_a.at);
  for (auto epilogue : {CUBLASLT_EPILOGUE_BGRADA, CUBLASLT_EPILOGUE_BIAS}) {
    SET(EPILOGUE, epilogue);
    OK(matmul.run(&two, a, b, &zero, d, d));
  }
  Dense sums = row_sums(a.given);
  d.expect((2 * (a.given * b.given.op(1))).map([&](int row, int, Z value) { return value + sums(row); }));
}

CASE(scales) {
  Operand<__nv_fp8_e4m3> a(K, M), d(M, N);
  Operand<__nv_fp8_e5m2> b(K, N);
  Operand<__half> c(M, N);
  OnDevice<float> scales(4, 1), amax(1, 1), by_row(M, 1), by_column(N, 1);
  Matmul matmul;
  SET(TRANSA, CUBLAS_OP_T);
  SET(A_SCALE_POINTER, scales.at); SET(B_SCALE_POINTER, scales.at + 1); SET(C_SCALE_POINTER, scales.at + 2); SET(D_SCALE_POINTER, scales.at + 3);
  SET(AMAX_D_POINTER, amax.at);
  OK(matmul.run(&two, a, b, &minus_one, c, d));
  Dense product = a.given.op(1) * b.given, s = scales.given, sum = 2.0 * s(0) * s(1) * product + -s(2) * c.given;
  double greatest = 0;
  for (Z value : sum.values) greatest = fmax(greatest, abs(value));
  d.expect(s(3) * sum);
  amax.expect(scalar(greatest));

  SET(A_SCALE_MODE, CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F); SET(A_SCALE_POINTER, by_row.at);
  SET(B_SCALE_MODE, CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F); SET(B_SCALE_POINTER, by_column.at);
  SET(POINTER_MODE, CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_ZERO);
  OK(matmul.run(by_row.at, a, b, nullptr, c, c));
  c.expect(product.map([&](int row, int column, Z value) { return value * by_row.given(row) * by_row.given(row) * by_column.given(column); }));
}

CASE(transform) {
  Operand<float> a(N, M), b(M, N);
  Operand<__half> c(M, N);
  cublasLtMatrixTransformDesc_t desc;
  cublasOperation_t op = CUBLAS_OP_T, got;
  OK(cublasLtMatrixTransformDescCreate(&desc, CUDA_R_32F));
  OK(cublasLtMatrixTransformDescSetAttribute(desc, CUBLASLT_MATRIX_TRANSFORM_DESC_TRANSA, &op, sizeof op));
  OK(cublasLtMatrixTransformDescGetAttribute(desc, CUBLASLT_MATRIX_TRANSFORM_DESC_TRANSA, &got, sizeof got, nullptr));
  EXPECT(got, op);
  OK(cublasLtMatrixTransform(lt(), desc, &two, a.at, a.layout, &minus_one, b.at, b.layout, c.at, c.layout, 0));
  c.expect(2 * a.given.op(1) + -1 * b.given);
  OK(cublasLtMatrixTransformDescDestroy(desc));
}

CASE(descriptors_on_the_stack_and_a_chosen_algorithm) {
  OnDevice<float> a(M, M), d(M, M);
  cublasLtMatmulDescOpaque_t desc;
  cublasLtMatrixLayoutOpaque_t layout;
  cublasLtMatmulPreferenceOpaque_t preference;
  cublasLtMatrixTransformDescOpaque_t transform;
  cublasLtMatmulAlgo_t algo;
  cublasLtMatmulHeuristicResult_t result;
  constexpr cudaDataType S = CUDA_R_32F;
  int id, count, split = 4, got;
  size_t bytes;
  OK(cublasLtMatmulDescInit(&desc, CUBLAS_COMPUTE_32F, S));
  OK(cublasLtMatrixLayoutInit(&layout, S, M, M, a.ld));
  OK(cublasLtMatmulPreferenceInit(&preference));
  OK(cublasLtMatrixTransformDescInit(&transform, S));
  OK(cublasLtMatmulAlgoGetIds(lt(), CUBLAS_COMPUTE_32F, S, S, S, S, S, 1, &id, &count));
  OK(cublasLtMatmulAlgoInit(lt(), CUBLAS_COMPUTE_32F, S, S, S, S, S, id, &algo));
  OK(cublasLtMatmulAlgoConfigSetAttribute(&algo, CUBLASLT_ALGO_CONFIG_SPLITK_NUM, &split, sizeof split));
  OK(cublasLtMatmulAlgoCheck(lt(), &desc, &layout, &layout, &layout, &layout, &algo, &result));
#if CUDART_VERSION >= 13050
  OK(cublasLtMatmulAlgoCheckForStream(lt(), &desc, &layout, &layout, &layout, &layout, &algo, &result, 0));
  OK(cublasLtMatmulAlgoGetHeuristicForStream(lt(), &desc, &layout, &layout, &layout, &layout, &preference, 1, &result, &count, 0));
#endif
  OK(cublasLtMatmul(lt(), &desc, &two, a.at, &layout, a.at, &layout, &zero, nullptr, &layout, d.at, &layout, &algo, nullptr, 0, 0));
  d.expect(2 * (a.given * a.given));

  OK(cublasLtMatmulAlgoConfigGetAttribute(&algo, CUBLASLT_ALGO_CONFIG_SPLITK_NUM, &got, sizeof got, &bytes)); EXPECT(got, split);
  OK(cublasLtMatmulAlgoCapGetAttribute(&algo, CUBLASLT_ALGO_CAP_STRIDED_BATCH_SUPPORT, &got, sizeof got, &bytes)); EXPECT(got, 1);
  OK(cublasLtMatmulDescGetAttribute(&desc, CUBLASLT_MATMUL_DESC_EPILOGUE, &got, sizeof got, &bytes)); EXPECT(got, CUBLASLT_EPILOGUE_DEFAULT);
  OK(cublasLtMatmulPreferenceGetAttribute(&preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, &got, sizeof got, &bytes)); EXPECT(got, 256);
  OK(cublasLtMatrixLayoutGetAttribute(&layout, CUBLASLT_MATRIX_LAYOUT_LD, nullptr, 0, &bytes)); EXPECT(bytes, 8);
}

CASE(wrong_arguments_get_their_status) {
  Operand<float> a(M, K), b(K, N), d(M, N);
  Operand<__half> narrow_b(K, N);
  Matmul matmul;
  EXPECT(matmul.run(&two, a, a, &zero, d, d), CUBLAS_STATUS_INVALID_VALUE);
  EXPECT(matmul.run(&two, a, narrow_b, &zero, d, d), CUBLAS_STATUS_NOT_SUPPORTED);
  EXPECT(cublasLtMatmulDescSetAttribute(matmul.desc, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &two, 4), CUBLAS_STATUS_INVALID_VALUE);
  EXPECT(cublasLtMatmulDescDestroy((cublasLtMatmulDesc_t)a.layout), CUBLAS_STATUS_INVALID_VALUE);
  SET(EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
  EXPECT(matmul.run(&two, a, b, &zero, d, d), CUBLAS_STATUS_INVALID_VALUE);
  OK(cublasLtDestroy(lt()));
  EXPECT(matmul.run(&two, a, b, &zero, d, d), CUBLAS_STATUS_NOT_INITIALIZED);
  d.expect(d.given);
}

CASE(versions) {
  int major;
  size_t capacity;
  OK(cublasLtGetProperty(MAJOR_VERSION, &major));
  EXPECT(major, CUBLAS_VER_MAJOR);
  EXPECT(cublasLtGetVersion(), CUBLAS_VERSION);
  EXPECT(cublasLtGetCudartVersion(), CUDART_VERSION);
  EXPECT(strcmp(cublasLtGetStatusName(CUBLAS_STATUS_SUCCESS), "CUBLAS_STATUS_SUCCESS") | strcmp(cublasLtGetStatusString(CUBLAS_STATUS_SUCCESS), "success"), 0);
  OK(cublasLtHeuristicsCacheSetCapacity(5));
  OK(cublasLtHeuristicsCacheGetCapacity(&capacity));
  EXPECT(capacity, 5);
}
