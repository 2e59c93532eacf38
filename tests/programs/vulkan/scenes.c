// Pictures of four bytes a pixel, to compare with another driver's. Those of a case that starts with `exact` must be
// identical.
#include "case.h"

typedef struct {
  float position[4], colour[4];
} Vertex;

static const Source COLOURED = GLSL(R"(
  layout(location = 0) in vec4 position;
  layout(location = 1) in vec4 given;
  layout(location = 0) out vec4 colour;
  void main() { gl_Position = position, gl_PointSize = 1, colour = given; })");
static const Source PLAIN = GLSL(R"(
  layout(location = 0) in vec4 given;
  layout(location = 0) out vec4 colour;
  void main() { colour = given; })");

#define VERTICES                                      \
  .vertex = COLOURED, .buffers = {{0, sizeof(Vertex)}}, \
  .attributes = {{0, 0, VK_FORMAT_R32G32B32A32_SFLOAT}, {1, 0, VK_FORMAT_R32G32B32A32_SFLOAT, 16}}
#define SHAPES VERTICES, .fragment = PLAIN

// Binds triangles of up to that radius, whose corners are within `reach` of the middle. Their w is up to `most_w`.
static Vertex* bind_random(u32 triangles, float radius, float reach, float most_w) {
  Buffer buffer = new_buffer(3 * triangles * sizeof(Vertex), true);
  Vertex* vertex = (Vertex*)buffer.words;
  for (u32 i = 0; i < triangles; i++) {
    float size = between(0, radius), x = between(size - reach, reach - size), y = between(size - reach, reach - size);
    for (int corner = 0; corner < 3; corner++, vertex++) {
      float w = between(1, most_w);
      vertex->position[0] = w * (x + between(-size, size)), vertex->position[1] = w * (y + between(-size, size));
      vertex->position[2] = w * between(0, 1), vertex->position[3] = w;
      for (int channel = 0; channel < 4; channel++) vertex->colour[channel] = between(0, 1);
    }
  }
  bind_vertices(0, buffer);
  return (Vertex*)buffer.words;
}

static void keep_picture(Image image) { keep_result(texels_of(image, 4)); }

static void end_and_keep(Image image) {
  end_pass();
  keep_picture(image);
}

// Draws a fragment shader over a new picture.
#define SHOW(shader, ...)                                                       \
  do {                                                                          \
    Image fresh = IMAGE();                                                      \
    BEGIN(fresh);                                                               \
    GRAPHICS(.vertex = SCREEN, .fragment = shader, .bindings = {__VA_ARGS__}); \
    draw(3);                                                                    \
    end_and_keep(fresh);                                                        \
  } while (0)

// Each sample gets the sum of a number for each triangle that covers it.
static void keep_coverage(u32 samples, u32 triangles) {
  Source numbered = GLSL(R"(
    layout(location = 0) in vec4 position;
    layout(location = 0) flat out float number;
    void main() { gl_Position = position, number = 1 + gl_VertexIndex / 3; })");
  Source add = GLSL(R"(
    layout(location = 0) flat in float number;
    layout(location = 0) out vec4 sum;
    void main() { sum = vec4(number); })");
  Image sums = IMAGE(.format = VK_FORMAT_R32_SFLOAT, .width = 256, .height = 256, .samples = samples);
  BEGIN(sums);
  GRAPHICS(.vertex = numbered, .fragment = add, .buffers = {{0, sizeof(Vertex)}},
           .attributes = {{0, 0, VK_FORMAT_R32G32B32A32_SFLOAT}}, BLEND(ONE, ONE));
  draw(3 * triangles);
  end_pass();
  if (samples == 1) return keep_picture(sums);
  Source each = GLSL(R"(
    layout(local_size_x = 4) in;
    layout(binding = 0) uniform sampler2DMS sums;
    layout(binding = 1) buffer Out { float samples[]; };
    void main() {
      ivec3 at = ivec3(gl_WorkGroupID.xy, gl_LocalInvocationIndex);
      samples[(at.y * 256 + at.x) * textureSamples(sums) + at.z] = texelFetch(sums, at.xy, at.z).r;
    })");
  Buffer all = new_buffer(256 * 256 * 16, true);
  COMPUTE(each, TEXTURE(sums, SAMPLER(.magFilter = 0, .minFilter = 0, .mipmapMode = 0)), STORAGE(all));
  vkCmdDispatch(commands, 256, 256, 1);
  finish();
  keep_result(all);
}

CASE(exact_coverage_of_random_triangles) {
  for (u32 samples = 1; samples <= 4; samples *= 4) {
    bind_random(200, 1, 1, 1), keep_coverage(samples, 200);
    bind_random(4000, 0.02, 1, 1), keep_coverage(samples, 4000);
  }
}

