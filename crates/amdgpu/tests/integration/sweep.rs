//! Every opcode number of every encoding, with seeded random operands and modifiers, against LLVM in both directions:
//! what the decoder takes must read as it does in LLVM, and what it calls invalid or unknown must be nothing that
//! `llvm-mc` writes.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;

use crate::support::{Listed, assembler, disassemble, expect_none, is_recent, output, run, scratch};
use fastrand::Rng;
use softwarp_amdgpu::isa::*;
use softwarp_amdgpu::{Processor, WaveSize};

/// For each opcode number and layout: the tries, and how many of those taken and refused are compared.
const TRIES: usize = 400;
const TAKEN: usize = 12;
const REFUSED: usize = 6;

/// `v_nop`. LLVM crashes on an SDWA word with a reserved selection, so this is also a valid one, and no sample has one.
const NOP: u32 = 0x7e00_0000;
const SELECTIONS: &[u64] = &[0, 1, 2, 3, 4, 5, 6];

/// By its first bit.
#[derive(Clone, Copy)]
enum Field {
    /// A register or a constant, in so many bits.
    Source(u32, u32),
    Bits(u32, u32),
    /// So many bits, each seldom set.
    Flags(u32, u32),
    OneOf(u32, &'static [u64]),
}
use Field::*;

struct Layout {
    fixed: u64,
    opcodes: Vec<u64>,
    fields: Vec<Field>,
    words: usize,
}

#[rustfmt::skip]
fn layouts(processor: Processor) -> Vec<Layout> {
    let (rdna, rdna3, cdna) = (processor.is_rdna(), processor.is_rdna3(), processor.is_cdna());
    let layout = |fixed, first: u32, count: u64, words, fields: &[Field]| {
        Layout { fixed, opcodes: (0..count).map(|code| code << first).collect(), fields: fields.to_vec(), words }
    };
    let by_generation = |gcn: u64, other: u64| if rdna { other } else { gcn };
    let long_sources = [Source(32, 9), Source(41, 9), Source(50, 9)];
    let mut all = vec![
        layout(0x8000_0000, 23, 96, 1, &[Source(0, 8), Source(8, 8), Source(16, 7)]),
        layout(0xb000_0000, 23, 29, 1, &[Bits(0, 16), Source(16, 7)]),
        layout(0xb000_0000, 23, 29, 1, &[Bits(0, 5), OneOf(6, &[0x3e0]), Source(16, 7)]),
        layout(0xbe80_0000, 8, 128, 1, &[Source(0, 8), Source(16, 7)]),
        layout(0xbf00_0000, 16, 128, 1, &[Source(0, 8), Source(8, 8)]),
        layout(0xbf80_0000, 16, 128, 1, &[Bits(0, 4), Bits(4, 3), Flags(7, 9)]),
        layout(0xbf80_0000, 16, 128, 1, &[Bits(0, 16)]),
        layout(by_generation(0xc000_0000, 0xf400_0000), 18, 256, 2,
            &[Bits(0, 6), Source(6, 7), Flags(13, 1), Bits(14, 1), Flags(15, 2), Bits(17, 1), Bits(32, 7), Bits(39, 14),
                Source(57, 7)]),
        layout(by_generation(0xd000_0000, 0xd400_0000), 16, by_generation(896, 1024), 2,
            &[&[Source(0, 8), Flags(8, 8), Flags(59, 5)], &long_sources[..]].concat()),
        layout(by_generation(0xd380_0000, 0xcc00_0000), 16, 128, 2,
            &[&[Bits(0, 8), Flags(8, 8), OneOf(14, &[0, 1, 1]), OneOf(59, &[0, 1, 2, 3, 3, 3]),
                Flags(61, 3)], &long_sources[..]].concat()),
        layout(0xd800_0000, 17 + u32::from(rdna), 256, 2,
            &[Bits(0, 8), Bits(8, 8), Bits(16 + u32::from(rdna), 1), Bits(32, 8), Bits(40, 8), Bits(48, 8),
                Bits(56, 8), Flags(25, u32::from(cdna))]),
        layout(0xe000_0000, 18, by_generation(128, 256), 2,
            &[Bits(0, 12), Bits(12, 2), Flags(14, 4), Bits(32, 8), Bits(40, 8), Bits(48, 5), Flags(53, 3),
                Source(56, 8)]),
    ];
    for segment in 0..3 {
        let bits = if rdna3 { Bits(14, 2) } else { Bits(16, 2) };
        let fields = [Bits(0, 13), Flags(13, 1), bits, Flags(25, 1), Bits(32, 8), Bits(40, 8), Source(48, 7),
            Flags(55, 1), Bits(56, 8)];
        all.push(layout(0xdc00_0000 | segment << if rdna3 { 16 } else { 14 }, 18, 128, 2, &fields));
    }
    let image = [OneOf(8, &[0, 1, 1, 3, 3, 5, 7, 14, 15]), Flags(12, 6), Bits(32, 7), Bits(40, 7), Bits(48, 5)];
    if rdna3 {
        let fields = [Bits(0, 1), Bits(2, 3), Flags(7, 1), Flags(53, 2), Bits(58, 5)];
        all.push(layout(0xf000_0000, 18, 256, 2, &[&image[..], &fields].concat()));
        let halves = [Source(0, 9), Bits(9, 8), OneOf(22, &[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13]), Source(32, 9), Bits(41, 8), Bits(49, 15)];
        all.push(layout(0xc800_0000, 17, 32, 2, &halves));
    }
    for high_bit in (0..=u64::from(rdna)).filter(|_| !rdna3) {
        let fields = [OneOf(1, &[0, 0, 1, 1, 2, 3]), Bits(3, 3), Flags(7, 1), Flags(25, 1), Bits(53, 5), Flags(62, 2)];
        all.push(layout(0xf000_0000 | high_bit, 18, 128, 2, &[&image[..], &fields[if rdna { 0 } else { 3 }..]].concat()));
    }
    // Products, whose operands are nearly always vector registers.
    let fields = [Bits(0, 8), Flags(8, 8), Bits(32, 8), Bits(41, 8), Source(50, 9), Flags(59, 5)];
    let fixed = by_generation(0xd380_0000, 0xcc00_4000 | 3 << 59) | 1 << 40 | 1 << 49;
    all.extend((cdna || rdna3).then(|| layout(fixed, 16, 128, 2, &fields)));

    const PATTERNS: &[u64] =
        &[0x1b, 0xe4, 0x100, 0x101, 0x10f, 0x113, 0x128, 0x130, 0x134, 0x138, 0x13c, 0x140, 0x141, 0x142, 0x143,
            0x155, 0x16a];
    let sdwa = [OneOf(0, &[0xf9]), Source(32, 8), OneOf(40, SELECTIONS), OneOf(43, &[0, 1, 2]), Flags(45, 2),
        Bits(47, 1), OneOf(48, SELECTIONS), Flags(51, 5), OneOf(56, SELECTIONS), Flags(59, 5)];
    let dpp = [OneOf(0, &[0xfa]), Bits(32, 8), OneOf(40, PATTERNS), Flags(49, 7), Bits(56, 8)];
    let dpp8 = [OneOf(0, &[0xe9, 0xea]), Bits(32, 8), Bits(40, 24)];
    for (words, first) in [(1, &[Source(0, 9)][..]), (2, &sdwa), (2, &dpp), (2, &dpp8)] {
        all.push(layout(0x7e00_0000, 9, 128, words, &[first, &[Source(17, 8)]].concat()));
        all.push(layout(0, 25, 62, words, &[first, &[Source(9, 8), Bits(17, 8)]].concat()));
        all.push(layout(0x7c00_0000, 17, 256, words, &[first, &[Source(9, 8)]].concat()));
    }
    if rdna3 {
        let fields = [OneOf(32, &[0xfa, 0xe9, 0xea]), Source(0, 8), Flags(8, 8), Source(41, 9), Source(50, 9), Flags(59, 5)];
        all.extend([layout(0xd400_0000, 16, 1024, 2, &fields), layout(0xcc00_4000 | 3 << 59, 16, 64, 2, &fields)]);
    }
    all
}

impl Field {
    /// Often zero, as the fields that an opcode does not use must be.
    fn random(self, rng: &mut Rng, zeros_in_8: u8) -> u64 {
        let (first, width, value) = match self {
            OneOf(first, values) => (first, 32, values[rng.usize(..values.len())]),
            _ if rng.u8(..8) < zeros_in_8 => return 0,
            Bits(first, width) => (first, width, rng.u64(..)),
            Flags(first, width) => (first, width, rng.u64(..) & rng.u64(..) & rng.u64(..)),
            Source(first, width) => {
                let kinds = [
                    rng.u64(..26) * 4,
                    rng.u64(100..128),
                    rng.u64(233..249),
                    rng.u64(251..255),
                    rng.u64(..249),
                    125,
                    127,
                    255,
                ];
                (
                    first,
                    width,
                    if width == 9 && rng.bool() { rng.u64(256..512) } else { kinds[rng.usize(..kinds.len())] },
                )
            }
        };
        (value & ((1 << width) - 1)) << first
    }
}

struct Sample {
    words: Vec<u32>,
    decoded: Result<Instruction, DecodeError>,
}

fn literal(rng: &mut Rng) -> u32 {
    // The last is also a word of DPP.
    let dpp = rng.u32(..) & 0xff0c_ffff;
    [rng.u32(..), rng.u32(..), rng.u32(..0x1_0000), rng.i32(-20..70) as u32, 0x3c00, 0x3f80_0000, dpp][rng.usize(..7)]
}

/// As a literal in gfx9's VOP3 or MUBUF does LLVM 21.
fn crashes_llvm(words: &[u32], processor: Processor) -> bool {
    processor.is_cdna()
        && match words[0] >> 26 {
            0x34 => (0..3).any(|index| words[1] >> (9 * index) & 0x1ff == 255),
            0x38 => words[1] >> 24 == 255,
            _ => false,
        }
}

fn samples(processor: Processor, wave: WaveSize) -> Vec<Sample> {
    let decoder = Decoder::new(processor, wave).unwrap();
    let seed = std::env::var("SEED").map_or(0, |seed| seed.parse::<u64>().unwrap());
    let mut rng = Rng::with_seed(seed << 16 | (processor as u64) << 8 | u64::from(wave.lanes()));
    let mut samples = Vec::new();
    for Layout { fixed, opcodes, fields, words: length } in layouts(processor) {
        for opcode in opcodes {
            let (mut taken, mut refused, mut seen) = (0, 0, BTreeSet::new());
            for attempt in 0..TRIES {
                let zeros_in_8 = if attempt < TRIES * 3 / 4 { 2 } else { 6 };
                let bits = fields.iter().fold(fixed | opcode, |bits, field| bits | field.random(&mut rng, zeros_in_8));
                let mut words = vec![bits as u32, (bits >> 32) as u32];
                words.truncate(length);
                words.extend([literal(&mut rng), rng.u32(..), rng.u32(..)]);
                let bytes: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
                let decoded = decoder.decode(&bytes, 0);
                let unknown = matches!(decoded, Err(DecodeError { problem: Problem::UnknownOpcode(_), .. }));
                let (count, most) = if decoded.is_ok() { (&mut taken, TAKEN) } else { (&mut refused, REFUSED) };
                if *count < most && seen.insert(bits) {
                    *count += 1;
                    match &decoded {
                        Ok(instruction) => words.truncate(usize::from(instruction.bytes) / 4),
                        Err(_) => drop(words.splice(length.., [NOP])),
                    }
                    // With the new word of DPP, it may be valid after all.
                    let bytes: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
                    if decoder.decode(&bytes, 0).is_ok() == decoded.is_ok() && !crashes_llvm(&words, processor) {
                        samples.push(Sample { words, decoded });
                    }
                }
                if refused == REFUSED && (unknown || taken == TAKEN) {
                    break;
                }
            }
        }
    }
    samples
}

/// LLVM's reading of each. It has none for one that it took as part of the sample before.
fn readings(samples: &[&Sample], processor: Processor, wave: WaveSize) -> Vec<Option<Listed>> {
    let (mut source, mut addresses, mut next) = (String::new(), Vec::new(), 0);
    for sample in samples {
        // After an invalid word, LLVM reads the following ones as instructions, and needs room to get back in step.
        let padding = if sample.decoded.is_ok() { &[][..] } else { &[NOP; 2] };
        addresses.push(next);
        for word in sample.words.iter().chain(padding) {
            writeln!(source, ".long {word}").unwrap();
            next += 4;
        }
    }
    let folder = scratch();
    let (text, object) = (folder.path().join("words.s"), folder.path().join("words.o"));
    fs::write(&text, source).unwrap();
    run(assembler(processor, wave).arg("-filetype=obj").arg(text).arg("-o").arg(&object));
    let mut listing = disassemble(&object, processor, wave);
    addresses.iter().map(|address| listing.remove(address)).collect()
}

/// The encodings of the lines that assemble.
fn assembled<'a>(lines: impl Iterator<Item = &'a str>, processor: Processor, wave: WaveSize) -> BTreeSet<Vec<u32>> {
    let folder = scratch();
    let text = folder.path().join("text.s");
    fs::write(&text, lines.collect::<Vec<_>>().join("\n")).unwrap();
    let outcome = output(assembler(processor, wave).arg("-show-encoding").arg(text));
    assert!(outcome.status.code().is_some(), "llvm-mc crashed");
    let encoding = |line: &str| {
        let bytes = line.split_once("encoding: [")?.1.trim_end_matches(']').split(',');
        let bytes = bytes.map(|byte| u8::from_str_radix(byte.get(2..)?, 16).ok()).collect::<Option<Vec<_>>>()?;
        Some(bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect())
    };
    String::from_utf8(outcome.stdout).unwrap().lines().filter_map(encoding).collect()
}

