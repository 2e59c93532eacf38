// The workloads in GLSL, with the inputs and the checks of their CUDA sources, and a frame: twins NAME SIZE.
// Each ends with one line: PASS or FAIL, then the time from the first submission until the queue is idle.
#define _GNU_SOURCE
#include <time.h>

#include "../../vulkan/harness.h"

static double seconds;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

static void finish_timed(void) {
  double start = now();
  finish();
  seconds += now() - start;
}

// It waits, so that the copy is not timed.
static Buffer resident(size_t bytes, const void* data) {
  Buffer buffer = upload(bytes, data);
  finish();
  return buffer;
}

static float* random_floats(size_t count) {
  float* values = malloc(4 * count);
  for (size_t i = 0; i < count; i++) values[i] = between(-1, 1);
  return values;
}

static bool close_to(double got, double want, double tolerance) { return fabs(got - want) <= tolerance * (1 + fabs(want)); }

static void saxpy(int n) {
  Source source = GLSL(R"(
    layout(local_size_x = 256) in;
    layout(push_constant) uniform Push { int n; float a; };
    layout(binding = 0) buffer X { float x[]; };
    layout(binding = 1) buffer Y { float y[]; };
    void main() {
      int i = int(gl_GlobalInvocationID.x);
      if (i < n) y[i] = a * x[i] + y[i];
    })");
  float *x = random_floats(n), *y = random_floats(n), a = 2.5;
  Buffer dx = resident(4 * n, x), dy = resident(4 * n, y);
  COMPUTE(source, STORAGE(dx), STORAGE(dy));
  PUSH(int, n, *(int*)&a), vkCmdDispatch(commands, (n + 255) / 256, 1, 1), finish_timed();
  float* got = download(dy);
  for (int i = 0; i < n; i++) mismatches += !close_to(got[i], fmaf(a, x[i], y[i]), 1e-6);
}

static void sgemm_tiled(int n) {
  Source source = GLSL(R"(
    const int TILE = 16;
    layout(local_size_x = TILE, local_size_y = TILE) in;
    layout(push_constant) uniform Push { int n; };
    layout(binding = 0) buffer A { float a[]; };
    layout(binding = 1) buffer B { float b[]; };
    layout(binding = 2) buffer C { float c[]; };
    shared float ta[TILE][TILE], tb[TILE][TILE];
    void main() {
      int x = int(gl_LocalInvocationID.x), y = int(gl_LocalInvocationID.y);
      int row = int(gl_GlobalInvocationID.y), col = int(gl_GlobalInvocationID.x);
      float sum = 0;
      for (int base = 0; base < n; base += TILE) {
        ta[y][x] = a[row * n + base + x];
        tb[y][x] = b[(base + y) * n + col];
        barrier();
        for (int k = 0; k < TILE; k++) sum += ta[y][k] * tb[k][x];
        barrier();
      }
      c[row * n + col] = sum;
    })");
  float *a = random_floats(n * n), *b = random_floats(n * n);
  Buffer da = resident(4 * n * n, a), db = resident(4 * n * n, b), dc = resident(4 * n * n, NULL);
  COMPUTE(source, STORAGE(da), STORAGE(db), STORAGE(dc));
  PUSH(int, n), vkCmdDispatch(commands, n / 16, n / 16, 1), finish_timed();
  float* c = download(dc);
  for (int sample = 0; sample < 2000; sample++) {
    int row = next_random() % n, col = next_random() % n;
    float want = 0;
    for (int k = 0; k < n; k++) want = fmaf(a[row * n + k], b[k * n + col], want);
    mismatches += !close_to(c[row * n + col], want, 1e-4);
  }
}

static int escape_time(int px, int py, float step) {
  float cx = fmaf(px, step, -2), cy = fmaf(py, step, -1.5), x = 0, y = 0;
  int i = 0;
  for (; i < 256 && fmaf(x, x, fmaf(y, y, -4)) <= 0; i++) {
    float next = fmaf(x, x, fmaf(-y, y, cx));
    y = fmaf(x + x, y, cy), x = next;
  }
  return i;
}