CASE(exact_coverage_where_edges_pass_through_samples) {
  for (u32 samples = 1; samples <= 4; samples *= 4) {
    Vertex* vertices = bind_random(2000, 0.08, 1, 1);
    for (int i = 0; i < 12000; i++) vertices[i / 2].position[i % 2] = roundf(vertices[i / 2].position[i % 2] * 256 * samples) / 256 / samples;
    keep_coverage(samples, 2000);
  }
}

CASE(interpolation) {
  Source vertex = GLSL(R"(
    layout(location = 0) in vec4 position;
    layout(location = 1) in vec4 given;
    layout(location = 0) out float with_perspective;
    layout(location = 0, component = 1) out float beside;
    layout(location = 1) noperspective out float without;
    layout(location = 2) flat out uint first;
    void main() { gl_Position = position, with_perspective = given.r, beside = given.a, without = given.g, first = uint(255 * given.b); })");
  Source fragment = GLSL(R"(
    layout(location = 0) in float with_perspective;
    layout(location = 0, component = 1) in float beside;
    layout(location = 1) noperspective in float without;
    layout(location = 2) flat in uint first;
    layout(location = 0) out vec4 colour;
    void main() { colour = vec4(with_perspective, without, first / 255.0, gl_FrontFacing ? beside * gl_FragCoord.w : gl_FragCoord.z); })");
  Image picture = IMAGE();
  BEGIN(picture);
  GRAPHICS(VERTICES, .vertex = vertex, .fragment = fragment);
  bind_random(40, 0.9, 1, 8), draw(120);
  end_and_keep(picture);
}

CASE(indices_and_instances) {
  Source vertex = GLSL(R"(
    layout(location = 0) in vec2 corner;
    layout(location = 1) in vec4 packed_colour;
    layout(location = 2) in vec2 place;
    layout(location = 3) in ivec2 tint;
    layout(location = 4) in vec4 blue_first;
    layout(location = 0) out vec4 colour;
    void main() {
      gl_Position = vec4(0.2 * corner + 1.6 * place - 0.8, 0, 1);
      colour = (packed_colour + blue_first) / 4 + vec4((tint + 128) / 512.0, (gl_VertexIndex - gl_BaseVertex) / 32.0, (gl_InstanceIndex - gl_BaseInstance) / 16.0);
    })");
  uint16_t halves[] = {9, 0, 1, 2, 3, 4, 0xffff, 5, 6, 7, 2};
  u32 words[] = {9, 0, 1, 2, 3, 4, 0xffffffff, 5, 6, 7, 2};
  Image picture = IMAGE();
  BEGIN(picture);
  bind_vertices(0, random_words(64)), bind_vertices(1, random_words(64));
  for (u32 is_fan = 0; is_fan < 2; is_fan++) {
    GRAPHICS(.vertex = vertex, .fragment = PLAIN, .buffers = {{0, 8}, {1, 12, VK_VERTEX_INPUT_RATE_INSTANCE}},
             .attributes = {{0, 0, VK_FORMAT_R16G16_SNORM}, {1, 0, VK_FORMAT_A2B10G10R10_UNORM_PACK32, 4}, {2, 1, VK_FORMAT_R16G16_UNORM},
                            {3, 1, VK_FORMAT_R8G8_SINT, 6}, {4, 1, VK_FORMAT_B8G8R8A8_UNORM, 8}},
             .assembly = {.topology = VK_PRIMITIVE_TOPOLOGY_TRIANGLE_STRIP + is_fan, .primitiveRestartEnable = true});
    vkCmdBindIndexBuffer(commands, (is_fan ? mapped(sizeof words, words) : mapped(sizeof halves, halves)).handle, 0, is_fan);
    vkCmdDrawIndexed(commands, 10, 8, 1, 3 + is_fan, 1 + 8 * is_fan);
  }
  end_and_keep(picture);
}

CASE(clipping_and_culling) {
  Image picture = IMAGE(.width = 256, .height = 256);
  BEGIN(picture);
  for (u32 i = 0; i < 4; i++) {
    GRAPHICS(SHAPES, .raster.cullMode = 1 + i % 2, .raster.frontFace = i / 2, .raster.depthClampEnable = i == 3);
    // The second viewport is upside down.
    i == 1 ? set_viewport(128, 128, 128, -128) : set_viewport(i % 2 * 128, i / 2 * 128, 128, 128);
    Vertex* vertices = bind_random(16, 2, 2.5, 4);
    for (int corner = 0; corner < 48; corner++) vertices[corner].position[2] = 2 * vertices[corner].position[2] - 1;
    // This one is behind the eye.
    if (i < 3) vertices[1].position[2] = vertices[1].position[3] = -1;
    vkCmdSetScissor(commands, 0, 1, &(VkRect2D){{i % 2 * 128 + 3, i / 2 * 128 + 5}, {120, 121}});
    draw(48);
  }
  end_and_keep(picture);
}

