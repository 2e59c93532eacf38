//! Scalar arithmetic. In SOPK, the source of 16 bits is the immediate.

use softwarp_ir::Relation;

use crate::isa::{Half::*, Logic::*, Relative::*, ScalarOp::*};

table! { SOP1, Scalar:
    "s_mov_b32"              Move, [B32] [B32] => GFX9|GFX11 0x00, GFX10 0x03;
    "s_mov_b64"              Move, [B64] [B64] => GFX9|GFX11 0x01, GFX10 0x04;
    "s_cmov_b32"             MoveIf, [B32] [B32] => GFX9|GFX11 0x02, GFX10 0x05;
    "s_cmov_b64"             MoveIf, [B64] [B64] => GFX9|GFX11 0x03, GFX10 0x06;
    "s_not_b32"              Not, [B32] [B32] => GFX9 0x04, GFX10 0x07, GFX11 0x1e;
    "s_not_b64"              Not, [B64] [B64] => GFX9 0x05, GFX10 0x08, GFX11 0x1f;
    "s_wqm_b32"              WholeQuads, [B32] [B32] => GFX9 0x06, GFX10 0x09, GFX11 0x1c;
    "s_wqm_b64"              WholeQuads, [B64] [B64] => GFX9 0x07, GFX10 0x0a, GFX11 0x1d;
    "s_brev_b32"             Reverse, [B32] [B32] => GFX9 0x08, GFX10 0x0b, GFX11 0x04;
    "s_brev_b64"             Reverse, [B64] [B64] => GFX9 0x09, GFX10 0x0c, GFX11 0x05;
    "s_bcnt0_i32_b32"        Count { bit: false }, [I32] [B32] => GFX9 0x0a, GFX10 0x0d, GFX11 0x16;
    "s_bcnt0_i32_b64"        Count { bit: false }, [I32] [B64] => GFX9 0x0b, GFX10 0x0e, GFX11 0x17;
    "s_bcnt1_i32_b32"        Count { bit: true }, [I32] [B32] => GFX9 0x0c, GFX10 0x0f, GFX11 0x18;
    "s_bcnt1_i32_b64"        Count { bit: true }, [I32] [B64] => GFX9 0x0d, GFX10 0x10, GFX11 0x19;
    "s_ff0_i32_b32"          FindLowest { bit: false }, [I32] [B32] => GFX9 0x0e, GFX10 0x11;
    "s_ff0_i32_b64"          FindLowest { bit: false }, [I32] [B64] => GFX9 0x0f, GFX10 0x12;
    "s_ff1_i32_b32"          FindLowest { bit: true }, [I32] [B32] => GFX9 0x10, GFX10 0x13, GFX11 0x08 "s_ctz_i32_b32";
    "s_ff1_i32_b64"          FindLowest { bit: true }, [I32] [B64] => GFX9 0x11, GFX10 0x14, GFX11 0x09 "s_ctz_i32_b64";
    "s_flbit_i32_b32"        CountLeading, [I32] [B32] => GFX9 0x12, GFX10 0x15, GFX11 0x0a "s_clz_i32_u32";
    "s_flbit_i32_b64"        CountLeading, [I32] [B64] => GFX9 0x13, GFX10 0x16, GFX11 0x0b "s_clz_i32_u64";
    "s_flbit_i32"            CountLeading, [I32] [I32] => GFX9 0x14, GFX10 0x17, GFX11 0x0c "s_cls_i32";
    "s_flbit_i32_i64"        CountLeading, [I32] [I64] => GFX9 0x15, GFX10 0x18, GFX11 0x0d "s_cls_i32_i64";
    "s_sext_i32_i8"          SignExtend, [I32] [I8] => GFX9 0x16, GFX10 0x19, GFX11 0x0e;
    "s_sext_i32_i16"         SignExtend, [I32] [I16] => GFX9 0x17, GFX10 0x1a, GFX11 0x0f;
    "s_bitset0_b32"          SetBit { to: false }, [B32] [U32] => GFX9 0x18, GFX10 0x1b, GFX11 0x10;
    "s_bitset0_b64"          SetBit { to: false }, [B64] [U32] => GFX9 0x19, GFX10 0x1c, GFX11 0x11;
    "s_bitset1_b32"          SetBit { to: true }, [B32] [U32] => GFX9 0x1a, GFX10 0x1d, GFX11 0x12;
    "s_bitset1_b64"          SetBit { to: true }, [B64] [U32] => GFX9 0x1b, GFX10 0x1e, GFX11 0x13;
    "s_and_saveexec_b64"     SaveExec(And), [B64] [B64] => GFX9 0x20, GFX10 0x24, GFX11 0x21;
    "s_or_saveexec_b64"      SaveExec(Or), [B64] [B64] => GFX9 0x21, GFX10 0x25, GFX11 0x23;
    "s_xor_saveexec_b64"     SaveExec(Xor), [B64] [B64] => GFX9 0x22, GFX10 0x26, GFX11 0x25;
    "s_andn2_saveexec_b64"   SaveExec(AndNotSecond), [B64] [B64]
                             => GFX9 0x23, GFX10 0x27, GFX11 0x31 "s_and_not1_saveexec_b64";
    "s_orn2_saveexec_b64"    SaveExec(OrNotSecond), [B64] [B64]
                             => GFX9 0x24, GFX10 0x28, GFX11 0x33 "s_or_not1_saveexec_b64";
    "s_nand_saveexec_b64"    SaveExec(Nand), [B64] [B64] => GFX9 0x25, GFX10 0x29, GFX11 0x27;
    "s_nor_saveexec_b64"     SaveExec(Nor), [B64] [B64] => GFX9 0x26, GFX10 0x2a, GFX11 0x29;
    "s_xnor_saveexec_b64"    SaveExec(Xnor), [B64] [B64] => GFX9 0x27, RDNA 0x2b;
    "s_quadmask_b32"         QuadMask, [B32] [B32] => GFX9 0x28, GFX10 0x2c, GFX11 0x1a;
    "s_quadmask_b64"         QuadMask, [B64] [B64] => GFX9 0x29, GFX10 0x2d, GFX11 0x1b;
    "s_movrels_b32"          MoveRelative(Source), [B32] [B32] REGISTER => GFX9 0x2a, GFX10 0x2e, GFX11 0x40;
    "s_movrels_b64"          MoveRelative(Source), [B64] [B64] REGISTER => GFX9 0x2b, GFX10 0x2f, GFX11 0x41;
    "s_movreld_b32"          MoveRelative(Result), [B32] [B32] => GFX9 0x2c, GFX10 0x30, GFX11 0x42;
    "s_movreld_b64"          MoveRelative(Result), [B64] [B64] => GFX9 0x2d, GFX10 0x31, GFX11 0x43;
    "s_abs_i32"              Abs, [I32] [I32] => GFX9 0x30, GFX10 0x34, GFX11 0x15;
    "s_andn1_saveexec_b64"   SaveExec(AndNotFirst), [B64] [B64]
                             => GFX9 0x33, GFX10 0x37, GFX11 0x2d "s_and_not0_saveexec_b64";
    "s_orn1_saveexec_b64"    SaveExec(OrNotFirst), [B64] [B64]
                             => GFX9 0x34, GFX10 0x38, GFX11 0x2f "s_or_not0_saveexec_b64";
    "s_andn1_wrexec_b64"     WriteExec(AndNotFirst), [B64] [B64]
                             => GFX9 0x35, GFX10 0x39, GFX11 0x35 "s_and_not0_wrexec_b64";
    "s_andn2_wrexec_b64"     WriteExec(AndNotSecond), [B64] [B64]
                             => GFX9 0x36, GFX10 0x3a, GFX11 0x37 "s_and_not1_wrexec_b64";
    "s_bitreplicate_b64_b32" Replicate, [B64] [B32] => GFX9 0x37, GFX10 0x3b, GFX11 0x14;
    "s_and_saveexec_b32"     SaveExec(And), [B32] [B32] => GFX10 0x3c, GFX11 0x20;
    "s_or_saveexec_b32"      SaveExec(Or), [B32] [B32] => GFX10 0x3d, GFX11 0x22;
    "s_xor_saveexec_b32"     SaveExec(Xor), [B32] [B32] => GFX10 0x3e, GFX11 0x24;
    "s_andn2_saveexec_b32"   SaveExec(AndNotSecond), [B32] [B32] => GFX10 0x3f, GFX11 0x30 "s_and_not1_saveexec_b32";
    "s_orn2_saveexec_b32"    SaveExec(OrNotSecond), [B32] [B32] => GFX10 0x40, GFX11 0x32 "s_or_not1_saveexec_b32";
    "s_nand_saveexec_b32"    SaveExec(Nand), [B32] [B32] => GFX10 0x41, GFX11 0x26;
    "s_nor_saveexec_b32"     SaveExec(Nor), [B32] [B32] => GFX10 0x42, GFX11 0x28;
    "s_xnor_saveexec_b32"    SaveExec(Xnor), [B32] [B32] => GFX10 0x43, GFX11 0x2a;
    "s_andn1_saveexec_b32"   SaveExec(AndNotFirst), [B32] [B32] => GFX10 0x44, GFX11 0x2c "s_and_not0_saveexec_b32";
    "s_orn1_saveexec_b32"    SaveExec(OrNotFirst), [B32] [B32] => GFX10 0x45, GFX11 0x2e "s_or_not0_saveexec_b32";
    "s_andn1_wrexec_b32"     WriteExec(AndNotFirst), [B32] [B32] => GFX10 0x46, GFX11 0x34 "s_and_not0_wrexec_b32";
    "s_andn2_wrexec_b32"     WriteExec(AndNotSecond), [B32] [B32] => GFX10 0x47, GFX11 0x36 "s_and_not1_wrexec_b32";
    "s_movrelsd_2_b32"       MoveRelative(Each), [B32] [B32] => GFX10 0x49, GFX11 0x44;
}

