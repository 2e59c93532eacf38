// cuFFT against the definition of the transform.
#include <cufftXt.h>

#include "matrix.h"

// Each column is one array of those sizes, whose last dimension is the contiguous one.
Dense transformed(const Dense& x, const std::vector<int>& sizes, int sign) {
  Dense factors(x.rows, x.rows, [&](int to, int from) {
    double turns = 0;
    for (int at = sizes.size(); at--; to /= sizes[at], from /= sizes[at]) turns += double(to % sizes[at]) * (from % sizes[at]) / sizes[at];
    return std::polar(1.0, sign * 2 * M_PI * turns);
  });
  return factors * x;
}

// With `kept` elements in place of each `length`, and zeros for any more.
Dense resized(const Dense& x, int length, int kept) {
  return Dense(x.rows / length * kept, x.columns, [&](int at, int column) { return at % kept < length ? x(at / kept * length + at % kept, column) : 0; });
}

cufftHandle plan(std::vector<int> n, cufftType type, int batch, bool in_two_steps) {
  cufftHandle made;
  size_t bytes, again, estimate;
  if (!in_two_steps) {
    OK(n.size() == 1 ? cufftPlan1d(&made, n[0], type, batch) : n.size() == 2 ? cufftPlan2d(&made, n[0], n[1], type) : cufftPlan3d(&made, n[0], n[1], n[2], type));
    return made;
  }
  OK(cufftCreate(&made));
  OK(cufftSetAutoAllocation(made, 0));
  if (n.size() == 1) OK(cufftEstimate1d(n[0], type, batch, &estimate) | cufftGetSize1d(made, n[0], type, batch, &again) | cufftMakePlan1d(made, n[0], type, batch, &bytes));
  if (n.size() == 2) OK(cufftEstimate2d(n[0], n[1], type, &estimate) | cufftGetSize2d(made, n[0], n[1], type, &again) | cufftMakePlan2d(made, n[0], n[1], type, &bytes));
  if (n.size() == 3) OK(cufftEstimate3d(n[0], n[1], n[2], type, &estimate) | cufftGetSize3d(made, n[0], n[1], n[2], type, &again) | cufftMakePlan3d(made, n[0], n[1], n[2], type, &bytes));
  EXPECT(bytes == again && bytes <= estimate, true);
  OK(cufftGetSize(made, &again));
  OK(cufftSetWorkArea(made, upload(std::vector<char>(again))));
  return made;
}

template <class C, class R = Real<C>> void basic_layouts(cufftType c2c, cufftType r2c, cufftType c2r, cufftResult (*complex)(cufftHandle, C*, C*, int),
                                                         cufftResult (*from_real)(cufftHandle, R*, C*), cufftResult (*to_real)(cufftHandle, C*, R*)) {
  for (std::vector<int> n : {std::vector{1}, {17}, {12}, {5, 6}, {4, 7}, {3, 4, 5}}) for (bool in_place : {false, true}) {
    int points = 1, batch = n.size() == 1 ? 3 : 1, length = n.back(), half = length / 2 + 1;
    for (int size : n) points *= size;
    OnDevice<C> x(random_matrix(points, batch), 1, points), y(x.given, 1, points);
    cufftHandle whole = plan(n, c2c, batch, in_place), forward = plan(n, r2c, batch, !in_place), backward = plan(n, c2r, batch, false);
    for (int sign : {CUFFT_FORWARD, CUFFT_INVERSE}) {
      Dense before = x.now();
      OK(complex(whole, x.at, in_place ? x.at : y.at, sign));
      (in_place ? x : y).expect(transformed(before, n, sign));
    }

    // In place, each real row is padded to the size of its spectrum.
    int row = in_place ? 2 * half : length, rows = points / length;
    OnDevice<R> real(resized(x.given, length, row), 1, rows * row);
    OnDevice<C> spectrum(random_matrix(rows * half, batch), 1, rows * half);
    Dense signal = resized(real.given, row, length);
    C* between = in_place ? (C*)real.at : spectrum.at;
    OK(from_real(forward, real.at, between));
    CHECK(cudaMemcpy(spectrum.at, between, rows * half * batch * sizeof(C), cudaMemcpyDefault));
    spectrum.expect(resized(transformed(signal, n, CUFFT_FORWARD), length, half));
    OK(to_real(backward, between, real.at));
    expect_near(resized(real.now(), row, length), points * signal, tolerance<R>);
    for (cufftHandle each : {whole, forward, backward}) OK(cufftDestroy(each));
  }
}