// Mesa's lines are Vulkan's strict ones only with several samples, and it takes their colours half a pixel off. So these
// are long, and `api.c` holds others to the specification's formulas.
CASE(lines) {
  Image samples = IMAGE(.width = 256, .height = 256, .samples = 4), picture = IMAGE(.width = 256, .height = 256);
  BEGIN(samples, .resolve = picture);
  for (u32 i = 0; i < 3; i++) {
    GRAPHICS(SHAPES, .assembly.topology = VK_PRIMITIVE_TOPOLOGY_LINE_LIST + i, .raster.polygonMode = VK_POLYGON_MODE_LINE,
             .also_dynamic = VK_DYNAMIC_STATE_LINE_WIDTH);
    vkCmdSetLineWidth(commands, 5 - 2 * i);
    Vertex* vertices = bind_random(6, 1, 1, 1);
    for (int corner = 0; corner < 18; corner++) {
      float angle = 2.1 * corner + between(0, 1.2);
      vertices[corner].position[0] = 0.95 * cosf(angle), vertices[corner].position[1] = 0.95 * sinf(angle);
    }
    draw(18);
  }
  end_and_keep(picture);
}

CASE(points) {
  Source vertex = GLSL(R"(
    layout(location = 0) in vec4 position;
    layout(location = 1) in vec4 given;
    layout(location = 0) out vec4 colour;
    void main() { gl_Position = position, gl_PointSize = 1 + floor(12 * given.a), colour = given; })");
  Source fragment = GLSL(R"(
    layout(location = 0) in vec4 given;
    layout(location = 0) out vec4 colour;
    void main() { colour = vec4(gl_PointCoord, given.ba); })");
  Image picture = IMAGE();
  BEGIN(picture);
  GRAPHICS(VERTICES, .vertex = vertex, .fragment = fragment, .assembly.topology = VK_PRIMITIVE_TOPOLOGY_POINT_LIST);
  bind_random(30, 0.5, 0.9, 3), draw(90);
  end_and_keep(picture);
}

CASE(early_and_late_depth) {
  Source late = GLSL(R"(
    layout(location = 0) in vec4 given;
    layout(location = 0) out vec4 colour;
    void main() {
      if (int(gl_FragCoord.x) / 4 % 3 == 0) discard;
      colour = given, gl_FragDepth = given.g;
    })");
  Source holes = GLSL(R"(
    layout(location = 0) in vec4 given;
    layout(location = 0) out vec4 colour;
    void main() {
      colour = given;
      if (int(gl_FragCoord.y) % 5 == 0) discard;
    })");
  Source shown = GLSL(R"(
    layout(binding = 0) uniform sampler2D depths;
    layout(location = 0) in vec2 uv;
    layout(location = 0) out vec4 colour;
    void main() { colour = vec4(texture(depths, uv).r); })");
  VkFormat formats[] = {VK_FORMAT_D16_UNORM, VK_FORMAT_X8_D24_UNORM_PACK32, VK_FORMAT_D32_SFLOAT};
  for (u32 i = 0; i < COUNT(formats); i++) {
    Image picture = IMAGE(), depth = IMAGE(.format = formats[i]);
    BEGIN(picture, depth);
    GRAPHICS(VERTICES, .fragment = holes, DEPTH_TEST(LESS)), bind_random(10, 1, 1, 3), draw(30);
    GRAPHICS(VERTICES, .fragment = late, DEPTH_TEST(LESS)), bind_random(10, 1, 1, 3), draw(30);
    GRAPHICS(SHAPES, DEPTH_TEST(LESS_OR_EQUAL)), bind_random(10, 1, 1, 3), draw(30);
    // The same triangles win against themselves only through the bias.
    GRAPHICS(SHAPES, DEPTH_TEST(LESS), BLEND(DST_COLOR, ZERO), .raster.depthBiasEnable = true, .raster.depthBiasConstantFactor = -8,
             .raster.depthBiasSlopeFactor = -2, .raster.depthBiasClamp = -0.02);
    draw(15);
    GRAPHICS(SHAPES, DEPTH_TEST(GREATER), .tests.depthWriteEnable = false), bind_random(3, 1, 1, 3), draw(9);
    end_and_keep(picture);
    SHOW(shown, TEXTURE(depth, SAMPLER(.magFilter = 0, .minFilter = 0, .mipmapMode = 0)));
  }
}

