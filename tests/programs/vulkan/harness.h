// A device, one command buffer that is always recording, and short ways to make what commands need. It is GNU C, for
// raw strings. With VALIDATE set, any message from Khronos's validation layer fails the program.
#pragma once
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <vulkan/vulkan.h>

typedef uint32_t u32;
#define COUNT(array) ((u32)(sizeof(array) / sizeof *(array)))
#define CHECK(call)                                   \
  do {                                                \
    VkResult status = (call);                         \
    if (status != VK_SUCCESS) {                       \
      printf("FAIL %s gave %d\n", #call, status);     \
      exit(1);                                        \
    }                                                 \
  } while (0)
#define EXTENSION(name) ((PFN_##name)vkGetDeviceProcAddr(device, #name))

static VkInstance instance;
static VkPhysicalDevice physical;
static VkDevice device;
static VkQueue queues[2];
static VkCommandPool command_pool;
static VkCommandBuffer commands;
static VkDebugUtilsMessengerEXT messenger;
static long mismatches;

// What `stop` destroys, last first.
static struct {
  void (*destroy)(VkDevice, void*, const VkAllocationCallbacks*);
  void* handle;
} kept[1 << 16];
static u32 kept_count;

#define MAKE(Type, TYPE, ...)                                                                                        \
  ({                                                                                                                 \
    Vk##Type made;                                                                                                   \
    CHECK(vkCreate##Type(device, &(Vk##Type##CreateInfo){VK_STRUCTURE_TYPE_##TYPE##_CREATE_INFO, __VA_ARGS__}, NULL, \
                         &made));                                                                                    \
    KEEP(vkDestroy##Type, made);                                                                                     \
  })
#define KEEP(function, object) (kept[kept_count].destroy = (void*)function, kept[kept_count++].handle = object)

static u32 next_random(void) {
  static u32 state = 12345;
  state ^= state << 13;
  state ^= state >> 17;
  return state ^= state << 5;
}

static float between(float low, float high) { return low + (high - low) * ((next_random() >> 8) / 16777216.0f); }

static VkBool32 on_message(VkDebugUtilsMessageSeverityFlagBitsEXT severity, VkDebugUtilsMessageTypeFlagsEXT type,
                           const VkDebugUtilsMessengerCallbackDataEXT* data, void* user) {
  if (mismatches++ < 8) printf("%s\n", data->pMessage);
  return VK_FALSE;
}

static VkCommandBuffer new_commands(VkCommandBufferLevel level, const VkCommandBufferInheritanceInfo* inherited) {
  VkCommandBuffer made;
  CHECK(vkAllocateCommandBuffers(
      device, &(VkCommandBufferAllocateInfo){VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, NULL, command_pool, level, 1},
      &made));
  u32 flags = inherited && inherited->renderPass ? VK_COMMAND_BUFFER_USAGE_RENDER_PASS_CONTINUE_BIT : 0;
  CHECK(vkBeginCommandBuffer(made, &(VkCommandBufferBeginInfo){VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO, NULL, flags, inherited}));
  return made;
}

// It turns on every core feature that the device has. With one queue, `queues` has it twice.
static void start(bool is_robust) {
  bool validates = getenv("VALIDATE");
  VkDebugUtilsMessengerCreateInfoEXT messages = {
      VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
      .messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT | VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
      .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT | VK_DEBUG_UTILS_MESSAGE_TYPE_PERFORMANCE_BIT_EXT,
      .pfnUserCallback = on_message};
  VkValidationFeatureEnableEXT hazards = VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT;
  VkValidationFeaturesEXT validation = {VK_STRUCTURE_TYPE_VALIDATION_FEATURES_EXT, NULL, 1, &hazards};
  VkApplicationInfo application = {VK_STRUCTURE_TYPE_APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_1};
  const char *layer = "VK_LAYER_KHRONOS_validation", *for_layer[] = {"VK_EXT_debug_utils", "VK_EXT_validation_features"};
  CHECK(vkCreateInstance(&(VkInstanceCreateInfo){VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, validates ? &validation : NULL, 0,
                                                 &application, validates, &layer, 2 * validates, for_layer},
                         NULL, &instance));
  void* create = vkGetInstanceProcAddr(instance, "vkCreateDebugUtilsMessengerEXT");
  if (validates) CHECK(((PFN_vkCreateDebugUtilsMessengerEXT)create)(instance, &messages, NULL, &messenger));
  u32 count;
  CHECK(vkEnumeratePhysicalDevices(instance, &count, NULL));
  count = 1;
  CHECK(vkEnumeratePhysicalDevices(instance, &count, &physical));

  VkPhysicalDeviceShaderAtomicFloatFeaturesEXT float_atomics = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_ATOMIC_FLOAT_FEATURES_EXT};
  VkPhysicalDeviceShaderAtomicInt64Features atomics = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_ATOMIC_INT64_FEATURES, &float_atomics};
  VkPhysicalDevice8BitStorageFeatures bytes = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_8BIT_STORAGE_FEATURES, &atomics};
  VkPhysicalDevice16BitStorageFeatures halves = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_16BIT_STORAGE_FEATURES, &bytes};
  VkPhysicalDeviceShaderFloat16Int8Features small = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES, &halves};
  VkPhysicalDeviceTimelineSemaphoreFeatures timeline = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_TIMELINE_SEMAPHORE_FEATURES, &small};
  VkPhysicalDeviceShaderDrawParametersFeatures draws = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_DRAW_PARAMETERS_FEATURES, &timeline};
  VkPhysicalDeviceShaderDemoteToHelperInvocationFeatures demote = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_DEMOTE_TO_HELPER_INVOCATION_FEATURES, &draws};
  VkPhysicalDeviceShaderSubgroupExtendedTypesFeatures subgroups = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SUBGROUP_EXTENDED_TYPES_FEATURES, &demote};
  VkPhysicalDeviceScalarBlockLayoutFeatures scalar = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SCALAR_BLOCK_LAYOUT_FEATURES, &subgroups};
  VkPhysicalDeviceRobustness2FeaturesEXT robustness = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ROBUSTNESS_2_FEATURES_EXT, &scalar};
  VkPhysicalDeviceZeroInitializeWorkgroupMemoryFeatures zeros = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ZERO_INITIALIZE_WORKGROUP_MEMORY_FEATURES, &robustness};
  VkPhysicalDeviceFeatures2 features = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &zeros};
  vkGetPhysicalDeviceFeatures2(physical, &features);
  features.features.robustBufferAccess = robustness.robustBufferAccess2 = robustness.robustImageAccess2 = is_robust;
  const char* extensions[] = {"VK_KHR_shader_atomic_int64", "VK_KHR_8bit_storage", "VK_KHR_shader_float16_int8",
                              "VK_KHR_timeline_semaphore", "VK_EXT_shader_demote_to_helper_invocation",
                              "VK_KHR_shader_subgroup_extended_types", "VK_EXT_scalar_block_layout",
                              "VK_KHR_draw_indirect_count", "VK_EXT_shader_atomic_float", "VK_EXT_robustness2",
                              "VK_KHR_zero_initialize_workgroup_memory"};
  VkQueueFamilyProperties family;
  vkGetPhysicalDeviceQueueFamilyProperties(physical, &count, &family);
  VkDeviceQueueCreateInfo wanted = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, .queueCount = family.queueCount > 1 ? 2 : 1,
                                    (float[]){1, 1}};
  CHECK(vkCreateDevice(physical, &(VkDeviceCreateInfo){VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, &features, 0, 1, &wanted, 0, NULL,
                                                       COUNT(extensions), extensions},
                       NULL, &device));
  for (u32 i = 0; i < 2; i++) vkGetDeviceQueue(device, 0, i % wanted.queueCount, &queues[i]);
  command_pool = MAKE(CommandPool, COMMAND_POOL);
  commands = new_commands(VK_COMMAND_BUFFER_LEVEL_PRIMARY, NULL);
}

