// Each call of cuBLAS against plain loops, with odd sizes and leading dimensions. With -DWIDE, their 64-bit forms.
#include <cublas_v2.h>

#include "matrix.h"

#ifdef WIDE
#define BLAS(name) cublas##name##_64
using Index = int64_t;
#else
#define BLAS(name) cublas##name
using Index = int;
#endif

#define REAL(name, ...) WITH(float, BLAS(S##name), __VA_ARGS__) WITH(double, BLAS(D##name), __VA_ARGS__)
#define COMPLEX(name, ...) WITH(cuComplex, BLAS(C##name), __VA_ARGS__) WITH(cuDoubleComplex, BLAS(Z##name), __VA_ARGS__)
#define ALL(name, ...) REAL(name, __VA_ARGS__) COMPLEX(name, __VA_ARGS__)
#define FOUR(s, d, c, z, ...) \
  WITH(float, BLAS(s), __VA_ARGS__) WITH(double, BLAS(d), __VA_ARGS__) WITH(cuComplex, BLAS(c), __VA_ARGS__) WITH(cuDoubleComplex, BLAS(z), __VA_ARGS__)

constexpr int M = 13, N = 7, K = 19;
constexpr cublasOperation_t OPS[] = {CUBLAS_OP_N, CUBLAS_OP_T, CUBLAS_OP_C}, NONE = CUBLAS_OP_N;
constexpr cublasFillMode_t FILLS[] = {CUBLAS_FILL_MODE_LOWER, CUBLAS_FILL_MODE_UPPER};
constexpr cublasSideMode_t SIDES[] = {CUBLAS_SIDE_LEFT, CUBLAS_SIDE_RIGHT};
constexpr cublasDiagType_t DIAGONALS[] = {CUBLAS_DIAG_NON_UNIT, CUBLAS_DIAG_UNIT};

template <class T> const T alpha = narrow<T>({1.5, -0.5});
template <class T> const T beta = narrow<T>({-0.75, 0.25});
#define ALPHA widen(alpha<T>)
#define BETA widen(beta<T>)

cublasHandle_t blas() {
  static cublasHandle_t handle;
  if (!handle) OK(cublasCreate(&handle));
  return handle;
}

bool in_triangle(cublasFillMode_t fill, int row, int column) { return fill == CUBLAS_FILL_MODE_LOWER ? row >= column : row <= column; }

// `mirror` is the operation that gives the other triangle.
Dense symmetric(const Dense& a, cublasFillMode_t fill, int mirror) {
  Dense other = a.op(mirror);
  return a.map([&](int row, int column, Z value) {
    return row == column && mirror == 2 ? value.real() : in_triangle(fill, row, column) ? value : other(row, column);
  });
}

Dense triangular(const Dense& a, cublasFillMode_t fill, cublasDiagType_t diagonal) {
  return a.map([&](int row, int column, Z value) { return row == column && diagonal ? 1 : in_triangle(fill, row, column) ? value : 0; });
}

Dense updated(const Dense& old, const Dense& whole, cublasFillMode_t fill, int mirror) {
  return whole.map([&](int row, int column, Z value) {
    return !in_triangle(fill, row, column) ? old(row, column) : row == column && mirror == 2 ? value.real() : value;
  });
}

Dense well_conditioned(int size) {
  return random_matrix(size, size, 0.2).map([](int row, int column, Z value) { return value + 2.0 * (row == column); });
}

CASE(axpy_scal_copy_swap) {
  ALL(axpy, OnDevice<T> x(M, 1, 2), y(M, 1, -3); OK(call(blas(), M, &alpha<T>, x.at, 2, y.at, -3)); y.expect(ALPHA * x.given + y.given);)
  ALL(scal, OnDevice<T> x(M, 1, 2); OK(call(blas(), M, &alpha<T>, x.at, 2)); OK(call(blas(), M, &alpha<T>, x.at, -1)); x.expect(ALPHA * x.given);)
  FOUR(Sscal, Dscal, Csscal, Zdscal, OnDevice<T> x(M, 1); OK(call(blas(), M, &alpha<Real<T>>, x.at, 1)); x.expect(1.5 * x.given);)
  ALL(copy, OnDevice<T> x(M, 1, -2), y(M, 1, 3); OK(call(blas(), M, x.at, -2, y.at, 3)); y.expect(x.given);)
  ALL(swap, OnDevice<T> x(M, 1, 2), y(M, 1); OK(call(blas(), M, x.at, 2, y.at, 1)); y.expect(x.given); x.expect(y.given);)
}

