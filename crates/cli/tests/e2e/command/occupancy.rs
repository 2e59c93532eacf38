//! Occupancy, against NVIDIA's calculator and its register counts, and against AMD's compiler.

use std::fs::{self, File};
use std::process::Command;

use serde_json::json;
use softwarp_arch::{Demand, Gpu};

use crate::support::{Build, Compiler, Finish, isolated, profile, programs, run, scratch, softwarp, tool};

#[test]
fn every_current_nvidia_preset_agrees_with_nvidias_calculator() {
    let (mut random, mut questions, mut answers) = (fastrand::Rng::with_seed(1), String::new(), Vec::new());
    for gpu in
        Gpu::preset_names().map(|name| Gpu::load(name).unwrap()).filter(|gpu| gpu.design().has_independent_threads)
    {
        let Gpu { compute_capability: (major, minor), sm, block, .. } = &gpu;
        for _ in 0..5000 {
            let threads = if random.bool() { 32 * random.u32(1..=33) } else { random.u32(1..=1100) };
            let registers_per_thread = random.u32(..256) >> random.u32(..4);
            let shared_bytes = match random.u8(..4) {
                0 => (sm.shared_bytes / random.u32(1..33) - block.reserved_shared_bytes)
                    .wrapping_add_signed(random.i32(-300..300)),
                _ => random.u32(..sm.shared_bytes + 9000) >> random.u32(..20),
            };
            let preferred_carveout = random.bool().then(|| random.u32(0..=100) >> random.u32(..3));
            let barriers = random.u32(..=16) >> random.u32(..5);
            let numbers = [
                *major,
                *minor,
                32 * sm.max_warps,
                sm.registers,
                sm.shared_bytes,
                block.max_shared_bytes,
                block.max_shared_bytes_opt_in,
                block.reserved_shared_bytes,
                threads,
                registers_per_thread,
                shared_bytes,
                barriers,
            ];
            let preference = preferred_carveout.map_or(-1, i64::from);
            questions += &format!("{} {preference}\n", numbers.map(|number| number.to_string()).join(" "));
            let ours = gpu.occupancy(Demand {
                threads,
                registers_per_thread,
                shared_bytes,
                preferred_carveout,
                barriers,
                ..Demand::default()
            });
            answers
                .push(ours.limited_by.iter().fold(ours.blocks_per_sm.to_string(), |text, by| format!("{text} {by:?}")));
        }
    }
    let folder = scratch();
    let [input, calculator] = ["questions", "calculator"].map(|name| folder.path().join(name));
    fs::write(&input, &questions).unwrap();
    Command::new("g++")
        .arg("-I")
        .arg(tool("cuda13/include"))
        .arg(programs("command/occupancy.cpp"))
        .arg("-o")
        .arg(&calculator)
        .finish()
        .expect_status(0);
    let theirs = Command::new(calculator).stdin(File::open(input).unwrap()).finish().expect_status(0).stdout;
    assert_eq!(theirs.lines().count(), answers.len());
    for ((question, ours), theirs) in questions.lines().zip(answers).zip(theirs.lines()) {
        assert_eq!(ours, theirs, "for {question}");
    }
}

#[test]
fn every_amd_preset_agrees_with_hipcc() {
    let presets =
        [("vega-64", 64), ("mi50", 64), ("rx-5700-xt", 32), ("rx-6900-xt", 32), ("rx-6900-xt", 64), ("mi250x", 64)];
    expect_compilers_occupancy(Compiler::Hipcc, &presets);
}

#[test]
fn hipcc_rocm6_agrees_with_the_recent_amd_presets() {
    expect_compilers_occupancy(
        Compiler::Rocm6,
        &[("mi250x", 64), ("mi300x", 64), ("rx-7900-xtx", 32), ("rx-7900-xtx", 64)],
    );
}

fn expect_compilers_occupancy(compiler: Compiler, presets: &[(&str, u32)]) {
    for &(name, lanes) in presets {
        let gpu = Gpu::load(name).unwrap();
        let mut hipcc = isolated(compiler.path());
        hipcc.env("HIP_PLATFORM", "amd").args(["-nogpuinc", "-nogpulib", "--cuda-device-only", "-S", "-o", "-"]);
        hipcc
            .arg(format!("--offload-arch={}", gpu.design().amd_target.unwrap()))
            .args((lanes == 64).then_some("-mwavefrontsize64"));
        let listing = hipcc.arg(programs("hip/occupancy.hip")).finish().expect_status(0).stdout;
        let kernels: Vec<_> = listing.split("\t.amdhsa_kernel ").skip(1).collect();
        assert!(kernels.len() > 140, "{listing}");
        for kernel in kernels {
            let first_word = |text: &str| text.split(['_', ' ', '\n']).next().unwrap().parse::<u32>().unwrap();
            let field = |name: &str| first_word(kernel.split_once(&format!("; {name}: ")).unwrap().1);
            let lds_waves = kernel.strip_prefix("lds_").map(first_word);
            let either = |name: &str| {
                field(&if kernel.contains(&format!("; Total{name}")) { format!("Total{name}") } else { name.into() })
            };
            let demand = Demand {
                threads: lds_waves.unwrap_or(4) * lanes,
                registers_per_thread: either("NumVgprs"),
                scalar_registers: either("NumSgprs"),
                shared_bytes: field("LDSByteSize"),
                wave_size: Some(lanes),
                compute_unit_mode: lds_waves.is_some() && matches!(compiler, Compiler::Hipcc),
                preferred_carveout: None,
                barriers: 0,
            };
            // Where LDS is the limit, LLVM 15 gives the waves of a compute unit as those of one SIMD.
            let parts = if lds_waves.is_some() && matches!(compiler, Compiler::Hipcc) {
                gpu.design().compute_units
            } else {
                gpu.sm.sub_cores
            };
            // LLVM 21 gives those of the fullest SIMD.
            let waves = gpu.occupancy(demand).warps_per_sm.div_ceil(parts).min(gpu.sm.max_warps / gpu.sm.sub_cores);
            assert_eq!(waves, field("Occupancy"), "{name}: {demand:?}");
        }
    }
}

