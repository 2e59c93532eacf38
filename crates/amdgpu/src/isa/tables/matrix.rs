//! Products of matrices. Their operands' types follow from the product.

use softwarp_ir::Multiplicand::{self, *};
use softwarp_ir::wave_product::{Element, Element::*, Layout, WaveProduct};

/// `blocks` products at once, each of `side` rows and columns.
const fn mfma(side: u8, depth: u8, blocks: u8, factors: [Multiplicand; 2]) -> WaveProduct {
    let (sum, rows_together) = match factors[0] {
        F64 => (Double, 1),
        S8 => (Integer, 4),
        _ => (Single, 4),
    };
    let depth_in_lane = (depth as u32 * side as u32 * blocks as u32 / 64) as u8;
    WaveProduct::new([side, depth, blocks], factors, sum, Layout { depth_in_lane, rows_together })
}

const fn smfmac(side: u8, depth: u8, factors: [Multiplicand; 2]) -> WaveProduct {
    WaveProduct { sparse: true, ..mfma(side, depth, 1, factors) }
}

/// The instruction says which integers are signed.
const fn wmma(factors: [Multiplicand; 2], sum: Element) -> WaveProduct {
    WaveProduct::new([16, 16, 1], factors, sum, Layout { depth_in_lane: 16, rows_together: 1 })
}