template <class T, class Sine, class Call> void rotation(Call call) {
  OnDevice<T> x(M, 1, 2), y(M, 1, -1);
  Z sine = widen(beta<Sine>);
  OK(call(blas(), M, x.at, 2, y.at, -1, &alpha<Real<T>>, &beta<Sine>));
  x.expect(1.5 * x.given + sine * y.given);
  y.expect(1.5 * y.given + -conj(sine) * x.given);
}

CASE(rot) {
  ALL(rot, rotation<T, T>(call);)
  FOUR(Srot, Drot, Csrot, Zdrot, rotation<T, Real<T>>(call);)
}

double size_of(Z value) { return abs(value.real()) + abs(value.imag()); }

Index extreme(const Dense& x, int sign) {
  int best = 0;
  for (int at = 0; at < x.rows; at++) best = sign * size_of(x(at)) > sign * size_of(x(best)) ? at : best;
  return best + 1;
}

Dense total(const Dense& x) { return x.map([](int, int, Z value) { return size_of(value); }).op(1) * x.map([](int, int, Z) { return 1; }); }
Dense length(const Dense& x) { return scalar(sqrt((x.op(2) * x)(0))); }

CASE(reductions) {
#define DOT(mirror) OnDevice<T> x(M, 1, 2), y(M, 1, -3); T got; OK(call(blas(), M, x.at, 2, y.at, -3, &got)); expect_near(scalar(widen(got)), x.given.op(mirror) * y.given, 9 * tolerance<T>);
  REAL(dot, DOT(1)) COMPLEX(dotu, DOT(1)) COMPLEX(dotc, DOT(2))
#define MEASURE(oracle) OnDevice<T> x(M, 1, 3); Real<T> got; OK(call(blas(), M, x.at, 3, &got)); expect_near(scalar(got), oracle(x.given), tolerance<T>);
  FOUR(Snrm2, Dnrm2, Scnrm2, Dznrm2, MEASURE(length)) FOUR(Sasum, Dasum, Scasum, Dzasum, MEASURE(total))
#define EXTREME(sign) OnDevice<T> x(M, 1, 3); Index got = -1; OK(call(blas(), M, x.at, 3, &got)); EXPECT(got, extreme(x.given, sign)); OK(call(blas(), 0, x.at, 1, &got)); EXPECT(got, 0);
  FOUR(Isamax, Idamax, Icamax, Izamax, EXTREME(1)) FOUR(Isamin, Idamin, Icamin, Izamin, EXTREME(-1))

  OnDevice<double> huge(1e200 * random_matrix(M, 1));
  double norm;
  OK(BLAS(Dnrm2)(blas(), M, huge.at, 1, &norm));
  expect_near(scalar(norm), 1e200 * length(1e-200 * huge.given), 1e-12);
}

CASE(level_1_in_half_precision) {
  constexpr cudaDataType H = CUDA_R_16F, S = CUDA_R_32F;
  OnDevice<__half> x(M, 1, 2), y(M, 1), z(M, 1);
  __half got;
  Index index;
  for (auto dot : {BLAS(DotEx), BLAS(DotcEx)}) {
    OK(dot(blas(), M, x.at, H, 2, x.at, H, 2, &got, H, S));
    expect_near(scalar(widen(got)), x.given.op(1) * x.given, 1e-3);
  }
  OK(BLAS(Nrm2Ex)(blas(), M, x.at, H, 2, &got, H, S)); expect_near(scalar(widen(got)), length(x.given), 1e-3);
  OK(BLAS(AsumEx)(blas(), M, x.at, H, 2, &got, H, S)); expect_near(scalar(widen(got)), total(x.given), 1e-3);
  OK(BLAS(IamaxEx)(blas(), M, x.at, H, 2, &index)); EXPECT(index, extreme(x.given, 1));
  OK(BLAS(IaminEx)(blas(), M, x.at, H, 2, &index)); EXPECT(index, extreme(x.given, -1));
  OK(BLAS(AxpyEx)(blas(), M, &alpha<float>, S, x.at, H, 2, y.at, H, 1, S));
  OK(BLAS(ScalEx)(blas(), M, &beta<float>, S, y.at, H, 1, S));
  OK(BLAS(CopyEx)(blas(), M, y.at, H, 1, z.at, H, 1));
  OK(BLAS(SwapEx)(blas(), M, x.at, H, 2, z.at, H, 1));
  x.expect(-0.75 * (1.5 * x.given + y.given));
  z.expect(x.given);
}

