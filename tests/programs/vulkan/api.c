// Queues, synchronisation, queries and descriptors. Each case checks its own results.
#include "case.h"

#include <pthread.h>

// Each of 64 words becomes three times itself, plus a push constant.
static const Source STEP = GLSL(R"(
  layout(local_size_x = 64) in;
  layout(binding = 0) buffer Data { uint words[]; };
  layout(push_constant) uniform Push { uint added; };
  void main() { words[gl_GlobalInvocationID.x] = 3 * words[gl_GlobalInvocationID.x] + added; })");
static const Source RAMP = GLSL(R"(
  layout(location = 0) in vec2 uv;
  layout(location = 0) out vec4 colour;
  void main() { colour = uv.xyxy; })");
static const VkPipelineStageFlags COMPUTE_STAGE = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;

static void step(Buffer data, u32 added) {
  COMPUTE(STEP, STORAGE(data));
  PUSH(u32, added);
  vkCmdDispatch(commands, 1, 1, 1);
}

// The discarded lanes go on for the derivative. For them no loop ends, the index is too large, and `known` is undefined.
CASE(a_discarded_lane_does_no_harm) {
  Source source = GLSL(R"(
    layout(binding = 0) buffer Data { int words[]; };
    layout(location = 0) in vec2 uv;
    layout(location = 0) out vec4 colour;
    void main() {
      int x = int(gl_FragCoord.x), y = int(gl_FragCoord.y), known, table[16];
      bool is_kept = (x + y) % 3 != 0 && y < 6;
      if (is_kept) known = 2;
      for (int i = 0; i < 16; i++) table[i] = i;
      if (!is_kept) discard;
      int at = is_kept ? 8 * y + x : 1 << 20, sum = words[at] + table[at % 16 + at / 64];
      while (!is_kept || sum < 20) sum += int(is_kept);
      if (known == 2) sum++;
      for (;;) {
        if (y == 5 && x % 2 == 0) discard;
        if (y < 5 || x % 2 == 1) break;
      }
      sum += int(round(8 * dFdx(uv.x)));
      do sum += int(is_kept); while (!is_kept || sum < 25 - x);
      words[at] = sum, colour = vec4(1);
    })");
  Buffer data = mapped(256, NULL);
  BEGIN(IMAGE(.width = 8, .height = 8)), GRAPHICS(.vertex = SCREEN, .fragment = source, .bindings = {STORAGE(data)}), draw(3), end_pass(), finish();
  for (int i = 0, x, y; x = i % 8, y = i / 8, i < 64; i++) {
    bool is_kept = (x + y) % 3 != 0 && (y < 5 || (y == 5 && x % 2 == 1));
    EXPECT(data.words[i] >= 22, is_kept);
  }
}

// An optimiser loads the texture's handle once, in the branch that the discarded lanes skip.
CASE(a_discarded_lane_may_lack_a_texture) {
  Source source = GLSL(R"(
    layout(binding = 0) uniform sampler2D noise;
    layout(location = 0) in vec2 uv;
    layout(location = 0) out vec4 colour;
    void main() {
      vec4 first;
      if (int(gl_FragCoord.x) % 2 == 1) discard;
      else {
        first = textureLod(noise, uv, 0);
        while (first.r > 1) first /= 2;
      }
      colour = 1 + first - texture(noise, uv);
    })");
  Image noise = with_noise(IMAGE(.width = 8, .height = 8)), picture = IMAGE(.width = 8, .height = 8);
  BEGIN(picture), GRAPHICS(.vertex = SCREEN, .fragment = source, .bindings = {TEXTURE(noise, SAMPLER())}), draw(3), end_pass();
  u32* got = texels_of(picture, 4).words;
  for (int i = 0; i < 64; i++) EXPECT(got[i] == 0xffffffff, i % 2 == 0);
}