table! { SOP2, Scalar:
    "s_add_u32"         Add, [U32] [U32 U32] => ALL 0x00;
    "s_sub_u32"         Sub, [U32] [U32 U32] => ALL 0x01;
    "s_add_i32"         Add, [I32] [I32 I32] => ALL 0x02;
    "s_sub_i32"         Sub, [I32] [I32 I32] => ALL 0x03;
    "s_addc_u32"        AddCarry, [U32] [U32 U32] => ALL 0x04;
    "s_subb_u32"        SubBorrow, [U32] [U32 U32] => ALL 0x05;
    "s_min_i32"         Min, [I32] [I32 I32] => GFX9|GFX10 0x06, GFX11 0x12;
    "s_min_u32"         Min, [U32] [U32 U32] => GFX9|GFX10 0x07, GFX11 0x13;
    "s_max_i32"         Max, [I32] [I32 I32] => GFX9|GFX10 0x08, GFX11 0x14;
    "s_max_u32"         Max, [U32] [U32 U32] => GFX9|GFX10 0x09, GFX11 0x15;
    "s_cselect_b32"     Select, [B32] [B32 B32] => GFX9|GFX10 0x0a, GFX11 0x30;
    "s_cselect_b64"     Select, [B64] [B64 B64] => GFX9|GFX10 0x0b, GFX11 0x31;
    "s_and_b32"         Logic(And), [B32] [B32 B32] => GFX9 0x0c, GFX10 0x0e, GFX11 0x16;
    "s_and_b64"         Logic(And), [B64] [B64 B64] => GFX9 0x0d, GFX10 0x0f, GFX11 0x17;
    "s_or_b32"          Logic(Or), [B32] [B32 B32] => GFX9 0x0e, GFX10 0x10, GFX11 0x18;
    "s_or_b64"          Logic(Or), [B64] [B64 B64] => GFX9 0x0f, GFX10 0x11, GFX11 0x19;
    "s_xor_b32"         Logic(Xor), [B32] [B32 B32] => GFX9 0x10, GFX10 0x12, GFX11 0x1a;
    "s_xor_b64"         Logic(Xor), [B64] [B64 B64] => GFX9 0x11, GFX10 0x13, GFX11 0x1b;
    "s_andn2_b32"       Logic(AndNotSecond), [B32] [B32 B32] => GFX9 0x12, GFX10 0x14, GFX11 0x22 "s_and_not1_b32";
    "s_andn2_b64"       Logic(AndNotSecond), [B64] [B64 B64] => GFX9 0x13, GFX10 0x15, GFX11 0x23 "s_and_not1_b64";
    "s_orn2_b32"        Logic(OrNotSecond), [B32] [B32 B32] => GFX9 0x14, GFX10 0x16, GFX11 0x24 "s_or_not1_b32";
    "s_orn2_b64"        Logic(OrNotSecond), [B64] [B64 B64] => GFX9 0x15, GFX10 0x17, GFX11 0x25 "s_or_not1_b64";
    "s_nand_b32"        Logic(Nand), [B32] [B32 B32] => GFX9 0x16, GFX10 0x18, GFX11 0x1c;
    "s_nand_b64"        Logic(Nand), [B64] [B64 B64] => GFX9 0x17, GFX10 0x19, GFX11 0x1d;
    "s_nor_b32"         Logic(Nor), [B32] [B32 B32] => GFX9 0x18, GFX10 0x1a, GFX11 0x1e;
    "s_nor_b64"         Logic(Nor), [B64] [B64 B64] => GFX9 0x19, GFX10 0x1b, GFX11 0x1f;
    "s_xnor_b32"        Logic(Xnor), [B32] [B32 B32] => GFX9 0x1a, GFX10 0x1c, GFX11 0x20;
    "s_xnor_b64"        Logic(Xnor), [B64] [B64 B64] => GFX9 0x1b, GFX10 0x1d, GFX11 0x21;
    "s_lshl_b32"        Shl, [B32] [B32 U32] => GFX9 0x1c, GFX10 0x1e, GFX11 0x08;
    "s_lshl_b64"        Shl, [B64] [B64 U32] => GFX9 0x1d, GFX10 0x1f, GFX11 0x09;
    "s_lshr_b32"        Shr, [U32] [U32 U32] => GFX9 0x1e, GFX10 0x20, GFX11 0x0a;
    "s_lshr_b64"        Shr, [U64] [U64 U32] => GFX9 0x1f, GFX10 0x21, GFX11 0x0b;
    "s_ashr_i32"        Shr, [I32] [I32 U32] => GFX9 0x20, GFX10 0x22, GFX11 0x0c;
    "s_ashr_i64"        Shr, [I64] [I64 U32] => GFX9 0x21, GFX10 0x23, GFX11 0x0d;
    "s_bfm_b32"         BitMask, [B32] [U32 U32] => GFX9 0x22, GFX10 0x24, GFX11 0x2a;
    "s_bfm_b64"         BitMask, [B64] [U32 U32] => GFX9 0x23, GFX10 0x25, GFX11 0x2b;
    "s_mul_i32"         Mul, [I32] [I32 I32] => GFX9 0x24, GFX10 0x26, GFX11 0x2c;
    "s_bfe_u32"         Extract, [U32] [U32 U32] => GFX9 0x25, GFX10 0x27, GFX11 0x26;
    "s_bfe_i32"         Extract, [I32] [I32 U32] => GFX9 0x26, GFX10 0x28, GFX11 0x27;
    "s_bfe_u64"         Extract, [U64] [U64 U32] => GFX9 0x27, GFX10 0x29, GFX11 0x28;
    "s_bfe_i64"         Extract, [I64] [I64 U32] => GFX9 0x28, GFX10 0x2a, GFX11 0x29;
    "s_absdiff_i32"     AbsDifference, [I32] [I32 I32] => GFX9 0x2a, GFX10 0x2c, GFX11 0x06;
    "s_mul_hi_u32"      MulHigh, [U32] [U32 U32] => GFX9 0x2c, GFX10 0x35, GFX11 0x2d;
    "s_mul_hi_i32"      MulHigh, [I32] [I32 I32] => GFX9 0x2d, GFX10 0x36, GFX11 0x2e;
    "s_lshl1_add_u32"   ShiftAdd(1), [U32] [U32 U32] => GFX9|GFX10 0x2e, GFX11 0x0e;
    "s_lshl2_add_u32"   ShiftAdd(2), [U32] [U32 U32] => GFX9|GFX10 0x2f, GFX11 0x0f;
    "s_lshl3_add_u32"   ShiftAdd(3), [U32] [U32 U32] => GFX9|GFX10 0x30, GFX11 0x10;
    "s_lshl4_add_u32"   ShiftAdd(4), [U32] [U32 U32] => GFX9|GFX10 0x31, GFX11 0x11;
    "s_pack_ll_b32_b16" Pack(Low, Low), [B32] [B32 B32] => ALL 0x32;
    "s_pack_lh_b32_b16" Pack(Low, High), [B32] [B32 B32] => ALL 0x33;
    "s_pack_hh_b32_b16" Pack(High, High), [B32] [B32 B32] => ALL 0x34;
    "s_pack_hl_b32_b16" Pack(High, Low), [B32] [B32 B32] => GFX11 0x35;
}

