//! The types of elements, and their conversion to and from the types in which routines compute.

use std::ops::{Add, Div, Mul, Neg, Sub};
use std::sync::LazyLock;

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use num_complex::{Complex32, Complex64};
use softwarp_ir::{Clamp, Conversion, FloatMode, FloatType};
use softwarp_runtime::platform::{Error, Result, unsupported};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Component {
    E4m3,
    E5m2,
    F16,
    Bf16,
    F32,
    F64,
    I8,
    U8,
    I32,
    /// Only for an index.
    I64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub component: Component,
    pub is_complex: bool,
}

const fn real(component: Component) -> Type {
    Type { component, is_complex: false }
}

pub const F16: Type = real(Component::F16);
pub const BF16: Type = real(Component::Bf16);
pub const F32: Type = real(Component::F32);
pub const F64: Type = real(Component::F64);
pub const I8: Type = real(Component::I8);
pub const U8: Type = real(Component::U8);
pub const I32: Type = real(Component::I32);
pub const I64: Type = real(Component::I64);
pub const C32: Type = F32.complex();
pub const C64: Type = F64.complex();

/// By `cudaDataType`.
const NUMBERS: [(i32, Type); 14] = [
    (0, F32),
    (1, F64),
    (2, F16),
    (3, I8),
    (4, C32),
    (5, C64),
    (6, F16.complex()),
    (7, I8.complex()),
    (8, U8),
    (10, I32),
    (14, BF16),
    (15, BF16.complex()),
    (28, real(Component::E4m3)),
    (29, real(Component::E5m2)),
];
const LAST_NUMBER: i32 = 34;

impl Type {
    pub fn numbered(number: i32) -> Result<Self> {
        match NUMBERS.iter().find(|(known, _)| *known == number) {
            Some((_, found)) => Ok(*found),
            None if (0..=LAST_NUMBER).contains(&number) => Err(unsupported(format!("the cudaDataType {number}"))),
            None => Err(Error::InvalidValue),
        }
    }

    /// Of those that can be infinite.
    pub fn floats(self) -> Option<FloatType> {
        match self.component {
            Component::F16 => Some(FloatType::F16),
            Component::Bf16 => Some(FloatType::Bf16),
            Component::F32 => Some(FloatType::F32),
            Component::F64 => Some(FloatType::F64),
            _ => None,
        }
    }

    pub const fn complex(self) -> Self {
        Self { is_complex: true, ..self }
    }

    pub const fn real(self) -> Self {
        real(self.component)
    }

    pub fn is_fp8(self) -> bool {
        matches!(self.component, Component::E4m3 | Component::E5m2)
    }

    pub fn component_bytes(self) -> usize {
        match self.component {
            Component::E4m3 | Component::E5m2 | Component::I8 | Component::U8 => 1,
            Component::F16 | Component::Bf16 => 2,
            Component::F32 | Component::I32 => 4,
            Component::F64 | Component::I64 => 8,
        }
    }

    pub fn bytes(self) -> usize {
        self.component_bytes() << usize::from(self.is_complex)
    }

    /// The type in which arithmetic on it is exact enough. Sums of products of `I8` are exact in `F64`.
    pub fn working(self) -> Self {
        let is_wide = matches!(self.component, Component::F64 | Component::I32);
        Self { component: if is_wide { Component::F64 } else { Component::F32 }, ..self }
    }

    /// # Safety
    ///
    /// An element must be there. It need not be aligned.
    pub unsafe fn read(self, at: *const u8) -> Complex64 {
        let imaginary = if self.is_complex { self.component.read(at.add(self.component_bytes())) } else { 0.0 };
        Complex64::new(self.component.read(at), imaginary)
    }

    /// # Safety
    ///
    /// As for `read`.
    pub unsafe fn write(self, at: *mut u8, value: Complex64) {
        self.component.write(at, value.re);
        if self.is_complex {
            self.component.write(at.add(self.component_bytes()), value.im);
        }
    }
}

fn convert(from: FloatType, to: FloatType, clamp: Clamp, bits: u64) -> u64 {
    let (from, to) = (softwarp_ir::Type::Float(from), softwarp_ir::Type::Float(to));
    let conversion = Conversion { from, to, mode: FloatMode { clamp, ..FloatMode::default() }, whole: false };
    softwarp_ir::scalar::evaluate(softwarp_ir::Alu::Convert(conversion), [bits, 0, 0, 0])[0]
}

