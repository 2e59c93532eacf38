// For `check --first-nan`. The names mean what bugs.h says.
#include <cublas_v2.h>
#include <cuda_fp16.h>
#include <mma.h>

#include "../bugs.h"

static float* floats(std::vector<float> values) { return values.resize(64), upload(values); }

__global__ void normalise(float* v) {
  float share = v[threadIdx.x] / v[32 + threadIdx.x / 8];  // BUG zero_by_zero
  v[threadIdx.x] = 2 * share + 1;
}
static void normalise_by(float last) {
  std::vector<float> values(36, 1);
  values[16] = 0, values[34] = last;
  normalise<<<1, 17>>>(floats(values));
}
CASE(not_finite__zero_by_zero) { normalise_by(0); }
CASE(clean__no_divisor_is_zero) { normalise_by(1); }

__global__ void softmax(float* v) {
  float own = expf(v[threadIdx.x]), sum = own;  // BUG exponential_overflows
  for (int step = 16; step > 0; step /= 2) sum += __shfl_xor_sync(~0u, sum, step);
  v[32 + threadIdx.x] = own / sum;
}
__global__ void subtract(float* v) { v[0] = v[32] - v[33] * v[1]; }
CASE(not_finite__exponential_overflows) {
  float* v = floats({1, 100});
  softmax<<<1, 32>>>(v), subtract<<<1, 1>>>(v);
}

__global__ void take_logs(float* v) {
  v[1] = logf(v[0]);  // BUG log_of_zero, BUG log_of_a_negative
}
CASE(not_finite__log_of_zero) { take_logs<<<1, 1>>>(floats({0})); }
CASE(not_finite__log_of_a_negative) { take_logs<<<1, 1>>>(floats({-2})); }

__global__ void in_doubles(double* v) {
  v[1] = sqrt(v[0]);  // BUG root_of_a_negative
}
CASE(not_finite__root_of_a_negative) { in_doubles<<<1, 1>>>(upload(std::vector<double>{-1e-100, 0})); }

__global__ void narrow(float* v) {
  half2 pair = __floats2half2_rn(v[0], v[1]);  // BUG too_large_for_a_half
  *(half2*)(v + 2) = __hadd2(pair, pair);
}
CASE(not_finite__too_large_for_a_half) { narrow<<<1, 1>>>(floats({1, 70000})); }

__global__ void add_up(float* v) {
  atomicAdd(v, v[1]);  // BUG atomic_sum_overflows
}
CASE(not_finite__atomic_sum_overflows) { add_up<<<2, 1>>>(floats({0, 3e38f})); }

__global__ void square_tile(half* v) {
  using namespace nvcuda::wmma;
  fragment<matrix_a, 16, 16, 16, half, row_major> a;
  fragment<matrix_b, 16, 16, 16, half, col_major> b;
  fragment<accumulator, 16, 16, 16, half> c;
  fill_fragment(c, 0), load_matrix_sync(a, v, 16), load_matrix_sync(b, v, 16);
  mma_sync(c, a, b, c);  // BUG product_overflows
  store_matrix_sync(v + 256, c, 16, mem_row_major);
}
CASE(not_finite__product_overflows) { square_tile<<<1, 32>>>(upload(std::vector<half>(512, 100.0f))); }

static void square_by_library(float value) {
  float *v = floats({value}), one = 1, zero = 0;
  cublasHandle_t blas;
  cublasCreate(&blas);
  cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, 4, 4, 4, &one, v, 4, v, 4, &zero, v + 16, 4);  // BUG library_overflows
  CHECK(cudaDeviceSynchronize());
}
CASE(not_finite__library_overflows) { square_by_library(1e30f); }
CASE(clean__library_passes_a_nan_on) { square_by_library(NAN); }

// A row that is wholly masked.
__global__ void masked(float* v, u32 length) {
  float score = threadIdx.x < length ? v[threadIdx.x] : -INFINITY, most = score;
  for (int step = 16; step > 0; step /= 2) most = fmaxf(most, __shfl_xor_sync(~0u, most, step));
  v[32 + threadIdx.x] = score;
  float shifted = score - most;  // BUG infinity_less_infinity
  v[threadIdx.x] = expf(shifted);
}
CASE(not_finite__infinity_less_infinity) { masked<<<1, 32>>>(floats({}), 0); }
CASE(clean__masked_with_infinity) { masked<<<1, 32>>>(floats({}), 5); }

__global__ void harmless(float* v) {
  float x = v[threadIdx.x];
  v[8 + threadIdx.x] = 1 / (1 + expf(-x)) + tanhf(x) + erff(x) + powf(x, 2) + atan2f(x, x) + log1pf(fabsf(x)) + cbrtf(x) + hypotf(x, x);
  v[16 + threadIdx.x] = pow((double)x, 3.0) + sqrt(fabs((double)x)) + v[7];
}
CASE(clean__maths_functions_and_a_nan_from_the_host) { harmless<<<1, 5>>>(floats({0, -200, 200, 1e-40f, -3, 0, 0, NAN})); }