static void stop(void) {
  while (kept_count--) kept[kept_count].destroy(device, kept[kept_count].handle, NULL);
  vkDestroyDevice(device, NULL);
  void* destroy = vkGetInstanceProcAddr(instance, "vkDestroyDebugUtilsMessengerEXT");
  if (messenger) ((PFN_vkDestroyDebugUtilsMessengerEXT)destroy)(instance, messenger, NULL);
  vkDestroyInstance(instance, NULL);
}

static void barrier_between(VkPipelineStageFlags before, VkPipelineStageFlags after) {
  VkMemoryBarrier memory = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, VK_ACCESS_MEMORY_WRITE_BIT,
                            VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT};
  vkCmdPipelineBarrier(commands, before, after, 0, 1, &memory, 0, NULL, 0, NULL);
}

static void barrier(void) {
  barrier_between(VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT | VK_PIPELINE_STAGE_HOST_BIT);
}

// Submits the commands so far, with the semaphores in `info`, and starts a new command buffer.
static VkResult submit_to(VkQueue queue, VkSubmitInfo info, VkFence fence) {
  VkCommandBuffer ended = commands;
  CHECK(vkEndCommandBuffer(ended));
  commands = new_commands(VK_COMMAND_BUFFER_LEVEL_PRIMARY, NULL);
  info.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, info.commandBufferCount = 1, info.pCommandBuffers = &ended;
  return vkQueueSubmit(queue, 1, &info, fence);
}

