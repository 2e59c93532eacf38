// Cases that are judged from outside: by what they print, what softwarp says, and how they end.
#include <dlfcn.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../cases/runtime.h"

__global__ void say(int number) { printf("device %d\n", number); }
__global__ void count_for_ever(volatile int* count) {
  for (;;) *count = *count + 1;
}

static void start_endless_kernel() {
  volatile int* count = pinned<int>(1);
  count_for_ever<<<1, 1, 0, new_stream(cudaStreamNonBlocking)>>>(count);
  while (*count == 0) std::this_thread::yield();
}

CASE(prints) {
  int *memory = zeroed<int>(1), host = 0;
  auto flushed_by = [&](int number, auto flush) {
    say<<<1, 1>>>(number);
    printf("host %d\n", number);
    flush();
  };
  flushed_by(1, cudaDeviceSynchronize);
  flushed_by(2, [] { cudaStreamSynchronize(0); });
  flushed_by(3, [&] { cudaMemcpy(&host, memory, 4, cudaMemcpyDeviceToHost); });
  flushed_by(4, [] {
    cudaLaunchHostFunc(0, [](void*) { puts("callback"); }, nullptr);
    cudaDeviceSynchronize();
  });
  flushed_by(5, cudaDeviceReset);
  flushed_by(6, [] {});
}

CASE(launch_blocks) {
  say<<<1, 1>>>(1);
  puts("host");
}

CASE(prints_every_error) {
  for (int code = 0; code <= cudaErrorApiFailureBase; code++)
    printf("%d %s: %s\n", code, cudaGetErrorName(cudaError_t(code)), cudaGetErrorString(cudaError_t(code)));
}

CASE(asks_for_the_attributes_in_its_environment) {
  int value, asked = 0;
  for (char* list = getenv("ATTRIBUTES"); *list; asked++)
    EXPECT(cudaDeviceGetAttribute(&value, cudaDeviceAttr(strtol(list, &list, 10)), 0), cudaSuccess);
  EXPECT(asked > 100, true);
}

CASE(calls_what_is_unsupported) {
  for (int again = 0; again < 2; again++) REFUSED(cudaDestroyExternalMemory(nullptr), cudaErrorNotSupported);
}

CASE(dereferences_a_device_pointer) {
  volatile int* device = zeroed<int>(4) + 3;
  printf("%p\n", device);
  fflush(stdout);
  *device = 1;
}

CASE(dereferences_freed_pinned_memory) {
  volatile char* memory;
  CHECK(cudaMallocHost((void**)&memory, 4 << 20));
  CHECK(cudaFreeHost((void*)memory));
  *memory = 1;
}

CASE(dereferences_null) {
  volatile int* volatile null = nullptr;
  CHECK(cudaFree(nullptr));
  *null = 1;
}

// Its handler mends one fault of its own, as a garbage collector's does, and exits on the next.
CASE(has_its_own_handler) {
  static volatile char* page = (char*)mmap(nullptr, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  struct sigaction action = {};
  action.sa_flags = SA_SIGINFO;
  action.sa_sigaction = [](int, siginfo_t* info, void*) {
    if (info->si_addr != page) _exit(42);
    mprotect((void*)page, 4096, PROT_READ | PROT_WRITE);
  };
  sigaction(SIGSEGV, &action, nullptr);
  volatile int* device = zeroed<int>(1);
  *page = 1;
  *device = 1;
}

CASE(exits_with_a_kernel_in_flight) { start_endless_kernel(); }

CASE(exits_with_a_host_function_in_flight) {
  CHECK(cudaLaunchHostFunc(0, [](void*) { for (;;) pause(); }, nullptr));
}

CASE(exits_from_a_host_function) {
  CHECK(cudaLaunchHostFunc(0, [](void*) { puts("PASS"), exit(0); }, nullptr));
  for (;;) pause();
}

CASE(frees_after_the_runtime_has_gone) {
  static int* memory;
  atexit([] { _exit(cudaFree(memory) != cudaErrorCudartUnloading || fflush(stdout)); });
  memory = zeroed<int>(1);
  start_endless_kernel();
}

template <class F> int status_of_child(F body) {
  int status = -1;
  pid_t child = fork();
  if (child == 0) exit(body());
  waitpid(child, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

CASE(forks) {
  auto compute = [] {
    int* memory = zeroed<int>(1);
    store<<<1, 1>>>(memory, 7);
    return value_at(memory);
  };
  EXPECT(status_of_child(compute), 7);
  start_endless_kernel();
  EXPECT(status_of_child(cudaDeviceSynchronize), cudaErrorInitializationError);
  EXPECT(compute(), 7);
}

// Each library starts from its initial value again, so its module has really gone.
CASE(opens_and_closes_plugins) {
  for (int round = 0; round < 3; round++)
    for (const char* variable : {"FIRST_PLUGIN", "SECOND_PLUGIN"}) {
      void* plugin = dlopen(getenv(variable), RTLD_NOW);
      if (!plugin) puts(dlerror()), exit(1);
      auto add = (int (*)(int*))dlsym(plugin, "add_to_total");
      EXPECT(add(upload<int>({round})), 100 + round);
      EXPECT(dlclose(plugin), 0);
    }
}

CASE(uses_the_null_stream_in_two_threads) {
  int* number = zeroed<int>(1);
  Gate gate(0);
  append_digit<<<1, 1>>>(number, 2);
  std::thread([=] {
    append_digit<<<1, 1>>>(number, 1);
    EXPECT(value_at(number), 1);
  }).join();
  gate.open();
  EXPECT(value_at(number), 12);
}

extern "C" void** __cudaRegisterFatBinary(void*);
extern "C" void __cudaRegisterFunction(void**, const char*, char*, const char*, int, uint3*, uint3*, dim3*, dim3*,
                                       int*);

// The header claims far more than the program holds.
CASE(registers_a_damaged_image) {
  static const u64 fatbin[] = {0x00100001BA55ED50, 1 << 29};
  static const u64 wrapper[] = {0x00000001466243B1, (u64)fatbin, 0};
  static char stand_in;
  __cudaRegisterFunction(__cudaRegisterFatBinary((void*)wrapper), &stand_in, nullptr, "lost", -1, 0, 0, 0, 0, 0);
  REFUSED(cudaLaunchKernel(&stand_in, 1, 1, nullptr, 0, 0), cudaErrorInvalidPtx);
}

__global__ void count_aloud() {
  for (int number = 0; number < 600; number++) printf("%1023d\n", number);
}

CASE(prints_past_its_limit) {
  CHECK(cudaDeviceSetLimit(cudaLimitPrintfFifoSize, 10));
  count_aloud<<<1, 1>>>();
  REFUSED(cudaDeviceSetLimit(cudaLimitPrintfFifoSize, 1 << 20), cudaErrorInvalidValue);
}
