//! Symbols, images, descriptors, arguments and lines.

use std::fs;

use crate::support::{device_code, layout, link, programs, run, tool};
use softwarp_amdgpu::code_object::{ArgumentKind, Descriptor, FloatMode, InitialSgpr, PrintfFormat, WorkGroupMode};
use softwarp_amdgpu::{CodeObject, Error, Processor, WaveSize};
use softwarp_ir::{Axis, Rounding, SourceLocation};

#[test]
fn hipcc_images_load_with_their_variables_and_pointers() {
    const BASE: u64 = 0x7f12_3400_0000;
    for version in [4, 5] {
        let bytes = fs::read(layout(version)).unwrap();
        let object = CodeObject::parse(&bytes).unwrap();
        assert_eq!(object.version, version);
        let memory = loaded(&object, BASE);
        let content = |name| {
            let variable = object.variable(name).unwrap();
            &memory[variable.address as usize..][..variable.bytes as usize]
        };
        assert_eq!(content("primes"), [2, 3, 5, 7].map(i32::to_le_bytes).concat());
        assert_eq!(content("zeros"), [0; 4000]);
        assert_eq!(content("third_zero"), (BASE + object.variable("zeros").unwrap().address + 8).to_le_bytes());
        assert!(object.variable("arguments.kd").is_none());

        let kernel = &object.kernel("inlines").unwrap().code;
        assert!(memory[kernel.address as usize..].starts_with(object.code(kernel).unwrap()));
    }
}

fn loaded(object: &CodeObject, base: u64) -> Vec<u8> {
    let mut memory = vec![0; object.image.bytes as usize];
    object.image.load(base, |offset, bytes| memory[offset as usize..][..bytes.len()].copy_from_slice(bytes));
    memory
}

#[test]
fn hipcc_function_pointers_lead_to_functions() {
    let bytes = fs::read(device_code("variety.hip", "gfx906", &["-O3"])).unwrap();
    let object = CodeObject::parse(&bytes).unwrap();
    let table = &loaded(&object, 0)[object.variable("operations").unwrap().address as usize..][..16];
    let name = |&entry| &*object.functions.iter().find(|it| it.address == u64::from_le_bytes(entry)).unwrap().name;
    assert_eq!(table.as_chunks().0.iter().map(name).collect::<Vec<_>>(), ["_Z9fibonaccii", "_Z7negatedi"]);
    assert!(object.kernel("_Z5callsPi").unwrap().descriptor.dynamic_stack);
    let prints = &object.kernel("_Z6printsif").unwrap().metadata;
    assert_eq!((prints.arguments[2].offset, &prints.arguments[2].kind), (8, &ArgumentKind::GlobalOffset(Axis::X)));
    assert!(prints.arguments.iter().any(|argument| argument.kind == ArgumentKind::HostcallBuffer));
}

#[test]
fn hipcc_kernels_describe_their_arguments_and_resources() {
    use ArgumentKind::*;
    for version in [4, 5] {
        let bytes = fs::read(layout(version)).unwrap();
        let object = CodeObject::parse(&bytes).unwrap();
        let kernel = object.kernel("arguments").unwrap();
        let (descriptor, metadata) = (&kernel.descriptor, &kernel.metadata);
        let arguments: Vec<_> = metadata.arguments.iter().map(|it| (it.offset, it.bytes, it.kind.clone())).collect();
        assert_eq!(arguments[..3], [(0, 1, Value), (8, 24, Value), (32, 8, GlobalPointer)]);
        assert!(arguments[3..].iter().all(|(.., kind)| kind.is_hidden() && !matches!(kind, Unknown(_))));
        if version == 5 {
            assert!(
                arguments.contains(&(44, 4, BlockCount(Axis::Y))) && arguments.contains(&(52, 2, GroupSize(Axis::X)))
            );
        } else {
            assert!(descriptor.initial_sgprs.contains(&(InitialSgpr::DispatchPacket, 4)));
        }
        assert_eq!((descriptor.lds_bytes, metadata.max_work_group, descriptor.work_item_ids), (96 * 4, 128, 2));
        assert!((200..256).contains(&descriptor.scratch_bytes) && !descriptor.dynamic_stack);
        assert_eq!(descriptor.argument_bytes, metadata.argument_bytes);
        assert_eq!(descriptor.wave.lanes(), if version == 4 { 64 } else { 32 });
        assert!((metadata.vgprs..metadata.vgprs + 8).contains(&descriptor.vgprs));
    }
}