static VkResult try_to_finish(void) {
  barrier();
  VkResult status = submit_to(queues[0], (VkSubmitInfo){0}, VK_NULL_HANDLE);
  return status ? status : vkQueueWaitIdle(queues[0]);
}

static void finish(void) { CHECK(try_to_finish()); }

// Buffers and images.

static VkDeviceMemory allocate(VkMemoryRequirements needs, VkMemoryPropertyFlags wanted) {
  VkPhysicalDeviceMemoryProperties all;
  vkGetPhysicalDeviceMemoryProperties(physical, &all);
  u32 type = 0;
  while (!(needs.memoryTypeBits >> type & 1) || (all.memoryTypes[type].propertyFlags & wanted) != wanted) type++;
  VkDeviceMemory memory;
  CHECK(vkAllocateMemory(device, &(VkMemoryAllocateInfo){VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, NULL, needs.size, type}, NULL, &memory));
  return KEEP(vkFreeMemory, memory);
}

typedef struct {
  VkBuffer handle;
  size_t bytes;
  // Null in device-local memory.
  u32* words;
} Buffer;

static Buffer new_buffer(size_t bytes, bool is_mapped) {
  Buffer buffer = {MAKE(Buffer, BUFFER, .size = bytes, .usage = 2 * VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT - 1), bytes};
  VkMemoryRequirements needs;
  vkGetBufferMemoryRequirements(device, buffer.handle, &needs);
  u32 on_host = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  VkDeviceMemory memory = allocate(needs, is_mapped ? on_host : VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
  CHECK(vkBindBufferMemory(device, buffer.handle, memory, 0));
  if (is_mapped) CHECK(vkMapMemory(device, memory, 0, VK_WHOLE_SIZE, 0, (void**)&buffer.words));
  return buffer;
}

// With no data it has zeros.
static Buffer mapped(size_t bytes, const void* data) {
  Buffer buffer = new_buffer(bytes, true);
  data ? memcpy(buffer.words, data, bytes) : memset(buffer.words, 0, bytes);
  return buffer;
}

static void copy(Buffer to, Buffer from) {
  vkCmdCopyBuffer(commands, from.handle, to.handle, 1, &(VkBufferCopy){.size = to.bytes});
}

static Buffer upload(size_t bytes, const void* data) {
  Buffer buffer = new_buffer(bytes, false);
  copy(buffer, mapped(bytes, data));
  barrier();
  return buffer;
}

static void* download(Buffer from) {
  Buffer to = new_buffer(from.bytes, true);
  barrier();
  copy(to, from);
  finish();
  return to.words;
}

typedef struct {
  VkFormat format;
  u32 width, height, depth, layers, levels, samples;
  VkImageViewType type;
  VkComponentMapping swizzle;
  // `new_image` fills these in. It is in the general layout, but for transfers.
  VkImage handle;
  VkImageView view;
  VkImageAspectFlags aspects;
} Image;

static VkImageView view_of(Image image, VkImageSubresourceRange part) {
  return MAKE(ImageView, IMAGE_VIEW, NULL, 0, image.handle, image.type, image.format, image.swizzle, part);
}

static VkFormatFeatureFlags features_of(VkFormat format) {
  VkFormatProperties properties;
  vkGetPhysicalDeviceFormatProperties(physical, format, &properties);
  return properties.optimalTilingFeatures;
}

static void change_layout(Image image, u32 level, u32 levels, VkImageLayout from, VkImageLayout to) {
  VkImageMemoryBarrier change = {VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER, NULL, VK_ACCESS_MEMORY_WRITE_BIT, VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT,
                                 from, to, .image = image.handle, {image.aspects, level, levels, 0, image.layers}};
  vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, 0, 0, NULL, 0, NULL, 1, &change);
}