// The columns of a matrix, in groups, are the matrices of a batch.
constexpr int BATCH = 3;
Dense nth(const Dense& all, int index) {
  int columns = all.columns / BATCH;
  return Dense(all.rows, columns, [&](int row, int column) { return all(row, index * columns + column); });
}
template <class T> long long stride(const OnDevice<T>& all) { return all.given.columns / BATCH * all.ld; }
template <class T> T** pointers(const OnDevice<T>& all) { return upload(std::vector<T*>{all.at + 2 * stride(all), all.at, all.at + stride(all)}); }

template <class T, class C> void expect_batch(const OnDevice<T>& a, const OnDevice<T>& b, const OnDevice<C>& c, Z alpha, Z beta, int line = __builtin_LINE()) {
  for (int index = 0; index < BATCH; index++)
    expect_near(nth(c.now(), index), alpha * (nth(a.given, index) * nth(b.given, index)) + beta * nth(c.given, index), tolerance<C>, line);
}

CASE(gemv_and_ger) {
  for (auto op : OPS) {
    ALL(gemv, OnDevice<T> a(M, N), x(op ? M : N, 1, -2), y(op ? N : M, 1, 3);
        OK(call(blas(), op, M, N, &alpha<T>, a.at, a.ld, x.at, -2, &beta<T>, y.at, 3));
        y.expect(ALPHA * (a.given.op(op) * x.given) + BETA * y.given);)
  }
#define VECTORS OnDevice<T> a(M, BATCH * N), x(N, BATCH), y(M, BATCH);
  ALL(gemvBatched, VECTORS OK(call(blas(), NONE, M, N, &alpha<T>, pointers(a), a.ld, pointers(x), 1, &beta<T>, pointers(y), 1, BATCH)); expect_batch(a, x, y, ALPHA, BETA);)
  ALL(gemvStridedBatched, VECTORS OK(call(blas(), NONE, M, N, &alpha<T>, a.at, a.ld, stride(a), x.at, 1, stride(x), &beta<T>, y.at, 1, stride(y), BATCH)); expect_batch(a, x, y, ALPHA, BETA);)
#define GER(mirror) OnDevice<T> a(M, N), x(M, 1, 2), y(N, 1, -1); OK(call(blas(), M, N, &alpha<T>, x.at, 2, y.at, -1, a.at, a.ld)); a.expect(a.given + ALPHA * (x.given * y.given.op(mirror)));
  REAL(ger, GER(1)) COMPLEX(geru, GER(1)) COMPLEX(gerc, GER(2))
}

CASE(symmetric_level_2) {
  for (auto fill : FILLS) {
#define SYMV(mirror) OnDevice<T> a(M, M), x(M, 1, 2), y(M, 1, -1); OK(call(blas(), fill, M, &alpha<T>, a.at, a.ld, x.at, 2, &beta<T>, y.at, -1)); \
    y.expect(ALPHA * (symmetric(a.given, fill, mirror) * x.given) + BETA * y.given);
    ALL(symv, SYMV(1)) COMPLEX(hemv, SYMV(2))
#define SYR(mirror, Factor) OnDevice<T> a(M, M), x(M, 1, 2); OK(call(blas(), fill, M, &alpha<Factor>, x.at, 2, a.at, a.ld)); \
    a.expect(updated(a.given, a.given + widen(alpha<Factor>) * (x.given * x.given.op(mirror)), fill, mirror));
    ALL(syr, SYR(1, T)) COMPLEX(her, SYR(2, Real<T>))
#define SYR2(mirror) OnDevice<T> a(M, M), x(M, 1, 2), y(M, 1); OK(call(blas(), fill, M, &alpha<T>, x.at, 2, y.at, 1, a.at, a.ld)); \
    Dense half = ALPHA * (x.given * y.given.op(mirror)); a.expect(updated(a.given, a.given + half + half.op(mirror), fill, mirror));
    ALL(syr2, SYR2(1)) COMPLEX(her2, SYR2(2))
  }
}

