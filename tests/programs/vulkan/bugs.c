// A case's name starts with the kind of finding that `check` must give, and a comment marks each of its lines.
#include "case.h"

static const VkPipelineStageFlags COMPUTE_STAGE = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;
static const Source WRITES = GLSL(R"(
  layout(local_size_x = 64) in;
  layout(binding = 0) buffer Data { uint words[]; };
  void main() {
    words[gl_GlobalInvocationID.x] = 1; // BUG no_barrier, BUG wrong_stage, BUG no_semaphore, BUG host_reads_early, BUG robust_store, BUG store, BUG indirect, BUG no_wait
  })");
static const Source READS = GLSL(R"(
  layout(local_size_x = 64) in;
  layout(binding = 0) buffer From { uint from[]; };
  layout(binding = 1) buffer To { uint to[]; };
  void main() {
    uint word = from[gl_GlobalInvocationID.x]; // BUG no_barrier, BUG no_semaphore, BUG unwritten_buffer
    if (word != 9) to[gl_GlobalInvocationID.x] = 2;
  })");
static const Source SAMPLES = GLSL(R"(
  layout(binding = 0) uniform sampler2D drawn;
  layout(location = 0) in vec2 uv;
  layout(location = 0) out vec4 colour;
  void main() {
    colour = texture(drawn, uv); // BUG render_then_sample, BUG unwritten_texture
  })");
static const Source WHITE = GLSL(R"(
  layout(location = 0) out vec4 colour;
  void main() { colour = vec4(1); })");

static void write_to(Buffer data) { COMPUTE(WRITES, STORAGE(data)); vkCmdDispatch(commands, 1, 1, 1); }
static void read_from(Buffer data) { COMPUTE(READS, STORAGE(data), STORAGE(new_buffer(256, false))); vkCmdDispatch(commands, 1, 1, 1); }
static Image small(void) { return IMAGE(.width = 8, .height = 8); }

static void dispatch(Source source, u32 groups) {
  COMPUTE(source, STORAGE(mapped(1024, NULL)));
  vkCmdDispatch(commands, groups, 1, 1), try_to_finish();
}

CASE(clean__barrier) {
  Buffer data = new_buffer(256, false);
  write_to(data), barrier_between(COMPUTE_STAGE, COMPUTE_STAGE), read_from(data), read_from(data), finish();
}

CASE(clean__chain_of_barriers) {
  Buffer data = new_buffer(256, false);
  write_to(data), barrier_between(COMPUTE_STAGE, VK_PIPELINE_STAGE_TRANSFER_BIT), barrier_between(VK_PIPELINE_STAGE_TRANSFER_BIT, COMPUTE_STAGE);
  read_from(data), finish();
}

CASE(data_race__no_barrier) {
  Buffer data = mapped(256, NULL);
  write_to(data), read_from(data), finish();
}

CASE(data_race__wrong_stage) {
  Buffer data = mapped(256, NULL), to = new_buffer(256, false);
  write_to(data), barrier_between(COMPUTE_STAGE, COMPUTE_STAGE);
  vkCmdCopyBuffer(commands, data.handle, to.handle, 1, &(VkBufferCopy){.size = 256}); // BUG wrong_stage
  finish();
}

CASE(data_race__indirect) {
  Buffer data = mapped(256, NULL);
  write_to(data), barrier_between(COMPUTE_STAGE, COMPUTE_STAGE);
  COMPUTE(WRITES, STORAGE(mapped(256, NULL)));
  vkCmdDispatchIndirect(commands, data.handle, 0); // BUG indirect
  finish();
}

CASE(data_race__no_semaphore) {
  Buffer data = mapped(256, NULL);
  write_to(data), barrier();
  CHECK(submit_to(queues[1], (VkSubmitInfo){0}, VK_NULL_HANDLE));
  barrier(), read_from(data), finish();
  CHECK(vkDeviceWaitIdle(device));
}

CASE(data_race__host_reads_early) {
  Buffer data = mapped(256, NULL);
  write_to(data), barrier();
  CHECK(submit_to(queues[0], (VkSubmitInfo){0}, VK_NULL_HANDLE));
  printf("%u\n", data.words[5]); // BUG host_reads_early
  finish();
}

static void render_then_sample(bool has_barrier) {
  Image drawn = small(), picture = small();
  VkSampler sampler = SAMPLER();
  BEGIN(drawn), GRAPHICS(.vertex = SCREEN, .fragment = WHITE), draw(3), vkCmdEndRenderPass(commands);
  if (has_barrier) barrier_between(VK_PIPELINE_STAGE_COLOR_ATTACHMENT_OUTPUT_BIT, VK_PIPELINE_STAGE_FRAGMENT_SHADER_BIT);
  BEGIN(picture), GRAPHICS(.vertex = SCREEN, .fragment = SAMPLES, .bindings = {TEXTURE(drawn, sampler)}), draw(3), end_pass(), finish();
}

CASE(clean__render_then_sample) { render_then_sample(true); }
CASE(data_race__render_then_sample) { render_then_sample(false); }

CASE(data_race__in_a_workgroup) {
  Source source = GLSL(R"(
    layout(local_size_x = 64) in;
    layout(binding = 0) buffer Data { uint words[]; };
    shared uint tile[64];
    void main() {
      uint own = gl_LocalInvocationIndex;
      tile[own] = 0;
      barrier();
      tile[own] = own; // BUG in_a_workgroup
      words[own] = tile[63 - own]; // BUG in_a_workgroup
    })");
  dispatch(source, 1);
}

CASE(clean__subgroup_barrier) {
  Source source = GLSL(R"(
    #extension GL_KHR_shader_subgroup_basic : enable
    layout(local_size_x = 64) in;
    layout(binding = 0) buffer Data { uint words[]; };
    shared uint tile[64];
    void main() {
      uint own = gl_LocalInvocationIndex;
      tile[own] = own;
      subgroupBarrier();
      atomicAdd(words[own], tile[own ^ 1]);
    })");
  dispatch(source, 2);
}

