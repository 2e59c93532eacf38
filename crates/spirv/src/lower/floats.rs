//! Arithmetic on floats of one type, and the elementary functions, from what a special-function unit has.

use std::f64::consts::{FRAC_PI_2, LN_2, LOG2_E, PI};

use softwarp_ir::build::{Builder, constant};
use softwarp_ir::scalar::soft::Format;
use softwarp_ir::{Alu, Approx, Conversion, FloatMode, FloatOp, FloatType, Relation, Rounding, Source, Type};

/// The arctangent of x from 0 to 1, divided by x, in powers of x squared: Abramowitz and Stegun, 4.4.49.
const ARCTANGENT: [f64; 9] = [
    1.0,
    -0.333_331_452_8,
    0.199_935_508_5,
    -0.142_088_994_4,
    0.106_562_639_3,
    -0.075_289_64,
    0.042_909_613_8,
    -0.016_165_736_7,
    0.002_866_225_7,
];

pub struct Floats<'a> {
    pub code: &'a mut Builder,
    pub ty: FloatType,
}

macro_rules! operations {
    ($($name:ident($($operand:ident),*) = $op:expr;)*) => {$(
        pub fn $name(&mut self, $($operand: Source),*) -> Source {
            self.apply($op, &[$($operand),*])
        }
    )*};
}

impl<'a> Floats<'a> {
    pub fn single(code: &'a mut Builder) -> Self {
        Self { code, ty: FloatType::F32 }
    }

    pub fn number(&self, value: f64) -> Source {
        let bits = Format::of(self.ty).pack(Format::of(FloatType::F64).unpack(value.to_bits()), Rounding::NearestEven);
        constant(bits, self.ty.bits())
    }

    fn apply(&mut self, op: FloatOp, sources: &[Source]) -> Source {
        if self.ty == FloatType::F16
            && matches!(op, FloatOp::Div | FloatOp::Sqrt | FloatOp::Approx(_) | FloatOp::CopySign)
        {
            let [half, single] = [FloatType::F16, FloatType::F32].map(Type::Float);
            let sources = Vec::from_iter(sources.iter().map(|source| self.code.convert(*source, half, single)));
            let result = Floats::single(self.code).apply(op, &sources);
            return self.code.convert(result, single, half);
        }
        let flush = matches!(op, FloatOp::Approx(_)) && self.ty == FloatType::F32;
        self.code.compute(Alu::Float(op, self.ty, FloatMode { flush, ..FloatMode::default() }), self.ty.bits(), sources)
    }

    operations! {
        add(a, b) = FloatOp::Add;
        sub(a, b) = FloatOp::Sub;
        mul(a, b) = FloatOp::Mul;
        fma(a, b, c) = FloatOp::Fma;
        div(a, b) = FloatOp::Div;
        sqrt(a) = FloatOp::Sqrt;
        abs(a) = FloatOp::Abs;
        neg(a) = FloatOp::Neg;
        min(a, b) = FloatOp::Min { keep_nan: false, xor_sign: false };
        max(a, b) = FloatOp::Max { keep_nan: false, xor_sign: false };
        with_sign_of(sign, magnitude) = FloatOp::CopySign;
        rsqrt(a) = FloatOp::Approx(Approx::Rsqrt);
        sin(a) = FloatOp::Approx(Approx::Sin);
        cos(a) = FloatOp::Approx(Approx::Cos);
        exp2(a) = FloatOp::Approx(Approx::Exp2);
        log2(a) = FloatOp::Approx(Approx::Log2);
    }

    pub fn scale(&mut self, value: Source, factor: f64) -> Source {
        self.mul(value, self.number(factor))
    }

    pub fn clamp(&mut self, value: Source, least: f64, most: f64) -> Source {
        let raised = self.max(value, self.number(least));
        self.min(raised, self.number(most))
    }

    pub fn round(&mut self, value: Source, rounding: Rounding) -> Source {
        let (ty, mode) = (Type::Float(self.ty), FloatMode { rounding, ..FloatMode::default() });
        self.code.compute(Alu::Convert(Conversion { from: ty, to: ty, mode, whole: true }), ty.bits(), &[value])
    }