// The statement that follows has a level in the layout `FROM` or `TO`.
#define AS(layout, image, level)                                                                           \
  for (int once = (change_layout(image, level, 1, VK_IMAGE_LAYOUT_GENERAL, layout), 1); once--; \
       change_layout(image, level, 1, layout, VK_IMAGE_LAYOUT_GENERAL))
#define FROM VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL
#define TO VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL

#define IMAGE(...) new_image((Image){VK_FORMAT_R8G8B8A8_UNORM, 128, 128, 1, 1, 1, 1, VK_IMAGE_VIEW_TYPE_2D, __VA_ARGS__})

static Image new_image(Image image) {
  VkFormatFeatureFlags can = features_of(image.format);
  bool is_flat = image.type == VK_IMAGE_VIEW_TYPE_2D, is_depth = can & VK_FORMAT_FEATURE_DEPTH_STENCIL_ATTACHMENT_BIT;
  u32 usage = VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT | VK_IMAGE_USAGE_SAMPLED_BIT;
  if (can & VK_FORMAT_FEATURE_STORAGE_IMAGE_BIT && image.samples == 1) usage |= VK_IMAGE_USAGE_STORAGE_BIT;
  if (can & VK_FORMAT_FEATURE_COLOR_ATTACHMENT_BIT && is_flat) usage |= VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT | VK_IMAGE_USAGE_INPUT_ATTACHMENT_BIT;
  if (is_depth) usage |= VK_IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT | VK_IMAGE_USAGE_INPUT_ATTACHMENT_BIT;
  bool has_stencil = is_depth && image.format >= VK_FORMAT_S8_UINT;
  image.aspects = is_depth ? VK_IMAGE_ASPECT_DEPTH_BIT | has_stencil * VK_IMAGE_ASPECT_STENCIL_BIT : VK_IMAGE_ASPECT_COLOR_BIT;
  bool is_cube = image.type == VK_IMAGE_VIEW_TYPE_CUBE || image.type == VK_IMAGE_VIEW_TYPE_CUBE_ARRAY;
  image.handle = MAKE(Image, IMAGE, NULL, is_cube * VK_IMAGE_CREATE_CUBE_COMPATIBLE_BIT,
                      image.type <= VK_IMAGE_VIEW_TYPE_3D && !is_cube ? (VkImageType)image.type : VK_IMAGE_TYPE_2D, image.format,
                      {image.width, image.height, image.depth}, image.levels, image.layers, image.samples, .usage = usage);
  VkMemoryRequirements needs;
  vkGetImageMemoryRequirements(device, image.handle, &needs);
  CHECK(vkBindImageMemory(device, image.handle, allocate(needs, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT), 0));
  image.view = view_of(image, (VkImageSubresourceRange){image.aspects, 0, image.levels, 0, image.layers});
  change_layout(image, 0, image.levels, VK_IMAGE_LAYOUT_UNDEFINED, VK_IMAGE_LAYOUT_GENERAL);
  return image;
}

// Of its stencil, if it has one.
static VkBufferImageCopy first_level(Image image) {
  u32 aspect = image.aspects & VK_IMAGE_ASPECT_STENCIL_BIT ?: image.aspects;
  return (VkBufferImageCopy){.imageSubresource = {aspect, 0, 0, image.layers}, .imageExtent = {image.width, image.height, image.depth}};
}

static VkOffset3D corner_of(Image image, u32 level) {
  return (VkOffset3D){image.width >> level ?: 1, image.height >> level ?: 1, image.depth >> level ?: 1};
}

