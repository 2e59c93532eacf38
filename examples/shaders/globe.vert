// Places one vertex of a globe, which is tilted towards the viewer.
#version 450

layout(push_constant) uniform Frame { vec2 radius; };
layout(location = 0) in vec2 turns; // longitude and latitude, from 0 to 1
layout(location = 0) out vec3 normal;
layout(location = 1) out vec2 uv;

void main() {
  float around = 6.2831853 * turns.x, down = 3.1415927 * turns.y;
  vec3 point = vec3(sin(down) * sin(around), -cos(down), sin(down) * cos(around));
  const mat3 tilt = mat3(0.96, 0.28, 0, -0.224, 0.768, -0.6, -0.168, 0.576, 0.8);
  normal = tilt * point;
  uv = turns * vec2(2, 1);
  gl_Position = vec4(radius * normal.xy, 0.5 + 0.4 * normal.z, 1);
}