CASE(stencil) {
  VkFormat formats[] = {VK_FORMAT_D24_UNORM_S8_UINT, VK_FORMAT_D32_SFLOAT_S8_UINT};
  for (u32 i = 0; i < COUNT(formats); i++) {
    Image picture = IMAGE(), both = IMAGE(.format = formats[i]);
    BEGIN(picture, both);
    for (u32 op = 0; op < 8; op++) {
      VkStencilOpState front = {op, (op + 3) % 8, (op + 5) % 8, 7 - op, 0x7f, 0xfb}, back = {(op + 1) % 8, op, (op + 6) % 8, op, 0xf3, 0xff};
      GRAPHICS(SHAPES, DEPTH_TEST(LESS), .tests.stencilTestEnable = true, .tests.front = front, .tests.back = back,
               .also_dynamic = VK_DYNAMIC_STATE_STENCIL_REFERENCE);
      vkCmdSetStencilReference(commands, VK_STENCIL_FACE_FRONT_BIT, 20 * op);
      vkCmdSetStencilReference(commands, VK_STENCIL_FACE_BACK_BIT, 2);
      bind_random(8, 1, 1, 1), draw(24);
    }
    end_and_keep(picture);
    keep_result(texels_of(both, 1));
  }
}

CASE(blending) {
  Source two = GLSL(R"(
    layout(location = 0) in vec2 uv;
    layout(location = 0, index = 0) out vec4 first;
    layout(location = 0, index = 1) out vec4 second;
    void main() { first = vec4(uv, 0.7, 1 - uv.x * uv.y), second = vec4(1 - uv.yx, 0.1, uv.x); })");
  VkFormat formats[] = {VK_FORMAT_R8G8B8A8_UNORM, VK_FORMAT_B8G8R8A8_SRGB};
  for (u32 i = 0; i < COUNT(formats); i++) {
    Image picture = with_noise(IMAGE(.format = formats[i]));
    BEGIN(picture, .loads = true);
    for (u32 factor = 0; factor <= VK_BLEND_FACTOR_ONE_MINUS_SRC1_ALPHA; factor++) {
      u32 other = (7 * factor + 3) % 14;
      GRAPHICS(.vertex = SCREEN, .fragment = two,
               .blend = {true, factor, other, factor % 7 % 5, other, factor == 14 ? 1 : factor, factor % 5, factor % 6 ? 15 : 9});
      set_viewport(factor % 5 * 25, factor / 5 * 32, 25, 32);
      draw(3);
    }
    end_and_keep(picture);
  }
}

CASE(four_samples) {
  Source per_sample = GLSL(R"(
    layout(location = 0) sample in vec4 given;
    layout(location = 0) out vec4 colour;
    void main() { colour = vec4(given.r, gl_SamplePosition.x * gl_SamplePosition.y, gl_SampleID / 3.0, interpolateAtOffset(given, vec2(0.25, -0.125)).a); })");
  Source masked = GLSL(R"(
    layout(location = 0) in vec4 given;
    layout(location = 0) out vec4 colour;
    void main() { colour = vec4(given.rg, gl_SampleMaskIn[0] / 15.0, 1), gl_SampleMask[0] = int(gl_FragCoord.x) / 8; })");
  Source centroid = GLSL(R"(
    layout(location = 0) centroid in vec4 given;
    layout(location = 0) out vec4 colour;
    void main() { colour = vec4(all(greaterThanEqual(given, vec4(-0.001))) && all(lessThanEqual(given, vec4(1.001)))); })");
  Image samples = IMAGE(.samples = 4), depth = IMAGE(.format = VK_FORMAT_D32_SFLOAT, .samples = 4), picture = IMAGE(), again = IMAGE();
  BEGIN(samples, depth, picture);
  GRAPHICS(SHAPES, DEPTH_TEST(LESS)), bind_random(12, 1, 1, 3), draw(36);
  GRAPHICS(VERTICES, .fragment = per_sample, DEPTH_TEST(LESS)), bind_random(8, 1, 1, 3), draw(24);
  GRAPHICS(VERTICES, .fragment = masked, .multisample.pSampleMask = &(u32){0xb}), bind_random(4, 1, 1, 3), draw(12);
  GRAPHICS(VERTICES, .fragment = centroid), bind_random(40, 0.06, 1, 1), draw(120);
  end_and_keep(picture);
  VkImageSubresourceLayers layer = first_level(picture).imageSubresource;
  AS(FROM, samples, 0) AS(TO, again, 0)
    vkCmdResolveImage(commands, samples.handle, FROM, again.handle, TO, 1, &(VkImageResolve){layer, {0}, layer, {0}, {128, 128, 1}});
  keep_picture(again);
}