/// The value of each E4M3 and each E5M2.
static FP8: LazyLock<[[f32; 256]; 2]> = LazyLock::new(|| {
    [FloatType::E4m3, FloatType::E5m2].map(|from| {
        std::array::from_fn(|bits| f32::from_bits(convert(from, FloatType::F32, Clamp::None, bits as u64) as u32))
    })
});

impl Component {
    #[inline]
    unsafe fn read(self, at: *const u8) -> f64 {
        match self {
            Self::E4m3 => FP8[0][usize::from(*at)].into(),
            Self::E5m2 => FP8[1][usize::from(*at)].into(),
            Self::F16 => at.cast::<f16>().read_unaligned().to_f32().into(),
            Self::Bf16 => at.cast::<bf16>().read_unaligned().to_f32().into(),
            Self::F32 => at.cast::<f32>().read_unaligned().into(),
            Self::F64 => at.cast::<f64>().read_unaligned(),
            Self::I8 => (*at as i8).into(),
            Self::U8 => (*at).into(),
            Self::I32 => at.cast::<i32>().read_unaligned().into(),
            Self::I64 => at.cast::<i64>().read_unaligned() as f64,
        }
    }

    /// fp8 and 8-bit integers saturate, and a 32-bit sum wraps, as they do on a card.
    #[inline]
    unsafe fn write(self, at: *mut u8, value: f64) {
        let fp8 = |to| convert(FloatType::F32, to, Clamp::Finite, (value as f32).to_bits().into()) as u8;
        match self {
            Self::E4m3 => *at = fp8(FloatType::E4m3),
            Self::E5m2 => *at = fp8(FloatType::E5m2),
            Self::F16 => at.cast::<f16>().write_unaligned(f16::from_f32(value as f32)),
            Self::Bf16 => at.cast::<bf16>().write_unaligned(bf16::from_f32(value as f32)),
            Self::F32 => at.cast::<f32>().write_unaligned(value as f32),
            Self::F64 => at.cast::<f64>().write_unaligned(value),
            Self::I8 => *at = value.round_ties_even() as i8 as u8,
            Self::U8 => *at = value.round_ties_even() as u8,
            Self::I32 => at.cast::<i32>().write_unaligned(value as i64 as i32),
            Self::I64 => at.cast::<i64>().write_unaligned(value as i64),
        }
    }
}

/// A type in which routines compute.
pub trait Number:
    Copy
    + Default
    + PartialEq
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
    + 'static
{
    const TYPE: Type;

    fn narrowed(value: Complex64) -> Self;
    fn widened(self) -> Complex64;

    fn from_real(value: f64) -> Self {
        Self::narrowed(value.into())
    }

    fn conjugate_if(self, is_wanted: bool) -> Self {
        if is_wanted && Self::TYPE.is_complex { Self::narrowed(self.widened().conj()) } else { self }
    }

    /// Reads elements that are `stride` bytes apart.
    ///
    /// # Safety
    ///
    /// They must be there, and be aligned.
    unsafe fn decode(from: Type, start: *const u8, stride: isize, to: &mut [Self]) {
        decode_each(from, start, stride, to);
    }

    /// # Safety
    ///
    /// As for `decode`.
    unsafe fn encode(to: Type, start: *mut u8, stride: isize, from: &[Self]) {
        encode_each(to, start, stride, from);
    }
}

unsafe fn decode_each<T: Number>(from: Type, start: *const u8, stride: isize, to: &mut [T]) {
    to.iter_mut().zip(0..).for_each(|(to, index)| *to = T::narrowed(from.read(start.offset(index * stride))));
}

unsafe fn encode_each<T: Number>(to: Type, start: *mut u8, stride: isize, from: &[T]) {
    from.iter().zip(0..).for_each(|(from, index)| to.write(start.offset(index * stride), from.widened()));
}

impl Number for f32 {
    const TYPE: Type = F32;

    fn narrowed(value: Complex64) -> Self {
        value.re as f32
    }

    fn widened(self) -> Complex64 {
        f64::from(self).into()
    }