// Each level after the first is blitted from the one before.
static Image filled(Image image, Buffer texels) {
  VkBufferImageCopy region = first_level(image);
  AS(TO, image, 0) vkCmdCopyBufferToImage(commands, texels.handle, image.handle, TO, 1, &region);
  for (u32 level = 1; level < image.levels; level++) {
    VkImageBlit half = {{image.aspects, level - 1, 0, image.layers}, {{0}, corner_of(image, level - 1)},
                        {image.aspects, level, 0, image.layers}, {{0}, corner_of(image, level)}};
    AS(FROM, image, level - 1) AS(TO, image, level) vkCmdBlitImage(commands, image.handle, FROM, image.handle, TO, 1, &half, VK_FILTER_LINEAR);
  }
  return image;
}

static Buffer random_words(u32 count) {
  Buffer buffer = new_buffer(4 * count, true);
  for (u32 i = 0; i < count; i++) buffer.words[i] = next_random();
  return buffer;
}

// For texels of four bytes.
static Image with_noise(Image image) { return filled(image, random_words(image.width * image.height * image.depth * image.layers)); }

static Buffer texels_of(Image image, u32 texel_bytes) {
  Buffer buffer = new_buffer(texel_bytes * image.width * image.height * image.depth * image.layers, true);
  VkBufferImageCopy region = first_level(image);
  AS(FROM, image, 0) vkCmdCopyImageToBuffer(commands, image.handle, FROM, buffer.handle, 1, &region);
  finish();
  return buffer;
}

#define SAMPLER(...)                                                                                                      \
  MAKE(Sampler, SAMPLER, .magFilter = VK_FILTER_LINEAR, .minFilter = VK_FILTER_LINEAR,                                    \
       .mipmapMode = VK_SAMPLER_MIPMAP_MODE_LINEAR, .maxLod = VK_LOD_CLAMP_NONE, __VA_ARGS__)

// Shaders and pipelines.

typedef struct {
  const char *text, *file;
  int line;
} Source;

// Its lines are those of the C file.
#define GLSL(text) {text, __FILE__, __LINE__}

static VkShaderModule module_of(const void* words, size_t bytes) {
  return MAKE(ShaderModule, SHADER_MODULE, .codeSize = bytes, .pCode = words);
}

// glslangValidator compiles it, with any GLSL_FLAGS, into the folder that SHADER_CACHE names. Gives the size in bytes.
static size_t compile(Source source, const char* stage, u32** words) {
  char *text, *path, *command, *flags = getenv("GLSL_FLAGS") ?: "-g";
  asprintf(&text, "#version 460\n#extension GL_GOOGLE_cpp_style_line_directive : enable\n#line %d \"%s\"\n%s", source.line, source.file, source.text);
  uint64_t hash = 0;
  for (const char* at = text; *at; at++) hash = (hash ^ *at) * 0x100000001b3;
  for (const char* at = flags; *at; at++) hash = (hash ^ *at) * 0x100000001b3;
  asprintf(&path, "%s/%016lx.%s.spv", getenv("SHADER_CACHE") ?: ".", hash, stage);
  if (access(path, R_OK)) {
    setenv("SPIRV_FILE", path, 1);
    asprintf(&command, "glslangValidator --quiet --target-env vulkan1.1 %s --stdin -S %s -o \"$SPIRV_FILE.$$\" && mv \"$SPIRV_FILE.$$\" \"$SPIRV_FILE\"", flags, stage);
    FILE* compiler = popen(command, "w");
    fputs(text, compiler);
    if (pclose(compiler)) exit(puts("FAIL to compile a shader") > 0);
  }
  FILE* file = fopen(path, "rb");
  size_t bytes = fread(*words = malloc(1 << 22), 1, 1 << 22, file);
  fclose(file);
  return bytes;
}

static VkPipelineShaderStageCreateInfo stage_of(Source source, VkShaderStageFlagBits stage, const VkSpecializationInfo* constants) {
  u32* words;
  size_t bytes = compile(source, stage == VK_SHADER_STAGE_COMPUTE_BIT ? "comp" : stage == VK_SHADER_STAGE_VERTEX_BIT ? "vert" : "frag", &words);
  VkShaderModule module = module_of(words, bytes);
  free(words);
  return (VkPipelineShaderStageCreateInfo){VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO, NULL, 0, stage, module, "main", constants};
}

