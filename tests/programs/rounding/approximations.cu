// The bits of the approximate instructions, which the ISA only bounds. With no argument it lists them; with one, it prints
// that instruction's results for seeded operands.
#include <map>
#include <string>

#include "../workloads/common.h"

constexpr int SAMPLES = 256;

#define UNARY(name, text) \
  __global__ void name(float* x) { asm(text " %0, %0;" : "+f"(x[threadIdx.x])); }
#define BINARY(name, text) \
  __global__ void name(float* x) { asm(text " %0, %0, %1;" : "+f"(x[threadIdx.x]) : "f"(x[SAMPLES + threadIdx.x])); }

UNARY(reciprocal, "rcp.approx.f32")
UNARY(root, "sqrt.approx.f32")
UNARY(reciprocal_root, "rsqrt.approx.f32")
UNARY(sine, "sin.approx.f32")
UNARY(cosine, "cos.approx.f32")
UNARY(logarithm, "lg2.approx.f32")
UNARY(power, "ex2.approx.f32")
BINARY(quotient, "div.approx.f32")
BINARY(full_quotient, "div.full.f32")

__global__ void hyperbolic_tangent(float* x) {
#if __CUDA_ARCH__ >= 750
  asm("tanh.approx.f32 %0, %0;" : "+f"(x[threadIdx.x]));
#endif
}

int main(int argc, char** argv) {
  const std::map<std::string, void (*)(float*)> kernels = {
      {"rcp.approx", reciprocal}, {"sqrt.approx", root}, {"rsqrt.approx", reciprocal_root}, {"sin.approx", sine},
      {"cos.approx", cosine}, {"lg2.approx", logarithm}, {"ex2.approx", power}, {"div.approx", quotient},
      {"div.full", full_quotient}, {"tanh.approx", hyperbolic_tangent}};
  if (argc < 2) {
    for (auto& entry : kernels) puts(entry.first.c_str());
    return 0;
  }
  auto operands = random_floats(2 * SAMPLES);
  for (float& operand : operands) operand = 1.5625f + 1.5f * operand;
  float* device = upload(operands);
  timed([&] { kernels.at(argv[1])<<<1, SAMPLES>>>(device); });
  for (unsigned bits : download((unsigned*)device, SAMPLES)) printf("%x ", bits);
  puts("");
}
