// What a driver cannot run. Each case passes if the call fails, and the program goes on.
#include "case.h"

static const Source ADDS = GLSL(R"(
  layout(local_size_x = 1) in;
  layout(binding = 0) buffer Data { uint words[]; };
  void main() { words[1] = words[0] + 7; })");

static void expect_no_pipeline(VkPipelineShaderStageCreateInfo stage) {
  EXPECT(try_compute(stage, (Binding[2]){STORAGE(mapped(8, NULL))}), VK_ERROR_UNKNOWN);
  EXPECT(pipeline, VK_NULL_HANDLE);
}

// The addition names a value that nothing defines.
CASE(damaged_spirv) {
  const u32 ADDITION = 5 << 16 | 128;
  VkPipelineShaderStageCreateInfo stage = stage_of(ADDS, VK_SHADER_STAGE_COMPUTE_BIT, NULL);
  u32 *words, bytes = compile(ADDS, "comp", &words), *at = words;
  while (*at != ADDITION) at++;
  at[3] = 9999;
  stage.module = module_of(words, bytes);
  expect_no_pipeline(stage);
}

CASE(unsupported_spirv) {
  Source source = GLSL(R"(
    #extension GL_ARB_shader_clock : enable
    layout(local_size_x = 1) in;
    layout(binding = 0) buffer Data { uvec2 time; };
    void main() { time = clock2x32ARB(); })");
  expect_no_pipeline(stage_of(source, VK_SHADER_STAGE_COMPUTE_BIT, NULL));
}

CASE(missing_feature) {
  VkDevice other;
  VkDeviceQueueCreateInfo queue = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, .queueCount = 1, &(float){1}};
  VkDeviceCreateInfo info = {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, NULL, 0, 1, &queue, .pEnabledFeatures = &(VkPhysicalDeviceFeatures){.geometryShader = true}};
  EXPECT(vkCreateDevice(physical, &info, NULL, &other), VK_ERROR_FEATURE_NOT_PRESENT);
}

CASE(null_handle) {
  EXPECT(vkBindBufferMemory(device, MAKE(Buffer, BUFFER, .size = 4), VK_NULL_HANDLE, 0), VK_ERROR_UNKNOWN);
}

CASE(nothing_bound) {
  vkCmdDispatch(commands, 1, 1, 1);
  EXPECT(try_to_finish(), VK_ERROR_DEVICE_LOST);
}

// The store is inside the buffer, but outside its binding.
static VkResult store_outside(void) {
  Buffer data = mapped(8, NULL);
  COMPUTE(ADDS, {1, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, {data.handle, 0, 4}});
  vkCmdDispatch(commands, 1, 1, 1);
  VkResult status = try_to_finish();
  EXPECT(data.words[1], 0);
  return status;
}

CASE(store_outside_a_binding) { EXPECT(store_outside(), VK_ERROR_DEVICE_LOST); }
CASE(robust_store_outside_a_binding) { EXPECT(store_outside(), VK_SUCCESS); }