    unsafe fn decode(from: Type, start: *const u8, stride: isize, to: &mut [Self]) {
        match (from, stride) {
            (F16, 2) => std::slice::from_raw_parts(start.cast::<f16>(), to.len()).convert_to_f32_slice(to),
            (BF16, 2) => std::slice::from_raw_parts(start.cast::<bf16>(), to.len()).convert_to_f32_slice(to),
            (F32, 4) => start.cast::<f32>().copy_to(to.as_mut_ptr(), to.len()),
            _ => decode_each(from, start, stride, to),
        }
    }

    unsafe fn encode(to: Type, start: *mut u8, stride: isize, from: &[Self]) {
        match (to, stride) {
            (F16, 2) => std::slice::from_raw_parts_mut(start.cast::<f16>(), from.len()).convert_from_f32_slice(from),
            (BF16, 2) => std::slice::from_raw_parts_mut(start.cast::<bf16>(), from.len()).convert_from_f32_slice(from),
            (F32, 4) => start.cast::<f32>().copy_from(from.as_ptr(), from.len()),
            _ => encode_each(to, start, stride, from),
        }
    }
}

impl Number for f64 {
    const TYPE: Type = F64;

    fn narrowed(value: Complex64) -> Self {
        value.re
    }

    fn widened(self) -> Complex64 {
        self.into()
    }
}

impl Number for Complex32 {
    const TYPE: Type = C32;

    fn narrowed(value: Complex64) -> Self {
        Self::new(value.re as f32, value.im as f32)
    }

    fn widened(self) -> Complex64 {
        Complex64::new(self.re.into(), self.im.into())
    }
}

impl Number for Complex64 {
    const TYPE: Type = C64;

    fn narrowed(value: Complex64) -> Self {
        value
    }

    fn widened(self) -> Complex64 {
        self
    }
}

/// Calls a generic function with the [`Number`] in which a [`Type`] is computed.
macro_rules! in_working_type {
    ($type:expr, $function:ident $arguments:tt) => {
        match $type.working() {
            $crate::element::F32 => $function::<f32> $arguments,
            $crate::element::F64 => $function::<f64> $arguments,
            $crate::element::C32 => $function::<num_complex::Complex32> $arguments,
            _ => $function::<num_complex::Complex64> $arguments,
        }
    };
}
pub(crate) use in_working_type;

/// The precision to which tensor cores round FP32 factors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Narrowing {
    Tf32,
    F16,
    Bf16,
}

impl Narrowing {
    pub fn apply<T: Number>(self, value: T) -> T {
        let narrow = |value: f64| match (self, value as f32) {
            (_, value) if !value.is_finite() => value,
            // To the nearest with 10 bits of fraction, and away from zero at a tie.
            (Self::Tf32, value) => f32::from_bits((value.to_bits() + 0x1000) & !0x1fff),
            (Self::F16, value) => f16::from_f32(value).to_f32(),
            (Self::Bf16, value) => bf16::from_f32(value).to_f32(),
        };
        let Complex64 { re, im } = value.widened();
        T::narrowed(Complex64::new(narrow(re).into(), if T::TYPE.is_complex { narrow(im).into() } else { 0.0 }))
    }
}

#[test]
fn narrow_types_round_to_even_and_saturate() {
    let through = |number, value: f64| {
        let (ty, mut bytes) = (Type::numbered(number).unwrap(), [0; 8]);
        // SAFETY: the array holds any real element.
        unsafe {
            ty.write(bytes.as_mut_ptr(), value.into());
            ty.read(bytes.as_ptr()).re
        }
    };
    assert_eq!([17.0, 19.0, 1e3, -1e3].map(|value| through(28, value)), [16.0, 20.0, 448.0, -448.0]);
    assert_eq!([9.0, 1e6].map(|value| through(29, value)), [8.0, 57344.0]);
    assert_eq!([2.5, 3.5, 300.0].map(|value| through(3, value)), [2.0, 4.0, 127.0]);
    assert_eq!(through(10, 2f64.powi(31)), -(2f64.powi(31)));
    assert_eq!(Narrowing::Tf32.apply(1.0 + 2f32.powi(-11)), 1.0 + 2f32.powi(-10));
}
