// cuRAND's host API against its device functions, placed in the documented order.
#include <curand.h>
#include <curand_kernel.h>

#include "../cases/case.h"

#define OK(call) EXPECT(call, 0)

constexpr u64 SEED = 0x123456789abcdefull;
constexpr curandRngType XORWOW = CURAND_RNG_PSEUDO_XORWOW, PHILOX = CURAND_RNG_PSEUDO_PHILOX4_32_10;

curandGenerator_t generator(curandRngType type, u64 offset = 0, bool on_host = false) {
  curandGenerator_t made;
  OK((on_host ? curandCreateGeneratorHost : curandCreateGenerator)(&made, type));
  OK(curandSetPseudoRandomGeneratorSeed(made, SEED));
  OK(curandSetGeneratorOffset(made, offset));
  OK(curandSetGeneratorOrdering(made, CURAND_ORDERING_PSEUDO_LEGACY));
  OK(curandGenerateSeeds(made));
  return made;
}

// Each thread has one sequence, and makes its draws for some rounds.
template <class State, class Draw, class Values> __global__ void in_turns(Values* out, u32 sequences, int rounds, Draw draw) {
  State state;
  u32 sequence = (blockIdx.x * blockDim.x + threadIdx.x) * 67 % sequences;
  curand_init(SEED, sequence, 0, &state);
  for (int round = 0; round < rounds; round++) out[round * sequences + sequence] = draw(&state);
}

// It compares a sample of the sequences. The host generates in two calls.
template <class T, class State, class Values, class Draw, class Generate> void compare(Draw draw, Generate generate, double tolerance) {
  constexpr bool is_philox = std::is_same_v<State, curandStatePhilox4_32_10_t>;
  const u32 sequences = is_philox ? 65536 : 4096, each = sizeof(Values) / sizeof(T), count = 2 * sequences * each, first = 1002;
  T *want = upload(std::vector<T>(count)), *got = upload(std::vector<T>(count));
  in_turns<State><<<2, 32>>>((Values*)want, sequences, 2, draw);
  curandGenerator_t host = generator(is_philox ? PHILOX : XORWOW);
  OK(generate(host, got, first));
  OK(generate(host, got + first, count - first));
  OK(curandDestroyGenerator(host));
  std::vector<T> a = download(got, count), b = download(want, count);
  size_t compared = 0;
  for (u32 at = 0; at < count; at++)
    if (b[at] && ++compared) EXPECT(fabs(double(a[at]) - double(b[at])) <= tolerance * fmax(1, fabs(double(b[at]))), true);
  EXPECT(compared, 2 * 64 * each);
}

#define COMPARE(T, State, Values, device, host, tolerance, ...) \
  compare<T, State, Values>([] __device__(State* state) { return device; }, [](curandGenerator_t with, T* out, size_t n) { return host(with, out, n, ##__VA_ARGS__); }, tolerance)

CASE(xorwow) {
  using S = curandStateXORWOW_t;
  COMPARE(u32, S, u32, curand(state), curandGenerate, 0);
  COMPARE(float, S, float, curand_uniform(state), curandGenerateUniform, 0);
  COMPARE(double, S, double, curand_uniform_double(state), curandGenerateUniformDouble, 0);
  COMPARE(float, S, float2, curand_normal2(state), curandGenerateNormal, 1e-5, 0, 1);
  COMPARE(double, S, double2, curand_normal2_double(state), curandGenerateNormalDouble, 1e-13, 0, 1);
  COMPARE(float, S, float2, curand_log_normal2(state, 1, 0.5), curandGenerateLogNormal, 1e-5, 1, 0.5);
  COMPARE(double, S, double2, curand_log_normal2_double(state, 1, 0.5), curandGenerateLogNormalDouble, 1e-13, 1, 0.5);
}

struct Four { double2 first, second; };

CASE(philox) {
  using S = curandStatePhilox4_32_10_t;
  COMPARE(u32, S, uint4, curand4(state), curandGenerate, 0);
  COMPARE(float, S, float4, curand_uniform4(state), curandGenerateUniform, 0);
  COMPARE(double, S, Four, (Four{curand_uniform2_double(state), curand_uniform2_double(state)}), curandGenerateUniformDouble, 0);
  COMPARE(float, S, float4, curand_normal4(state), curandGenerateNormal, 1e-5, 0, 1);
  COMPARE(double, S, Four, (Four{curand_normal2_double(state), curand_normal2_double(state)}), curandGenerateNormalDouble, 1e-13, 0, 1);
}

CASE(a_host_generator_with_an_offset_goes_on_where_another_ends) {
  for (auto type : {XORWOW, PHILOX}) {
    std::vector<u32> later(5000);
    u32* all = upload(std::vector<u32>(14001));
    curandGenerator_t on_device = generator(type);
    OK(curandSetStream(on_device, cudaStreamPerThread));
    OK(curandGenerate(on_device, all, 14001));
    OK(curandGenerate(generator(type, 9001, true), later.data(), later.size()));
    EXPECT(download(all + 9001, later.size()) == later, true);
  }
}

CASE(poisson_has_its_mean_and_variance) {
  for (double mean : {0.3, 25.0, 9000.0}) {
    std::vector<u32> values(20000);
    OK(curandGeneratePoisson(generator(XORWOW, 0, true), values.data(), values.size(), mean));
    double sum = 0, squares = 0;
    for (u32 value : values) sum += value - mean, squares += (value - mean) * (value - mean);
    EXPECT(fabs(sum) < 4 * sqrt(mean * values.size()) && fabs(squares / values.size() / mean - 1) < 0.06, true);
  }
}

CASE(wrong_arguments_get_their_status) {
  curandGenerator_t made;
  float* out = upload(std::vector<float>(8));
  int version, major;
  EXPECT(curandCreateGenerator(&made, curandRngType(5)), CURAND_STATUS_TYPE_ERROR);
  made = generator(XORWOW);
  EXPECT(curandGenerateNormal(made, out, 7, 0, 1), CURAND_STATUS_LENGTH_NOT_MULTIPLE);
  EXPECT(curandGeneratePoisson(made, (u32*)out, 8, -1), CURAND_STATUS_OUT_OF_RANGE);
  EXPECT(curandSetGeneratorOrdering(made, CURAND_ORDERING_QUASI_DEFAULT), CURAND_STATUS_OUT_OF_RANGE);
  EXPECT(curandGenerateLongLong(made, (u64*)out, 4), CURAND_STATUS_TYPE_ERROR);
  EXPECT(curandSetQuasiRandomGeneratorDimensions(made, 2), CURAND_STATUS_TYPE_ERROR);
  OK(curandDestroyGenerator(made));
  EXPECT(curandGenerateUniform(made, out, 8), CURAND_STATUS_NOT_INITIALIZED);
  OK(curandGetVersion(&version) | curandGetProperty(MAJOR_VERSION, &major));
  EXPECT(version, CURAND_VERSION);
  EXPECT(major, CURAND_VER_MAJOR);
}
