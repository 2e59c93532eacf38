// Frames whose profiles theory can predict. Each has its draws in the order that its comment gives.
#include "case.h"

enum { SIDE = 256 };

static const Source WHITE = GLSL(R"(
  layout(location = 0) out vec4 colour;
  void main() { colour = vec4(gl_FragCoord.x); })");
static const Source AT_DEPTH = GLSL(R"(
  layout(push_constant) uniform Push { float depth; };
  void main() { gl_Position = vec4(4 * vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) - 1, depth, 1); })");

static Image target(VkFormat format) { return IMAGE(.format = format, .width = SIDE, .height = SIDE); }

// A triangle around each pixel's centre, and then one over them all.
CASE(one_pixel_triangles) {
  Source tiny = GLSL(R"(
    void main() {
      int pixel = gl_VertexIndex / 3, corner = gl_VertexIndex % 3;
      gl_Position = vec4((vec2(pixel % 64, pixel / 64) + 0.25 + 0.7 * vec2(corner & 1, corner >> 1)) / 32 - 1, 0, 1);
    })");
  BEGIN(IMAGE(.width = 64, .height = 64));
  GRAPHICS(.vertex = tiny, .fragment = WHITE), draw(3 * 64 * 64);
  GRAPHICS(.vertex = SCREEN, .fragment = WHITE), draw(3);
  end_pass(), finish();
}

// A texture at an eighth of its size: with only its first level, and then with its mipmaps.
CASE(minification) {
  Source textured = GLSL(R"(
    layout(binding = 0) uniform sampler2D noise;
    layout(location = 0) in vec2 uv;
    layout(location = 0) out vec4 colour;
    void main() { colour = texture(noise, uv); })");
  Image noise = with_noise(IMAGE(.width = 1024, .height = 1024, .levels = 4));
  BEGIN(IMAGE());
  for (u32 has_mipmaps = 0; has_mipmaps < 2; has_mipmaps++)
    GRAPHICS(.vertex = SCREEN, .fragment = textured, .bindings = {TEXTURE(noise, SAMPLER(.maxLod = 4 * has_mipmaps))}), draw(3);
  end_pass(), finish();
}

// A near layer, and then a hidden one, with a shader that leaves the depth alone. Then the hidden one with a shader
// that writes the depth, and the near one again over half the width.
CASE(hidden_fragments) {
  Source costly = GLSL(R"(
    layout(location = 0) out vec4 colour;
    void main() {
      colour = gl_FragCoord;
      for (int i = 0; i < 8; i++) colour = sin(colour);
    })");
  Source late = GLSL(R"(
    layout(location = 0) out vec4 colour;
    void main() { colour = gl_FragCoord, gl_FragDepth = gl_FragCoord.z; })");
  BEGIN(target(VK_FORMAT_R8G8B8A8_UNORM), target(VK_FORMAT_D32_SFLOAT));
  GRAPHICS(.vertex = AT_DEPTH, .fragment = costly, DEPTH_TEST(LESS));
  PUSH(float, 0.2), draw(3), PUSH(float, 0.8), draw(3);
  GRAPHICS(.vertex = AT_DEPTH, .fragment = late, DEPTH_TEST(LESS)), PUSH(float, 0.8), draw(3);
  vkCmdSetScissor(commands, 0, 1, &(VkRect2D){{0}, {SIDE / 2, SIDE}});
  GRAPHICS(.vertex = AT_DEPTH, .fragment = costly, DEPTH_TEST(LESS)), PUSH(float, 0.1), draw(3);
  end_pass(), finish();
}

// Eight layers of wide texels are blended, with next to no shading.
CASE(blended_layers) {
  BEGIN(target(VK_FORMAT_R32G32B32A32_SFLOAT));
  GRAPHICS(.vertex = SCREEN, .fragment = WHITE, BLEND(ONE, ONE)), vkCmdDraw(commands, 3, 8, 0, 0);
  end_pass(), finish();
}

// The first pass covers its left half twice. In the second, the lower half runs a long loop.
CASE(two_passes) {
  Source uneven = GLSL(R"(
    layout(location = 0) in vec2 uv;
    layout(location = 0) out vec4 colour;
    void main() {
      colour = uv.xyxy;
      for (int i = 0; i < 40 * int(2 * uv.y); i++) colour = cos(colour);
    })");
  BEGIN(IMAGE()), GRAPHICS(.vertex = SCREEN, .fragment = WHITE), draw(3);
  vkCmdSetScissor(commands, 0, 1, &(VkRect2D){{0}, {64, 128}});
  draw(3), end_pass();
  BEGIN(IMAGE()), GRAPHICS(.vertex = SCREEN, .fragment = uneven), draw(3), end_pass(), finish();
}