    pub fn convert(&mut self, value: Source, to: Type, rounding: Rounding) -> Source {
        let conversion = Conversion {
            from: Type::Float(self.ty),
            to,
            mode: FloatMode { rounding, ..FloatMode::default() },
            whole: false,
        };
        self.code.compute(Alu::Convert(conversion), to.bits(), &[value])
    }

    pub fn compare(&mut self, relation: Relation, a: Source, b: Source) -> Source {
        self.code.compute(Alu::Compare { relation, ty: Type::Float(self.ty), flush: false }, 1, &[a, b])
    }

    /// `yes` where `a` is less than `b`.
    pub fn if_less(&mut self, [a, b]: [Source; 2], yes: Source, no: Source) -> Source {
        let is_less = self.compare(Relation::LT, a, b);
        self.code.select(is_less, yes, no)
    }

    /// `c - a * b`.
    pub fn less_product(&mut self, c: Source, a: Source, b: Source) -> Source {
        let negated = self.neg(a);
        self.fma(negated, b, c)
    }

    pub fn dot(&mut self, a: impl IntoIterator<Item = Source>, b: &[Source]) -> Source {
        let zero = self.number(0.0);
        let add = |sum: Option<Source>, (a, b): (Source, &Source)| {
            Some(match sum {
                Some(sum) => self.fma(a, *b, sum),
                None => self.mul(a, *b),
            })
        };
        a.into_iter().zip(b).fold(None, add).unwrap_or(zero)
    }

    pub fn exp(&mut self, value: Source) -> Source {
        let power = self.scale(value, LOG2_E);
        self.exp2(power)
    }

    pub fn log(&mut self, value: Source) -> Source {
        let power = self.log2(value);
        self.scale(power, LN_2)
    }

    /// Drivers multiply out a small whole exponent. Shaders rely on that for a negative base, though it is undefined.
    pub fn pow(&mut self, base: Source, exponent: Source) -> Source {
        match (0..=4).find(|whole| self.number(f64::from(*whole)) == exponent) {
            Some(0) => self.number(1.0),
            Some(whole) => (1..whole).fold(base, |product, _| self.mul(product, base)),
            None => {
                let power = self.log2(base);
                let power = self.mul(power, exponent);
                self.exp2(power)
            }
        }
    }

    pub fn atan2(&mut self, y: Source, x: Source) -> Source {
        let ([up, across], zero) = ([y, x].map(|side| self.abs(side)), self.number(0.0));
        let (least, most) = (self.min(up, across), self.max(up, across));
        let ratio = self.div(least, most);
        let ratio = self.if_less([zero, most], ratio, zero);
        let (square, terms) = (self.mul(ratio, ratio), ARCTANGENT.map(|term| self.number(term)));
        let series = terms.into_iter().rev().reduce(|sum, term| self.fma(sum, square, term)).unwrap_or(zero);
        let mut angle = self.mul(series, ratio);
        for (sides, turn) in [([across, up], FRAC_PI_2), ([x, zero], PI)] {
            let reflected = self.sub(self.number(turn), angle);
            angle = self.if_less(sides, reflected, angle);
        }
        self.with_sign_of(y, angle)
    }

    /// The square root of `1 - value²`.
    pub fn cosine_of(&mut self, value: Source) -> Source {
        let rest = self.less_product(self.number(1.0), value, value);
        self.sqrt(rest)
    }

    /// The logarithm of `value + √(value² + addend)`.
    pub fn area(&mut self, value: Source, addend: f64) -> Source {
        let square = self.fma(value, value, self.number(addend));
        let root = self.sqrt(square);
        let sum = self.add(value, root);
        self.log(sum)
    }

    /// The matrix has so many rows, and each slice is a column.
    pub fn determinant(&mut self, matrix: &[Source], size: usize) -> Source {
        if size == 1 {
            return matrix[0];
        }
        let cofactors = Vec::from_iter((0..size).map(|row| self.cofactor(matrix, size, [0, row])));
        self.dot(matrix[..size].iter().copied(), &cofactors)
    }

    pub fn cofactor(&mut self, matrix: &[Source], size: usize, [column, row]: [usize; 2]) -> Source {
        let others = (0..size * size).filter(|at| at / size != column && at % size != row).map(|at| matrix[at]);
        let minor = self.determinant(&Vec::from_iter(others), size - 1);
        if (column + row) % 2 == 0 { minor } else { self.neg(minor) }
    }
}