CASE(triangular) {
  for (auto fill : FILLS) for (auto op : OPS) for (auto diagonal : DIAGONALS) {
#define TRIANGLE(size) OnDevice<T> a(well_conditioned(size)); Dense whole = triangular(a.given, fill, diagonal).op(op);
    ALL(trmv, TRIANGLE(M) OnDevice<T> x(M, 1, -2); OK(call(blas(), fill, op, diagonal, M, a.at, a.ld, x.at, -2)); x.expect(whole * x.given);)
    ALL(trsv, TRIANGLE(M) OnDevice<T> x(M, 1, 2); OK(call(blas(), fill, op, diagonal, M, a.at, a.ld, x.at, 2)); expect_near(whole * x.now(), x.given, tolerance<T>);)
    for (auto side : SIDES) {
#define SIDED(b) (side ? (b) * whole : whole * (b))
      ALL(trmm, TRIANGLE(side ? N : M) OnDevice<T> b(M, N); OK(call(blas(), side, fill, op, diagonal, M, N, &alpha<T>, a.at, a.ld, b.at, b.ld, b.at, b.ld));
          b.expect(ALPHA * SIDED(b.given));)
      ALL(trsm, TRIANGLE(side ? N : M) OnDevice<T> b(M, N); OK(call(blas(), side, fill, op, diagonal, M, N, &alpha<T>, a.at, a.ld, b.at, b.ld));
          expect_near(SIDED(b.now()), ALPHA * b.given, tolerance<T>);)
      ALL(trsmBatched, TRIANGLE(side ? N : M) OnDevice<T> b(M, BATCH * N);
          OK(call(blas(), side, fill, op, diagonal, M, N, &alpha<T>, upload(std::vector<T*>(BATCH, a.at)), a.ld, pointers(b), b.ld, BATCH));
          for (int index : {0, 2}) expect_near(SIDED(nth(b.now(), index)), ALPHA * nth(b.given, index), tolerance<T>);)
    }
  }
}

CASE(symmetric_level_3) {
  for (auto fill : FILLS) for (int transposes : {0, 1}) {
#define FACTORS(mirror) auto op = OPS[transposes * mirror]; OnDevice<T> a(op ? K : N, op ? N : K), b(op ? K : N, op ? N : K), c(N, N); \
    Dense left = a.given.op(op), product = ALPHA * (left * b.given.op(op).op(mirror));
#define SYRK(mirror, F) FACTORS(mirror) OK(call(blas(), fill, op, N, K, &alpha<F>, a.at, a.ld, &beta<F>, c.at, c.ld)); \
    c.expect(updated(c.given, widen(alpha<F>) * (left * left.op(mirror)) + widen(beta<F>) * c.given, fill, mirror));
    ALL(syrk, SYRK(1, T)) COMPLEX(herk, SYRK(2, Real<T>))
#define SYR2K(mirror, F, twice) FACTORS(mirror) OK(call(blas(), fill, op, N, K, &alpha<T>, a.at, a.ld, b.at, b.ld, &beta<F>, c.at, c.ld)); \
    c.expect(updated(c.given, product + twice * product.op(mirror) + widen(beta<F>) * c.given, fill, mirror));
    ALL(syr2k, SYR2K(1, T, 1)) COMPLEX(her2k, SYR2K(2, Real<T>, 1)) ALL(syrkx, SYR2K(1, T, 0)) COMPLEX(herkx, SYR2K(2, Real<T>, 0))
    auto side = SIDES[transposes];
#define SYMM(mirror) OnDevice<T> a(side ? N : M, side ? N : M), b(M, N), c(M, N); Dense whole = symmetric(a.given, fill, mirror); \
    OK(call(blas(), side, fill, M, N, &alpha<T>, a.at, a.ld, b.at, b.ld, &beta<T>, c.at, c.ld)); c.expect(ALPHA * SIDED(b.given) + BETA * c.given);
    ALL(symm, SYMM(1)) COMPLEX(hemm, SYMM(2))
  }
}

CASE(geam_and_dgmm) {
  for (auto op : OPS) {
    ALL(geam, OnDevice<T> a(op ? N : M, op ? M : N), c(M, N); OK(call(blas(), op, NONE, M, N, &alpha<T>, a.at, a.ld, &beta<T>, c.at, c.ld, c.at, c.ld));
        c.expect(ALPHA * a.given.op(op) + BETA * c.given);)
  }
  for (auto side : SIDES) {
    ALL(dgmm, OnDevice<T> a(M, N), x(side ? N : M, 1, -2), c(M, N); OK(call(blas(), side, M, N, a.at, a.ld, x.at, -2, c.at, c.ld));
        c.expect(a.given.map([&](int row, int column, Z value) { return value * x.given(side ? column : row); }));)
  }
}