fn chain(mut location: Option<&SourceLocation>) -> Vec<String> {
    let mut places = Vec::new();
    while let Some(SourceLocation { file, line, column, inlined_at }) = location {
        places.push(format!("{file}:{line}:{column}"));
        location = inlined_at.as_deref();
    }
    places
}

#[test]
fn hipcc_lines_follow_inlining() {
    let source = fs::read_to_string(programs().join("hip/layout.hip")).unwrap();
    let line_of = |mark| source.lines().position(|line| line.ends_with(mark)).unwrap() as u32 + 1;
    for version in [4, 5] {
        let bytes = fs::read(layout(version)).unwrap();
        let object = CodeObject::parse(&bytes).unwrap();
        let mut lines = object.lines().unwrap();
        let instructions = |name| {
            let kernel = object.kernel(name).unwrap();
            kernel.decoder.decode_all(object.code(&kernel.code).unwrap(), kernel.code.address).map(Result::unwrap)
        };

        let store = instructions("inlines").find(|instruction| instruction.mnemonic() == "store_dword").unwrap();
        let store = lines.locate(store.address).unwrap().unwrap();
        let inner = store.inlined_at.as_ref().unwrap();
        let outer = inner.inlined_at.as_ref().unwrap();
        assert_eq!(
            [store.line, inner.line, outer.line],
            ["inner's store", "call of inner", "call of outer"].map(line_of)
        );
        assert!(store.file.ends_with("hip/layout.hip") && outer.inlined_at.is_none());

        let addresses: Vec<_> = instructions("arguments").map(|instruction| instruction.address).collect();
        let mut symbolizer = tool("llvm-symbolizer");
        symbolizer.args(["--functions=none", "--obj"]).arg(layout(version)).args(addresses.iter().map(u64::to_string));
        let answers = run(&mut symbolizer);
        assert_eq!(answers.split_terminator("\n\n").count(), addresses.len());
        for (&address, answer) in addresses.iter().zip(answers.split("\n\n")) {
            let expected: Vec<_> = answer.lines().filter(|place| !place.contains(":0:")).collect();
            assert_eq!(chain(lines.locate(address).unwrap().as_deref()), expected, "at {address:#x}");
        }
    }
}

#[test]
fn hipcc_code_without_debugging_information_has_no_lines() {
    let bytes = fs::read(device_code("variety.hip", "gfx906", &["-O3"])).unwrap();
    let object = CodeObject::parse(&bytes).unwrap();
    assert_eq!(object.lines().unwrap().locate(object.kernels[0].code.address), Ok(None));
}

/// One kernel with these settings in its descriptor, and this after it.
fn assembled(processor: Processor, wave: WaveSize, settings: &str, rest: &str) -> Vec<u8> {
    let settings: String = settings.split(',').map(|setting| format!(".amdhsa_{}\n", setting.trim())).collect();
    let text = format!(
        ".text\n.globl k\n.protected k\n.p2align 8\n.type k,@function\nk: s_endpgm\n.size k, 4
        .rodata\n.p2align 6\n.amdhsa_kernel k\n{settings}.end_amdhsa_kernel\n{rest}
        .amdgpu_metadata
amdhsa.version: [1, 1]
amdhsa.target: amdgcn-amd-amdhsa--{processor}
amdhsa.printf: ['7:2:4:8:%d: %f', '8:0:done']
amdhsa.kernels:
  - {{.name: k, .symbol: k.kd, .kernarg_segment_size: 0, .kernarg_segment_align: 4, .wavefront_size: {},
     .group_segment_fixed_size: 0, .private_segment_fixed_size: 0, .sgpr_count: 1, .vgpr_count: 1,
     .max_flat_workgroup_size: 64, .reqd_workgroup_size: [8, 4, 2]}}
.end_amdgpu_metadata",
        wave.lanes()
    );
    link(&text, processor, wave)
}

const PLAIN: &str = "next_free_vgpr 1, next_free_sgpr 1";

