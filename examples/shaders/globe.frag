// Colours one fragment of the globe: a texture, under a diffuse and a specular light.
#version 450

layout(binding = 0) uniform sampler2D tiles;
layout(location = 0) in vec3 normal;
layout(location = 1) in vec2 uv;
layout(location = 0) out vec4 colour;

void main() {
  const vec3 light = normalize(vec3(-1, -1, -1)), halfway = normalize(light + vec3(0, 0, -1));
  vec3 outwards = normalize(normal);
  float diffuse = max(dot(outwards, light), 0);
  float specular = pow(max(dot(outwards, halfway), 0), 60);
  colour = vec4(texture(tiles, uv).rgb * (0.15 + 0.85 * diffuse) + 0.5 * specular, 1);
}