CASE(derivatives_and_helper_lanes) {
  Source fragment = GLSL(R"(
    #extension GL_EXT_demote_to_helper_invocation : enable
    layout(location = 0) in vec4 given;
    layout(location = 0) out vec4 colour;
    layout(binding = 0) buffer Counts { uint counts[]; };
    void main() {
      if (int(gl_FragCoord.x + gl_FragCoord.y) % 7 == 0) demote;
      atomicAdd(counts[int(gl_FragCoord.y) * 128 + int(gl_FragCoord.x)], 20);
      colour = 0.5 + 8 * vec4(dFdxFine(given.r * given.g), dFdyFine(given.b * given.b), fwidthFine(given.a), dFdx(gl_FragCoord.x) / 64);
    })");
  Image picture = IMAGE();
  Buffer counts = mapped(128 * 128 * 4, NULL);
  BEGIN(picture);
  GRAPHICS(VERTICES, .fragment = fragment, .bindings = {STORAGE(counts)});
  bind_random(200, 0.3, 1, 1), draw(600);
  end_and_keep(picture);
  keep_result(counts);
}

// WGSL promises this of `discard`, and Vulkan allows it.
CASE(derivatives_after_discard) {
  Source sources[] = {GLSL(R"(
    layout(location = 0) in vec2 uv;
    layout(location = 0) out vec4 colour;
    void drop() { discard; }
    void cut(int number) { if (number % 3 == 0) drop(); }
    void main() {
      ivec2 at = ivec2(gl_FragCoord.xy);
      cut(at.x + at.y);
      vec2 moved = uv;
      if (at.x % 4 == 2) {
        if (at.y % 5 > 0 && at.x < 100) moved += 0.002;
        else discard;
      }
      switch (at.x % 8) { case 5: discard; }
      colour = 40 * vec4(dFdxFine(moved * moved.yx), dFdyFine(moved * moved));
    })"), GLSL(R"(
    layout(location = 0) in vec2 uv;
    layout(location = 0) out vec4 colour;
    void main() {
      ivec2 at = ivec2(gl_FragCoord.xy);
      colour = vec4(0, 0, 0, 1);
      for (int step = 1; step < 4; step++) {
        colour.rg += 20 * fwidthFine(uv * uv.yx);
        if ((at.x + at.y * step) % 7 == 0) discard;
      }
    })")};
  for (u32 i = 0; i < COUNT(sources); i++) SHOW(sources[i]);
}

// Waves of several lengths, so that each level differs from the next.
static Image waves(u32 side, u32 levels) {
  Buffer texels = new_buffer(4 * side * side, true);
  for (u32 i = 0; i < side * side; i++) {
    float x = 2 * M_PI * (i % side) / side, y = 2 * M_PI * (i / side) / side, shades[] = {sinf(x), sinf(2 * y), sinf(4 * x) * sinf(4 * y)};
    texels.words[i] = 0xff000000;
    for (int channel = 0; channel < 3; channel++) texels.words[i] |= (u32)(128 + 127 * shades[channel]) << 8 * channel;
  }
  return filled(IMAGE(.width = side, .height = side, .levels = levels), texels);
}

CASE(trilinear_filtering) {
  Source floor = GLSL(R"(
    layout(binding = 0) uniform sampler2D tiles;
    layout(location = 0) in vec2 uv;
    layout(location = 0) out vec4 colour;
    void main() { colour = texture(tiles, vec2(uv.x - 0.5, 1) / (uv.y + 0.35)); })");
  Source chosen = GLSL(R"(
    layout(binding = 0) uniform sampler2D tiles;
    layout(location = 0) in vec2 uv;
    layout(location = 0) out vec4 colour;
    void main() {
      if (uv.y < 0.25) colour = textureLod(tiles, 2 * uv, 6 * uv.x);
      else if (uv.y < 0.5) colour = textureGrad(tiles, 2 * uv, vec2(uv.x / 4, 0), vec2(0, uv.x / 8));
      else if (uv.y < 0.75) colour = texture(tiles, 2 * uv, 4 * uv.x);
      else colour = vec4(textureQueryLod(tiles, 16 * uv) / 8, textureQueryLevels(tiles) / 8.0, textureSize(tiles, 2).x / 64.0);
    })");
  Image tiles = waves(128, 8);
  SHOW(floor, TEXTURE(tiles, SAMPLER()));
  SHOW(chosen, TEXTURE(tiles, SAMPLER()));
  SHOW(chosen, TEXTURE(tiles, SAMPLER(.mipLodBias = 0.5, .minLod = 1.25, .maxLod = 4.5)));
}

// Each driver has its own filter, so the texture varies only across the long axis, where all must leave it sharp.
CASE(anisotropic_filtering) {
  Source squeezed = GLSL(R"(
    layout(binding = 0) uniform sampler2D tiles;
    layout(location = 0) in vec2 uv;
    layout(location = 0) out vec4 colour;
    void main() { colour = texture(tiles, uv * vec2(1, 16)).rrrr; })");
  Image tiles = waves(128, 8);
  SHOW(squeezed, TEXTURE(tiles, SAMPLER(.anisotropyEnable = true, .maxAnisotropy = 16)));
}

CASE(kinds_of_texture) {
  Source edges = GLSL(R"(
    layout(binding = 0) uniform sampler2D noise;
    layout(location = 0) in vec2 uv;
    layout(location = 0) out vec4 colour;
    void main() { colour = uv.y < 0.5 ? textureLod(noise, 4 * uv - 1, 0) : textureLodOffset(noise, 4 * uv - 2, 0, ivec2(-2, 3)); })");
  Image noise = with_noise(IMAGE(.width = 5, .height = 4)), swizzled = noise;
  swizzled.swizzle = (VkComponentMapping){VK_COMPONENT_SWIZZLE_A, VK_COMPONENT_SWIZZLE_ONE, VK_COMPONENT_SWIZZLE_R};
  swizzled.view = view_of(swizzled, (VkImageSubresourceRange){noise.aspects, 0, 1, 0, 1});
  SHOW(edges, TEXTURE(swizzled, SAMPLER(.addressModeU = VK_SAMPLER_ADDRESS_MODE_MIRRORED_REPEAT, .magFilter = VK_FILTER_NEAREST)));
  SHOW(edges, TEXTURE(noise, SAMPLER(.addressModeU = VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_BORDER, .addressModeV = VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE,
                                     .borderColor = VK_BORDER_COLOR_FLOAT_OPAQUE_WHITE)));

  Source shapes = GLSL(R"(
    layout(binding = 0) uniform sampler1D line;
    layout(binding = 1) uniform sampler2DArray layers;
    layout(binding = 2) uniform sampler3D volume;
    layout(binding = 3) uniform samplerCubeArray cubes;
    layout(binding = 4) uniform sampler2DShadow shadow;
    layout(binding = 5) uniform texture2D apart[2];
    layout(binding = 6) uniform sampler how;
    layout(binding = 7) uniform samplerBuffer texels;
    layout(location = 0) in vec2 uv;
    layout(location = 0) out vec4 colour;
    void main() {
      vec2 at = fract(uv * vec2(2, 4)), angles = at * vec2(6.28, 3.14);
      switch (int(uv.x * 2) + 2 * int(uv.y * 4)) {
        case 0: colour = textureLod(line, at.x + at.y, 0); break;
        case 1: colour = textureLod(layers, vec3(at, 4 * at.x - 1), 0); break;
        case 2: colour = textureLod(volume, vec3(at, at.x * at.y), 0); break;
        case 3: colour = textureLod(cubes, vec4(sin(angles.y) * vec2(cos(angles.x), sin(angles.x)), cos(angles.y), 1), 0); break;
        case 4: colour = vec4(textureLod(shadow, vec3(at, 0.5), 0), textureGather(shadow, at, 0.3).xyz); break;
        case 5: colour = textureGatherOffset(sampler2D(apart[1], how), at + 0.003, ivec2(1, -1), 2); break;
        case 6: colour = textureProjLod(sampler2D(apart[0], how), vec3(at, 0.5 + at.x), 0); break;
        default: colour = at.x < 0.5 ? texelFetch(texels, int(at.y * textureSize(texels))) : texelFetch(layers, ivec3(4 * at, 1), 0);
      }
    })");
  Image layers = with_noise(IMAGE(.width = 4, .height = 4, .layers = 5, .type = VK_IMAGE_VIEW_TYPE_2D_ARRAY));
  layers.view = view_of(layers, (VkImageSubresourceRange){layers.aspects, 0, 1, 1, 3});
  VkSampler sampler = SAMPLER();
  VkBufferView texels = MAKE(BufferView, BUFFER_VIEW, NULL, 0, random_words(80).handle, VK_FORMAT_R16G16_UNORM, 256, VK_WHOLE_SIZE);
  Image line = with_noise(IMAGE(.width = 7, .height = 1, .type = VK_IMAGE_VIEW_TYPE_1D));
  Image volume = with_noise(IMAGE(.width = 3, .height = 4, .depth = 5, .type = VK_IMAGE_VIEW_TYPE_3D));
  Image cubes = with_noise(IMAGE(.width = 4, .height = 4, .layers = 12, .type = VK_IMAGE_VIEW_TYPE_CUBE_ARRAY));
  Image shadow = with_noise(IMAGE(.width = 8, .height = 8, .format = VK_FORMAT_D16_UNORM));
  SHOW(shapes, TEXTURE(line, sampler), TEXTURE(layers, sampler), TEXTURE(volume, sampler), TEXTURE(cubes, sampler),
       TEXTURE(shadow, SAMPLER(.compareEnable = true, .compareOp = VK_COMPARE_OP_GREATER)),
       {2, VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE, .image = {NULL, noise.view, VK_IMAGE_LAYOUT_GENERAL}},
       {1, VK_DESCRIPTOR_TYPE_SAMPLER, .image = {sampler}}, {1, VK_DESCRIPTOR_TYPE_UNIFORM_TEXEL_BUFFER, .texels = texels});
}

CASE(colour_formats) {
  Source ramp = GLSL(R"(
    layout(location = 0) in vec2 uv;
    layout(location = 0) out vec4 colour;
    void main() { colour = vec4(floor(uv * 4) / 3, int(uv.x * 8) % 2, int(uv.y * 8) % 2); })");
  Source shown = GLSL(R"(
    layout(binding = 0) uniform sampler2D drawn;
    layout(location = 0) in vec2 uv;
    layout(location = 0) out vec4 colour;
    void main() { colour = texture(drawn, uv); })");
  VkFormat formats[] = {VK_FORMAT_R8_UNORM, VK_FORMAT_R8G8_SNORM, VK_FORMAT_R8G8B8A8_SRGB, VK_FORMAT_B8G8R8A8_UNORM,
                        VK_FORMAT_R5G6B5_UNORM_PACK16, VK_FORMAT_A1R5G5B5_UNORM_PACK16, VK_FORMAT_A2B10G10R10_UNORM_PACK32,
                        VK_FORMAT_B10G11R11_UFLOAT_PACK32, VK_FORMAT_R16_UNORM, VK_FORMAT_R16G16_SFLOAT,
                        VK_FORMAT_R16G16B16A16_SFLOAT, VK_FORMAT_R32G32_SFLOAT, VK_FORMAT_R32G32B32A32_SFLOAT};
  for (u32 i = 0; i < COUNT(formats); i++) {
    Image drawn = IMAGE(.format = formats[i], .width = 16, .height = 16);
    BEGIN(drawn), GRAPHICS(.vertex = SCREEN, .fragment = ramp), draw(3), end_pass();
    SHOW(shown, TEXTURE(drawn, SAMPLER()));
  }
}

CASE(subpasses) {
  Source several = GLSL(R"(
    layout(location = 0) in vec4 given;
    layout(location = 0) out vec4 colour;
    layout(location = 1) out uvec2 numbers;
    void main() { colour = given, numbers = uvec2(gl_FragCoord.xy) * 300; })");
  Source combined = GLSL(R"(
    layout(binding = 0, input_attachment_index = 0) uniform subpassInput colours;
    layout(binding = 1, input_attachment_index = 1) uniform usubpassInput numbers;
    layout(binding = 2, input_attachment_index = 2) uniform subpassInput depths;
    layout(location = 0) in vec2 uv;
    layout(location = 0) out vec4 colour;
    void main() { colour = vec4(subpassLoad(colours).r * uv.x, subpassLoad(numbers).xy / 65536.0, subpassLoad(depths).r); })");
  Image images[] = {IMAGE(), IMAGE(.format = VK_FORMAT_R16G16_UINT), IMAGE(.format = VK_FORMAT_D32_SFLOAT), IMAGE()};
  VkAttachmentReference places[4];
  for (u32 i = 0; i < 4; i++) places[i] = (VkAttachmentReference){i, VK_IMAGE_LAYOUT_GENERAL};
  VkSubpassDescription steps[] = {{.colorAttachmentCount = 2, places, NULL, &places[2]}, {.inputAttachmentCount = 3, places, 1, &places[3]}};
  VkSubpassDependency order = {0, 1, VK_PIPELINE_STAGE_ALL_GRAPHICS_BIT, VK_PIPELINE_STAGE_ALL_GRAPHICS_BIT, VK_ACCESS_MEMORY_WRITE_BIT,
                               VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT};
  begin_subpasses(images, 4, false, (VkRenderPassCreateInfo){.subpassCount = 2, steps, 1, &order}, VK_SUBPASS_CONTENTS_INLINE);
  GRAPHICS(VERTICES, .fragment = several, DEPTH_TEST(LESS)), bind_random(20, 1, 1, 2), draw(60);
  vkCmdClearAttachments(commands, 1, &(VkClearAttachment){VK_IMAGE_ASPECT_DEPTH_BIT, 0, {{{0.25}}}}, 1, &(VkClearRect){{{9, 7}, {30, 20}}, 0, 1});
  vkCmdNextSubpass(commands, VK_SUBPASS_CONTENTS_INLINE);
  pass.subpass = pass.colours = 1;
  GRAPHICS(.vertex = SCREEN, .fragment = combined,
           .bindings = {VIEW(INPUT_ATTACHMENT, images[0]), VIEW(INPUT_ATTACHMENT, images[1]), VIEW(INPUT_ATTACHMENT, images[2])});
  draw(3);
  end_and_keep(images[3]);
}

CASE(compute_feeds_indirect_draws) {
  Source prepare = GLSL(R"(
    layout(local_size_x = 8, local_size_y = 8) in;
    layout(binding = 0, rgba8) uniform image2D picture;
    layout(binding = 1) buffer Draws { uvec4 draws[]; };
    void main() {
      ivec2 at = ivec2(gl_GlobalInvocationID);
      imageStore(picture, at, vec4(vec2(at) / imageSize(picture), imageLoad(picture, at).bb));
      if (at.y == 0 && at.x < 8) draws[at.x] = uvec4(3 + at.x % 2 * 3, at.x == 3 ? 0 : 1, 6 * at.x, 0);
    })");
  Source numbered = GLSL(R"(
    layout(location = 0) in vec4 position;
    layout(location = 1) in vec4 given;
    layout(location = 0) out vec4 colour;
    void main() { gl_Position = position, colour = vec4(given.rg, gl_DrawID / 8.0, 1); })");
  Image picture = with_noise(IMAGE());
  Buffer draws = new_buffer(128, false), arguments = mapped(36, (u32[]){16, 16, 1, 2, 3, 1, 0, 48, 0});
  COMPUTE(prepare, VIEW(STORAGE_IMAGE, picture), STORAGE(draws));
  vkCmdDispatchIndirect(commands, arguments.handle, 0);
  barrier_between(VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_PIPELINE_STAGE_DRAW_INDIRECT_BIT | VK_PIPELINE_STAGE_COLOR_ATTACHMENT_OUTPUT_BIT);
  BEGIN(picture, .loads = true);
  GRAPHICS(SHAPES, .vertex = numbered), bind_random(20, 0.7, 1, 1);
  vkCmdDrawIndirect(commands, draws.handle, 0, 4, 16);
  EXTENSION(vkCmdDrawIndirectCountKHR)(commands, draws.handle, 64, arguments.handle, 12, 4, 16);
  vkCmdBindIndexBuffer(commands, mapped(12, (u32[]){4, 2, 9}).handle, 0, VK_INDEX_TYPE_UINT32);
  vkCmdDrawIndexedIndirect(commands, arguments.handle, 16, 1, 20);
  end_and_keep(picture);
}

CASE(copies_and_blits) {
  Image picture = IMAGE(), tiles = waves(64, 3), volume = with_noise(IMAGE(.width = 16, .height = 16, .depth = 4, .type = VK_IMAGE_VIEW_TYPE_3D));
  Image floats = IMAGE(.format = VK_FORMAT_R16G16B16A16_SFLOAT, .width = 16, .height = 16);
  VkImageSubresourceLayers first = {picture.aspects, 0, 0, 1}, third = {picture.aspects, 2, 0, 1};
  VkImageBlit small = {third, {{0}, {16, 16, 1}}, first, {{0}, {16, 16, 1}}}, flipped = {first, {{16, 2}, {0, 14, 1}}, first, {{0, 60}, {70, 0, 1}}};
  VkImageBlit thirds = {first, {{0}, {63, 63, 1}}, first, {{80, 5}, {101, 26, 1}}};
  AS(TO, picture, 0)
    vkCmdClearColorImage(commands, picture.handle, TO, &(VkClearColorValue){{0.2, 0.4, 0.6, 0.8}}, 1, &(VkImageSubresourceRange){picture.aspects, 0, 1, 0, 1});
  AS(FROM, tiles, 2) AS(TO, floats, 0) vkCmdBlitImage(commands, tiles.handle, FROM, floats.handle, TO, 1, &small, VK_FILTER_NEAREST);
  AS(FROM, floats, 0) AS(TO, picture, 0) vkCmdBlitImage(commands, floats.handle, FROM, picture.handle, TO, 1, &flipped, VK_FILTER_LINEAR);
  AS(FROM, tiles, 0) AS(TO, picture, 0) vkCmdBlitImage(commands, tiles.handle, FROM, picture.handle, TO, 1, &thirds, VK_FILTER_NEAREST);
  AS(FROM, volume, 0) AS(TO, picture, 0)
    vkCmdCopyImage(commands, volume.handle, FROM, picture.handle, TO, 1, &(VkImageCopy){first, {1, 2, 3}, first, {5, 70}, {15, 13, 1}});
  AS(TO, picture, 0)
    vkCmdCopyBufferToImage(commands, random_words(1000).handle, picture.handle, TO, 1, &(VkBufferImageCopy){12, 40, 0, first, {50, 80}, {33, 21, 1}});
  keep_picture(picture);
}
