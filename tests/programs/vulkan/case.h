// A file of named cases. With no argument it lists them; with a name it runs that one, and prints PASS or FAIL last.
// A case whose name has "robust" in it has robust access to buffers and images.
#pragma once
#define _GNU_SOURCE
#include "harness.h"

static struct {
  const char* name;
  void (*run)(void);
} cases[128];
static u32 case_count;

#define CASE(NAME)                                             \
  static void case_##NAME(void);                               \
  __attribute__((constructor)) static void list_##NAME(void) { \
    cases[case_count].name = #NAME;                            \
    cases[case_count++].run = case_##NAME;                     \
  }                                                            \
  static void case_##NAME(void)

#define EXPECT(got, want)                                                                       \
  do {                                                                                          \
    unsigned long long g = (got), w = (want);                                                   \
    if (g != w && mismatches++ < 8) printf("line %d: got %#llx, want %#llx\n", __LINE__, g, w); \
  } while (0)

// Adds a mapped buffer to the file that RESULT names, for comparison with another driver's.
static void keep_result(Buffer buffer) {
  FILE* file = fopen(getenv("RESULT") ?: "/dev/null", "ab");
  // A copy, so that `check` sees the reads.
  fwrite(memcpy(malloc(buffer.bytes), buffer.words, buffer.bytes), 1, buffer.bytes, file);
  fclose(file);
}

int main(int argc, char** argv) {
  for (u32 i = 0; i < case_count; i++) {
    if (argc < 2) puts(cases[i].name);
    if (argc < 2 || strcmp(cases[i].name, argv[1])) continue;
    start(strstr(argv[1], "robust"));
    cases[i].run();
    stop();
    puts(mismatches ? "FAIL" : "PASS");
    return mismatches != 0;
  }
  return argc > 1;
}
