//! Vector operations with two sources in the encoding.

use crate::isa::{Logic::*, VectorOp::*};

table! { VOP2, Vector:
    "v_cndmask_b32"       Select, [B32] [B32 B32 Mask] SDWA DPP => GFX9 0x00, RDNA 0x01;
    "v_add_f32"           Add, [F32] [F32 F32] CLAMP OMOD SDWA DPP => GFX9 0x01, RDNA 0x03;
    "v_sub_f32"           Sub, [F32] [F32 F32] CLAMP OMOD SDWA DPP => GFX9 0x02, RDNA 0x04;
    "v_subrev_f32"        SubReversed, [F32] [F32 F32] CLAMP OMOD SDWA DPP => GFX9 0x03, RDNA 0x05;
    "v_mul_legacy_f32"    MulLegacy, [F32] [F32 F32] CLAMP OMOD SDWA DPP
                          => GCN 0x04, GFX10 0x07, GFX11 0x07 "v_mul_dx9_zero_f32";
    "v_mul_f32"           Mul, [F32] [F32 F32] CLAMP OMOD SDWA DPP => GFX9 0x05, RDNA 0x08;
    "v_mul_i32_i24"       Mul, [I32] [I24 I24] CLAMP SDWA DPP => GFX9 0x06, RDNA 0x09;
    "v_mul_hi_i32_i24"    MulHigh, [I32] [I24 I24] SDWA DPP => GFX9 0x07, RDNA 0x0a;
    "v_mul_u32_u24"       Mul, [U32] [U24 U24] CLAMP SDWA DPP => GFX9 0x08, RDNA 0x0b;
    "v_mul_hi_u32_u24"    MulHigh, [U32] [U24 U24] SDWA DPP => GFX9 0x09, RDNA 0x0c;
    "v_min_f32"           Min, [F32] [F32 F32] CLAMP OMOD SDWA DPP => GFX9 0x0a, RDNA 0x0f;
    "v_max_f32"           Max, [F32] [F32 F32] CLAMP OMOD SDWA DPP => GFX9 0x0b, RDNA 0x10;
    "v_min_i32"           Min, [I32] [I32 I32] SDWA DPP => GFX9 0x0c, RDNA 0x11;
    "v_max_i32"           Max, [I32] [I32 I32] SDWA DPP => GFX9 0x0d, RDNA 0x12;
    "v_min_u32"           Min, [U32] [U32 U32] SDWA DPP => GFX9 0x0e, RDNA 0x13;
    "v_max_u32"           Max, [U32] [U32 U32] SDWA DPP => GFX9 0x0f, RDNA 0x14;
    "v_lshrrev_b32"       ShrReversed, [U32] [U32 U32] SDWA DPP => GFX9 0x10, GFX10 0x16, GFX11 0x19;
    "v_ashrrev_i32"       ShrReversed, [I32] [U32 I32] SDWA DPP => GFX9 0x11, GFX10 0x18, GFX11 0x1a;
    "v_lshlrev_b32"       ShlReversed, [B32] [U32 B32] SDWA DPP => GFX9 0x12, GFX10 0x1a, GFX11 0x18;
    "v_and_b32"           Logic(And), [B32] [B32 B32] SDWA DPP => GFX9 0x13, RDNA 0x1b;
    "v_or_b32"            Logic(Or), [B32] [B32 B32] SDWA DPP => GFX9 0x14, RDNA 0x1c;
    "v_xor_b32"           Logic(Xor), [B32] [B32 B32] SDWA DPP => GFX9 0x15, RDNA 0x1d;
    "v_mac_f32"           Mad, [F32] [F32 F32 F32] TIED CLAMP OMOD DPP => GCN|GFX90A 0x16, GFX1010 0x1f;
    "v_madmk_f32"         Mad, [F32] [F32 F32 F32] LITERAL_SECOND NO_VOP3 NO_SUFFIX => GCN|GFX90A 0x17, GFX1010 0x20;
    "v_madak_f32"         Mad, [F32] [F32 F32 F32] LITERAL_LAST NO_VOP3 NO_SUFFIX => GCN|GFX90A 0x18, GFX1010 0x21;
    "v_add_co_u32"        AddCarry, [U32 Mask] [U32 U32] CLAMP SDWA DPP => GFX9 0x19;
    "v_sub_co_u32"        SubBorrow, [U32 Mask] [U32 U32] CLAMP SDWA DPP => GFX9 0x1a;
    "v_subrev_co_u32"     SubBorrowReversed, [U32 Mask] [U32 U32] CLAMP SDWA DPP => GFX9 0x1b;
    "v_addc_co_u32"       AddCarry, [U32 Mask] [U32 U32 Mask] CLAMP SDWA DPP => GFX9 0x1c;
    "v_subb_co_u32"       SubBorrow, [U32 Mask] [U32 U32 Mask] CLAMP SDWA DPP => GFX9 0x1d;
    "v_subbrev_co_u32"    SubBorrowReversed, [U32 Mask] [U32 U32 Mask] CLAMP SDWA DPP => GFX9 0x1e;
    "v_add_f16"           Add, [F16] [F16 F16] CLAMP OMOD SDWA DPP => GFX9 0x1f, RDNA 0x32;
    "v_sub_f16"           Sub, [F16] [F16 F16] CLAMP OMOD SDWA DPP => GFX9 0x20, RDNA 0x33;
    "v_subrev_f16"        SubReversed, [F16] [F16 F16] CLAMP OMOD SDWA DPP => GFX9 0x21, RDNA 0x34;
    "v_mul_f16"           Mul, [F16] [F16 F16] CLAMP OMOD SDWA DPP => GFX9 0x22, RDNA 0x35;
    "v_mac_f16"           Mad, [F16] [F16 F16 F16] TIED CLAMP OMOD DPP => GFX9 0x23;
    "v_madmk_f16"         Mad, [F16] [F16 F16 F16] LITERAL_SECOND NO_VOP3 NO_SUFFIX => GFX9 0x24;
    "v_madak_f16"         Mad, [F16] [F16 F16 F16] LITERAL_LAST NO_VOP3 NO_SUFFIX => GFX9 0x25;
    "v_add_u16"           Add, [U16] [U16 U16] CLAMP SDWA DPP => GFX9 0x26;
    "v_sub_u16"           Sub, [U16] [U16 U16] CLAMP SDWA DPP => GFX9 0x27;
    "v_subrev_u16"        SubReversed, [U16] [U16 U16] CLAMP SDWA DPP => GFX9 0x28;
    "v_mul_lo_u16"        Mul, [U16] [U16 U16] SDWA DPP => GFX9 0x29;
    "v_lshlrev_b16"       ShlReversed, [B16] [U16 B16] SDWA DPP => GFX9 0x2a;
    "v_lshrrev_b16"       ShrReversed, [U16] [U16 U16] SDWA DPP => GFX9 0x2b;
    "v_ashrrev_i16"       ShrReversed, [I16] [U16 I16] SDWA DPP => GFX9 0x2c;
    "v_max_f16"           Max, [F16] [F16 F16] CLAMP OMOD SDWA DPP => GFX9 0x2d, RDNA 0x39;
    "v_min_f16"           Min, [F16] [F16 F16] CLAMP OMOD SDWA DPP => GFX9 0x2e, RDNA 0x3a;
    "v_max_u16"           Max, [U16] [U16 U16] SDWA DPP => GFX9 0x2f;
    "v_max_i16"           Max, [I16] [I16 I16] SDWA DPP => GFX9 0x30;
    "v_min_u16"           Min, [U16] [U16 U16] SDWA DPP => GFX9 0x31;
    "v_min_i16"           Min, [I16] [I16 I16] SDWA DPP => GFX9 0x32;
    "v_ldexp_f16"         Ldexp, [F16] [F16 I16] CLAMP OMOD SDWA DPP => GFX9 0x33, RDNA 0x3b;
    "v_add_u32"           Add, [U32] [U32 U32] CLAMP SDWA DPP => GFX9 0x34;
    "v_sub_u32"           Sub, [U32] [U32 U32] CLAMP SDWA DPP => GFX9 0x35;
    "v_subrev_u32"        SubReversed, [U32] [U32 U32] CLAMP SDWA DPP => GFX9 0x36;
    "v_fmac_f32"          Fma, [F32] [F32 F32 F32] TIED CLAMP OMOD DPP => GFX906|CDNA 0x3b, RDNA 0x2b;
    "v_xnor_b32"          Logic(Xnor), [B32] [B32 B32] SDWA DPP => GFX906|CDNA 0x3d, RDNA 0x1e;
    "v_dot2c_f32_f16"     Dot, [F32] [F16x2 F16x2 F32] TIED DPP NO_VOP3 => GFX1030 0x02;
    "v_dot2acc_f32_f16"   Dot, [F32] [F16x2 F16x2 F32] TIED DPP NO_VOP3 NO_SUFFIX => GFX11 0x02;
    "v_mac_legacy_f32"    MadLegacy, [F32] [F32 F32 F32] TIED CLAMP OMOD => GFX1010 0x06;
    "v_fmac_legacy_f32"   FmaLegacy, [F32] [F32 F32 F32] TIED CLAMP OMOD
                          => GFX1030 0x06, GFX11 0x06 "v_fmac_dx9_zero_f32";
    "v_dot4c_i32_i8"      Dot, [I32] [I8x4 I8x4 I32] TIED DPP NO_VOP3 => GFX1030 0x0d;
    "v_add_nc_u32"        Add, [U32] [U32 U32] CLAMP SDWA DPP => RDNA 0x25;
    "v_sub_nc_u32"        Sub, [U32] [U32 U32] CLAMP SDWA DPP => RDNA 0x26;
    "v_subrev_nc_u32"     SubReversed, [U32] [U32 U32] CLAMP SDWA DPP => RDNA 0x27;
    "v_add_co_ci_u32"     AddCarry, [U32 Mask] [U32 U32 Mask] CLAMP SDWA DPP => GFX10 0x28, GFX11 0x20;
    "v_sub_co_ci_u32"     SubBorrow, [U32 Mask] [U32 U32 Mask] CLAMP SDWA DPP => GFX10 0x29, GFX11 0x21;
    "v_subrev_co_ci_u32"  SubBorrowReversed, [U32 Mask] [U32 U32 Mask] CLAMP SDWA DPP => GFX10 0x2a, GFX11 0x22;
    "v_fmamk_f32"         Fma, [F32] [F32 F32 F32] LITERAL_SECOND NO_VOP3 NO_SUFFIX => GFX942 0x17, RDNA 0x2c;
    "v_fmaak_f32"         Fma, [F32] [F32 F32 F32] LITERAL_LAST NO_VOP3 NO_SUFFIX => GFX942 0x18, RDNA 0x2d;
    "v_cvt_pkrtz_f16_f32" PackTowardZero, [F16x2] [F32 F32] CLAMP OMOD SDWA DPP
                          => GFX10 0x2f, GFX11 0x2f "v_cvt_pk_rtz_f16_f32";
    "v_fmac_f16"          Fma, [F16] [F16 F16 F16] TIED CLAMP OMOD DPP => RDNA 0x36;
    "v_fmamk_f16"         Fma, [F16] [F16 F16 F16] LITERAL_SECOND NO_VOP3 NO_SUFFIX => RDNA 0x37;
    "v_fmaak_f16"         Fma, [F16] [F16 F16 F16] LITERAL_LAST NO_VOP3 NO_SUFFIX => RDNA 0x38;
    "v_pk_fmac_f16"       Fma, [F16x2] [F16x2 F16x2 F16x2] TIED NO_VOP3 NO_SUFFIX => RDNA 0x3c;
    "v_pk_fmac_f16"       Fma, [F16x2] [F16x2 F16x2 F16x2] TIED NO_VOP3 => CDNA 0x3c;
    "v_fmac_f64"          Fma, [F64] [F64 F64 F64] TIED CLAMP OMOD DPP => CDNA 0x04;
    "v_dot2c_i32_i16"     Dot, [I32] [I16x2 I16x2 I32] TIED CLAMP DPP => CDNA 0x38;
    "v_dot8c_i32_i4"      Dot, [I32] [I4x8 I4x8 I32] TIED CLAMP DPP => CDNA 0x3a;
    "v_dot2c_f32_f16"     Dot, [F32] [F16x2 F16x2 F32] TIED CLAMP OMOD DPP => CDNA 0x37;
    "v_dot4c_i32_i8"      Dot, [I32] [I8x4 I8x4 I32] TIED CLAMP DPP => CDNA 0x39;
}

