//! The kinds of vector unit, and the choice of one at run time.

#![allow(unsafe_code)]

use fearless_simd::prelude::*;
use fearless_simd::{Level, u32x8, u32x16};
use softwarp_codegen::Target;

/// Chooses a lesser unit than the host's best, for tests and measurements.
const OVERRIDE_VARIABLE: &str = "SOFTWARP_VECTOR";

/// A kind of vector unit that this host has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VectorUnit(Kind);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    /// What every host of the architecture has: SSE2, or NEON.
    Portable,
}

/// Work that is generic over the unit.
pub(crate) trait WithUnit {
    type Output;

    fn run<S: SimdUnit>(self) -> Self::Output;
}

impl VectorUnit {
    /// From the best to the least.
    pub fn available() -> Vec<Self> {
        let level = Level::new();
        let kinds = [
            #[cfg(target_arch = "x86_64")]
            level.as_avx512().map(|_| Kind::Avx512),
            #[cfg(target_arch = "x86_64")]
            level.as_avx2().map(|_| Kind::Avx2),
            Some(level).map(|_| Kind::Portable),
        ];
        kinds.into_iter().flatten().map(Self).collect()
    }

    /// The best, unless the environment names another.
    pub fn from_environment() -> Result<Self, String> {
        let available = Self::available();
        let Some(wanted) = std::env::var_os(OVERRIDE_VARIABLE).filter(|name| !name.is_empty()) else {
            return Ok(available[0]);
        };
        available.iter().copied().find(|unit| wanted.eq_ignore_ascii_case(unit.name())).ok_or_else(|| {
            let names: Vec<_> = available.iter().map(|unit| unit.name()).collect();
            format!("{OVERRIDE_VARIABLE} is {wanted:?}, and this host has: {}", names.join(", "))
        })
    }

    pub fn name(self) -> &'static str {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Kind::Avx512 => "avx512",
            #[cfg(target_arch = "x86_64")]
            Kind::Avx2 => "avx2",
            Kind::Portable => "portable",
        }
    }

    /// Whether hot code becomes machine code.
    pub fn can_compile(self) -> bool {
        cfg!(target_arch = "aarch64") || self.0 != Kind::Portable
    }

    /// Compiles what `work` inlines for this unit, with the bit instructions that come with it.
    #[inline(always)]
    pub fn vectorize<T>(self, work: impl FnOnce() -> T) -> T {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Kind::Avx512 | Kind::Avx2 => fearless_simd::Avx2::assume().vectorize(work),
            Kind::Portable => work(),
        }
    }

    pub(crate) fn with<W: WithUnit>(self, work: W) -> W::Output {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Kind::Avx512 => work.run::<fearless_simd::Avx512>(),
            #[cfg(target_arch = "x86_64")]
            Kind::Avx2 => work.run::<fearless_simd::Avx2>(),
            #[cfg(target_arch = "x86_64")]
            Kind::Portable => work.run::<fearless_simd::Sse2>(),
            #[cfg(target_arch = "aarch64")]
            Kind::Portable => work.run::<fearless_simd::Neon>(),
        }
    }
}

/// Only a [`VectorUnit`] names a type that has this trait, so the host has the unit.
pub(crate) trait SimdUnit: Simd {
    #[cfg(target_arch = "x86_64")]
    const KIND: Kind;
    /// Absent for SSE2.
    const TARGET: Option<Target>;

    fn assume() -> Self;

    /// Each lane's word from the lane that the low three bits of its index name.
    #[inline(always)]
    fn permute(words: u32x8<Self>, indices: u32x8<Self>) -> u32x8<Self> {
        u32x8::from_fn(words.simd, |lane| words[indices[lane] as usize % 8])
    }
}

/// Each lane's word from the 32 of `words`, by the low five bits of its index, if the unit has an instruction for that.
#[inline(always)]
pub(crate) fn permute_row<S: SimdUnit>(_words: [u32x16<S>; 2], _indices: u32x16<S>) -> Option<u32x16<S>> {
    #[cfg(target_arch = "x86_64")]
    if S::KIND == Kind::Avx512 {
        let ([low, high], simd) = (_words, _indices.simd);
        // SAFETY: the host has the unit; see `SimdUnit`.
        let picked = unsafe { std::arch::x86_64::_mm512_permutex2var_epi32(low.into(), _indices.into(), high.into()) };
        return Some(picked.simd_into(simd));
    }
    None
}

/// The `F16` in the low half of each word, if the unit has an instruction for that. A NaN comes out quiet.
#[inline(always)]
pub(crate) fn widen_halves<S: Simd>(_words: u32x16<S>) -> Option<fearless_simd::f32x16<S>> {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::*;
        let simd = _words.simd;
        if simd.level().as_avx512().is_some() {
            // SAFETY: the token vouches for the unit.
            return Some(unsafe { _mm512_cvtph_ps(_mm512_cvtepi32_epi16(_words.into())) }.simd_into(simd));
        }
        if simd.level().as_avx2().is_some() {
            let (low, high) = (_words & 0xffff).split();
            // SAFETY: the token vouches for AVX2 and F16C.
            let [low, high]: [fearless_simd::f32x8<S>; 2] = unsafe {
                let halves = _mm256_permute4x64_epi64::<0b11_01_10_00>(_mm256_packus_epi32(low.into(), high.into()));
                let (low, high) = (_mm256_castsi256_si128(halves), _mm256_extracti128_si256::<1>(halves));
                [_mm256_cvtph_ps(low).simd_into(simd), _mm256_cvtph_ps(high).simd_into(simd)]
            };
            return Some(low.combine(high));
        }
    }
    None
}