CASE(a_semaphore_orders_two_queues) {
  Buffer data = mapped(256, NULL);
  VkSemaphore done = MAKE(Semaphore, SEMAPHORE);
  VkFence fence = MAKE(Fence, FENCE, .flags = VK_FENCE_CREATE_SIGNALED_BIT);
  for (u32 round = 0, want = 0; round < 2; round++) {
    EXPECT(vkGetFenceStatus(device, fence), VK_SUCCESS);
    CHECK(vkResetFences(device, 1, &fence));
    EXPECT(vkGetFenceStatus(device, fence), VK_NOT_READY);
    EXPECT(vkWaitForFences(device, 1, &fence, true, 1000), VK_TIMEOUT);
    step(data, 1);
    CHECK(submit_to(queues[0], (VkSubmitInfo){.signalSemaphoreCount = 1, &done}, VK_NULL_HANDLE));
    step(data, 2), barrier();
    CHECK(submit_to(queues[1], (VkSubmitInfo){.waitSemaphoreCount = 1, &done, &COMPUTE_STAGE}, fence));
    while (round == 1 && vkGetFenceStatus(device, fence) == VK_NOT_READY) {}
    CHECK(vkWaitForFences(device, 1, &fence, true, UINT64_MAX));
    EXPECT(data.words[63], want = 9 * want + 5);
  }
  CHECK(vkDeviceWaitIdle(device));
}

static void* signal_later(void* semaphore) {
  usleep(2000);
  CHECK(EXTENSION(vkSignalSemaphoreKHR)(device, &(VkSemaphoreSignalInfo){VK_STRUCTURE_TYPE_SEMAPHORE_SIGNAL_INFO, NULL, semaphore, 7}));
  return NULL;
}

CASE(a_batch_waits_for_a_later_signal_from_the_host) {
  Buffer data = mapped(256, NULL);
  VkSemaphore timeline = MAKE(Semaphore, SEMAPHORE, &(VkSemaphoreTypeCreateInfo){VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO, NULL, VK_SEMAPHORE_TYPE_TIMELINE, 2});
  uint64_t values[] = {5, 9}, value;
  VkTimelineSemaphoreSubmitInfo points = {VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO, NULL, 1, values, 1, values + 1};
  VkSemaphoreWaitInfo end = {VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO, NULL, 0, 1, &timeline, values + 1};
  step(data, 1), barrier();
  CHECK(submit_to(queues[0], (VkSubmitInfo){0, &points, 1, &timeline, &COMPUTE_STAGE, .signalSemaphoreCount = 1, &timeline}, VK_NULL_HANDLE));
  EXPECT(EXTENSION(vkWaitSemaphoresKHR)(device, &end, 0), VK_TIMEOUT);
  CHECK(EXTENSION(vkGetSemaphoreCounterValueKHR)(device, timeline, &value));
  EXPECT(value, 2);
  data.words[3] = 10;
  pthread_t thread;
  pthread_create(&thread, NULL, signal_later, timeline);
  CHECK(EXTENSION(vkWaitSemaphoresKHR)(device, &end, UINT64_MAX));
  pthread_join(thread, NULL);
  CHECK(EXTENSION(vkGetSemaphoreCounterValueKHR)(device, timeline, &value));
  EXPECT(value, 9);
  EXPECT(data.words[3], 31);
  CHECK(vkQueueWaitIdle(queues[0]));
}

CASE(an_event_is_half_a_barrier) {
  Buffer data = mapped(256, NULL);
  VkEvent event = MAKE(Event, EVENT);
  EXPECT(vkGetEventStatus(device, event), VK_EVENT_RESET);
  step(data, 1);
  vkCmdSetEvent(commands, event, COMPUTE_STAGE);
  VkMemoryBarrier memory = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, VK_ACCESS_SHADER_WRITE_BIT, VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT};
  vkCmdWaitEvents(commands, 1, &event, COMPUTE_STAGE, COMPUTE_STAGE, 1, &memory, 0, NULL, 0, NULL);
  step(data, 2), finish();
  EXPECT(data.words[0], 5);
  EXPECT(vkGetEventStatus(device, event), VK_EVENT_SET);
  CHECK(vkResetEvent(device, event));
  EXPECT(vkGetEventStatus(device, event), VK_EVENT_RESET);
}

CASE(timestamps_go_forward) {
  Buffer data = mapped(256, NULL), copied = mapped(48, NULL);
  VkQueryPool pool = MAKE(QueryPool, QUERY_POOL, .queryType = VK_QUERY_TYPE_TIMESTAMP, 3);
  vkCmdResetQueryPool(commands, pool, 0, 3);
  vkCmdWriteTimestamp(commands, VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT, pool, 0);
  step(data, 1);
  vkCmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, pool, 1);
  vkCmdCopyQueryPoolResults(commands, pool, 0, 2, copied.handle, 8, 16, VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT);
  finish();
  uint64_t times[3][2] = {[2] = {7, 7}};
  EXPECT(vkGetQueryPoolResults(device, pool, 0, 3, sizeof times, times, 16, VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WITH_AVAILABILITY_BIT), VK_NOT_READY);
  EXPECT(times[0][1] && times[1][1] && !times[2][1], true);
  EXPECT(times[1][0] > times[0][0], true);
  EXPECT(((uint64_t*)copied.words)[3], times[1][0]);
  printf("nanoseconds=%lu\n", times[1][0] - times[0][0]);
}