/// What the hardware has and LLVM 15 lacks. `typed.rs` has a case of each.
fn is_newer_than_llvm(instruction: &Instruction, processor: Processor) -> bool {
    let signed = instruction.sources.iter().any(|source| source.negate || source.absolute);
    match (instruction.mnemonic(), &instruction.fields) {
        ("v_cndmask_b32", _) => signed && instruction.encoding == Encoding::Vop2,
        (
            "v_mad_f16" | "v_fma_f16" | "v_div_fixup_f16" | "v_min3_f16" | "v_max3_f16" | "v_med3_f16",
            Fields::Vector(it),
        ) => it.scale != 0,
        ("buffer_load_format_d16_hi_x" | "buffer_store_format_d16_hi_x" | "buffer_atomic_csub", _) => {
            processor.is_rdna()
        }
        _ => false,
    }
}

/// What LLVM 21 spells in another way than LLVM 15, or misreads. Compilers write none of it.
fn has_changed_in_llvm(instruction: &Instruction, processor: Processor) -> bool {
    let is_odd_constant = |source: &Operand| match source.value {
        Value::Float(_) => !source.ty.is_float(),
        Value::Literal(bits) => {
            bits > 0xffff && source.ty.is_half() || bits < 65 || [0x3c00, 0x3f80_0000].contains(&bits)
        }
        _ => false,
    };
    let has_half = instruction.sources.iter().any(|source| source.ty.is_half());
    instruction.sources.iter().any(is_odd_constant)
        || match (instruction.mnemonic(), &instruction.fields) {
            ("s_version", _) | (_, Fields::Lds(LdsAccess { offset: LdsOffset::Swizzle(Swizzle::Other(_)), .. })) => {
                true
            }
            (_, Fields::Vector(it)) => match it.extension {
                Extension::Dpp8 { .. } => has_half,
                Extension::Dpp(_) => instruction.mnemonic().contains("_mix"),
                _ => false,
            },
            (_, Fields::Flat(FlatAccess { cache, .. }) | Fields::Buffer(BufferAccess { cache, .. })) => {
                processor == Processor::Gfx90a && cache.scc && instruction.sources.iter().any(|it| it.ty.is_float())
            }
            _ => false,
        }
}