/// Writes `first` plus the position of each set bit, and then anything.
#[inline(always)]
pub(crate) fn positions_of_bits<S: SimdUnit>(bits: u32, first: u8, positions: &mut [u8; 32]) {
    /// For each byte, the positions of its set bits, a byte each.
    static POSITIONS: [u64; 256] = {
        let (mut table, mut byte) = ([0; 256], 1);
        while byte < 256 {
            table[byte] = table[byte & (byte - 1)] << 8 | byte.trailing_zeros() as u64;
            byte += 1;
        }
        table
    };
    #[cfg(target_arch = "x86_64")]
    if S::KIND == Kind::Avx512 {
        use std::arch::x86_64::*;
        let all: [u8; 32] = std::array::from_fn(|bit| first + bit as u8);
        // SAFETY: the host has the unit, and both arrays have 32 bytes.
        unsafe {
            let packed = _mm256_maskz_compress_epi8(bits, _mm256_loadu_si256(all.as_ptr().cast()));
            _mm256_storeu_si256(positions.as_mut_ptr().cast(), packed);
        }
        return;
    }
    let mut count = 0;
    for (byte, offset) in bits.to_le_bytes().into_iter().zip([0, 8, 16, 24]) {
        let own = POSITIONS[usize::from(byte)] + u64::from_le_bytes([first + offset; 8]);
        positions[count..][..8].copy_from_slice(&own.to_le_bytes());
        count += byte.count_ones() as usize;
    }
}

macro_rules! unit {
    ($name:ident, $kind:ident, $target:expr $(, $permute:ident)?) => {
        impl SimdUnit for fearless_simd::$name {
            #[cfg(target_arch = "x86_64")]
            const KIND: Kind = Kind::$kind;
            const TARGET: Option<Target> = $target;

            #[inline(always)]
            fn assume() -> Self {
                // SAFETY: see the trait.
                unsafe { Self::assume_supported() }
            }

            $(#[inline(always)]
            fn permute(words: u32x8<Self>, indices: u32x8<Self>) -> u32x8<Self> {
                // SAFETY: the token shows that the host has AVX2.
                unsafe { std::arch::x86_64::$permute(words.into(), indices.into()) }.simd_into(words.simd)
            })?
        }
    };
}

#[cfg(target_arch = "x86_64")]
unit!(Avx512, Avx512, Some(Target::Avx512), _mm256_permutevar8x32_epi32);
#[cfg(target_arch = "x86_64")]
unit!(Avx2, Avx2, Some(Target::Avx2), _mm256_permutevar8x32_epi32);
#[cfg(target_arch = "x86_64")]
unit!(Sse2, Portable, None);
#[cfg(target_arch = "aarch64")]
unit!(Neon, Portable, Some(Target::Neon));

/// As [`Simd::vectorize`] for the unit `S`, but in a function called `$name`. The library's own functions all have one
/// symbol, so a profile could not tell handlers apart. The features are those of the library's tokens.
macro_rules! vectorize_as {
    ($name:ident, $work:expr) => {
        ({
            #[allow(unsafe_code)]
            #[inline(always)]
            fn $name<S: $crate::vector::unit::SimdUnit, T>(work: impl FnOnce() -> T) -> T {
                #[cfg(target_arch = "x86_64")]
                {
                    use $crate::vector::unit::Kind;

                    #[target_feature(enable = "adx,aes,avx512bitalg,avx512bw,avx512cd,avx512dq,avx512f,avx512ifma")]
                    #[target_feature(enable = "avx512vbmi,avx512vbmi2,avx512vl,avx512vnni,avx512vpopcntdq,bmi1,bmi2")]
                    #[target_feature(enable = "cmpxchg16b,fma,fxsr,gfni,lzcnt,movbe,pclmulqdq,popcnt,rdrand,rdseed")]
                    #[target_feature(enable = "sha,vaes,vpclmulqdq,xsave,xsavec,xsaveopt,xsaves")]
                    fn avx512<T>(work: impl FnOnce() -> T) -> T {
                        work()
                    }

                    #[target_feature(enable = "avx2,bmi1,bmi2,cmpxchg16b,f16c,fma,fxsr,lzcnt,movbe,popcnt,xsave")]
                    fn avx2<T>(work: impl FnOnce() -> T) -> T {
                        work()
                    }

                    if const { matches!(S::KIND, Kind::Avx512) } {
                        // SAFETY: the host has the unit; see `SimdUnit`.
                        return unsafe { avx512(work) };
                    } else if const { matches!(S::KIND, Kind::Avx2) } {
                        // SAFETY: the host has the unit; see `SimdUnit`.
                        return unsafe { avx2(work) };
                    }
                }

                #[inline(never)]
                fn portable<T>(work: impl FnOnce() -> T) -> T {
                    work()
                }
                portable(work)
            }
            $name::<S, _>
        })($crate::vector::unit::called_once($work))
    };
}

pub(crate) use vectorize_as;

/// Makes a closure `FnOnce`. Any other kind is called through a shim that is not inlined, and so lacks the unit's
/// features: every vector operation in it would become a call.
#[inline(always)]
pub(crate) fn called_once<T, F: FnOnce() -> T>(work: F) -> F {
    work
}

/// One bit for each of 32 words that are all ones or all zeros. The general way packs each 16 apart.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub(crate) fn bits_by_packing(_: fearless_simd::Avx2, words: [[i32; 16]; 2]) -> u32 {
    use std::arch::x86_64::*;
    // SAFETY: the token shows that the host has AVX2, and both types are 128 bytes of integers.
    unsafe {
        let [a, b, c, d] = std::mem::transmute::<[[i32; 16]; 2], [__m256i; 4]>(words);
        let bytes = _mm256_packs_epi16(_mm256_packs_epi32(a, b), _mm256_packs_epi32(c, d));
        _mm256_movemask_epi8(_mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7))) as u32
    }
}