#[test]
fn hipcc_tools_write_the_descriptors_that_are_read() {
    use InitialSgpr::*;
    let settings =
        "group_segment_fixed_size 1000, private_segment_fixed_size 48, kernarg_size 24, uses_dynamic_stack 1,
        user_sgpr_private_segment_buffer 1, user_sgpr_dispatch_ptr 1, user_sgpr_queue_ptr 1,
        user_sgpr_kernarg_segment_ptr 1, user_sgpr_dispatch_id 1, user_sgpr_flat_scratch_init 1,
        user_sgpr_private_segment_size 1, system_sgpr_private_segment_wavefront_offset 1,
        system_sgpr_workgroup_id_z 1, system_sgpr_workgroup_info 1, system_vgpr_workitem_id 2,
        next_free_vgpr 41, next_free_sgpr 30, float_round_mode_32 1, float_round_mode_16_64 3,
        float_denorm_mode_32 1, float_denorm_mode_16_64 2, dx10_clamp 0, ieee_mode 1, fp16_overflow 1,
        exception_fp_ieee_div_zero 1";
    let rdna = ", wavefront_size32 1, workgroup_processor_mode 1, memory_ordered 0, forward_progress 1";
    let read = |processor, wave, settings: &str| {
        CodeObject::parse(&assembled(processor, wave, settings, "")).unwrap().kernels.remove(0).descriptor
    };

    let gcn = read(Processor::Gfx900, WaveSize::Wave64, settings);
    let user =
        [(ScratchBuffer, 0), (DispatchPacket, 4), (Queue, 6), (Arguments, 8), (DispatchId, 10), (FlatScratch, 12)];
    let rest = [
        (ScratchBytes, 14),
        (WorkGroupId(Axis::X), 15),
        (WorkGroupId(Axis::Z), 16),
        (WorkGroupInfo, 17),
        (ScratchWaveOffset, 18),
    ];
    let expected = Descriptor {
        lds_bytes: 1000,
        scratch_bytes: 48,
        dynamic_stack: true,
        argument_bytes: 24,
        entry_offset: gcn.entry_offset,
        wave: WaveSize::Wave64,
        vgprs: 44,
        sgprs: Some(40),
        initial_sgprs: [&user[..], &rest].concat(),
        work_item_ids: 3,
        single: FloatMode { rounding: Rounding::Up, flush_sources: false, flush_results: true },
        half_and_double: FloatMode { rounding: Rounding::Zero, flush_sources: true, flush_results: false },
        dx10_clamp: false,
        ieee: true,
        half_saturates: true,
        exceptions: 0b100,
        work_group_mode: WorkGroupMode::ComputeUnit,
        ordered_memory: true,
        forward_progress: false,
    };
    assert_eq!(gcn, expected);
    let expected = Descriptor {
        wave: WaveSize::Wave32,
        vgprs: 48,
        sgprs: None,
        work_group_mode: WorkGroupMode::WorkGroupProcessor,
        ordered_memory: false,
        forward_progress: true,
        ..expected
    };
    let found = read(Processor::Gfx1030, WaveSize::Wave32, &format!("{settings}{rdna}"));
    assert_eq!(Descriptor { entry_offset: expected.entry_offset, ..found }, expected);
}

#[test]
fn hipcc_tools_write_formats_and_relocations_against_symbols() {
    let data = ".data\n.globl shared\n.type shared,@object\nshared: .quad shared + 16\n.size shared, 8";
    let bytes = assembled(Processor::Gfx906, WaveSize::Wave64, PLAIN, data);
    let object = CodeObject::parse(&bytes).unwrap();
    let format = |id, sizes: &[u32], text: &str| PrintfFormat { id, argument_bytes: sizes.into(), format: text.into() };
    assert_eq!(object.printf_formats, [format(7, &[4, 8], "%d: %f"), format(8, &[], "done")]);
    assert_eq!(object.kernels[0].metadata.required_work_group, Some([8, 4, 2]));
    let address = object.variable("shared").unwrap().address;
    assert_eq!(loaded(&object, 1 << 40)[address as usize..][..8], ((1 << 40) + address + 16).to_le_bytes());
}

#[test]
fn hipcc_tools_write_code_objects_that_are_refused() {
    let told = |bytes: &[u8]| match CodeObject::parse(bytes) {
        Err(Error::Unsupported(message)) => message,
        other => panic!("{other:?}"),
    };
    let needy = assembled(Processor::Gfx906, WaveSize::Wave64, PLAIN, ".data\n.quad elsewhere");
    assert_eq!(told(&needy), "it refers to \"elsewhere\", which it does not hold");

    let mut newer = assembled(Processor::Gfx906, WaveSize::Wave64, PLAIN, "");
    newer[8] = 5;
    assert!(told(&newer).contains("version 7") && told(&newer).contains("-mcode-object-version=5"));
    assert!(told(b"BC\xc0\xde").contains("-fgpu-rdc"));
}