table! { SOPC, Scalar:
    "s_cmp_eq_i32"  Compare(Relation::EQ), [] [I32 I32] => ALL 0x00;
    "s_cmp_lg_i32"  Compare(Relation::NE), [] [I32 I32] => ALL 0x01;
    "s_cmp_gt_i32"  Compare(Relation::GT), [] [I32 I32] => ALL 0x02;
    "s_cmp_ge_i32"  Compare(Relation::GE), [] [I32 I32] => ALL 0x03;
    "s_cmp_lt_i32"  Compare(Relation::LT), [] [I32 I32] => ALL 0x04;
    "s_cmp_le_i32"  Compare(Relation::LE), [] [I32 I32] => ALL 0x05;
    "s_cmp_eq_u32"  Compare(Relation::EQ), [] [U32 U32] => ALL 0x06;
    "s_cmp_lg_u32"  Compare(Relation::NE), [] [U32 U32] => ALL 0x07;
    "s_cmp_gt_u32"  Compare(Relation::GT), [] [U32 U32] => ALL 0x08;
    "s_cmp_ge_u32"  Compare(Relation::GE), [] [U32 U32] => ALL 0x09;
    "s_cmp_lt_u32"  Compare(Relation::LT), [] [U32 U32] => ALL 0x0a;
    "s_cmp_le_u32"  Compare(Relation::LE), [] [U32 U32] => ALL 0x0b;
    "s_bitcmp0_b32" TestBit { is: false }, [] [B32 U32] => ALL 0x0c;
    "s_bitcmp1_b32" TestBit { is: true }, [] [B32 U32] => ALL 0x0d;
    "s_bitcmp0_b64" TestBit { is: false }, [] [B64 U32] => ALL 0x0e;
    "s_bitcmp1_b64" TestBit { is: true }, [] [B64 U32] => ALL 0x0f;
    "s_cmp_eq_u64"  Compare(Relation::EQ), [] [U64 U64] => GFX9|GFX10 0x12, GFX11 0x10;
    "s_cmp_lg_u64"  Compare(Relation::NE), [] [U64 U64] => GFX9|GFX10 0x13, GFX11 0x11;
}

