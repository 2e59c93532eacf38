//! Buffers.

use crate::isa::{AtomicOp::*, Cache::*, Half::*, MemoryOp::*};

table! { MUBUF, Memory:
    "buffer_load_format_x"         LoadFormatted(1), [B32] [] TO_LDS => ALL 0x00;
    "buffer_load_format_xy"        LoadFormatted(2), [B64] [] => ALL 0x01;
    "buffer_load_format_xyz"       LoadFormatted(3), [B96] [] => ALL 0x02;
    "buffer_load_format_xyzw"      LoadFormatted(4), [B128] [] => ALL 0x03;
    "buffer_store_format_x"        StoreFormatted(1), [] [B32] => ALL 0x04;
    "buffer_store_format_xy"       StoreFormatted(2), [] [B64] => ALL 0x05;
    "buffer_store_format_xyz"      StoreFormatted(3), [] [B96] => ALL 0x06;
    "buffer_store_format_xyzw"     StoreFormatted(4), [] [B128] => ALL 0x07;
    "buffer_load_format_d16_x"     LoadFormatted(1), [B16] []
                                   => GFX9 0x08, GFX10 0x80, GFX11 0x08 "buffer_load_d16_format_x";
    "buffer_load_format_d16_xy"    LoadFormatted(2), [U16x2] []
                                   => GFX9 0x09, GFX10 0x81, GFX11 0x09 "buffer_load_d16_format_xy";
    "buffer_load_format_d16_xyz"   LoadFormatted(3), [U16x4] []
                                   => GFX9 0x0a, GFX10 0x82, GFX11 0x0a "buffer_load_d16_format_xyz";
    "buffer_load_format_d16_xyzw"  LoadFormatted(4), [U16x4] []
                                   => GFX9 0x0b, GFX10 0x83, GFX11 0x0b "buffer_load_d16_format_xyzw";
    "buffer_store_format_d16_x"    StoreFormatted(1), [] [B16]
                                   => GFX9 0x0c, GFX10 0x84, GFX11 0x0c "buffer_store_d16_format_x";
    "buffer_store_format_d16_xy"   StoreFormatted(2), [] [U16x2]
                                   => GFX9 0x0d, GFX10 0x85, GFX11 0x0d "buffer_store_d16_format_xy";
    "buffer_store_format_d16_xyz"  StoreFormatted(3), [] [U16x4]
                                   => GFX9 0x0e, GFX10 0x86, GFX11 0x0e "buffer_store_d16_format_xyz";
    "buffer_store_format_d16_xyzw" StoreFormatted(4), [] [U16x4]
                                   => GFX9 0x0f, GFX10 0x87, GFX11 0x0f "buffer_store_d16_format_xyzw";
    "buffer_load_ubyte"            Load, [U8] [] TO_LDS => GFX9 0x10, GFX10 0x08, GFX11 0x10 "buffer_load_u8";
    "buffer_load_sbyte"            Load, [I8] [] TO_LDS => GFX9 0x11, GFX10 0x09, GFX11 0x11 "buffer_load_i8";
    "buffer_load_ushort"           Load, [U16] [] TO_LDS => GFX9 0x12, GFX10 0x0a, GFX11 0x12 "buffer_load_u16";
    "buffer_load_sshort"           Load, [I16] [] TO_LDS => GFX9 0x13, GFX10 0x0b, GFX11 0x13 "buffer_load_i16";
    "buffer_load_dword"            Load, [B32] [] TO_LDS => GFX9 0x14, GFX10 0x0c, GFX11 0x14 "buffer_load_b32";
    "buffer_load_dwordx2"          Load, [B64] [] => GFX9 0x15, GFX10 0x0d, GFX11 0x15 "buffer_load_b64";
    "buffer_load_dwordx3"          Load, [B96] [] => GFX9 0x16, GFX10 0x0f, GFX11 0x16 "buffer_load_b96";
    "buffer_load_dwordx4"          Load, [B128] [] => GFX9 0x17, GFX10 0x0e, GFX11 0x17 "buffer_load_b128";
    "buffer_store_byte"            Store, [] [B8] => GFX9|GFX10 0x18, GFX11 0x18 "buffer_store_b8";
    "buffer_store_byte_d16_hi"     StoreHigh, [] [B8] => GFX9|GFX10 0x19, GFX11 0x24 "buffer_store_d16_hi_b8";
    "buffer_store_short"           Store, [] [B16] => GFX9|GFX10 0x1a, GFX11 0x19 "buffer_store_b16";
    "buffer_store_short_d16_hi"    StoreHigh, [] [B16] => GFX9|GFX10 0x1b, GFX11 0x25 "buffer_store_d16_hi_b16";
    "buffer_store_dword"           Store, [] [B32] => GFX9|GFX10 0x1c, GFX11 0x1a "buffer_store_b32";
    "buffer_store_dwordx2"         Store, [] [B64] => GFX9|GFX10 0x1d, GFX11 0x1b "buffer_store_b64";
    "buffer_store_dwordx3"         Store, [] [B96] => GFX9 0x1e, GFX10 0x1f, GFX11 0x1c "buffer_store_b96";
    "buffer_store_dwordx4"         Store, [] [B128] => GFX9 0x1f, GFX10 0x1e, GFX11 0x1d "buffer_store_b128";
    "buffer_load_ubyte_d16"        LoadHalf(Low), [U8] [] => GFX9|GFX10 0x20, GFX11 0x1e "buffer_load_d16_u8";
    "buffer_load_ubyte_d16_hi"     LoadHalf(High), [U8] [] => GFX9|GFX10 0x21, GFX11 0x21 "buffer_load_d16_hi_u8";
    "buffer_load_sbyte_d16"        LoadHalf(Low), [I8] [] => GFX9|GFX10 0x22, GFX11 0x1f "buffer_load_d16_i8";
    "buffer_load_sbyte_d16_hi"     LoadHalf(High), [I8] [] => GFX9|GFX10 0x23, GFX11 0x22 "buffer_load_d16_hi_i8";
    "buffer_load_short_d16"        LoadHalf(Low), [B16] [] => GFX9|GFX10 0x24, GFX11 0x20 "buffer_load_d16_b16";
    "buffer_load_short_d16_hi"     LoadHalf(High), [B16] [] => GFX9|GFX10 0x25, GFX11 0x23 "buffer_load_d16_hi_b16";
    "buffer_load_format_d16_hi_x"  LoadFormattedHigh, [B16] []
                                   => GFX9|GFX10 0x26, GFX11 0x26 "buffer_load_d16_hi_format_x";
    "buffer_store_format_d16_hi_x" StoreFormattedHigh, [] [B16]
                                   => GFX9|GFX10 0x27, GFX11 0x27 "buffer_store_d16_hi_format_x";
    "buffer_store_lds_dword"       StoreFromLds, [] [] => GCN|GFX90A 0x3d;
    "buffer_wbinvl1_vol"           Invalidate(VectorVolatile), [] [] NO_ADDRESS => GCN|GFX90A 0x3f;
    "buffer_atomic_swap"           Atomic(Exchange), [B32] [B32]
                                   => GFX9 0x40, GFX10 0x30, GFX11 0x33 "buffer_atomic_swap_b32";
    "buffer_atomic_cmpswap"        Atomic(CompareSwap), [B32] [B32 B32]
                                   => GFX9 0x41, GFX10 0x31, GFX11 0x34 "buffer_atomic_cmpswap_b32";
    "buffer_atomic_add"            Atomic(Add), [U32] [U32]
                                   => GFX9 0x42, GFX10 0x32, GFX11 0x35 "buffer_atomic_add_u32";
    "buffer_atomic_sub"            Atomic(Sub), [U32] [U32]
                                   => GFX9 0x43, GFX10 0x33, GFX11 0x36 "buffer_atomic_sub_u32";
    "buffer_atomic_smin"           Atomic(Min), [I32] [I32]
                                   => GFX9 0x44, GFX10 0x35, GFX11 0x38 "buffer_atomic_min_i32";
    "buffer_atomic_umin"           Atomic(Min), [U32] [U32]
                                   => GFX9 0x45, GFX10 0x36, GFX11 0x39 "buffer_atomic_min_u32";
    "buffer_atomic_smax"           Atomic(Max), [I32] [I32]
                                   => GFX9 0x46, GFX10 0x37, GFX11 0x3a "buffer_atomic_max_i32";
    "buffer_atomic_umax"           Atomic(Max), [U32] [U32]
                                   => GFX9 0x47, GFX10 0x38, GFX11 0x3b "buffer_atomic_max_u32";
    "buffer_atomic_and"            Atomic(And), [B32] [B32]
                                   => GFX9 0x48, GFX10 0x39, GFX11 0x3c "buffer_atomic_and_b32";
    "buffer_atomic_or"             Atomic(Or), [B32] [B32] => GFX9 0x49, GFX10 0x3a, GFX11 0x3d "buffer_atomic_or_b32";
    "buffer_atomic_xor"            Atomic(Xor), [B32] [B32]
                                   => GFX9 0x4a, GFX10 0x3b, GFX11 0x3e "buffer_atomic_xor_b32";
    "buffer_atomic_inc"            Atomic(Increment), [U32] [U32]
                                   => GFX9 0x4b, GFX10 0x3c, GFX11 0x3f "buffer_atomic_inc_u32";
    "buffer_atomic_dec"            Atomic(Decrement), [U32] [U32]
                                   => GFX9 0x4c, GFX10 0x3d, GFX11 0x40 "buffer_atomic_dec_u32";
    "buffer_atomic_swap_x2"        Atomic(Exchange), [B64] [B64]
                                   => GFX9 0x60, GFX10 0x50, GFX11 0x41 "buffer_atomic_swap_b64";
    "buffer_atomic_cmpswap_x2"     Atomic(CompareSwap), [B64] [B64 B64]
                                   => GFX9 0x61, GFX10 0x51, GFX11 0x42 "buffer_atomic_cmpswap_b64";
    "buffer_atomic_add_x2"         Atomic(Add), [U64] [U64]
                                   => GFX9 0x62, GFX10 0x52, GFX11 0x43 "buffer_atomic_add_u64";
    "buffer_atomic_sub_x2"         Atomic(Sub), [U64] [U64]
                                   => GFX9 0x63, GFX10 0x53, GFX11 0x44 "buffer_atomic_sub_u64";
    "buffer_atomic_smin_x2"        Atomic(Min), [I64] [I64]
                                   => GFX9 0x64, GFX10 0x55, GFX11 0x45 "buffer_atomic_min_i64";
    "buffer_atomic_umin_x2"        Atomic(Min), [U64] [U64]
                                   => GFX9 0x65, GFX10 0x56, GFX11 0x46 "buffer_atomic_min_u64";
    "buffer_atomic_smax_x2"        Atomic(Max), [I64] [I64]
                                   => GFX9 0x66, GFX10 0x57, GFX11 0x47 "buffer_atomic_max_i64";
    "buffer_atomic_umax_x2"        Atomic(Max), [U64] [U64]
                                   => GFX9 0x67, GFX10 0x58, GFX11 0x48 "buffer_atomic_max_u64";
    "buffer_atomic_and_x2"         Atomic(And), [B64] [B64]
                                   => GFX9 0x68, GFX10 0x59, GFX11 0x49 "buffer_atomic_and_b64";
    "buffer_atomic_or_x2"          Atomic(Or), [B64] [B64] => GFX9 0x69, GFX10 0x5a, GFX11 0x4a "buffer_atomic_or_b64";
    "buffer_atomic_xor_x2"         Atomic(Xor), [B64] [B64]
                                   => GFX9 0x6a, GFX10 0x5b, GFX11 0x4b "buffer_atomic_xor_b64";
    "buffer_atomic_inc_x2"         Atomic(Increment), [U64] [U64]
                                   => GFX9 0x6b, GFX10 0x5c, GFX11 0x4c "buffer_atomic_inc_u64";
    "buffer_atomic_dec_x2"         Atomic(Decrement), [U64] [U64]
                                   => GFX9 0x6c, GFX10 0x5d, GFX11 0x4d "buffer_atomic_dec_u64";
    "buffer_wbinvl1"               Invalidate(Vector), [] [] NO_ADDRESS => GCN 0x71, GFX90A 0x3e, GFX10 0xf1;
    "buffer_atomic_csub"           Atomic(SubSaturate), [U32] [U32]
                                   => GFX1030 0x34, GFX11 0x37 "buffer_atomic_csub_u32";
    "buffer_atomic_fcmpswap"       Atomic(CompareSwap), [F32] [F32 F32]
                                   => GFX10 0x3e, GFX11 0x50 "buffer_atomic_cmpswap_f32";
    "buffer_atomic_fmin"           Atomic(Min), [F32] [F32] => GFX10 0x3f, GFX11 0x51 "buffer_atomic_min_f32";
    "buffer_atomic_fmax"           Atomic(Max), [F32] [F32] => GFX10 0x40, GFX11 0x52 "buffer_atomic_max_f32";
    "buffer_atomic_fcmpswap_x2"    Atomic(CompareSwap), [F64] [F64 F64] => GFX10 0x5e;
    "buffer_atomic_fmin_x2"        Atomic(Min), [F64] [F64] => GFX10 0x5f;
    "buffer_atomic_fmax_x2"        Atomic(Max), [F64] [F64] => GFX10 0x60;
    "buffer_gl0_inv"               Invalidate(Vector), [] [] NO_ADDRESS => GFX10 0x71, GFX11 0x2b;
    "buffer_gl1_inv"               Invalidate(ShaderArray), [] [] NO_ADDRESS => GFX10 0x72, GFX11 0x2c;
    "buffer_wbl2"                  WriteBack(L2), [] [] NO_ADDRESS => CDNA 0x28;
    "buffer_invl2"                 Invalidate(L2), [] [] NO_ADDRESS => GFX90A 0x29;
    "buffer_inv"                   Invalidate(ByScope), [] [] NO_ADDRESS => GFX942 0x29;
    "buffer_atomic_add_f32"        Atomic(Add), [F32] [F32] => CDNA 0x4d, GFX11 0x56;
    "buffer_atomic_pk_add_f16"     Atomic(Add), [F16x2] [F16x2] => CDNA 0x4e;
    "buffer_atomic_add_f64"        Atomic(Add), [F64] [F64] => CDNA 0x4f;
    "buffer_atomic_min_f64"        Atomic(Min), [F64] [F64] => CDNA 0x50;
    "buffer_atomic_max_f64"        Atomic(Max), [F64] [F64] => CDNA 0x51;
}