CASE(an_occlusion_query_counts_samples_in_a_secondary_buffer) {
  VkQueryPool pool = MAKE(QueryPool, QUERY_POOL, .queryType = VK_QUERY_TYPE_OCCLUSION, 2);
  vkCmdResetQueryPool(commands, pool, 0, 2);
  BEGIN(IMAGE(.samples = 4), IMAGE(.format = VK_FORMAT_D32_SFLOAT, .samples = 4), .contents = VK_SUBPASS_CONTENTS_SECONDARY_COMMAND_BUFFERS);
  VkCommandBuffer primary = commands;
  VkCommandBufferInheritanceInfo inherited = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_INHERITANCE_INFO, NULL, pass.handle};
  VkCommandBuffer secondary = commands = new_commands(VK_COMMAND_BUFFER_LEVEL_SECONDARY, &inherited);
  GRAPHICS(.vertex = SCREEN, .fragment = RAMP, DEPTH_TEST(LESS));
  set_viewport(0, 0, 128, 128);
  for (u32 query = 0; query < 2; query++) {
    vkCmdSetScissor(commands, 0, 1, &(VkRect2D){{3, 5}, {10 + 5 * query, 7}});
    vkCmdBeginQuery(commands, pool, query, VK_QUERY_CONTROL_PRECISE_BIT), draw(3), vkCmdEndQuery(commands, pool, query);
  }
  CHECK(vkEndCommandBuffer(secondary));
  vkCmdExecuteCommands(commands = primary, 1, &secondary);
  end_pass(), finish();
  u32 samples[2];
  CHECK(vkGetQueryPoolResults(device, pool, 0, 2, 8, samples, 4, VK_QUERY_RESULT_WAIT_BIT));
  EXPECT(samples[0], 4 * 70);
  EXPECT(samples[1], 4 * 35);
}

CASE(dynamic_offsets_and_update_templates) {
  Buffer data = mapped(1024, NULL), other = mapped(1024, NULL);
  COMPUTE(STEP, {1, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER_DYNAMIC, {data.handle, 256, 256}});
  PUSH(u32, 4);
  vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1, &set, 1, &(u32){512});
  vkCmdDispatch(commands, 1, 1, 1), finish();
  EXPECT(data.words[191], 0);
  EXPECT(data.words[192], 4);

  struct {
    uint64_t unused;
    VkDescriptorBufferInfo buffer;
  } given = {0, {other.handle, 0, 256}};
  VkDescriptorUpdateTemplateEntry entry = {0, 0, 1, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER_DYNAMIC, 8};
  VkDescriptorUpdateTemplate template = MAKE(DescriptorUpdateTemplate, DESCRIPTOR_UPDATE_TEMPLATE, NULL, 0, 1, &entry, 0, set_layout);
  vkUpdateDescriptorSetWithTemplate(device, set, template, &given);
  VkDescriptorSet first = set;
  COMPUTE(STEP, {1, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER_DYNAMIC, {data.handle, 0, 256}});
  finish();
  vkUpdateDescriptorSets(device, 0, NULL, 1, &(VkCopyDescriptorSet){VK_STRUCTURE_TYPE_COPY_DESCRIPTOR_SET, NULL, first, 0, 0, set, 0, 0, 1});
  vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
  vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1, &set, 1, &(u32){256});
  PUSH(u32, 6);
  vkCmdDispatch(commands, 1, 1, 1), finish();
  EXPECT(other.words[64], 6);
}

