// Starts the driver API, as Python's bindings do.
#include <dlfcn.h>

#include <cstdio>

int main() {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  if (!driver) return 1;
  printf("%d\n", ((int (*)(unsigned))dlsym(driver, "cuInit"))(0));
}