/// Whether it has bits that one release of LLVM writes, another cannot read, and the hardware ignores.
fn has_padding(sample: &Sample) -> bool {
    let ours = sample.decoded.as_ref().unwrap();
    match ours.encoding {
        Encoding::Vop3 | Encoding::Vop3p => {
            (ours.sources.len()..3).any(|index| sample.words[1] >> (9 * index + 7) & 1 == 1)
        }
        Encoding::Mubuf => {
            matches!(
                ours.opcode,
                Opcode::Memory(MemoryOp::Invalidate(Cache::L2 | Cache::Vector | Cache::VectorVolatile))
            ) && sample.words[0] & 0xc000 != 0
        }
        _ => false,
    }
}

fn sweep(processor: Processor, wave: WaveSize) {
    let samples = samples(processor, wave);
    let (mut taken, refused): (Vec<_>, Vec<_>) = samples.iter().partition(|sample| sample.decoded.is_ok());
    let covered: BTreeSet<_> =
        taken.iter().flat_map(|sample| sample.decoded.as_ref().unwrap().halves()).map(Instruction::mnemonic).collect();
    taken.retain(|sample| match sample.decoded.as_ref().unwrap() {
        ours if is_recent(processor) => !has_changed_in_llvm(ours, processor),
        ours => !is_newer_than_llvm(ours, processor),
    });

    taken.retain(|sample| !has_padding(sample));

    let mut complaints = Vec::new();
    for (sample, theirs) in taken.iter().zip(readings(&taken, processor, wave)) {
        let ours = sample.decoded.as_ref().unwrap();
        match theirs {
            Some(theirs) if theirs.text == ours.to_string() && theirs.words == sample.words => {}
            theirs => complaints.push(format!("{:08x?}: `{ours}`, not {:?}", sample.words, theirs.map(|it| it.text))),
        }
    }
    let is_possible = |name: &&&str| wave == WaveSize::Wave32 || !name.starts_with("v_dual");
    complaints.extend(
        mnemonics(processor).difference(&covered).filter(is_possible).map(|name| format!("{name} was never taken")),
    );

    let is_unsupported =
        |sample: &Sample| matches!(sample.decoded, Err(DecodeError { problem: Problem::Unsupported(_), .. }));
    let refused: Vec<_> = refused.into_iter().filter(|sample| !is_unsupported(sample)).collect();
    let read =
        refused.iter().zip(readings(&refused, processor, wave)).filter_map(|(sample, theirs)| Some((sample, theirs?)));
    let left_out_of_recent = [
        "ds_bvh",
        "_gs_reg_",
        "image_gather4h",
        "image_bvh",
        "v_illegal",
        " lwe",
        "b256 null",
        "b128 null",
        "b512 null",
        "class_f16",
        "v_align",
        "v_pk_fmac",
    ];
    let is_left_out = |text: &str| {
        text.starts_with(".long")
            || text.starts_with("v_interp")
            || is_recent(processor) && left_out_of_recent.iter().any(|part| text.contains(part))
    };
    let read: Vec<_> = read.filter(|(_, theirs)| !is_left_out(&theirs.text)).collect();
    let written = assembled(read.iter().map(|(_, theirs)| &*theirs.text), processor, wave);
    for (sample, theirs) in read.iter().filter(|(_, theirs)| written.contains(&theirs.words)) {
        complaints.push(format!(
            "{:08x?}: refused `{}`: {}",
            theirs.words,
            theirs.text,
            sample.decoded.as_ref().unwrap_err()
        ));
    }
    println!("{processor}, {wave:?}: {} mnemonics, {} taken, {} refused", covered.len(), taken.len(), refused.len());
    expect_none(&complaints);
}

macro_rules! sweeps {
    ($($name:ident: $processor:ident $wave:ident;)*) => {$(
        #[test]
        fn $name() {
            sweep(Processor::$processor, WaveSize::$wave);
        }
    )*};
}

sweeps! {
    hipcc_tools_agree_on_gfx900: Gfx900 Wave64;
    hipcc_tools_agree_on_gfx906: Gfx906 Wave64;
    hipcc_tools_agree_on_gfx1010_wave32: Gfx1010 Wave32;
    hipcc_tools_agree_on_gfx1010_wave64: Gfx1010 Wave64;
    hipcc_tools_agree_on_gfx1030_wave32: Gfx1030 Wave32;
    hipcc_tools_agree_on_gfx1030_wave64: Gfx1030 Wave64;
    hipcc_rocm6_tools_agree_on_gfx90a: Gfx90a Wave64;
    hipcc_rocm6_tools_agree_on_gfx942: Gfx942 Wave64;
    hipcc_rocm6_tools_agree_on_gfx1100_wave32: Gfx1100 Wave32;
    hipcc_rocm6_tools_agree_on_gfx1100_wave64: Gfx1100 Wave64;
}