CASE(specialisation_constants_size_a_workgroup_and_its_arrays) {
  Source source = GLSL(R"(
    layout(local_size_x_id = 0) in;
    layout(constant_id = 1) const float SCALE = 1;
    layout(constant_id = 2) const bool REVERSES = false;
    layout(constant_id = 3) const uint KEPT = 7;
    const uint SIZE = gl_WorkGroupSize.x, LAST = REVERSES ? SIZE - 1 : 0;
    layout(binding = 0) buffer Data { uint words[]; };
    shared uint all_of[SIZE * 2];
    void main() {
      uint own = gl_LocalInvocationID.x;
      all_of[2 * own] = uint(SCALE * own) + KEPT;
      barrier();
      words[own] = all_of[2 * (LAST - own)];
    })");
  struct { u32 size; float scale; VkBool32 reverses; } values = {40, 2.5, true};
  VkSpecializationInfo constants = {3, (VkSpecializationMapEntry[]){{2, 8, 4}, {0, 0, 4}, {1, 4, 4}}, sizeof values, &values};
  Buffer data = mapped(256, NULL);
  CHECK(try_compute(stage_of(source, VK_SHADER_STAGE_COMPUTE_BIT, &constants), (Binding[2]){STORAGE(data)}));
  vkCmdDispatch(commands, 1, 1, 1), finish();
  for (u32 i = 0; i < 64; i++) EXPECT(data.words[i], i < 40 ? (u32)(2.5 * (39 - i)) + 7 : 0);
}

CASE(fills_and_updates) {
  Buffer data = new_buffer(64, false);
  vkCmdFillBuffer(commands, data.handle, 0, VK_WHOLE_SIZE, 0x01020304), barrier();
  vkCmdUpdateBuffer(commands, data.handle, 8, 8, (u32[]){5, 6});
  u32* words = download(data);
  for (u32 i = 0; i < 16; i++) EXPECT(words[i], i == 2 || i == 3 ? i + 3 : 0x01020304);
}

CASE(atomics_on_images_and_floats) {
  Source source = GLSL(R"(
    #extension GL_EXT_shader_atomic_float : enable
    layout(local_size_x = 64) in;
    layout(binding = 0, r32ui) uniform uimage2D counts;
    layout(binding = 1) buffer Sum { float sum; };
    layout(binding = 2, rg16ui) uniform uimageBuffer pairs;
    void main() {
      int own = int(gl_GlobalInvocationID.x);
      imageAtomicAdd(counts, ivec2(own % 2, own % 3), 1), atomicAdd(sum, 0.5);
      imageStore(pairs, own, imageLoad(pairs, own).grba + own);
    })");
  Image counts = filled(IMAGE(.format = VK_FORMAT_R32_UINT, .width = 2, .height = 3), mapped(24, NULL));
  Buffer sum = mapped(4, NULL), pairs = mapped(4 * 192, NULL);
  pairs.words[100] = 0x00020001;
  COMPUTE(source, VIEW(STORAGE_IMAGE, counts), STORAGE(sum),
          {1, VK_DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER, .texels = MAKE(BufferView, BUFFER_VIEW, NULL, 0, pairs.handle, VK_FORMAT_R16G16_UINT, 0, VK_WHOLE_SIZE)});
  vkCmdDispatch(commands, 3, 1, 1);
  u32* words = texels_of(counts, 4).words;
  for (u32 i = 0; i < 6; i++) EXPECT(words[i], 32);
  EXPECT(*(float*)sum.words, 96);
  EXPECT(pairs.words[100], 101 << 16 | 102);
}

CASE(robust_fetches_outside_an_image_give_zeros) {
  Source source = GLSL(R"(
    layout(local_size_x = 1) in;
    layout(binding = 0) uniform usampler2DArray texels;
    layout(binding = 1, r32ui) uniform uimage2DArray stored;
    layout(binding = 2) buffer Out { uvec4 texels_read[]; };
    void main() {
      ivec3 places[] = {ivec3(1, 1, 1), ivec3(2, 1, 1), ivec3(0, -1, 1), ivec3(1, 1, 2), ivec3(1, 1, -1)}, at = places[gl_WorkGroupID.x];
      texels_read[gl_WorkGroupID.x] = texelFetch(texels, at, 0) + imageLoad(stored, at) + texelFetch(texels, at, 1);
    })");
  Image image = IMAGE(.format = VK_FORMAT_R32_UINT, .width = 2, .height = 2, .layers = 2, .type = VK_IMAGE_VIEW_TYPE_2D_ARRAY);
  filled(image, mapped(32, (u32[]){1, 2, 3, 4, 5, 6, 7, 8}));
  Buffer out = random_words(20);
  COMPUTE(source, TEXTURE(image, SAMPLER(.magFilter = 0, .minFilter = 0, .mipmapMode = 0)), VIEW(STORAGE_IMAGE, image), STORAGE(out));
  vkCmdDispatch(commands, 5, 1, 1), finish();
  for (u32 i = 0; i < 20; i++) EXPECT(out.words[i], i == 0 ? 16 : i % 4 == 3 ? 3 : 0);
}

