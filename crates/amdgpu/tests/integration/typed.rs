//! What a decoded instruction says beyond its text.

use object::{Object, ObjectSection};
use softwarp_amdgpu::Processor::{self, *};
use softwarp_amdgpu::WaveSize::{self, *};
use softwarp_amdgpu::isa::*;
use softwarp_ir::Relation;

const ADDRESS: u64 = 0x1000;

fn decode_wave(processor: Processor, wave: WaveSize, text: &str) -> Instruction {
    let file = crate::support::link(text, processor, wave);
    let file = object::File::parse(&*file).unwrap();
    let code = file.section_by_name(".text").unwrap().data().unwrap();
    Decoder::new(processor, wave).unwrap().decode(code, ADDRESS).unwrap()
}

fn decode(processor: Processor, text: &str) -> Instruction {
    decode_wave(processor, if processor.is_rdna() { Wave32 } else { Wave64 }, text)
}

fn values(operands: &[Operand]) -> Vec<Value> {
    operands.iter().map(|operand| operand.value).collect()
}

#[test]
fn hipcc_tools_generations_share_opcodes() {
    for (old, new) in [
        ("v_add_u32 v1, s2, v3", "v_add_nc_u32 v1, s2, v3"),
        ("v_addc_co_u32 v1, vcc, v2, v3, vcc", "v_add_co_ci_u32 v1, vcc, v2, v3, vcc"),
        ("v_add_co_u32 v1, vcc, v2, v3", "v_add_co_u32 v1, vcc, v2, v3"),
        ("v_fma_f32 v1, v2, v3, v1", "v_fmac_f32 v1, v2, v3"),
        ("s_add_i32 s1, s1, -2", "s_addk_i32 s1, 0xfffe"),
    ] {
        let (old, new) = (decode(Gfx900, old), decode_wave(Gfx1030, Wave64, new));
        assert_eq!((old.opcode, values(&old.sources)), (new.opcode, values(&new.sources)), "{old}");
        assert_eq!(old.results, new.results, "{old}");
    }
}

#[test]
fn hipcc_tools_constants_take_the_width_of_their_operand() {
    for (text, bits) in [
        ("v_add_f16 v0, -2.0, v0", 0xc000),
        ("v_add_f32 v0, -2.0, v0", (-2f32).to_bits().into()),
        ("v_rcp_f64 v[0:1], -2.0", (-2f64).to_bits()),
        ("v_rcp_f64 v[0:1], 1.5", 1.5f64.to_bits()),
        ("s_mov_b64 s[0:1], -3", -3i64 as u64),
        ("s_mov_b32 s0, -3", 0xffff_fffd),
        ("s_mov_b64 s[0:1], 0x80000000", 0x8000_0000),
        ("s_movk_i32 s0, 0x8000", 0xffff_8000),
    ] {
        assert_eq!(decode(Gfx906, text).sources[0].constant(), Some(bits), "{text}");
    }
    assert_eq!(decode(Gfx906, "s_cmpk_lt_u32 s0, 0x8000").sources[1].constant(), Some(0x8000));
}

#[test]
fn hipcc_tools_comparisons_have_relations_and_masks() {
    let compare = decode(Gfx1010, "v_cmp_nlt_f64 s4, v[0:1], v[2:3]");
    assert_eq!(compare.opcode, Opcode::Vector(VectorOp::Compare(Relation::GE.or(Relation::UNORDERED))));
    assert_eq!((compare.results[0].ty, compare.results[0].words, compare.sources[1].ty), (Type::Mask, 1, Type::F64));
    assert_eq!(decode(Gfx900, "v_cmpx_eq_u32 vcc, v0, v1").results[0].words, 2);
    assert!(decode(Gfx1030, "v_cmpx_eq_u32 v0, v1").results.is_empty());
}

#[test]
fn hipcc_tools_results_of_16_bits_say_what_becomes_of_the_rest() {
    for (processor, text, part, rest) in [
        (Gfx900, "v_add_f16 v0, v1, v2", Part::Low, Rest::Zero),
        (Gfx1030, "v_add_f16 v0, v1, v2", Part::Low, Rest::Keep),
        (Gfx900, "v_fma_f16 v0, v1, v2, v3 op_sel:[0,0,0,1]", Part::High, Rest::Keep),
        (Gfx906, "v_fma_mixhi_f16 v0, v1, v2, v3", Part::High, Rest::Keep),
    ] {
        let instruction = decode(processor, text);
        let Fields::Vector(modifiers) = instruction.fields else { panic!("{text}") };
        assert_eq!((instruction.results[0].part, modifiers.rest), (part, rest), "{text}");
    }
}