CASE(single_precision) { basic_layouts(CUFFT_C2C, CUFFT_R2C, CUFFT_C2R, cufftExecC2C, cufftExecR2C, cufftExecC2R); }
CASE(double_precision) { basic_layouts(CUFFT_Z2Z, CUFFT_D2Z, CUFFT_Z2D, cufftExecZ2Z, cufftExecD2Z, cufftExecZ2D); }

// The input's rows are padded and its elements spread out, and the output's transforms are interleaved.
CASE(advanced_layout) {
  int n[] = {3, 5}, from[] = {3, 7}, to[] = {3, 5};
  long long wide_n[] = {3, 5}, wide_from[] = {3, 7}, wide_to[] = {3, 5};
  size_t bytes;
  for (int way = 0; way < 4; way++) {
    OnDevice<cuComplex> x(random_matrix(21, 4), 2, 45), y(random_matrix(4, 15), 1, 4);
    cufftHandle many;
    if (way) OK(cufftCreate(&many));
    if (way == 0) OK(cufftEstimateMany(2, n, from, 2, 45, to, 4, 1, CUFFT_C2C, 4, &bytes) | cufftPlanMany(&many, 2, n, from, 2, 45, to, 4, 1, CUFFT_C2C, 4));
    if (way == 1) OK(cufftGetSizeMany(many, 2, n, from, 2, 45, to, 4, 1, CUFFT_C2C, 4, &bytes) | cufftMakePlanMany(many, 2, n, from, 2, 45, to, 4, 1, CUFFT_C2C, 4, &bytes));
    if (way == 2) OK(cufftGetSizeMany64(many, 2, wide_n, wide_from, 2, 45, wide_to, 4, 1, CUFFT_C2C, 4, &bytes) | cufftMakePlanMany64(many, 2, wide_n, wide_from, 2, 45, wide_to, 4, 1, CUFFT_C2C, 4, &bytes));
    if (way == 3) OK(cufftXtMakePlanMany(many, 2, wide_n, wide_from, 2, 45, CUDA_C_32F, wide_to, 4, 1, CUDA_C_32F, 4, &bytes, CUDA_C_32F));
    OK(cufftXtSetWorkAreaPolicy(many, CUFFT_WORKAREA_MINIMAL, &bytes));
    OK(cufftSetStream(many, cudaStreamPerThread));
    OK(cufftXtExec(many, x.at, y.at, CUFFT_FORWARD));
    y.expect(transformed(resized(x.given, 7, 5), {3, 5}, CUFFT_FORWARD).op(1));
  }
}

CASE(half_precision) {
  OnDevice<__half> x(16, 1), y(18, 1);
  cufftHandle plan;
  long long n = 16;
  size_t bytes;
  OK(cufftCreate(&plan));
  OK(cufftXtMakePlanMany(plan, 1, &n, nullptr, 1, 1, CUDA_R_16F, nullptr, 1, 1, CUDA_C_16F, 1, &bytes, CUDA_C_16F));
  OK(cufftXtExec(plan, x.at, y.at, CUFFT_FORWARD));
  Dense want = transformed(x.given, {16}, CUFFT_FORWARD);
  y.expect(Dense(18, 1, [&](int at, int) { return at % 2 ? want(at / 2).imag() : want(at / 2).real(); }));
}

CASE(wrong_arguments_get_their_status) {
  OnDevice<cuComplex> x(8, 1);
  cufftHandle made;
  int sizes[] = {2, 2, 2, 2}, version, major;
  EXPECT(cufftPlan1d(&made, 0, CUFFT_C2C, 1), CUFFT_INVALID_SIZE);
  EXPECT(cufftPlan1d(&made, 8, cufftType(5), 1), CUFFT_INVALID_TYPE);
  EXPECT(cufftPlanMany(&made, 4, sizes, nullptr, 1, 0, nullptr, 1, 0, CUFFT_C2C, 1), CUFFT_INVALID_VALUE);
  OK(cufftPlan1d(&made, 8, CUFFT_C2C, 1));
  EXPECT(cufftExecC2C(made, x.at, x.at, 0), CUFFT_INVALID_VALUE);
  EXPECT(cufftExecC2C(made, nullptr, x.at, CUFFT_FORWARD), CUFFT_INVALID_VALUE);
  EXPECT(cufftExecC2R(made, x.at, (float*)x.at), CUFFT_INVALID_PLAN);
  OK(cufftDestroy(made));
  EXPECT(cufftExecC2C(made, x.at, x.at, CUFFT_FORWARD), CUFFT_INVALID_PLAN);
  OK(cufftGetVersion(&version) | cufftGetProperty(MAJOR_VERSION, &major));
  EXPECT(version, CUFFT_VERSION);
  EXPECT(major, CUFFT_VER_MAJOR);
}
