//! Damaged modules, and modules past the limits. What shaders compute is tested end to end, against lavapipe.

use std::process::Command;
use std::sync::LazyLock;

use softwarp_ir::{Shader, Stage};
use softwarp_spirv::{Error, Lowered, Module, Request};

fn built(tool: &str, file: &str, text: &str, flags: &[&str]) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(file), text).unwrap();
    let output = Command::new(tool)
        .args(flags)
        .args([file, "-o", "out"])
        .current_dir(&folder)
        .output()
        .expect("scripts/test installs it");
    assert!(
        output.status.success(),
        "{}{}",
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr)
    );
    std::fs::read(folder.path().join("out")).unwrap()
}

fn glsl(file: &str, text: &str, debug: &str) -> Vec<u8> {
    built("glslangValidator", file, &format!("#version 460\n{text}"), &["--target-env", "vulkan1.1", debug])
}

fn lower(bytes: &[u8], stage: Stage, is_observed: bool) -> Result<Lowered, Error> {
    Module::parse(bytes)?.lower(&Request { is_observed, ..Request::new("main", Shader { stage, is_robust: false }) })
}

const COMPUTE: &str = "#extension GL_KHR_shader_subgroup_arithmetic : enable
    layout(local_size_x_id = 0) in;
    struct Item { mat3 turn; double weight; bool is_on; };
    layout(binding = 0) buffer Data { uint count; Item items[]; };
    layout(binding = 1, r32ui) uniform uimage3D volume;
    shared vec2 pairs[gl_WorkGroupSize.x + 1];
    float pick(inout float values[9], uint at) { switch (at) { case 1: return 2; case 2: values[1]++; default: return values[at]; } }
    void main() {
        float values[9];
        for (uint i = 0; i < count && !items[i].is_on; i++) values[i] = float(items[i].weight) + inverse(items[i].turn)[i].y;
        pairs[gl_LocalInvocationIndex] = vec2(subgroupAdd(pick(values, count)), imageAtomicAdd(volume, ivec3(count), 1));
        barrier();
        atomicMax(count, packHalf2x16(pairs[1]));
    }";
const FRAGMENT: &str = "layout(binding = 0) uniform sampler2DArrayShadow maps[2];
    layout(push_constant) uniform Push { int map; };
    layout(location = 0) centroid in vec4 at[2];
    layout(location = 0) out vec4 colour;
    void main() {
        if (at[map].w < gl_FragCoord.z) discard;
        colour = textureGather(maps[map], at[0].xyz, 0.5) * fwidth(interpolateAtSample(at[1], 2)) + texture(maps[0], at[1]);
        gl_FragDepth = colour[map];
    }";

static SEEDS: LazyLock<[(Vec<u8>, Stage); 3]> = LazyLock::new(|| {
    let vertex = include_bytes!("../../demos/spirv/globe.vert.spv").to_vec();
    [
        (glsl("a.comp", COMPUTE, "-g0"), Stage::Compute),
        (glsl("a.frag", FRAGMENT, "-Os"), Stage::Fragment),
        (vertex, Stage::Vertex),
    ]
});

#[test]
fn vulkan_no_damage_makes_it_panic() {
    let (mut random, mut named) = (fastrand::Rng::with_seed(1), 0);
    for (seed, stage) in &*SEEDS {
        lower(seed, *stage, false).unwrap();
        for round in 0..1500 {
            let mut words = Vec::from_iter(seed.as_chunks().0.iter().copied().map(u32::from_le_bytes));
            let (at, other) = (random.usize(5..words.len()), random.usize(5..words.len()));
            words[at] = [
                words[other],
                words[at] ^ 1 << random.u32(..32),
                words[at].wrapping_add(1),
                random.u32(..64),
                u32::MAX,
            ][round % 5];
            let outcome = lower(&Vec::from_iter(words.into_iter().flat_map(u32::to_le_bytes)), *stage, round % 2 == 0);
            named += usize::from(outcome.is_err_and(|error| error.instruction.is_some()));
        }
        assert!((0..seed.len()).step_by(7).all(|end| lower(&seed[..end], *stage, false).is_err()));
    }
    assert!(named > 1500, "{named}");
}

#[test]
fn vulkan_both_kinds_of_debug_information_give_source_lines() {
    for debug in ["-g", "-gVS"] {
        let text = "layout(binding = 0) buffer Data { uint word; };\nvoid main() {\n  word += 2;\n}";
        let kernel = lower(&glsl("lines.comp", text, debug), Stage::Compute, false).unwrap().kernel;
        let addition = kernel.written.iter().find(|written| written.text.contains("OpIAdd")).unwrap();
        let at = softwarp_ir::source::user_line(addition).unwrap();
        assert_eq!((&*at.file, at.line), ("lines.comp", 4), "{debug}");
    }
}

#[test]
fn vulkan_what_would_take_too_long_is_refused_with_its_limit() {
    let doubling =
        String::from_iter((1..40).map(|level| format!("void f{level}() {{ f{0}(); f{0}(); }}\n", level - 1)));
    let sources = [
        (format!("shared uint n; void f0() {{ n++; }} {doubling} void main() {{ f39(); }}"), "more than 4194304"),
        ("shared uint n; void main() { uint large[1 << 28]; large[n] = 1; n = large[0]; }".to_owned(), "more than"),
    ];
    for (source, limit) in sources {
        let error = lower(&glsl("large.comp", &source, "-g"), Stage::Compute, false).err().unwrap();
        assert!(error.is_unsupported && error.to_string().contains(limit), "{error}");
    }
}

#[test]
fn vulkan_recursion_is_refused() {
    let text = r#"OpCapability Shader
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main"
        OpExecutionMode %main LocalSize 1 1 1
        %void = OpTypeVoid
        %plain = OpTypeFunction %void
        %main = OpFunction %void None %plain
        %start = OpLabel
        %again = OpFunctionCall %void %main
        OpReturn
        OpFunctionEnd"#;
    let error = lower(&built("spirv-as", "a.spvasm", text, &[]), Stage::Compute, false).err().unwrap();
    assert!(error.to_string().contains("OpFunctionCall"), "{error}");
}
