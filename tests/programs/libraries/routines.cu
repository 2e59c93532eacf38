// Library calls as commands in a stream: their order, graphs, faults and time. Those with `__` in their names are
// cases for `check`, as in ../bugs.
#include <cublas_v2.h>

#include "../bugs/bugs.h"

constexpr int N = 32;
const float one = 1, zero = 0;

cublasHandle_t blas(cudaStream_t stream = 0) {
  static cublasHandle_t handle;
  if (!handle) cublasCreate(&handle);
  cublasSetStream(handle, stream);
  return handle;
}

float* ones(size_t n) {
  float* v = upload(std::vector<float>(n, 1));
  CHECK(cudaStreamSynchronize(0));
  return v;
}

cudaStream_t new_stream() {
  cudaStream_t stream;
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

__global__ void add_one(float* v) {
  v[threadIdx.x] += 1;  // BUG kernel_in_another_stream
}

cublasStatus_t square(const float* a, float* c, int rows = N, const float* beta = &zero, cudaStream_t stream = 0) {
  auto none = CUBLAS_OP_N;
  return cublasSgemm(blas(stream), none, none, rows, N, N, &one, a, rows, a, rows, beta, c, rows);  // BUG too_many_rows, BUG freed_factor, BUG unwritten_factor, BUG unwritten_sum, BUG kernel_in_another_stream
}

CASE(clean__in_order_with_kernels) {
  float *a = ones(N * N), *c = unwritten<float>(N * N);
  cudaStream_t stream = new_stream();
  add_one<<<1, N * N, 0, stream>>>(a);
  square(a, c, N, &zero, stream);
  add_one<<<1, N * N, 0, stream>>>(c);
  CHECK(cudaStreamSynchronize(stream));
  for (float value : download(c, N * N)) EXPECT(value, 4 * N + 1);
}

CASE(clean__a_graph_keeps_host_scalars_and_reads_new_operands) {
  float *a = ones(N * N), *c = ones(N * N), beta = 1, sum;
  cudaStream_t stream = new_stream();
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  square(a, c, N, &beta, stream);
  add_one<<<1, N * N, 0, stream>>>(a);
  CHECK(cudaStreamEndCapture(stream, &graph));
  beta = 100;
  EXPECT(download(c, 1)[0], 1);
  CHECK(cudaGraphInstantiate(&executable, graph));
  for (int launch = 0; launch < 2; launch++) CHECK(cudaGraphLaunch(executable, stream));
  cublasSasum(blas(stream), N * N, c, 1, &sum);
  EXPECT(sum, N * N * (1 + N + 4 * N));

  // A result for the host would need a wait.
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  EXPECT(cublasSasum(blas(stream), N, c, 1, &sum), CUBLAS_STATUS_EXECUTION_FAILED);
  EXPECT(cudaStreamEndCapture(stream, &graph), cudaErrorStreamCaptureInvalidated);
}

// The rows past the first N are never written, and nor is what comes of them ever used.
CASE(clean__padded_rows) {
  float *a = unwritten<float>(2 * N * N), *c = unwritten<float>(2 * N * N), sum;
  CHECK(cudaMemcpy2D(a, 8 * N, ones(N * N), 4 * N, 4 * N, N, cudaMemcpyDefault));
  square(a, c, 2 * N);
  cublasSasum(blas(), N, c + 2 * N, 1, &sum);
  EXPECT(sum, N * N);
}

CASE(clean__the_other_triangle_stays_unwritten) {
  float *a = ones(N * N), *c = unwritten<float>(N * N);
  cublasSsyrk(blas(), CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_N, N, N, &one, a, N, &zero, c, N);
  cublasSsymv(blas(), CUBLAS_FILL_MODE_LOWER, N, &one, c, N, a, 1, &zero, a + N, 1);
  for (float value : download(a + N, N)) EXPECT(value, N * N);
}

CASE(out_of_bounds__too_many_rows) { square(ones(2 * N * N), ones(N * N), N + 1); cudaDeviceSynchronize(); }

CASE(use_after_free__freed_factor) {
  float *a = ones(N * N), *c = ones(N * N);
  cudaFree(a);
  square(a, c);
  cudaDeviceSynchronize();
}

CASE(uninitialized_read__unwritten_factor) {
  float* c = ones(N * N);
  square(unwritten<float>(N * N), c);
  download(c, N * N);
}

CASE(uninitialized_read__unwritten_sum) {
  float* c = unwritten<float>(N * N);
  square(ones(N * N), c, N, &one);
  download(c, N * N);
}

CASE(uninitialized_read__result_for_the_host) {
  float sum;
  cublasSasum(blas(), N, unwritten<float>(N), 1, &sum);  // BUG result_for_the_host
}

CASE(data_race__kernel_in_another_stream) {
  float *a = ones(N * N), *c = ones(N * N);
  square(a, c, N, &zero, new_stream());
  add_one<<<1, 32, 0, new_stream()>>>(a);
  cudaDeviceSynchronize();
}

CASE(a_host_pointer_faults) {
  std::vector<float> host(N * N);
  EXPECT(square(host.data(), ones(N * N)), CUBLAS_STATUS_SUCCESS);
  EXPECT(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
  EXPECT(square(host.data(), host.data()), CUBLAS_STATUS_EXECUTION_FAILED);
}

// Prints the nanoseconds between two events around a product.
CASE(timed) {
  constexpr int SIZE = 512;
  float *a = ones(SIZE * SIZE), *c = ones(SIZE * SIZE), milliseconds;
  cudaEvent_t events[2];
  for (auto& event : events) CHECK(cudaEventCreate(&event));
  add_one<<<1, 32>>>(a);
  CHECK(cudaEventRecord(events[0]));
  cublasSgemm(blas(), CUBLAS_OP_N, CUBLAS_OP_N, SIZE, SIZE, SIZE, &one, a, SIZE, a, SIZE, &zero, c, SIZE);  // The timed call.
  CHECK(cudaEventRecord(events[1]));
  CHECK(cudaEventSynchronize(events[1]));
  CHECK(cudaEventElapsedTime(&milliseconds, events[0], events[1]));
  printf("%.0f\n", milliseconds * 1e6);
}