// A list of these is set 0, and ends with one that has no `count`. One with several elements has the same in each.
typedef struct {
  u32 count;
  VkDescriptorType type;
  VkDescriptorBufferInfo buffer;
  VkDescriptorImageInfo image;
  VkBufferView texels;
} Binding;

#define STORAGE(of) {1, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, {(of).handle, 0, VK_WHOLE_SIZE}}
#define UNIFORM(of) {1, VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, {(of).handle, 0, VK_WHOLE_SIZE}}
#define TEXTURE(of, sampler) {1, VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER, .image = {sampler, (of).view, VK_IMAGE_LAYOUT_GENERAL}}
#define VIEW(TYPE, of) {1, VK_DESCRIPTOR_TYPE_##TYPE, .image = {NULL, (of).view, VK_IMAGE_LAYOUT_GENERAL}}

// The last that were made.
static VkPipelineLayout layout;
static VkDescriptorSetLayout set_layout;
static VkDescriptorSet set;
static VkPipeline pipeline;

static void bind_set(VkPipelineBindPoint point, const Binding* bindings) {
  VkDescriptorSetLayoutBinding slots[16];
  VkDescriptorPoolSize sizes[17] = {{VK_DESCRIPTOR_TYPE_SAMPLER, 1}};
  u32 count = 0, dynamic_count = 0;
  for (const Binding* it = bindings; it->count; it++, count++) {
    u32 stages = it->type == VK_DESCRIPTOR_TYPE_INPUT_ATTACHMENT ? VK_SHADER_STAGE_FRAGMENT_BIT : VK_SHADER_STAGE_ALL;
    slots[count] = (VkDescriptorSetLayoutBinding){count, it->type, it->count, stages};
    sizes[count + 1] = (VkDescriptorPoolSize){it->type, it->count};
    dynamic_count += it->type == VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC || it->type == VK_DESCRIPTOR_TYPE_STORAGE_BUFFER_DYNAMIC;
  }
  set_layout = MAKE(DescriptorSetLayout, DESCRIPTOR_SET_LAYOUT, .bindingCount = count, slots);
  VkDescriptorPool pool = MAKE(DescriptorPool, DESCRIPTOR_POOL, .maxSets = 1, count + 1, sizes);
  CHECK(vkAllocateDescriptorSets(device, &(VkDescriptorSetAllocateInfo){VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, NULL, pool, 1, &set_layout}, &set));
  for (u32 at = 0; at < count; at++)
    for (u32 element = 0; element < bindings[at].count; element++) {
      const Binding* it = &bindings[at];
      VkWriteDescriptorSet write = {VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET, NULL, set, at, element, 1, it->type, &it->image, &it->buffer, &it->texels};
      vkUpdateDescriptorSets(device, 1, &write, 0, NULL);
    }
  layout = MAKE(PipelineLayout, PIPELINE_LAYOUT, .setLayoutCount = 1, &set_layout, 1, &(VkPushConstantRange){VK_SHADER_STAGE_ALL, 0, 128});
  vkCmdBindDescriptorSets(commands, point, layout, 0, 1, &set, dynamic_count, (u32[16]){0});
}

#define PUSH(type, ...) vkCmdPushConstants(commands, layout, VK_SHADER_STAGE_ALL, 0, sizeof((type[]){__VA_ARGS__}), (type[]){__VA_ARGS__})

static VkResult try_compute(VkPipelineShaderStageCreateInfo stage, const Binding* bindings) {
  bind_set(VK_PIPELINE_BIND_POINT_COMPUTE, bindings);
  VkComputePipelineCreateInfo info = {VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO, NULL, VK_PIPELINE_CREATE_DISPATCH_BASE_BIT, stage, layout};
  VkResult status = vkCreateComputePipelines(device, VK_NULL_HANDLE, 1, &info, NULL, &pipeline);
  if (status == VK_SUCCESS) vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, KEEP(vkDestroyPipeline, pipeline));
  return status;
}

// Binds a compute shader, with these bindings.
#define COMPUTE(source, ...) CHECK(try_compute(stage_of(source, VK_SHADER_STAGE_COMPUTE_BIT, NULL), (Binding[16]){__VA_ARGS__}))

// The subpass that is being recorded.
static struct {
  VkRenderPass handle;
  u32 subpass, colours, samples;
} pass;

