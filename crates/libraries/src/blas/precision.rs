//! Compute types: which types of matrices each takes, and how it multiplies them.

use softwarp_runtime::device::Arithmetic;
use softwarp_runtime::platform::{Error, Result};

use crate::element::{BF16, C32, C64, Component, F16, F32, F64, I8, I32, Narrowing, Type};
use crate::library::note_leniency;

const TENSOR_OP_MATH: u32 = 1;
const PEDANTIC_MATH: u32 = 2;
const TF32_MATH: u32 = 3;

/// A `cublasComputeType_t`.
#[derive(Clone, Copy)]
pub struct Compute {
    /// That of the sums, as a real type.
    pub sums: Type,
    narrowing: Option<Narrowing>,
    is_pedantic: bool,
}

/// How one product is computed.
#[derive(Clone, Copy)]
pub struct Precision {
    /// That of the sums.
    pub working: Type,
    pub narrowing: Option<Narrowing>,
    pub arithmetic: Arithmetic,
}

impl Compute {
    /// C programs may give a `cudaDataType` in its place.
    pub fn numbered(number: i32) -> Result<Self> {
        let (sums, narrowing) = match number {
            2 | 64 | 65 => (F16, None),
            0 | 4 | 68 | 69 | 78 => (F32, None),
            74 => (F32, Some(Narrowing::F16)),
            75 => (F32, Some(Narrowing::Bf16)),
            77 => (F32, Some(Narrowing::Tf32)),
            1 | 5 | 70 | 71 | 79 => (F64, None),
            10 | 72 | 73 => (I32, None),
            _ => return Err(Error::InvalidValue),
        };
        Ok(Self { sums, narrowing, is_pedantic: matches!(number, 65 | 69 | 71 | 73) })
    }

    /// For the calls whose name gives the type.
    pub fn of(element: Type) -> Self {
        Self { sums: element.real(), narrowing: None, is_pedantic: false }
    }

    /// With a handle's math mode.
    pub fn in_mode(self, math: u32) -> Self {
        let narrowing = match math {
            TENSOR_OP_MATH => Some(Narrowing::F16),
            TF32_MATH => Some(Narrowing::Tf32),
            _ => None,
        };
        let is_pedantic = self.is_pedantic || math == PEDANTIC_MATH;
        Self { narrowing: self.narrowing.or(narrowing).filter(|_| !self.is_pedantic), is_pedantic, ..self }
    }

    /// For factors of two types and a result of a third, on a GPU of that compute capability.
    pub fn precision(self, [a, b, result]: [Type; 3], capability: (u32, u32)) -> Result<Precision> {
        let is_valid = match (self.sums, a) {
            (F32, _) if a.is_fp8() => {
                b.is_fp8() && capability >= (8, 9) && (result.is_fp8() || [F16, BF16, F32].contains(&result))
            }
            _ if a != b => false,
            (F16, F16) | (F64, F64 | C64) => result == a,
            (I32, I8) => [I32, I8].contains(&result),
            (F32, F16 | BF16 | F32 | I8) => result == F32 || result == a && a != I8,
            (F32, _) => result == C32 && [C32, I8.complex()].contains(&a),
            _ => false,
        };
        if !is_valid {
            return Err(Error::NotSupported);
        }
        let is_available = |narrowing: &Narrowing| match narrowing {
            Narrowing::F16 => capability >= (7, 0),
            Narrowing::Bf16 => capability >= (8, 0),
            Narrowing::Tf32 => {
                capability >= (8, 0) && std::env::var_os("NVIDIA_TF32_OVERRIDE").is_none_or(|value| value != "0")
            }
        };
        let narrowing = self.narrowing.filter(|_| a.component == Component::F32).filter(is_available);
        let arithmetic = match (a.component, narrowing) {
            (Component::F64, _) if self.is_pedantic => Arithmetic::Fp64,
            (Component::F64, _) => Arithmetic::TensorFp64,
            (_, Some(Narrowing::Tf32)) => Arithmetic::TensorTf32,
            _ if self.is_pedantic => Arithmetic::Fp32,
            (Component::F16, _) | (_, Some(Narrowing::F16)) => Arithmetic::TensorFp16,
            (Component::Bf16, _) | (_, Some(Narrowing::Bf16)) => Arithmetic::TensorBf16,
            (Component::E4m3 | Component::E5m2, _) => Arithmetic::TensorFp8,
            _ if self.sums == I32 => Arithmetic::TensorInt8,
            _ => Arithmetic::Fp32,
        };
        Ok(Precision { working: Type { is_complex: a.is_complex, ..self.sums }.working(), narrowing, arithmetic })
    }
}

impl Precision {
    /// With no tensor cores.
    pub fn plain(element: Type) -> Self {
        let arithmetic = if element.component == Component::F64 { Arithmetic::Fp64 } else { Arithmetic::Fp32 };
        Self { working: element.working(), narrowing: None, arithmetic }
    }

    /// The operations in so many multiply-adds.
    pub fn operations(&self, products: u64) -> u64 {
        products.saturating_mul(if self.working.is_complex { 8 } else { 2 })
    }

    /// `factors` have an address and a leading dimension.
    pub fn note_alignment(&self, factors: [(u64, i64); 2]) {
        let is_aligned =
            |bytes: u64| factors.iter().all(|(address, leading)| (address | *leading as u64).is_multiple_of(bytes));
        match self.arithmetic {
            Arithmetic::TensorInt8 if !is_aligned(4) => {
                note_leniency("int8 factors and their leading dimensions must be multiples of 4 bytes")
            }
            Arithmetic::TensorFp8 if !is_aligned(16) => {
                note_leniency("fp8 factors and their leading dimensions must be multiples of 16 bytes")
            }
            _ => {}
        }
    }
}
