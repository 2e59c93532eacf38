//! Vector operations on packed values, and on mixed precisions.

use crate::isa::VectorOp::*;

table! { VOP3P, Vector:
    "v_pk_mad_i16"        Mad, [I16x2] [I16x2 I16x2 I16x2] => ALL 0x00;
    "v_pk_mul_lo_u16"     Mul, [U16x2] [U16x2 U16x2] => ALL 0x01;
    "v_pk_add_i16"        Add, [I16x2] [I16x2 I16x2] => ALL 0x02;
    "v_pk_sub_i16"        Sub, [I16x2] [I16x2 I16x2] => ALL 0x03;
    "v_pk_lshlrev_b16"    ShlReversed, [U16x2] [U16x2 U16x2] => ALL 0x04;
    "v_pk_lshrrev_b16"    ShrReversed, [U16x2] [U16x2 U16x2] => ALL 0x05;
    "v_pk_ashrrev_i16"    ShrReversed, [I16x2] [U16x2 I16x2] => ALL 0x06;
    "v_pk_max_i16"        Max, [I16x2] [I16x2 I16x2] => ALL 0x07;
    "v_pk_min_i16"        Min, [I16x2] [I16x2 I16x2] => ALL 0x08;
    "v_pk_mad_u16"        Mad, [U16x2] [U16x2 U16x2 U16x2] => ALL 0x09;
    "v_pk_add_u16"        Add, [U16x2] [U16x2 U16x2] => ALL 0x0a;
    "v_pk_sub_u16"        Sub, [U16x2] [U16x2 U16x2] => ALL 0x0b;
    "v_pk_max_u16"        Max, [U16x2] [U16x2 U16x2] => ALL 0x0c;
    "v_pk_min_u16"        Min, [U16x2] [U16x2 U16x2] => ALL 0x0d;
    "v_pk_fma_f16"        Fma, [F16x2] [F16x2 F16x2 F16x2] => ALL 0x0e;
    "v_pk_add_f16"        Add, [F16x2] [F16x2 F16x2] => ALL 0x0f;
    "v_pk_mul_f16"        Mul, [F16x2] [F16x2 F16x2] => ALL 0x10;
    "v_pk_min_f16"        Min, [F16x2] [F16x2 F16x2] => ALL 0x11;
    "v_pk_max_f16"        Max, [F16x2] [F16x2 F16x2] => ALL 0x12;
    "v_mad_mix_f32"       Mad, [F32] [F32 F32 F32] MIX => GFX900 0x20;
    "v_fma_mix_f32"       Fma, [F32] [F32 F32 F32] MIX => GFX906|CDNA|RDNA 0x20;
    "v_mad_mixlo_f16"     Mad, [F16] [F32 F32 F32] MIX => GFX900 0x21;
    "v_fma_mixlo_f16"     Fma, [F16] [F32 F32 F32] MIX => GFX906|CDNA|RDNA 0x21;
    "v_mad_mixhi_f16"     Mad, [F16] [F32 F32 F32] MIX HIGH_RESULT => GFX900 0x22;
    "v_fma_mixhi_f16"     Fma, [F16] [F32 F32 F32] MIX HIGH_RESULT => GFX906|CDNA|RDNA 0x22;
    "v_dot2_f32_f16"      Dot, [F32] [F16x2 F16x2 F32] => GFX906|CDNA 0x23, GFX1030|GFX11 0x13;
    "v_dot2_i32_i16"      Dot, [I32] [I16x2 I16x2 I32] => GFX906|CDNA 0x26, GFX1030 0x14;
    "v_dot2_u32_u16"      Dot, [U32] [U16x2 U16x2 U32] => GFX906|CDNA 0x27, GFX1030 0x15;
    "v_dot4_i32_i8"       Dot, [I32] [I8x4 I8x4 I32] => GFX906|CDNA 0x28, GFX1030 0x16;
    "v_dot4_u32_u8"       Dot, [U32] [U8x4 U8x4 U32] => GFX906|CDNA 0x29, GFX1030|GFX11 0x17;
    "v_dot8_i32_i4"       Dot, [I32] [I4x8 I4x8 I32] => GFX906|CDNA 0x2a, GFX1030 0x18;
    "v_dot8_u32_u4"       Dot, [U32] [U4x8 U4x8 U32] => GFX906|CDNA 0x2b, GFX1030|GFX11 0x19;
    "v_pk_fma_f32"        Fma, [F32x2] [F32x2 F32x2 F32x2] => CDNA 0x30;
    "v_pk_mul_f32"        Mul, [F32x2] [F32x2 F32x2] => CDNA 0x31;
    "v_pk_add_f32"        Add, [F32x2] [F32x2 F32x2] => CDNA 0x32;
    "v_pk_mov_b32"        Pack, [F32x2] [F32x2 F32x2] => CDNA 0x33;
    "v_accvgpr_read_b32"  Move, [B32] [B32] FROM_AGPR => CDNA 0x58;
    "v_accvgpr_write_b32" Move, [B32] [B32] TO_AGPR => CDNA 0x59;
    "v_dot4_i32_iu8"      Dot, [I32] [U8x4 U8x4 I32] EITHER_SIGN => GFX11 0x16;
    "v_dot8_i32_iu4"      Dot, [I32] [U4x8 U4x8 I32] EITHER_SIGN => GFX11 0x18;
    "v_dot2_f32_bf16"     Dot, [F32] [Bf16x2 Bf16x2 F32] => GFX11 0x1a;
}