static void mandelbrot(int n) {
  Source source = GLSL(R"(
    layout(local_size_x = 16, local_size_y = 16) in;
    layout(push_constant) uniform Push { int n; float step; };
    layout(binding = 0) buffer Out { int times[]; };
    int escape_time(int px, int py) {
      float cx = fma(float(px), step, -2), cy = fma(float(py), step, -1.5), x = 0, y = 0;
      int i = 0;
      while (i < 256 && fma(x, x, fma(y, y, -4)) <= 0) {
        float next = fma(x, x, fma(-y, y, cx));
        y = fma(x + x, y, cy);
        x = next;
        i++;
      }
      return i;
    }
    void main() {
      int px = int(gl_GlobalInvocationID.x), py = int(gl_GlobalInvocationID.y);
      if (px < n && py < n) times[py * n + px] = escape_time(px, py);
    })");
  float step = 3.0f / n;
  Buffer image = resident(4 * n * n, NULL);
  COMPUTE(source, STORAGE(image));
  PUSH(int, n, *(int*)&step), vkCmdDispatch(commands, (n + 15) / 16, (n + 15) / 16, 1), finish_timed();
  int* got = download(image);
  for (int sample = 0; sample < 5000; sample++) {
    int px = next_random() % n, py = next_random() % n;
    mismatches += got[py * n + px] != escape_time(px, py, step);
  }
}

static void reduce(int n) {
  Source source = GLSL(R"(
    #extension GL_KHR_shader_subgroup_shuffle_relative : enable
    layout(local_size_x = 256) in;
    layout(push_constant) uniform Push { int n; };
    layout(binding = 0) buffer In { uint values[]; };
    layout(binding = 1) buffer Out { uint total; };
    shared uint partial[32];
    uint subgroup_sum(uint v) {
      for (uint d = gl_SubgroupSize / 2; d > 0; d /= 2) v += subgroupShuffleDown(v, d);
      return v;
    }
    void main() {
      uint sum = 0, lane = gl_SubgroupInvocationID;
      for (int i = int(gl_GlobalInvocationID.x); i < n; i += int(gl_NumWorkGroups.x) * 256) sum += values[i];
      sum = subgroup_sum(sum);
      if (lane == 0) partial[gl_SubgroupID] = sum;
      barrier();
      if (gl_SubgroupID == 0) {
        sum = subgroup_sum(lane < gl_NumSubgroups ? partial[lane] : 0);
        if (lane == 0) atomicAdd(total, sum);
      }
    })");
  u32 *values = malloc(4 * n), want = 0;
  for (int i = 0; i < n; i++) want += values[i] = next_random();
  Buffer in = resident(4 * n, values), total = resident(4, NULL);
  COMPUTE(source, STORAGE(in), STORAGE(total));
  PUSH(int, n), vkCmdDispatch(commands, (n + 2047) / 2048, 1, 1), finish_timed();
  mismatches += *(u32*)download(total) != want;
}

static void histogram(int n) {
  Source source = GLSL(R"(
    #extension GL_EXT_shader_8bit_storage : enable
    layout(local_size_x = 256) in;
    layout(push_constant) uniform Push { int n; };
    layout(binding = 0) buffer In { uint8_t data[]; };
    layout(binding = 1) buffer Out { uint bins[]; };
    shared uint local[256];
    void main() {
      local[gl_LocalInvocationID.x] = 0;
      barrier();
      for (int i = int(gl_GlobalInvocationID.x); i < n; i += int(gl_NumWorkGroups.x) * 256) atomicAdd(local[uint(data[i])], 1);
      barrier();
      atomicAdd(bins[gl_LocalInvocationID.x], local[gl_LocalInvocationID.x]);
    })");
  uint8_t* data = malloc(n);
  u32 want[256] = {0};
  for (int i = 0; i < n; i++) want[data[i] = next_random() >> 13]++;
  Buffer in = resident(n, data), bins = resident(sizeof want, NULL);
  COMPUTE(source, STORAGE(in), STORAGE(bins));
  PUSH(int, n), vkCmdDispatch(commands, (n + 4095) / 4096, 1, 1), finish_timed();
  mismatches += memcmp(download(bins), want, sizeof want) != 0;
}