#define HALF_TOO(name, ...) ALL(name, __VA_ARGS__) WITH(__half, BLAS(H##name), __VA_ARGS__)

CASE(gemm) {
  for (auto op_a : OPS) for (auto op_b : OPS) {
#define GEMM OnDevice<T> a(op_a ? K : M, op_a ? M : K), b(op_b ? N : K, op_b ? K : N), c(M, N); \
    OK(call(blas(), op_a, op_b, M, N, K, &alpha<T>, a.at, a.ld, b.at, b.ld, &beta<T>, c.at, c.ld)); \
    c.expect(ALPHA * (a.given.op(op_a) * b.given.op(op_b)) + BETA * c.given);
    HALF_TOO(gemm, GEMM) COMPLEX(gemm3m, GEMM)
  }
#define BATCHES(C) OnDevice<T> a(M, BATCH * K), b(K, BATCH * N); OnDevice<C> c(M, BATCH * N);
#define BATCHED BATCHES(T) OK(call(blas(), NONE, NONE, M, N, K, &alpha<T>, pointers(a), a.ld, pointers(b), b.ld, &beta<T>, pointers(c), c.ld, BATCH)); expect_batch(a, b, c, ALPHA, BETA);
  HALF_TOO(gemmBatched, BATCHED) WITH(cuComplex, BLAS(Cgemm3mBatched), BATCHED)
#define STRIDED BATCHES(T) OK(call(blas(), NONE, NONE, M, N, K, &alpha<T>, a.at, a.ld, stride(a), b.at, b.ld, stride(b), &beta<T>, c.at, c.ld, stride(c), BATCH)); expect_batch(a, b, c, ALPHA, BETA);
  HALF_TOO(gemmStridedBatched, STRIDED) WITH(cuComplex, BLAS(Cgemm3mStridedBatched), STRIDED)
}

template <class T, class C, class F> void mixed(cudaDataType from, cudaDataType to, cublasComputeType_t compute) {
  auto algorithm = CUBLAS_GEMM_DEFAULT_TENSOR_OP;
  F times = narrow<F>(2), plus = narrow<F>(-1);
  {
    BATCHES(C)
    OK(BLAS(GemmStridedBatchedEx)(blas(), NONE, NONE, M, N, K, &times, a.at, from, a.ld, stride(a), b.at, from, b.ld, stride(b), &plus, c.at, to, c.ld, stride(c), BATCH, compute, algorithm));
    expect_batch(a, b, c, 2, -1);
  }
  {
    BATCHES(C)
    OK(BLAS(GemmBatchedEx)(blas(), NONE, NONE, M, N, K, &times, (void**)pointers(a), from, a.ld, (void**)pointers(b), from, b.ld, &plus, (void**)pointers(c), to, c.ld, BATCH, compute, algorithm));
    expect_batch(a, b, c, 2, -1);
  }
  OnDevice<T> a(K, M), b(K, N);
  OnDevice<C> c(M, N);
  OK(BLAS(GemmEx)(blas(), CUBLAS_OP_T, NONE, M, N, K, &times, a.at, from, a.ld, b.at, from, b.ld, &plus, c.at, to, c.ld, compute, algorithm));
  c.expect(2 * (a.given.op(1) * b.given) + -1 * c.given);
}