CASE(data_race__between_fragments) {
  Source counts = GLSL(R"(
    layout(binding = 0) buffer Data { uint last; };
    void main() {
      last = uint(gl_FragCoord.x); // BUG between_fragments
    })");
  Buffer data = mapped(4, NULL);
  BEGIN(.depth = IMAGE(.format = VK_FORMAT_D32_SFLOAT)), GRAPHICS(.vertex = SCREEN, .fragment = counts, .bindings = {STORAGE(data)});
  draw(3), end_pass(), finish();
}

// The store is inside the buffer, but outside its binding.
static void store_outside(void) {
  Buffer data = mapped(256, NULL);
  COMPUTE(WRITES, {1, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, {data.handle, 0, 252}});
  vkCmdDispatch(commands, 1, 1, 1), try_to_finish();
  EXPECT(data.words[63], 0);
}

CASE(out_of_bounds__store) { store_outside(); }
CASE(out_of_bounds__robust_store) { store_outside(); }

CASE(out_of_bounds__workgroup_array) {
  Source source = GLSL(R"(
    layout(local_size_x = 64) in;
    shared uint tile[63], after[8];
    void main() {
      if (gl_LocalInvocationIndex < 8) after[gl_LocalInvocationIndex] = 1;
      tile[gl_LocalInvocationIndex] = 1; // BUG workgroup_array
    })");
  dispatch(source, 1);
}

CASE(out_of_bounds__own_array) {
  Source source = GLSL(R"(
    layout(local_size_x = 8) in;
    layout(binding = 0) buffer Data { uint words[]; };
    void main() {
      uint table[4] = {1, 2, 3, 4};
      words[gl_LocalInvocationIndex] = table[gl_LocalInvocationIndex]; // BUG own_array
    })");
  dispatch(source, 1);
}

CASE(out_of_bounds__vertex_buffer) {
  Source vertex = GLSL(R"(
    layout(location = 0) in vec4 position;
    void main() {
      gl_Position = position; // BUG vertex_buffer
    })");
  bind_vertices(0, mapped(32, NULL));
  BEGIN(small()), GRAPHICS(.vertex = vertex, .fragment = WHITE, .buffers = {{0, 16}}, .attributes = {{0, 0, VK_FORMAT_R32G32B32A32_SFLOAT}});
  draw(3), end_pass(), try_to_finish();
}

CASE(uninitialized_read__unwritten_buffer) { read_from(new_buffer(256, false)), finish(); }

CASE(uninitialized_read__unwritten_texture) {
  Image unwritten = small();
  BEGIN(small()), GRAPHICS(.vertex = SCREEN, .fragment = SAMPLES, .bindings = {TEXTURE(unwritten, SAMPLER())}), draw(3), end_pass(), finish();
}

CASE(uninitialized_read__variable) {
  Source source = GLSL(R"(
    layout(local_size_x = 8) in;
    layout(binding = 0) buffer Data { uint words[]; };
    void main() {
      uint sum;
      for (uint i = 0; i < 4; i++) sum += i; // BUG variable
      if (sum > 3) words[gl_LocalInvocationIndex] = 1;
    })");
  dispatch(source, 1);
}

CASE(invalid_sync__barrier_in_a_branch) {
  Source source = GLSL(R"(
    layout(local_size_x = 64) in;
    void main() {
      if (gl_LocalInvocationIndex < 7) barrier(); // BUG barrier_in_a_branch
      else barrier(); // BUG barrier_in_a_branch
    })");
  dispatch(source, 1);
}

CASE(api_error__copy_outside_a_buffer) {
  Buffer from = mapped(256, NULL), to = new_buffer(128, false);
  vkCmdCopyBuffer(commands, from.handle, to.handle, 1, &(VkBufferCopy){.size = 256}); // BUG copy_outside_a_buffer
  EXPECT(try_to_finish(), VK_ERROR_DEVICE_LOST);
}

CASE(use_after_free__no_wait) {
  Buffer data = new_buffer(256, false);
  VkDeviceMemory memory = kept[--kept_count].handle;
  write_to(data);
  CHECK(submit_to(queues[0], (VkSubmitInfo){0}, VK_NULL_HANDLE));
  vkFreeMemory(device, memory, NULL);
  vkQueueWaitIdle(queues[0]);
}

// The picture's sides are odd, so the helper lanes past a row's end have the next row's first word.
CASE(clean__helper_lanes_read_their_neighbours_words) {
  Source source = GLSL(R"(
    layout(binding = 0) buffer Data { uint words[]; };
    layout(binding = 1, rgba8) uniform image2D picture;
    void main() {
      ivec2 at = ivec2(gl_FragCoord.xy);
      words[at.y * 15 + at.x] += 1;
      imageStore(picture, at, 1 - imageLoad(picture, at));
    })");
  Source halves = GLSL(R"(
    void main() {
      int corner = gl_VertexIndex % 3 + gl_VertexIndex / 3;
      gl_Position = vec4(2 * (corner & 1) - 1, (corner & 2) - 1, 0, 1);
    })");
  Image picture = with_noise(IMAGE(.width = 15, .height = 15));
  Buffer words = mapped(4 * 15 * 15, NULL);
  BEGIN(IMAGE(.width = 15, .height = 15));
  GRAPHICS(.vertex = halves, .fragment = source, .bindings = {STORAGE(words), VIEW(STORAGE_IMAGE, picture)}), draw(6), end_pass(), finish();
  for (u32 i = 0; i < 15 * 15; i++) EXPECT(words.words[i], 1);
}