#[test]
fn hipcc_tools_addresses_are_in_bytes() {
    assert_eq!(values(&decode(Gfx900, "s_branch -2").sources), [Value::Target(ADDRESS - 4)]);

    let pair = decode(Gfx1030, "ds_read2st64_b64 v[4:7], v1 offset0:1 offset1:3");
    assert!(matches!(pair.fields, Fields::Lds(LdsAccess { offset: LdsOffset::Pair([512, 1536]), .. })));
    assert_eq!(values(&pair.results), [Value::Vgpr(4), Value::Vgpr(6)]);

    let swap = decode(Gfx906, "global_atomic_cmpswap v9, v1, v[2:3], s[4:5] offset:-8 glc");
    let Fields::Flat(FlatAccess { vector: Some(vector), scalar: Some(scalar), offset: -8, .. }) = swap.fields else {
        panic!()
    };
    assert_eq!((vector.words, scalar.words), (1, 2));
    assert_eq!(
        (values(&swap.results), values(&swap.sources)),
        (vec![Value::Vgpr(9)], vec![Value::Vgpr(2), Value::Vgpr(3)])
    );
}

fn decode_words(processor: Processor, words: &[u32]) -> Result<Instruction, DecodeError> {
    let code: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    Decoder::new(processor, Wave64).unwrap().decode(&code, ADDRESS)
}

/// The texts are LLVM 19's. LLVM 15, the reference of the other tests, does not know these forms.
#[test]
fn forms_from_newer_compilers_decode() {
    for (processor, words, text) in [
        (
            Gfx906,
            [0x00e2_d0fa, 0x0021_13e5],
            "v_cndmask_b32_dpp v113, |v229|, v104, vcc row_shr:3 row_mask:0x0 bank_mask:0x0",
        ),
        (
            Gfx906,
            [0x0126_c8f9, 0x0425_147d],
            "v_cndmask_b32_sdwa v147, |v125|, v100, vcc dst_sel:WORD_0 dst_unused:UNUSED_PRESERVE \
             src0_sel:WORD_1 src1_sel:WORD_0",
        ),
        (Gfx1030, [0xd74b_485c, 0x15a4_d976], "v_fma_f16 v92, v118, ttmp0, v105 op_sel:[1,0,0,1] mul:4"),
        (Gfx1030, [0xe0d0_2c65, 0x2c04_b82d], "buffer_atomic_csub v184, v45, s[16:19], s44 idxen offset:3173"),
        (Gfx1030, [0xe09c_2de1, 0], "buffer_store_format_d16_hi_x v0, v0, s[0:3], s0 idxen offset:3553"),
    ] {
        assert_eq!(decode_words(processor, &words).unwrap().to_string(), text);
    }
}

#[test]
fn errors_name_the_encoding_the_address_and_the_target() {
    let told = |processor, words: &[u32]| decode_words(processor, words).unwrap_err().to_string();
    // `v_fmac_f32`, which came with gfx906.
    assert_eq!(
        told(Gfx900, &[0x7600_0501]),
        "unknown VOP2 opcode 0x3b at 0x1000 (0x76000501) of the code for gfx900. softwarp knows the compute \
         instructions of gfx900, gfx906, gfx1010, gfx1030, gfx90a, gfx942, gfx1100; --offload-arch chooses among them"
    );
    assert!(told(Gfx1030, &[0xfc00_0000]).starts_with("unknown encoding at 0x1000"));
    assert!(told(Gfx1030, &[0xf800_0000, 0]).starts_with("graphics is not supported, in the EXP instruction"));
    assert!(told(Gfx906, &[0xbe80_00ff]).starts_with("the code ends within the SOP1 instruction"));
    assert!(told(Gfx906, &[0xbe81_0100]).starts_with("invalid register in the SOP1 instruction"));
    assert!(Decoder::new(Gfx906, Wave32).is_none());
}