static void bfs(int n) {
  Source source = GLSL(R"(
    layout(local_size_x = 256) in;
    layout(push_constant) uniform Push { int n, level; };
    layout(binding = 0) buffer First { int first[]; };
    layout(binding = 1) buffer Edges { int edges[]; };
    layout(binding = 2) buffer Depth { int depth[]; };
    layout(binding = 3) buffer Changed { int changed; };
    void main() {
      int v = int(gl_GlobalInvocationID.x);
      if (v >= n || atomicAdd(depth[v], 0) != level) return;
      for (int e = first[v]; e < first[v + 1]; e++)
        if (atomicCompSwap(depth[edges[e]], -1, level + 1) == -1) atomicOr(changed, 1);
    })");
  int *first = calloc(n + 1, 4), *edges = malloc(56l * n), *want = memset(malloc(4 * n), -1, 4 * n), *queue = calloc(n, 4);
  for (int v = 0, count = 0; v < n; first[++v] = count)
    for (int degree = 2 + next_random() % 12; degree > 0; degree--) edges[count++] = next_random() % n;
  want[0] = 0;
  Buffer dfirst = resident(4 * n + 4, first), dedges = resident(4 * first[n], edges), depth = resident(4 * n, want), changed = mapped(4, &n);
  for (int head = 0, tail = 1; head < tail; head++)
    for (int v = queue[head], e = first[v]; e < first[v + 1]; e++)
      if (want[edges[e]] < 0) want[queue[tail++] = edges[e]] = want[v] + 1;
  COMPUTE(source, STORAGE(dfirst), STORAGE(dedges), STORAGE(depth), STORAGE(changed));
  for (int level = 0; *changed.words; level++) {
    *changed.words = 0;
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
    vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1, &set, 0, NULL);
    PUSH(int, n, level), vkCmdDispatch(commands, (n + 255) / 256, 1, 1), finish_timed();
  }
  mismatches += memcmp(download(depth), want, 4 * n) != 0;
}

static void stencil(int n) {
  Source source = GLSL(R"(
    layout(local_size_x = 32, local_size_y = 8) in;
    layout(push_constant) uniform Push { int n; };
    layout(binding = 0) restrict readonly buffer In { float u[]; };
    layout(binding = 1) restrict writeonly buffer Out { float next[]; };
    float relax(int x, int y) {
      int i = y * n + x;
      if (x == 0 || y == 0 || x == n - 1 || y == n - 1) return u[i];
      return 0.2 * (u[i] + u[i - 1] + u[i + 1] + u[i - n] + u[i + n]);
    }
    void main() {
      int x = int(gl_GlobalInvocationID.x), y = int(gl_GlobalInvocationID.y);
      if (x < n && y < n) next[y * n + x] = relax(x, y);
    })");
  float* want[] = {random_floats(n * n), malloc(4 * n * n)};
  Buffer grids[] = {resident(4 * n * n, want[0]), resident(4 * n * n, want[0])};
  COMPUTE(source, STORAGE(grids[0]), STORAGE(grids[1]));
  PUSH(int, n);
  for (int step = 0; step < 10; step++) {
    bind_set(VK_PIPELINE_BIND_POINT_COMPUTE, (Binding[3]){STORAGE(grids[step % 2]), STORAGE(grids[1 - step % 2])});
    vkCmdDispatch(commands, (n + 31) / 32, (n + 7) / 8, 1), barrier();
    for (int i = 0; i < n * n; i++) {
      float* u = want[step % 2] + i;
      bool is_edge = i % n == 0 || i % n == n - 1 || i < n || i >= n * n - n;
      want[1 - step % 2][i] = is_edge ? *u : 0.2f * (*u + u[-1] + u[1] + u[-n] + u[n]);
    }
  }
  finish_timed();
  float* got = download(grids[0]);
  for (int i = 0; i < n * n; i++) mismatches += !close_to(got[i], want[0][i], 1e-6);
}

