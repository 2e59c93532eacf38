// Runs random functions as a shader and on the host, and compares the two. FUNCTIONS names a file that defines `f3`, in
// what C and GLSL have in common, as the argument of a macro BOTH.
#include "case.h"

typedef uint32_t uint;
typedef uint uvec4 __attribute__((vector_size(16)));
typedef struct two two;
static uvec4 seeds;
static uint noted;

#define INOUT(name) uint* name
#define PASSED(name) (&name)
#define KEPT (*kept)
#define SIGNED(value) ((int)(value))
#define ROTATED(vector) ((uvec4){vector[1], vector[2], vector[3], vector[0]})
#define BOTH(...) __VA_ARGS__ static const char text[] = #__VA_ARGS__;
#include FUNCTIONS

CASE(the_shader_agrees_with_the_host) {
  char* whole;
  asprintf(&whole, R"(
    #define INOUT(name) inout uint name
    #define PASSED(name) name
    #define KEPT kept
    #define SIGNED(value) int(value)
    #define ROTATED(vector) vector.yzwx
    layout(local_size_x = 64) in;
    layout(binding = 0) buffer Data { uvec4 data[]; };
    uvec4 seeds = uvec4(data[gl_GlobalInvocationID.x].xyz, gl_WorkGroupID.x);
    uint noted = 0;
    %s
    void main() {
      uint kept = seeds.y, result = f3(seeds.z, kept);
      data[gl_GlobalInvocationID.x] = uvec4(result, kept, noted, many[result %% 12]);
    })", text);
  Buffer data = random_words(4 * 256);
  uint given[256][4], first[12];
  memcpy(given, data.words, sizeof given), memcpy(first, many, sizeof many);
  COMPUTE((Source)GLSL(whole), STORAGE(data));
  vkCmdDispatch(commands, 4, 1, 1), finish();
  for (uint id = 0; id < 256; id++) {
    seeds = (uvec4){given[id][0], given[id][1], given[id][2], id / 64}, noted = 0, memcpy(many, first, sizeof many);
    uint kept = seeds[1], result = f3(seeds[2], &kept), want[] = {result, kept, noted, many[result % 12]};
    for (int word = 0; word < 4; word++) EXPECT(data.words[4 * id + word], want[word]);
  }
}
