//! Images.

use crate::isa::{AtomicOp::*, ImageOp::*, Level, Level::*, Sampling, Texel::*};

const FINE: Level = Gradients { coarse: false, half: false };
const COARSE: Level = Gradients { coarse: true, half: false };
const FINE_16: Level = Gradients { coarse: false, half: true };
const COARSE_16: Level = Gradients { coarse: true, half: true };

// The letters of the mnemonics.
const C: u8 = 1;
const CL: u8 = 2;
const O: u8 = 4;

const fn with(level: Level, letters: u8) -> Sampling {
    Sampling { level, compare: letters & C != 0, clamp: letters & CL != 0, offset: letters & O != 0 }
}

table! { MIMG, Image:
    "image_load"                 Read { mip: false, texel: Converted }, [Texels] [] => GCN|GFX90A|RDNA 0x00;
    "image_load_mip"             Read { mip: true, texel: Converted }, [Texels] [] => GCN|GFX90A|RDNA 0x01;
    "image_load_pck"             Read { mip: false, texel: Raw }, [Texels] [] => GCN|GFX90A|RDNA 0x02;
    "image_load_pck_sgn"         Read { mip: false, texel: RawSigned }, [Texels] [] => GCN|GFX90A|RDNA 0x03;
    "image_load_mip_pck"         Read { mip: true, texel: Raw }, [Texels] [] => GCN|GFX90A|RDNA 0x04;
    "image_load_mip_pck_sgn"     Read { mip: true, texel: RawSigned }, [Texels] [] => GCN|GFX90A|RDNA 0x05;
    "image_store"                Write { mip: false, texel: Converted }, [] [Texels]
                                 => GCN|GFX90A|GFX10 0x08, GFX11 0x06;
    "image_store_mip"            Write { mip: true, texel: Converted }, [] [Texels]
                                 => GCN|GFX90A|GFX10 0x09, GFX11 0x07;
    "image_store_pck"            Write { mip: false, texel: Raw }, [] [Texels] => GCN|GFX90A|GFX10 0x0a, GFX11 0x08;
    "image_store_mip_pck"        Write { mip: true, texel: Raw }, [] [Texels] => GCN|GFX90A|GFX10 0x0b, GFX11 0x09;
    "image_get_resinfo"          QuerySize, [Texels] [] => GCN|GFX90A|GFX10 0x0e, GFX11 0x17;
    "image_atomic_swap"          Update(Exchange), [B32] [B32] => GCN|GFX90A 0x10, GFX10 0x0f, GFX11 0x0a;
    "image_atomic_cmpswap"       Update(CompareSwap), [B32] [B32 B32] => GCN|GFX90A 0x11, GFX10 0x10, GFX11 0x0b;
    "image_atomic_add"           Update(Add), [U32] [U32] => GCN|GFX90A 0x12, GFX10 0x11, GFX11 0x0c;
    "image_atomic_sub"           Update(Sub), [U32] [U32] => GCN|GFX90A 0x13, GFX10 0x12, GFX11 0x0d;
    "image_atomic_smin"          Update(Min), [I32] [I32] => GCN|GFX90A|GFX10 0x14, GFX11 0x0e;
    "image_atomic_umin"          Update(Min), [U32] [U32] => GCN|GFX90A|GFX10 0x15, GFX11 0x0f;
    "image_atomic_smax"          Update(Max), [I32] [I32] => GCN|GFX90A|GFX10 0x16, GFX11 0x10;
    "image_atomic_umax"          Update(Max), [U32] [U32] => GCN|GFX90A|GFX10 0x17, GFX11 0x11;
    "image_atomic_and"           Update(And), [B32] [B32] => GCN|GFX90A|GFX10 0x18, GFX11 0x12;
    "image_atomic_or"            Update(Or), [B32] [B32] => GCN|GFX90A|GFX10 0x19, GFX11 0x13;
    "image_atomic_xor"           Update(Xor), [B32] [B32] => GCN|GFX90A|GFX10 0x1a, GFX11 0x14;
    "image_atomic_inc"           Update(Increment), [U32] [U32] => GCN|GFX90A|GFX10 0x1b, GFX11 0x15;
    "image_atomic_dec"           Update(Decrement), [U32] [U32] => GCN|GFX90A|GFX10 0x1c, GFX11 0x16;
    "image_sample"               Sample(with(Automatic, 0)), [Texels] [] => GCN|GFX90A|GFX10 0x20, GFX11 0x1b;
    "image_sample_cl"            Sample(with(Automatic, CL)), [Texels] [] => GCN|GFX10 0x21, GFX11 0x40;
    "image_sample_d"             Sample(with(FINE, 0)), [Texels] [] => GCN|GFX10 0x22, GFX11 0x1c;
    "image_sample_d_cl"          Sample(with(FINE, CL)), [Texels] [] => GCN|GFX10 0x23, GFX11 0x41;
    "image_sample_l"             Sample(with(Given, 0)), [Texels] [] => GCN|GFX10 0x24, GFX11 0x1d;
    "image_sample_b"             Sample(with(Biased, 0)), [Texels] [] => GCN|GFX10 0x25, GFX11 0x1e;
    "image_sample_b_cl"          Sample(with(Biased, CL)), [Texels] [] => GCN|GFX10 0x26, GFX11 0x42;
    "image_sample_lz"            Sample(with(Zero, 0)), [Texels] [] => GCN|GFX10 0x27, GFX11 0x1f;
    "image_sample_c"             Sample(with(Automatic, C)), [Texels] [] => GCN|GFX10 0x28, GFX11 0x20;
    "image_sample_c_cl"          Sample(with(Automatic, C | CL)), [Texels] [] => GCN|GFX10 0x29, GFX11 0x43;
    "image_sample_c_d"           Sample(with(FINE, C)), [Texels] [] => GCN|GFX10 0x2a, GFX11 0x21;
    "image_sample_c_d_cl"        Sample(with(FINE, C | CL)), [Texels] [] => GCN|GFX10 0x2b, GFX11 0x44;
    "image_sample_c_l"           Sample(with(Given, C)), [Texels] [] => GCN|GFX10 0x2c, GFX11 0x22;
    "image_sample_c_b"           Sample(with(Biased, C)), [Texels] [] => GCN|GFX10 0x2d, GFX11 0x23;
    "image_sample_c_b_cl"        Sample(with(Biased, C | CL)), [Texels] [] => GCN|GFX10 0x2e, GFX11 0x45;
    "image_sample_c_lz"          Sample(with(Zero, C)), [Texels] [] => GCN|GFX10 0x2f, GFX11 0x24;
    "image_sample_o"             Sample(with(Automatic, O)), [Texels] [] => GCN|GFX10 0x30, GFX11 0x25;
    "image_sample_cl_o"          Sample(with(Automatic, CL | O)), [Texels] [] => GCN|GFX10 0x31, GFX11 0x46;
    "image_sample_d_o"           Sample(with(FINE, O)), [Texels] [] => GCN|GFX10 0x32, GFX11 0x26;
    "image_sample_d_cl_o"        Sample(with(FINE, CL | O)), [Texels] [] => GCN|GFX10 0x33, GFX11 0x47;
    "image_sample_l_o"           Sample(with(Given, O)), [Texels] [] => GCN|GFX10 0x34, GFX11 0x27;
    "image_sample_b_o"           Sample(with(Biased, O)), [Texels] [] => GCN|GFX10 0x35, GFX11 0x28;
    "image_sample_b_cl_o"        Sample(with(Biased, CL | O)), [Texels] [] => GCN|GFX10 0x36, GFX11 0x48;
    "image_sample_lz_o"          Sample(with(Zero, O)), [Texels] [] => GCN|GFX10 0x37, GFX11 0x29;
    "image_sample_c_o"           Sample(with(Automatic, C | O)), [Texels] [] => GCN|GFX10 0x38, GFX11 0x2a;
    "image_sample_c_cl_o"        Sample(with(Automatic, C | CL | O)), [Texels] [] => GCN|GFX10 0x39, GFX11 0x49;
    "image_sample_c_d_o"         Sample(with(FINE, C | O)), [Texels] [] => GCN|GFX10 0x3a, GFX11 0x2b;
    "image_sample_c_d_cl_o"      Sample(with(FINE, C | CL | O)), [Texels] [] => GCN|GFX10 0x3b, GFX11 0x4a;
    "image_sample_c_l_o"         Sample(with(Given, C | O)), [Texels] [] => GCN|GFX10 0x3c, GFX11 0x2c;
    "image_sample_c_b_o"         Sample(with(Biased, C | O)), [Texels] [] => GCN|GFX10 0x3d, GFX11 0x2d;
    "image_sample_c_b_cl_o"      Sample(with(Biased, C | CL | O)), [Texels] [] => GCN|GFX10 0x3e, GFX11 0x4b;
    "image_sample_c_lz_o"        Sample(with(Zero, C | O)), [Texels] [] => GCN|GFX10 0x3f, GFX11 0x2e;
    "image_gather4"              Gather(with(Automatic, 0)), [Texels] [] => GCN|GFX10 0x40, GFX11 0x2f;
    "image_gather4_cl"           Gather(with(Automatic, CL)), [Texels] [] => GCN|GFX10 0x41, GFX11 0x60;
    "image_gather4_l"            Gather(with(Given, 0)), [Texels] [] => GCN|GFX10 0x44, GFX11 0x30;
    "image_gather4_b"            Gather(with(Biased, 0)), [Texels] [] => GCN|GFX10 0x45, GFX11 0x31;
    "image_gather4_b_cl"         Gather(with(Biased, CL)), [Texels] [] => GCN|GFX10 0x46, GFX11 0x61;
    "image_gather4_lz"           Gather(with(Zero, 0)), [Texels] [] => GCN|GFX10 0x47, GFX11 0x32;
    "image_gather4_c"            Gather(with(Automatic, C)), [Texels] [] => GCN|GFX10 0x48, GFX11 0x33;
    "image_gather4_c_cl"         Gather(with(Automatic, C | CL)), [Texels] [] => GCN|GFX10 0x49, GFX11 0x62;
    "image_gather4_c_l"          Gather(with(Given, C)), [Texels] [] => GCN|GFX10 0x4c, GFX11 0x63;
    "image_gather4_c_b"          Gather(with(Biased, C)), [Texels] [] => GCN|GFX10 0x4d, GFX11 0x64;
    "image_gather4_c_b_cl"       Gather(with(Biased, C | CL)), [Texels] [] => GCN|GFX10 0x4e, GFX11 0x65;
    "image_gather4_c_lz"         Gather(with(Zero, C)), [Texels] [] => GCN|GFX10 0x4f, GFX11 0x34;
    "image_gather4_o"            Gather(with(Automatic, O)), [Texels] [] => GCN|GFX10 0x50, GFX11 0x35;
    "image_gather4_cl_o"         Gather(with(Automatic, CL | O)), [Texels] [] => GCN|GFX10 0x51;
    "image_gather4_l_o"          Gather(with(Given, O)), [Texels] [] => GCN|GFX10 0x54;
    "image_gather4_b_o"          Gather(with(Biased, O)), [Texels] [] => GCN|GFX10 0x55;
    "image_gather4_b_cl_o"       Gather(with(Biased, CL | O)), [Texels] [] => GCN|GFX10 0x56;
    "image_gather4_lz_o"         Gather(with(Zero, O)), [Texels] [] => GCN|GFX10 0x57, GFX11 0x36;
    "image_gather4_c_o"          Gather(with(Automatic, C | O)), [Texels] [] => GCN|GFX10 0x58;
    "image_gather4_c_cl_o"       Gather(with(Automatic, C | CL | O)), [Texels] [] => GCN|GFX10 0x59;
    "image_gather4_c_l_o"        Gather(with(Given, C | O)), [Texels] [] => GCN|GFX10 0x5c;
    "image_gather4_c_b_o"        Gather(with(Biased, C | O)), [Texels] [] => GCN|GFX10 0x5d;
    "image_gather4_c_b_cl_o"     Gather(with(Biased, C | CL | O)), [Texels] [] => GCN|GFX10 0x5e;
    "image_gather4_c_lz_o"       Gather(with(Zero, C | O)), [Texels] [] => GCN|GFX10 0x5f, GFX11 0x37;
    "image_get_lod"              QueryLevel, [Texels] [] => GCN|GFX10 0x60, GFX11 0x38;
    "image_sample_cd"            Sample(with(COARSE, 0)), [Texels] [] => GCN|GFX10 0x68;
    "image_sample_cd_cl"         Sample(with(COARSE, CL)), [Texels] [] => GCN|GFX10 0x69;
    "image_sample_c_cd"          Sample(with(COARSE, C)), [Texels] [] => GCN|GFX10 0x6a;
    "image_sample_c_cd_cl"       Sample(with(COARSE, C | CL)), [Texels] [] => GCN|GFX10 0x6b;
    "image_sample_cd_o"          Sample(with(COARSE, O)), [Texels] [] => GCN|GFX10 0x6c;
    "image_sample_cd_cl_o"       Sample(with(COARSE, CL | O)), [Texels] [] => GCN|GFX10 0x6d;
    "image_sample_c_cd_o"        Sample(with(COARSE, C | O)), [Texels] [] => GCN|GFX10 0x6e;
    "image_sample_c_cd_cl_o"     Sample(with(COARSE, C | CL | O)), [Texels] [] => GCN|GFX10 0x6f;
    "image_atomic_fcmpswap"      Update(CompareSwap), [F32] [F32 F32] => GFX10 0x1d;
    "image_atomic_fmin"          Update(Min), [F32] [F32] => GFX10 0x1e;
    "image_atomic_fmax"          Update(Max), [F32] [F32] => GFX10 0x1f;
    "image_msaa_load"            ReadSamples, [Texels] [] => GFX1030 0x80, GFX11 0x18;
    "image_sample_d_g16"         Sample(with(FINE_16, 0)), [Texels] [] => GFX10 0xa2, GFX11 0x39;
    "image_sample_d_cl_g16"      Sample(with(FINE_16, CL)), [Texels] [] => GFX10 0xa3, GFX11 0x5f;
    "image_sample_c_d_g16"       Sample(with(FINE_16, C)), [Texels] [] => GFX10 0xaa, GFX11 0x3a;
    "image_sample_c_d_cl_g16"    Sample(with(FINE_16, C | CL)), [Texels] [] => GFX10 0xab, GFX11 0x54;
    "image_sample_d_o_g16"       Sample(with(FINE_16, O)), [Texels] [] => GFX10 0xb2, GFX11 0x3b;
    "image_sample_d_cl_o_g16"    Sample(with(FINE_16, CL | O)), [Texels] [] => GFX10 0xb3, GFX11 0x55;
    "image_sample_c_d_o_g16"     Sample(with(FINE_16, C | O)), [Texels] [] => GFX10 0xba, GFX11 0x3c;
    "image_sample_c_d_cl_o_g16"  Sample(with(FINE_16, C | CL | O)), [Texels] [] => GFX10 0xbb, GFX11 0x56;
    "image_sample_cd_g16"        Sample(with(COARSE_16, 0)), [Texels] [] => GFX10 0xe8;
    "image_sample_cd_cl_g16"     Sample(with(COARSE_16, CL)), [Texels] [] => GFX10 0xe9;
    "image_sample_c_cd_g16"      Sample(with(COARSE_16, C)), [Texels] [] => GFX10 0xea;
    "image_sample_c_cd_cl_g16"   Sample(with(COARSE_16, C | CL)), [Texels] [] => GFX10 0xeb;
    "image_sample_cd_o_g16"      Sample(with(COARSE_16, O)), [Texels] [] => GFX10 0xec;
    "image_sample_cd_cl_o_g16"   Sample(with(COARSE_16, CL | O)), [Texels] [] => GFX10 0xed;
    "image_sample_c_cd_o_g16"    Sample(with(COARSE_16, C | O)), [Texels] [] => GFX10 0xee;
    "image_sample_c_cd_cl_o_g16" Sample(with(COARSE_16, C | CL | O)), [Texels] [] => GFX10 0xef;
}