static void softmax(int rows) {
  Source source = GLSL(R"(
    #extension GL_KHR_shader_subgroup_shuffle : enable
    const int COLS = 1024;
    layout(local_size_x = 256) in;
    layout(push_constant) uniform Push { int rows; };
    layout(binding = 0) buffer In { float x[]; };
    layout(binding = 1) buffer Out { float y[]; };
    void main() {
      int size = int(gl_SubgroupSize), row = int(gl_GlobalInvocationID.x) / size, lane = int(gl_SubgroupInvocationID), base = row * COLS;
      if (row >= rows) return;
      float top = -1.0 / 0.0, sum = 0;
      for (int c = lane; c < COLS; c += size) top = max(top, x[base + c]);
      for (int m = size / 2; m > 0; m /= 2) top = max(top, subgroupShuffleXor(top, m));
      for (int c = lane; c < COLS; c += size) sum += exp(x[base + c] - top);
      for (int m = size / 2; m > 0; m /= 2) sum += subgroupShuffleXor(sum, m);
      for (int c = lane; c < COLS; c += size) y[base + c] = exp(x[base + c] - top) / sum;
    })");
  float* x = random_floats(1024 * rows);
  for (int i = 0; i < 1024 * rows; i++) x[i] *= 8;
  Buffer in = resident(4096 * rows, x), out = resident(4096 * rows, x);
  VkPhysicalDeviceSubgroupProperties subgroups = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES};
  vkGetPhysicalDeviceProperties2(physical, &(VkPhysicalDeviceProperties2){VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &subgroups});
  COMPUTE(source, STORAGE(in), STORAGE(out));
  PUSH(int, rows), vkCmdDispatch(commands, (rows * subgroups.subgroupSize + 255) / 256, 1, 1), finish_timed();
  float* got = download(out);
  for (int sample = 0; sample < 64; sample++) {
    int base = next_random() % rows * 1024;
    double sum = 0;
    for (int c = 0; c < 1024; c++) sum += exp(x[base + c]);
    for (int c = 0; c < 1024; c++) mismatches += !close_to(got[base + c] * sum / exp(x[base + c]), 1, 1e-5);
  }
}

static void nbody(int n) {
  Source source = GLSL(R"(
    const int BLOCK = 128;
    layout(local_size_x = BLOCK) in;
    layout(push_constant) uniform Push { int n; };
    layout(binding = 0) buffer In { vec4 bodies[]; };
    layout(binding = 1) buffer Out { vec4 pulls[]; };
    shared vec4 tile[BLOCK];
    void main() {
      vec3 self = bodies[gl_GlobalInvocationID.x].xyz, sum = vec3(0);
      for (int base = 0; base < n; base += BLOCK) {
        tile[gl_LocalInvocationID.x] = bodies[base + gl_LocalInvocationID.x];
        barrier();
        for (int j = 0; j < BLOCK; j++) {
          vec4 other = tile[j];
          vec3 d = other.xyz - self;
          float r = inversesqrt(dot(d, d) + 0.01);
          sum += d * (other.w * r * r * r);
        }
        barrier();
      }
      pulls[gl_GlobalInvocationID.x] = vec4(sum, 0);
    })");
  float(*bodies)[4] = (void*)random_floats(4 * n);
  for (int i = 0; i < n; i++) bodies[i][3] = fabsf(bodies[i][3]) / n;
  Buffer in = resident(16 * n, bodies), out = resident(16 * n, bodies);
  COMPUTE(source, STORAGE(in), STORAGE(out));
  PUSH(int, n), vkCmdDispatch(commands, n / 128, 1, 1), finish_timed();
  float(*got)[4] = download(out);
  for (int sample = 0; sample < 64; sample++) {
    int i = next_random() % n;
    double sum[3] = {0};
    for (int j = 0; j < n; j++) {
      double d[3], square = 0.01;
      for (int axis = 0; axis < 3; axis++) d[axis] = bodies[j][axis] - bodies[i][axis], square += d[axis] * d[axis];
      for (int axis = 0; axis < 3; axis++) sum[axis] += d[axis] * bodies[j][3] * pow(square, -1.5);
    }
    for (int axis = 0; axis < 3; axis++) mismatches += !close_to(got[i][axis], sum[axis], 1e-4);
  }
}

