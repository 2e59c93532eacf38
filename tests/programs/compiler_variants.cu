// What is built with each further compiler and flag: the cases whose PTX differs most between them, and every workload.
// It is one file, since most of a build's time goes on reading headers.
#include <cuda_fp16.h>
#include <mma.h>

#include "cases/instructions_calls.cu"
#include "cases/semantics.cu"
#include "hip/workloads.hip"

namespace wmma_gemm_workload {
#include "workloads/wmma_gemm.cu"
}

#define WORKLOAD(name, size)                           \
  CASE(name) {                                         \
    char program[] = #name, argument[] = #size;        \
    char* arguments[] = {program, argument};           \
    EXPECT(name##_workload::main(2, arguments), 0);    \
  }

WORKLOAD(bfs, 3000)
WORKLOAD(histogram, 100003)
WORKLOAD(mandelbrot, 72)
WORKLOAD(nbody, 256)
WORKLOAD(reduce, 100003)
WORKLOAD(saxpy, 50001)
WORKLOAD(sgemm_tiled, 64)
WORKLOAD(softmax, 32)
WORKLOAD(stencil, 50)
WORKLOAD(wmma_gemm, 64)