CASE(gemm_in_mixed_types) {
  mixed<__half, __half, __half>(CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_16F);
  mixed<__half, __half, float>(CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_32F);
  mixed<__half, float, float>(CUDA_R_16F, CUDA_R_32F, CUBLAS_COMPUTE_32F);
  mixed<__nv_bfloat16, __nv_bfloat16, float>(CUDA_R_16BF, CUDA_R_16BF, CUBLAS_COMPUTE_32F_PEDANTIC);
  mixed<__nv_bfloat16, float, float>(CUDA_R_16BF, CUDA_R_32F, CUBLAS_COMPUTE_32F);
  mixed<__nv_fp8_e4m3, float, float>(CUDA_R_8F_E4M3, CUDA_R_32F, CUBLAS_COMPUTE_32F);
  mixed<__nv_fp8_e5m2, __half, float>(CUDA_R_8F_E5M2, CUDA_R_16F, CUBLAS_COMPUTE_32F);
  mixed<int8_t, int, int>(CUDA_R_8I, CUDA_R_32I, CUBLAS_COMPUTE_32I);
  mixed<int8_t, float, float>(CUDA_R_8I, CUDA_R_32F, CUBLAS_COMPUTE_32F);
  mixed<double, double, double>(CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F);
  mixed<cuComplex, cuComplex, cuComplex>(CUDA_C_32F, CUDA_C_32F, CUBLAS_COMPUTE_32F);
#define SINGLE(A, from, to) OnDevice<A> a(M, K), b(K, N); OnDevice<T> c(M, N); \
  OK(call(blas(), NONE, NONE, M, N, K, &alpha<T>, a.at, from, a.ld, b.at, from, b.ld, &beta<T>, c.at, to, c.ld)); c.expect(ALPHA * (a.given * b.given) + BETA * c.given);
  WITH(float, BLAS(SgemmEx), SINGLE(__half, CUDA_R_16F, CUDA_R_32F))
  for (auto each : {BLAS(CgemmEx), BLAS(Cgemm3mEx)}) WITH(cuComplex, each, SINGLE(T, CUDA_C_32F, CUDA_C_32F))
}

CASE(tensor_cores_round_fp32_factors) {
  OnDevice<float> a(scalar(1 + 0x1p-9 + 0x1p-12)), one(scalar(1)), c(1, 1);
  float unit = 1, zero = 0;
  auto product = [&](cublasComputeType_t compute) {
    OK(BLAS(GemmEx)(blas(), NONE, NONE, 1, 1, 1, &unit, a.at, CUDA_R_32F, 1, one.at, CUDA_R_32F, 1, &zero, c.at, CUDA_R_32F, 1, compute, CUBLAS_GEMM_DEFAULT));
    return (c.now()(0).real() - 1) * 0x1p12;
  };
  EXPECT(product(CUBLAS_COMPUTE_32F), 9);
  EXPECT(product(CUBLAS_COMPUTE_32F_FAST_TF32), 8);
  EXPECT(product(CUBLAS_COMPUTE_32F_FAST_16F), 8);
  EXPECT(product(CUBLAS_COMPUTE_32F_FAST_16BF), 0);
  OK(cublasSetMathMode(blas(), CUBLAS_TF32_TENSOR_OP_MATH));
  EXPECT(product(CUBLAS_COMPUTE_32F), 8);
  EXPECT(product(CUBLAS_COMPUTE_32F_PEDANTIC), 9);
}

CASE(a_factor_of_zero_keeps_its_operand_from_being_read) {
  OnDevice<float> a(M, K), b(K, N), c(NAN * random_matrix(M, N));
  float zero = 0;
  OK(BLAS(Sgemm)(blas(), NONE, NONE, M, N, K, &alpha<float>, a.at, a.ld, b.at, b.ld, &zero, c.at, c.ld));
  OK(BLAS(Sgemm)(blas(), NONE, NONE, M, N, K, &zero, nullptr, a.ld, nullptr, b.ld, &beta<float>, c.at, c.ld));
  OK(BLAS(Sgemm)(blas(), NONE, NONE, M, N, 0, &alpha<float>, nullptr, M, nullptr, 1, &beta<float>, c.at, c.ld));
  OK(BLAS(Sgemm)(blas(), NONE, NONE, 0, N, K, &alpha<float>, nullptr, 1, nullptr, K, &beta<float>, nullptr, 1));
  c.expect(1.5 * 0.75 * 0.75 * (a.given * b.given));
}

CASE(scalars_on_the_device_are_read_at_the_calls_turn) {
  OnDevice<float> x(M, 1), y(M, 1), factor(1, 1);
  OK(cublasSetPointerMode(blas(), CUBLAS_POINTER_MODE_DEVICE));
  OK(BLAS(Sdot)(blas(), M, x.at, 1, x.at, 1, factor.at));
  OK(BLAS(Saxpy)(blas(), M, factor.at, x.at, 1, y.at, 1));
  y.expect((x.given.op(1) * x.given)(0) * x.given + y.given);
}

