// CDNA 3's conversions to and from floats of eight bits, against a search of all their values.

// Nearest, or else towards zero.
inline u32 to_byte(Format format, double value, bool truncates = false) {
  double size = std::abs(value), largest = byte_value(format, 127), past = 2 * largest - byte_value(format, 126);
  u32 below = 0;
  while (below < 127 && byte_value(format, below + 1) <= size) below++;
  double middle = (byte_value(format, below) + (below == 127 ? past : byte_value(format, below + 1))) / 2;
  u32 code = below + (!truncates && (size > middle || size == middle && below % 2));
  return !(size < past) || code > 127 ? 128 : code && value < 0 ? code + 128 : code;
}

// Most are within the formats' ranges, and many are ties.
BOTH inline float near_range(u32 word) {
  return word % 16 == 0 ? bits<float>(word) : bits<float>(word & (word & 16 ? 0x807fffff : 0x80780000) | (108 + word % 37) << 23);
}

inline u32 at_random(Format format, u32 word, u32 random) {
  float value = near_range(word);
  return value - value != 0 ? 128 : to_byte(format, bits<float>(bits<u32>(value) + (random >> (format == FP8 ? 12 : 11))), true);
}

void float_bytes() {
  MEANS(u32, u32(ON_CDNA3(__builtin_amdgcn_cvt_pk_fp8_f32(near_range(a), near_range(b), c, true))),
        c & 0xffff | to_byte(FP8, near_range(a)) << 16 | to_byte(FP8, near_range(b)) << 24);
  MEANS(u32, u32(ON_CDNA3(__builtin_amdgcn_cvt_pk_bf8_f32(near_range(a), -near_range(b), c, false))),
        c & ~0xffff | to_byte(BF8, near_range(a)) | to_byte(BF8, -near_range(b)) << 8);
  MEANS(u32, u32(ON_CDNA3(__builtin_amdgcn_cvt_sr_fp8_f32(near_range(a), b, c, 2))), c & ~0xff0000 | at_random(FP8, a, b) << 16);
  MEANS(u32, u32(ON_CDNA3(__builtin_amdgcn_cvt_sr_bf8_f32(near_range(a), b, c, 1))), c & ~0xff00 | at_random(BF8, a, b) << 8);
  MEANS(u32, float(ON_CDNA3(__builtin_amdgcn_cvt_f32_fp8(a, 3))), byte_value(FP8, a >> 24));
  MEANS(u32, float(ON_CDNA3(__builtin_amdgcn_cvt_f32_bf8(a, 0))), byte_value(BF8, a));
  MEANS(u32, float(ON_CDNA3(__builtin_amdgcn_cvt_pk_f32_fp8(a, true)[1])), byte_value(FP8, a >> 24));
  MEANS(u32, float(ON_CDNA3(__builtin_amdgcn_cvt_pk_f32_bf8(a, false)[0])), byte_value(BF8, a));
}