// A strict line covers the samples in the rectangle around it, and interpolates by their distance along it.
CASE(lines_follow_the_formulas) {
  Source ends = GLSL(R"(
    layout(push_constant) uniform Push { vec2 ends[2]; };
    layout(location = 0) out vec2 uv;
    void main() { gl_Position = vec4(ends[gl_VertexIndex] / 16 - 1, 0, 1), uv = vec2(1 + gl_VertexIndex); })");
  for (int line = 0; line < 24; line++) {
    float x = between(3, 29), y = between(3, 29), dx = between(3, 29) - x, dy = between(3, 29) - y, length = hypotf(dx, dy), width = 1 + line % 4;
    Image picture = IMAGE(.format = VK_FORMAT_R32_SFLOAT, .width = 32, .height = 32);
    BEGIN(picture);
    GRAPHICS(.vertex = ends, .fragment = RAMP, .assembly.topology = VK_PRIMITIVE_TOPOLOGY_LINE_LIST, .raster.lineWidth = width);
    PUSH(float, x, y, x + dx, y + dy), draw(2), end_pass();
    float* got = (float*)texels_of(picture, 4).words;
    for (int i = 0; i < 32 * 32; i++) {
      float px = i % 32 + 0.5 - x, py = i / 32 + 0.5 - y, along = (px * dx + py * dy) / length, across = (px * dy - py * dx) / length;
      float inside = fminf(fminf(along, length - along), width / 2 - fabsf(across));
      // The corners are snapped to 1/256 of a pixel.
      if (fabsf(inside) > 0.01) EXPECT(fabsf(got[i] - (inside > 0) * (1 + along / length)) < 0.002, true);
    }
  }
}

CASE(a_depth_bias_lifts_a_wireframe_over_its_surface) {
  Source slanted = GLSL(R"(
    layout(location = 0) out vec2 uv;
    void main() {
      vec2 corner = vec2[](vec2(-0.8, -0.7), vec2(0.9, -0.2), vec2(0, 0.8))[gl_VertexIndex];
      gl_Position = vec4(corner, 0.5 + 0.3 * corner.x, 1), gl_PointSize = 3, uv = vec2(1 + gl_InstanceIndex);
    })");
  for (VkPolygonMode mode = VK_POLYGON_MODE_LINE; mode <= VK_POLYGON_MODE_POINT; mode++) {
    // The pixels of the outline: with a surface behind it, alone, and with a surface in front.
    u32 shown[3] = {0};
    for (int side = -1; side <= 1; side++) {
      Image picture = IMAGE(.format = VK_FORMAT_R32_SFLOAT, .width = 32, .height = 32);
      BEGIN(picture, IMAGE(.format = VK_FORMAT_D32_SFLOAT, .width = 32, .height = 32));
      if (side) GRAPHICS(.vertex = slanted, .fragment = RAMP, DEPTH_TEST(LESS)), draw(3);
      GRAPHICS(.vertex = slanted, .fragment = RAMP, DEPTH_TEST(LESS), .raster.polygonMode = mode, .raster.lineWidth = 3,
               .raster.depthBiasEnable = true, .raster.depthBiasSlopeFactor = 3 * side);
      vkCmdDraw(commands, 3, 1, 0, 1), end_pass();
      float* got = (float*)texels_of(picture, 4).words;
      for (int i = 0; i < 32 * 32; i++) shown[1 + side] += got[i] > 1.5;
    }
    EXPECT(shown[0], shown[1]);
    EXPECT(0 < shown[2] && shown[2] < shown[1], true);
  }
}

// Each cluster of four lanes has a sum of its own.
CASE(clustered_subgroups_and_a_first_workgroup) {
  Source source = GLSL(R"(
    #extension GL_KHR_shader_subgroup_clustered : enable
    layout(local_size_x = 64) in;
    layout(binding = 0) buffer Data { uint words[]; };
    void main() { words[gl_GlobalInvocationID.x] = subgroupClusteredAdd(gl_GlobalInvocationID.x, 4); })");
  Buffer data = mapped(4 * 192, NULL);
  COMPUTE(source, STORAGE(data));
  vkCmdDispatchBase(commands, 1, 0, 0, 2, 1, 1), finish();
  for (u32 i = 0; i < 192; i++) EXPECT(data.words[i], i < 64 ? 0 : i / 4 * 16 + 6);
}