table! { VOP3P, Matrix:
    "v_mfma_f32_32x32x1f32"          mfma(32, 1, 2, [F32; 2]), [] []
                                     => GFX90A 0x40, GFX942 0x40 "v_mfma_f32_32x32x1_2b_f32";
    "v_mfma_f32_16x16x1f32"          mfma(16, 1, 4, [F32; 2]), [] []
                                     => GFX90A 0x41, GFX942 0x41 "v_mfma_f32_16x16x1_4b_f32";
    "v_mfma_f32_4x4x1f32"            mfma(4, 1, 16, [F32; 2]), [] []
                                     => GFX90A 0x42, GFX942 0x42 "v_mfma_f32_4x4x1_16b_f32";
    "v_mfma_f32_32x32x2f32"          mfma(32, 2, 1, [F32; 2]), [] []
                                     => GFX90A 0x44, GFX942 0x44 "v_mfma_f32_32x32x2_f32";
    "v_mfma_f32_16x16x4f32"          mfma(16, 4, 1, [F32; 2]), [] []
                                     => GFX90A 0x45, GFX942 0x45 "v_mfma_f32_16x16x4_f32";
    "v_mfma_f32_32x32x4f16"          mfma(32, 4, 2, [F16; 2]), [] []
                                     => GFX90A 0x48, GFX942 0x48 "v_mfma_f32_32x32x4_2b_f16";
    "v_mfma_f32_16x16x4f16"          mfma(16, 4, 4, [F16; 2]), [] []
                                     => GFX90A 0x49, GFX942 0x49 "v_mfma_f32_16x16x4_4b_f16";
    "v_mfma_f32_4x4x4f16"            mfma(4, 4, 16, [F16; 2]), [] []
                                     => GFX90A 0x4a, GFX942 0x4a "v_mfma_f32_4x4x4_16b_f16";
    "v_mfma_f32_32x32x8f16"          mfma(32, 8, 1, [F16; 2]), [] []
                                     => GFX90A 0x4c, GFX942 0x4c "v_mfma_f32_32x32x8_f16";
    "v_mfma_f32_16x16x16f16"         mfma(16, 16, 1, [F16; 2]), [] []
                                     => GFX90A 0x4d, GFX942 0x4d "v_mfma_f32_16x16x16_f16";
    "v_mfma_i32_32x32x4i8"           mfma(32, 4, 2, [S8; 2]), [] []
                                     => GFX90A 0x50, GFX942 0x50 "v_mfma_i32_32x32x4_2b_i8";
    "v_mfma_i32_16x16x4i8"           mfma(16, 4, 4, [S8; 2]), [] []
                                     => GFX90A 0x51, GFX942 0x51 "v_mfma_i32_16x16x4_4b_i8";
    "v_mfma_i32_4x4x4i8"             mfma(4, 4, 16, [S8; 2]), [] []
                                     => GFX90A 0x52, GFX942 0x52 "v_mfma_i32_4x4x4_16b_i8";
    "v_mfma_i32_32x32x8i8"           mfma(32, 8, 1, [S8; 2]), [] [] => GFX90A 0x54;
    "v_mfma_i32_16x16x16i8"          mfma(16, 16, 1, [S8; 2]), [] [] => GFX90A 0x55;
    "v_mfma_f32_32x32x4bf16_1k"      mfma(32, 4, 2, [Bf16; 2]), [] []
                                     => GFX90A 0x63, GFX942 0x5d "v_mfma_f32_32x32x4_2b_bf16";
    "v_mfma_f32_16x16x4bf16_1k"      mfma(16, 4, 4, [Bf16; 2]), [] []
                                     => GFX90A 0x64, GFX942 0x5e "v_mfma_f32_16x16x4_4b_bf16";
    "v_mfma_f32_4x4x4bf16_1k"        mfma(4, 4, 16, [Bf16; 2]), [] []
                                     => GFX90A 0x65, GFX942 0x5f "v_mfma_f32_4x4x4_16b_bf16";
    "v_mfma_f32_32x32x8bf16_1k"      mfma(32, 8, 1, [Bf16; 2]), [] []
                                     => GFX90A 0x66, GFX942 0x60 "v_mfma_f32_32x32x8_bf16";
    "v_mfma_f32_16x16x16bf16_1k"     mfma(16, 16, 1, [Bf16; 2]), [] []
                                     => GFX90A 0x67, GFX942 0x61 "v_mfma_f32_16x16x16_bf16";
    "v_mfma_f32_32x32x2bf16"         mfma(32, 2, 2, [Bf16; 2]), [] [] => GFX90A 0x68;
    "v_mfma_f32_16x16x2bf16"         mfma(16, 2, 4, [Bf16; 2]), [] [] => GFX90A 0x69;
    "v_mfma_f32_4x4x2bf16"           mfma(4, 2, 16, [Bf16; 2]), [] [] => GFX90A 0x6b;
    "v_mfma_f32_32x32x4bf16"         mfma(32, 4, 1, [Bf16; 2]), [] [] => GFX90A 0x6c;
    "v_mfma_f32_16x16x8bf16"         mfma(16, 8, 1, [Bf16; 2]), [] [] => GFX90A 0x6d;
    "v_mfma_f64_16x16x4f64"          mfma(16, 4, 1, [F64; 2]), [] []
                                     => GFX90A 0x6e, GFX942 0x6e "v_mfma_f64_16x16x4_f64";
    "v_mfma_f64_4x4x4f64"            mfma(4, 4, 4, [F64; 2]), [] []
                                     => GFX90A 0x6f, GFX942 0x6f "v_mfma_f64_4x4x4_4b_f64";
    "v_mfma_f32_16x16x8_xf32"        mfma(16, 8, 1, [Tf32; 2]), [] [] => GFX942 0x3e;
    "v_mfma_f32_32x32x4_xf32"        mfma(32, 4, 1, [Tf32; 2]), [] [] => GFX942 0x3f;
    "v_mfma_i32_32x32x16_i8"         mfma(32, 16, 1, [S8; 2]), [] [] => GFX942 0x56;
    "v_mfma_i32_16x16x32_i8"         mfma(16, 32, 1, [S8; 2]), [] [] => GFX942 0x57;
    "v_smfmac_f32_16x16x32_f16"      smfmac(16, 32, [F16; 2]), [] [] => GFX942 0x62;
    "v_smfmac_f32_32x32x16_f16"      smfmac(32, 16, [F16; 2]), [] [] => GFX942 0x64;
    "v_smfmac_f32_16x16x32_bf16"     smfmac(16, 32, [Bf16; 2]), [] [] => GFX942 0x66;
    "v_smfmac_f32_32x32x16_bf16"     smfmac(32, 16, [Bf16; 2]), [] [] => GFX942 0x68;
    "v_smfmac_i32_16x16x64_i8"       smfmac(16, 64, [S8; 2]), [] [] => GFX942 0x6a;
    "v_smfmac_i32_32x32x32_i8"       smfmac(32, 32, [S8; 2]), [] [] => GFX942 0x6c;
    "v_mfma_f32_16x16x32_bf8_bf8"    mfma(16, 32, 1, [E5m2Fnuz; 2]), [] [] => GFX942 0x70;
    "v_mfma_f32_16x16x32_bf8_fp8"    mfma(16, 32, 1, [E5m2Fnuz, E4m3Fnuz]), [] [] => GFX942 0x71;
    "v_mfma_f32_16x16x32_fp8_bf8"    mfma(16, 32, 1, [E4m3Fnuz, E5m2Fnuz]), [] [] => GFX942 0x72;
    "v_mfma_f32_16x16x32_fp8_fp8"    mfma(16, 32, 1, [E4m3Fnuz; 2]), [] [] => GFX942 0x73;
    "v_mfma_f32_32x32x16_bf8_bf8"    mfma(32, 16, 1, [E5m2Fnuz; 2]), [] [] => GFX942 0x74;
    "v_mfma_f32_32x32x16_bf8_fp8"    mfma(32, 16, 1, [E5m2Fnuz, E4m3Fnuz]), [] [] => GFX942 0x75;
    "v_mfma_f32_32x32x16_fp8_bf8"    mfma(32, 16, 1, [E4m3Fnuz, E5m2Fnuz]), [] [] => GFX942 0x76;
    "v_mfma_f32_32x32x16_fp8_fp8"    mfma(32, 16, 1, [E4m3Fnuz; 2]), [] [] => GFX942 0x77;
    "v_smfmac_f32_16x16x64_bf8_bf8"  smfmac(16, 64, [E5m2Fnuz; 2]), [] [] => GFX942 0x78;
    "v_smfmac_f32_16x16x64_bf8_fp8"  smfmac(16, 64, [E5m2Fnuz, E4m3Fnuz]), [] [] => GFX942 0x79;
    "v_smfmac_f32_16x16x64_fp8_bf8"  smfmac(16, 64, [E4m3Fnuz, E5m2Fnuz]), [] [] => GFX942 0x7a;
    "v_smfmac_f32_16x16x64_fp8_fp8"  smfmac(16, 64, [E4m3Fnuz; 2]), [] [] => GFX942 0x7b;
    "v_smfmac_f32_32x32x32_bf8_bf8"  smfmac(32, 32, [E5m2Fnuz; 2]), [] [] => GFX942 0x7c;
    "v_smfmac_f32_32x32x32_bf8_fp8"  smfmac(32, 32, [E5m2Fnuz, E4m3Fnuz]), [] [] => GFX942 0x7d;
    "v_smfmac_f32_32x32x32_fp8_bf8"  smfmac(32, 32, [E4m3Fnuz, E5m2Fnuz]), [] [] => GFX942 0x7e;
    "v_smfmac_f32_32x32x32_fp8_fp8"  smfmac(32, 32, [E4m3Fnuz; 2]), [] [] => GFX942 0x7f;
    "v_wmma_f32_16x16x16_f16"        wmma([F16; 2], Single), [] [] => GFX11 0x40;
    "v_wmma_f32_16x16x16_bf16"       wmma([Bf16; 2], Single), [] [] => GFX11 0x41;
    "v_wmma_f16_16x16x16_f16"        wmma([F16; 2], Half), [] [] => GFX11 0x42;
    "v_wmma_bf16_16x16x16_bf16"      wmma([Bf16; 2], Bfloat), [] [] => GFX11 0x43;
    "v_wmma_i32_16x16x16_iu8"        wmma([U8; 2], Integer), [] [] => GFX11 0x44;
    "v_wmma_i32_16x16x16_iu4"        wmma([U4; 2], Integer), [] [] => GFX11 0x45;
}
