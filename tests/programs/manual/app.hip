#include <hip/hip_runtime.h>

#define cudaMallocManaged hipMallocManaged
#define cudaDeviceSynchronize (void)hipDeviceSynchronize
#define cudaFree (void)hipFree
#include "app.cu"