static void set_viewport(float x, float y, float width, float height) {
  vkCmdSetViewport(commands, 0, 1, &(VkViewport){x, y, width, height, 0, 1});
}

// Each attachment is cleared, unless it `loads`: colours to opaque black, depths to 1 and stencils to 0.
static void begin_subpasses(const Image* images, u32 count, bool loads, VkRenderPassCreateInfo info, VkSubpassContents contents) {
  VkAttachmentDescription attachments[8];
  VkImageView views[8];
  VkClearValue clears[8];
  for (u32 i = 0; i < count; i++) {
    VkAttachmentLoadOp load = loads ? VK_ATTACHMENT_LOAD_OP_LOAD : VK_ATTACHMENT_LOAD_OP_CLEAR;
    attachments[i] = (VkAttachmentDescription){0, images[i].format, images[i].samples, load, VK_ATTACHMENT_STORE_OP_STORE, load,
                                               VK_ATTACHMENT_STORE_OP_STORE, VK_IMAGE_LAYOUT_GENERAL, VK_IMAGE_LAYOUT_GENERAL};
    views[i] = images[i].view;
    clears[i] = images[i].aspects == VK_IMAGE_ASPECT_COLOR_BIT ? (VkClearValue){{{0, 0, 0, 1}}} : (VkClearValue){{{1}}};
  }
  pass.handle = MAKE(RenderPass, RENDER_PASS, NULL, 0, count, attachments, info.subpassCount, info.pSubpasses, info.dependencyCount, info.pDependencies);
  pass.subpass = 0, pass.colours = info.pSubpasses->colorAttachmentCount, pass.samples = images->samples;
  VkRect2D area = {{0}, {images->width, images->height}};
  VkFramebuffer framebuffer = MAKE(Framebuffer, FRAMEBUFFER, NULL, 0, pass.handle, count, views, images->width, images->height, 1);
  set_viewport(0, 0, images->width, images->height);
  vkCmdSetScissor(commands, 0, 1, &area);
  vkCmdBeginRenderPass(commands, &(VkRenderPassBeginInfo){VK_STRUCTURE_TYPE_RENDER_PASS_BEGIN_INFO, NULL, pass.handle, framebuffer, area, count, clears}, contents);
}

typedef struct {
  Image colour, depth, resolve;
  bool loads;
  VkSubpassContents contents;
} Attachments;

#define BEGIN(...) begin_pass((Attachments){__VA_ARGS__})

static void begin_pass(Attachments all) {
  Image images[3], given[] = {all.colour, all.depth, all.resolve};
  VkAttachmentReference places[3];
  u32 count = 0;
  for (u32 i = 0; i < 3; i++) {
    places[i] = (VkAttachmentReference){given[i].handle ? count : VK_ATTACHMENT_UNUSED, VK_IMAGE_LAYOUT_GENERAL};
    if (given[i].handle) images[count++] = given[i];
  }
  VkSubpassDescription subpass = {.colorAttachmentCount = !!all.colour.handle, &places[0], &places[2], &places[1]};
  begin_subpasses(images, count, all.loads, (VkRenderPassCreateInfo){.subpassCount = 1, &subpass}, all.contents);
}

static void end_pass(void) {
  vkCmdEndRenderPass(commands);
  barrier();
}

typedef struct {
  Source vertex, fragment;
  Binding bindings[16];
  // Each list ends with an empty one.
  VkVertexInputBindingDescription buffers[3];
  VkVertexInputAttributeDescription attributes[16];
  VkPipelineInputAssemblyStateCreateInfo assembly;
  VkPipelineRasterizationStateCreateInfo raster;
  VkPipelineMultisampleStateCreateInfo multisample;
  VkPipelineDepthStencilStateCreateInfo tests;
  VkPipelineColorBlendAttachmentState blend;
  // It is dynamic, as the viewport and the scissor are.
  VkDynamicState also_dynamic;
} Drawing;

// Binds a graphics pipeline for the subpass.
#define GRAPHICS(...) \
  bind_graphics((Drawing){.assembly.topology = VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST, .raster.lineWidth = 1, .blend.colorWriteMask = 15, __VA_ARGS__})