// Rolling ground of so many triangles fills 1280 by 720 pixels, lit, depth-tested and filtered trilinearly. The second
// frame is timed, since other drivers compile during the first.
static void frame(int triangles) {
  Source vertex = GLSL(R"(
    layout(push_constant) uniform Push { mat4 transform; };
    layout(location = 0) in vec3 position;
    layout(location = 1) in vec3 given_normal;
    layout(location = 2) in vec2 given_uv;
    layout(location = 0) out vec3 normal;
    layout(location = 1) out vec2 uv;
    void main() { gl_Position = transform * vec4(position, 1), normal = given_normal, uv = given_uv; })");
  Source fragment = GLSL(R"(
    layout(binding = 0) uniform sampler2D ground;
    layout(location = 0) in vec3 normal;
    layout(location = 1) in vec2 uv;
    layout(location = 0) out vec4 colour;
    void main() { colour = vec4(texture(ground, uv).rgb * (0.2 + 0.8 * max(dot(normalize(normal), vec3(0.6, 0, -0.8)), 0)), 1); })");
  int columns = sqrt(triangles * 0.625), rows = triangles / 2 / columns, corners = (columns + 1) * (rows + 1);
  float(*vertices)[8] = malloc(32 * corners);
  u32 *indices = malloc(24 * columns * rows), count = 0;
  for (int i = 0; i < corners; i++) {
    float u = i % (columns + 1) / (float)columns, v = i / (columns + 1) / (float)rows, height = 0.04 * sinf(20 * u) * sinf(14 * v);
    float w = 1.5 - 0.5 * v + height, own[] = {(2 * u - 1) * w, (2 * v - 1) * w, w, cosf(20 * u) * sinf(14 * v), sinf(20 * u) * cosf(14 * v), -1, 4 * u * w, 3 * v};
    memcpy(vertices[i], own, 32);
    int steps[] = {0, 1, columns + 1, 1, columns + 2, columns + 1};
    for (int step = 0; step < 6 && u < 1 && v < 1; step++) indices[count++] = i + steps[step];
  }
  Image ground = with_noise(IMAGE(.width = 512, .height = 512, .levels = 10));
  Image picture = IMAGE(.width = 1280, .height = 720), depth = IMAGE(.format = VK_FORMAT_D32_SFLOAT, .width = 1280, .height = 720);
  Buffer vertex_buffer = resident(32 * corners, vertices), index_buffer = resident(4 * count, indices);
  for (int round = 0; round < 2; round++) {
    BEGIN(picture, depth);
    if (round == 0)
      GRAPHICS(.vertex = vertex, .fragment = fragment, .bindings = {TEXTURE(ground, SAMPLER())}, .buffers = {{0, 32}}, DEPTH_TEST(LESS),
               .attributes = {{0, 0, VK_FORMAT_R32G32B32_SFLOAT}, {1, 0, VK_FORMAT_R32G32B32_SFLOAT, 12}, {2, 0, VK_FORMAT_R32G32_SFLOAT, 24}});
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_GRAPHICS, pipeline);
    vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_GRAPHICS, layout, 0, 1, &set, 0, NULL);
    PUSH(float, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 1, 0, 0, -0.5, 0);
    bind_vertices(0, vertex_buffer), vkCmdBindIndexBuffer(commands, index_buffer.handle, 0, VK_INDEX_TYPE_UINT32);
    vkCmdDrawIndexed(commands, count, 1, 0, 0, 0), vkCmdEndRenderPass(commands);
    seconds = 0, finish_timed();
  }
  u32* pixels = texels_of(picture, 4).words;
  for (int i = 0; i < 1280 * 720; i++) mismatches += (pixels[i] & 0xffffff) == 0;
}

int main(int argc, char** argv) {
#define NAMED(name) {#name, name}
  struct { const char* name; void (*run)(int); } all[] = {NAMED(saxpy), NAMED(sgemm_tiled), NAMED(mandelbrot), NAMED(reduce), NAMED(histogram),
                                                          NAMED(bfs), NAMED(stencil), NAMED(softmax), NAMED(nbody), NAMED(frame)};
  for (u32 i = 0; i < COUNT(all) && argc == 3; i++) {
    if (strcmp(all[i].name, argv[1])) continue;
    start(false), all[i].run(atoi(argv[2])), stop();
    printf("%s wrong=%ld kernel_seconds=%.6f\n", mismatches ? "FAIL" : "PASS", mismatches, seconds);
    return mismatches != 0;
  }
  return 2;
}