CASE(transfers) {
  OnDevice<float> source(M, N), a(M, N), x(M, 1, 2), y(M, 1, 3), b(M, N);
  std::vector<float> host(2 * M * N);
  OK(BLAS(GetMatrix)(M, N, 4, source.at, source.ld, host.data(), 2 * M));
  OK(BLAS(SetMatrix)(M, N, 4, host.data(), 2 * M, a.at, a.ld));
  OK(BLAS(GetMatrixAsync)(M, N, 4, a.at, a.ld, host.data(), M, 0));
  OK(BLAS(SetMatrixAsync)(M, N, 4, host.data(), M, b.at, b.ld, 0));
  b.expect(source.given);
  OK(BLAS(GetVector)(M, 4, x.at, 2, host.data(), 1));
  OK(BLAS(SetVector)(M, 4, host.data(), 1, a.at, 1));
  OK(BLAS(GetVectorAsync)(M, 4, a.at, 1, host.data(), 2, 0));
  OK(BLAS(SetVectorAsync)(M, 4, host.data(), 2, y.at, 3, 0));
  y.expect(x.given);
}

CASE(modes_are_kept) {
#define KEPT(Type, name, value) { Type got; OK(cublasSet##name(blas(), value)); OK(cublasGet##name(blas(), &got)); EXPECT(got, value); }
  KEPT(cudaStream_t, Stream, cudaStreamPerThread) KEPT(cublasPointerMode_t, PointerMode, CUBLAS_POINTER_MODE_DEVICE)
  KEPT(cublasMath_t, MathMode, CUBLAS_PEDANTIC_MATH) KEPT(cublasAtomicsMode_t, AtomicsMode, CUBLAS_ATOMICS_ALLOWED)
  KEPT(int, SmCountTarget, 7) KEPT(cublasEmulationStrategy_t, EmulationStrategy, CUBLAS_EMULATION_STRATEGY_EAGER)
  OK(cublasSetWorkspace(blas(), nullptr, 0));
  int version, major;
  OK(cublasGetVersion(blas(), &version));
  OK(cublasGetProperty(MAJOR_VERSION, &major));
  EXPECT(version, CUBLAS_VERSION);
  EXPECT(major, CUBLAS_VER_MAJOR);
  EXPECT(cublasGetCudartVersion(), CUDART_VERSION);
  EXPECT(strcmp(cublasGetStatusName(CUBLAS_STATUS_INVALID_VALUE), "CUBLAS_STATUS_INVALID_VALUE"), 0);
  EXPECT(strstr(cublasGetStatusString(CUBLAS_STATUS_NOT_SUPPORTED), "not supported") != nullptr, true);
}

CASE(wrong_arguments_get_their_status) {
  OnDevice<float> a(K, K);
  float one = 1;
  auto gemm = [&](cublasHandle_t handle, int op, int m, int lda, const float* factor) {
    return BLAS(Sgemm)(handle, cublasOperation_t(op), NONE, m, N, K, factor, a.at, lda, a.at, K, &one, a.at, K);
  };
  EXPECT(gemm(nullptr, 0, M, M, &one), CUBLAS_STATUS_NOT_INITIALIZED);
  EXPECT(gemm(blas(), 7, M, K, &one), CUBLAS_STATUS_INVALID_VALUE);
  EXPECT(gemm(blas(), 0, -1, M, &one), CUBLAS_STATUS_INVALID_VALUE);
  EXPECT(gemm(blas(), 0, M, M - 1, &one), CUBLAS_STATUS_INVALID_VALUE);
  EXPECT(gemm(blas(), 1, M, M, &one), CUBLAS_STATUS_INVALID_VALUE);
  EXPECT(gemm(blas(), 0, M, M, nullptr), CUBLAS_STATUS_INVALID_VALUE);
  EXPECT(BLAS(Sgemv)(blas(), NONE, M, N, &one, a.at, K, a.at, 0, &one, a.at, 1), CUBLAS_STATUS_INVALID_VALUE);
  EXPECT(BLAS(Sgeam)(blas(), CUBLAS_OP_T, NONE, M, M, &one, a.at, K, &one, a.at, K, a.at, K), CUBLAS_STATUS_INVALID_VALUE);
  EXPECT(BLAS(GemmEx)(blas(), NONE, NONE, M, N, K, &one, a.at, CUDA_R_32F, K, a.at, CUDA_R_16F, K, &one, a.at, CUDA_R_32F, K, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT),
         CUBLAS_STATUS_NOT_SUPPORTED);
  EXPECT(cudaGetLastError(), cudaSuccess);
  a.expect(a.given);
  OK(cublasDestroy(blas()));
  EXPECT(cublasDestroy(blas()), CUBLAS_STATUS_NOT_INITIALIZED);
}