table! { SOPK, Scalar:
    "s_movk_i32"    Move, [I32] [I16] HEX => ALL 0x00;
    "s_cmovk_i32"   MoveIf, [I32] [I16] HEX => GFX9 0x01, RDNA 0x02;
    "s_cmpk_eq_i32" Compare(Relation::EQ), [] [I32 I16] HEX => GFX9 0x02, RDNA 0x03;
    "s_cmpk_lg_i32" Compare(Relation::NE), [] [I32 I16] HEX => GFX9 0x03, RDNA 0x04;
    "s_cmpk_gt_i32" Compare(Relation::GT), [] [I32 I16] HEX => GFX9 0x04, RDNA 0x05;
    "s_cmpk_ge_i32" Compare(Relation::GE), [] [I32 I16] HEX => GFX9 0x05, RDNA 0x06;
    "s_cmpk_lt_i32" Compare(Relation::LT), [] [I32 I16] HEX => GFX9 0x06, RDNA 0x07;
    "s_cmpk_le_i32" Compare(Relation::LE), [] [I32 I16] HEX => GFX9 0x07, RDNA 0x08;
    "s_cmpk_eq_u32" Compare(Relation::EQ), [] [U32 U16] HEX => GFX9 0x08, RDNA 0x09;
    "s_cmpk_lg_u32" Compare(Relation::NE), [] [U32 U16] HEX => GFX9 0x09, RDNA 0x0a;
    "s_cmpk_gt_u32" Compare(Relation::GT), [] [U32 U16] HEX => GFX9 0x0a, RDNA 0x0b;
    "s_cmpk_ge_u32" Compare(Relation::GE), [] [U32 U16] HEX => GFX9 0x0b, RDNA 0x0c;
    "s_cmpk_lt_u32" Compare(Relation::LT), [] [U32 U16] HEX => GFX9 0x0c, RDNA 0x0d;
    "s_cmpk_le_u32" Compare(Relation::LE), [] [U32 U16] HEX => GFX9 0x0d, RDNA 0x0e;
    "s_addk_i32"    Add, [I32] [I32 I16] HEX TIED => GFX9 0x0e, RDNA 0x0f;
    "s_mulk_i32"    Mul, [I32] [I32 I16] HEX TIED => GFX9 0x0f, RDNA 0x10;
}