#[test]
fn amds_gpus_get_amds_words() {
    let ask = |arguments: &str| softwarp().arg("occupancy").args(arguments.split(' ')).finish();
    let text = ask("--gpu mi50 --block 256 --vgprs 24 --sgprs 90 --lds 1K").expect_quiet_success().stdout;
    for part in ["a compute unit holds 8 of these work-groups", "8 waves of 64 per SIMD", "SGPRs per wave", "of LDS"] {
        assert!(text.contains(part), "no `{part}` in {text}");
    }
    let text = ask("--gpu rx-6900-xt --block 256 --vgprs 64 --wave64 --cu-mode").expect_quiet_success().stdout;
    assert!(text.contains("a work-group processor holds 8 of these"), "{text}");
    ask("--gpu h100 --block 256 --wave64").expect_status(2).expect_told(&["AMD"]);
}

#[test]
fn the_command_gives_json_and_tables() {
    let ask = |arguments: &str| softwarp().arg("occupancy").args(arguments.split(' ')).finish();
    let json = |arguments: &str| -> serde_json::Value {
        serde_json::from_str(&ask(&format!("{arguments} --json -")).expect_quiet_success().stdout).unwrap()
    };
    let half = json!({
        "blocks_per_sm": 32, "warps_per_sm": 32, "occupancy": 0.5, "limited_by": ["blocks"], "carveout_bytes": 32768
    });
    assert_eq!(json("--gpu h100 --block 32 --registers 32 --shared 0"), half);
    assert_eq!(json("--block 32 --carveout 5")["blocks_per_sm"], 16);
    assert_eq!(json("--block 1024 --registers 65")["blocks_per_sm"], 0);
    assert_eq!(json("--gpu a100 --block 64 --shared 4294967295")["limited_by"], json!(["shared"]));

    let by_barriers = json("--block 32 --barriers 5");
    assert_eq!((&by_barriers["blocks_per_sm"], &by_barriers["limited_by"]), (&json!(12), &json!(["barriers"])));
    assert_eq!(json("--gpu a100 --block 32 --barriers 5")["blocks_per_sm"], 32);
    assert_eq!(
        json("--set compute_capability=12.0 --set sm.max_blocks=24 --block 32 --barriers 5")["blocks_per_sm"],
        4
    );
    ask("--block 32 --barriers 17").expect_status(2);
    ask("--gpu mi50 --block 64 --barriers 1").expect_status(2).expect_told(&["--barriers"]);

    let text = ask("--block 256 --registers 48 --shared 16K").expect_quiet_success().stdout;
    for part in
        ["62.5%, limited by registers", "\n       32  100.0% #", "\n>      48   62.5% #", "\n    45568   62.5% #"]
    {
        assert!(text.contains(part), "no `{part}` in {text}");
    }
    ask("--block 0").expect_status(2);
}

#[test]
fn named_barriers_limit_the_resident_blocks() {
    let program = Build::new("command/barriers.cu").program();
    let options = ["--set", "sm.count=1"];
    assert_eq!(run(&options, &program).finish().expect_status(0).stdout, "32 8 12 4 ");
    let report = profile(&[&options[..], &["--json", "-"]].concat(), &program).finish().expect_status(0).report();
    let launches = report["launches"].as_array().unwrap();
    assert_eq!(launches.len(), 4);
    for (launch, (barriers, blocks)) in launches[1..].iter().zip([(8, 8.0), (5, 12.0), (16, 4.0)]) {
        assert_eq!(launch["limited_by"], json!(["barriers"]));
        assert_eq!(launch["metrics"]["launch__barrier_count"], barriers);
        let resident = launch["metrics"]["sm__warps_active.avg.pct_of_peak_sustained_active"].as_f64().unwrap();
        assert!(resident <= 100.0 * blocks / 64.0, "{launch}");
    }
}

#[test]
fn registers_come_from_the_machine_code_and_can_refuse_a_launch() {
    for compression in ["--no-compress", "-Xfatbin=-compress-all"] {
        let program = Build::new("command/registers.cu").flags(&[compression]).program();
        let usage = Command::new(tool("cuda13/bin/cuobjdump")).arg("-res-usage").arg(&program).finish().stdout;
        let printed = run(&[], &program).finish().expect_quiet_success().stdout;
        let (registers, rest) = printed.split_once(' ').unwrap();
        assert!(usage.contains(&format!("{registers} ")), "{registers} is not in {usage}");
        assert_eq!(rest, "512 4 cudaSuccess cudaErrorLaunchOutOfResources");
    }
    let ptx_alone = Build::new("command/registers.cu").flags(&["-arch=compute_90"]).program();
    assert!(run(&[], ptx_alone).finish().expect_quiet_success().stdout.ends_with("cudaSuccess cudaSuccess"));
}
