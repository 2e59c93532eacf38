"""Compute and offscreen drawing through wgpu, as its users write them. With an argument, it runs that bug instead."""

import sys

import numpy as np
import wgpu

adapter = wgpu.gpu.request_adapter_sync(power_preference="high-performance")
assert (adapter.info["backend_type"], adapter.info["adapter_type"]) == ("Vulkan", "DiscreteGPU"), adapter.summary
device = adapter.request_device_sync(required_features=["timestamp-query"])
USAGE = wgpu.BufferUsage.STORAGE | wgpu.BufferUsage.COPY_SRC

SUMS = """
@group(0) @binding(0) var<storage, read> values: array<u32>;
@group(0) @binding(1) var<storage, read_write> total: atomic<u32>;
var<workgroup> partial: array<u32, 64>;

@compute @workgroup_size(64)
fn sum(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) own: u32) {
    partial[own] = 0;
    if id.x < arrayLength(&values) { partial[own] = values[id.x]; }
    for (var width = 32u; width > 0; width /= 2) {
        workgroupBarrier();
        if own < width { partial[own] += partial[own + width]; }
    }
    if own == 0 { atomicAdd(&total, partial[0]); }
}
"""

TEXTURED = """
struct Corner { @builtin(position) position: vec4f, @location(0) uv: vec2f }
@group(0) @binding(0) var picture: texture_2d<f32>;
@group(0) @binding(1) var how: sampler;

@vertex fn place(@builtin(vertex_index) index: u32) -> Corner {
    var us = array(0f, 1, 0, 1);
    var vs = array(0f, 0, 1, 1);
    let uv = vec2f(us[index], vs[index]);
    return Corner(vec4f(uv.x - 1, 1 - 2 * uv.y, 0.5, 1), uv);
}

@fragment fn paint(corner: Corner) -> @location(0) vec4f { return textureSample(picture, how, corner.uv).bgra; }
"""


def bind(pipeline, *resources):
    entries = [{"binding": number, "resource": resource} for number, resource in enumerate(resources)]
    return device.create_bind_group(layout=pipeline.get_bind_group_layout(0), entries=entries)


def add_up(code):
    values = np.arange(1000, dtype=np.uint32) ** 2
    inputs, total = device.create_buffer_with_data(data=values, usage=USAGE), device.create_buffer(size=4, usage=USAGE)
    pipeline = device.create_compute_pipeline(layout="auto", compute={"module": device.create_shader_module(code=code)})
    queries = device.create_query_set(type="timestamp", count=2)
    times = device.create_buffer(size=16, usage=wgpu.BufferUsage.QUERY_RESOLVE | USAGE)
    encoder = device.create_command_encoder()
    writes = {"query_set": queries, "beginning_of_pass_write_index": 0, "end_of_pass_write_index": 1}
    compute = encoder.begin_compute_pass(timestamp_writes=writes)
    compute.set_pipeline(pipeline)
    compute.set_bind_group(0, bind(pipeline, inputs, total))
    for _ in range(2):
        compute.dispatch_workgroups(16)
    compute.end()
    encoder.resolve_query_set(queries, 0, 2, times, 0)
    device.queue.submit([encoder.finish()])
    start, end = device.queue.read_buffer(times).cast("Q")
    return device.queue.read_buffer(total).cast("I")[0] == 2 * values.sum() and start < end


def draw():
    def texture(usage, format="rgba8unorm", width=64, samples=1):
        return device.create_texture(size=(width, 64, 1), format=format, usage=usage, sample_count=samples)

    texels = np.random.default_rng(1).integers(0, 256, (64, 32, 4), dtype=np.uint8)
    picture = texture("TEXTURE_BINDING|COPY_DST", width=32)
    device.queue.write_texture({"texture": picture}, texels, {"bytes_per_row": 128}, picture.size)
    samples, target = texture("RENDER_ATTACHMENT", samples=4), texture("RENDER_ATTACHMENT|COPY_SRC")
    depth = texture("RENDER_ATTACHMENT", "depth24plus", samples=4)
    module = device.create_shader_module(code=TEXTURED)
    pipeline = device.create_render_pipeline(
        layout="auto",
        vertex={"module": module},
        fragment={"module": module, "targets": [{"format": target.format}]},
        primitive={"topology": "triangle-strip"},
        depth_stencil={"format": depth.format, "depth_write_enabled": True, "depth_compare": "less"},
        multisample={"count": 4},
    )
    encoder = device.create_command_encoder()
    colour = {"view": samples.create_view(), "resolve_target": target.create_view(), "clear_value": (0, 1, 0, 1)}
    depths = {"view": depth.create_view(), "depth_clear_value": 1, "depth_load_op": "clear", "depth_store_op": "store"}
    render = encoder.begin_render_pass(
        color_attachments=[colour | {"load_op": "clear", "store_op": "discard"}], depth_stencil_attachment=depths
    )
    render.set_pipeline(pipeline)
    render.set_bind_group(0, bind(pipeline, picture.create_view(), device.create_sampler(mag_filter="linear")))
    render.draw(4)
    render.end()
    device.queue.submit([encoder.finish()])
    drawn = device.queue.read_texture({"texture": target}, {"bytes_per_row": 256}, target.size)
    pixels = np.frombuffer(drawn, np.uint8).reshape(64, 64, 4)
    return (pixels[:, :32] == texels[..., [2, 1, 0, 3]]).all() and (pixels[:, 32:] == (0, 255, 0, 255)).all()


# WGSL promises that workgroup memory starts as zeros, but this package's shaders do not clear it.
BUGS = {
    "data-race": "workgroupBarrier();",
    "out-of-bounds": "if id.x < arrayLength(&values)",
    "uninitialized-read": "partial[own] = 0;",
}
if len(sys.argv) > 1:
    add_up(SUMS.replace(BUGS[sys.argv[1]], ""))
else:
    print("PASS" if add_up(SUMS) and draw() else "FAIL")