#define DEPTH_TEST(OP) .tests.depthTestEnable = true, .tests.depthWriteEnable = true, .tests.depthCompareOp = VK_COMPARE_OP_##OP
#define BLEND(SOURCE, DESTINATION)                                                                          \
  .blend = {true, VK_BLEND_FACTOR_##SOURCE, VK_BLEND_FACTOR_##DESTINATION, VK_BLEND_OP_ADD, VK_BLEND_FACTOR_ONE, \
            VK_BLEND_FACTOR_ZERO, VK_BLEND_OP_ADD, 15}

static void bind_graphics(Drawing it) {
  bind_set(VK_PIPELINE_BIND_POINT_GRAPHICS, it.bindings);
  VkPipelineShaderStageCreateInfo stages[2] = {stage_of(it.vertex, VK_SHADER_STAGE_VERTEX_BIT, NULL)};
  if (it.fragment.text) stages[1] = stage_of(it.fragment, VK_SHADER_STAGE_FRAGMENT_BIT, NULL);
  VkPipelineVertexInputStateCreateInfo input = {VK_STRUCTURE_TYPE_PIPELINE_VERTEX_INPUT_STATE_CREATE_INFO,
                                                .pVertexBindingDescriptions = it.buffers, .pVertexAttributeDescriptions = it.attributes};
  while (it.buffers[input.vertexBindingDescriptionCount].stride) input.vertexBindingDescriptionCount++;
  while (it.attributes[input.vertexAttributeDescriptionCount].format) input.vertexAttributeDescriptionCount++;
  it.assembly.sType = VK_STRUCTURE_TYPE_PIPELINE_INPUT_ASSEMBLY_STATE_CREATE_INFO;
  it.raster.sType = VK_STRUCTURE_TYPE_PIPELINE_RASTERIZATION_STATE_CREATE_INFO;
  it.multisample.sType = VK_STRUCTURE_TYPE_PIPELINE_MULTISAMPLE_STATE_CREATE_INFO;
  it.tests.sType = VK_STRUCTURE_TYPE_PIPELINE_DEPTH_STENCIL_STATE_CREATE_INFO;
  it.multisample.rasterizationSamples = pass.samples;
  VkPipelineViewportStateCreateInfo viewport = {VK_STRUCTURE_TYPE_PIPELINE_VIEWPORT_STATE_CREATE_INFO, .viewportCount = 1, .scissorCount = 1};
  VkPipelineColorBlendAttachmentState blends[] = {it.blend, it.blend, it.blend};
  VkPipelineColorBlendStateCreateInfo blend = {VK_STRUCTURE_TYPE_PIPELINE_COLOR_BLEND_STATE_CREATE_INFO, .attachmentCount = pass.colours,
                                               blends, {0.2, 0.4, 0.6, 0.8}};
  VkDynamicState states[] = {VK_DYNAMIC_STATE_VIEWPORT, VK_DYNAMIC_STATE_SCISSOR, it.also_dynamic};
  VkPipelineDynamicStateCreateInfo dynamic = {VK_STRUCTURE_TYPE_PIPELINE_DYNAMIC_STATE_CREATE_INFO, NULL, 0, 2 + !!it.also_dynamic, states};
  VkGraphicsPipelineCreateInfo info = {VK_STRUCTURE_TYPE_GRAPHICS_PIPELINE_CREATE_INFO, NULL, 0, 1 + !!it.fragment.text, stages, &input,
                                       &it.assembly, NULL, &viewport, &it.raster, &it.multisample, &it.tests, &blend, &dynamic,
                                       layout, pass.handle, pass.subpass};
  CHECK(vkCreateGraphicsPipelines(device, VK_NULL_HANDLE, 1, &info, NULL, &pipeline));
  vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_GRAPHICS, KEEP(vkDestroyPipeline, pipeline));
}

static void draw(u32 vertices) { vkCmdDraw(commands, vertices, 1, 0, 0); }

static void bind_vertices(u32 binding, Buffer buffer) {
  vkCmdBindVertexBuffers(commands, binding, 1, &buffer.handle, &(VkDeviceSize){0});
}

// Three vertices cover the viewport, at a depth of a half, with `uv` from 0 to 1.
static const Source SCREEN = GLSL(R"(
  layout(location = 0) out vec2 uv;
  void main() {
    uv = 2 * vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1);
    gl_Position = vec4(2 * uv - 1, 0.5, 1);
  })");