table! { VOPD, Vector:
    "v_dual_fmac_f32"         Fma, [F32] [F32 F32 F32] TIED => GFX11 0x00;
    "v_dual_fmaak_f32"        Fma, [F32] [F32 F32 F32] LITERAL_LAST => GFX11 0x01;
    "v_dual_fmamk_f32"        Fma, [F32] [F32 F32 F32] LITERAL_SECOND => GFX11 0x02;
    "v_dual_mul_f32"          Mul, [F32] [F32 F32] => GFX11 0x03;
    "v_dual_add_f32"          Add, [F32] [F32 F32] => GFX11 0x04;
    "v_dual_sub_f32"          Sub, [F32] [F32 F32] => GFX11 0x05;
    "v_dual_subrev_f32"       SubReversed, [F32] [F32 F32] => GFX11 0x06;
    "v_dual_mul_dx9_zero_f32" MulLegacy, [F32] [F32 F32] => GFX11 0x07;
    "v_dual_mov_b32"          Move, [B32] [B32] => GFX11 0x08;
    "v_dual_cndmask_b32"      Select, [B32] [B32 B32 Mask] => GFX11 0x09;
    "v_dual_max_f32"          Max, [F32] [F32 F32] => GFX11 0x0a;
    "v_dual_min_f32"          Min, [F32] [F32 F32] => GFX11 0x0b;
    "v_dual_dot2acc_f32_f16"  Dot, [F32] [F16x2 F16x2 F32] TIED => GFX11 0x0c;
    "v_dual_dot2acc_f32_bf16" Dot, [F32] [Bf16x2 Bf16x2 F32] TIED => GFX11 0x0d;
    "v_dual_add_nc_u32"       Add, [U32] [U32 U32] => GFX11 0x10;
    "v_dual_lshlrev_b32"      ShlReversed, [B32] [U32 B32] => GFX11 0x11;
    "v_dual_and_b32"          Logic(And), [B32] [B32 B32] => GFX11 0x12;
}
