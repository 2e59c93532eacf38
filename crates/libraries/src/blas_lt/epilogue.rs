//! What follows a product: a bias, ReLU or GELU, or their gradients.

use softwarp_runtime::device::{Operands, Usage};
use softwarp_runtime::platform::{Error, Result, ensure};

use super::descriptor::{MatmulDesc, UNSET};
use super::matmul::{scale_at, store_amax};
use crate::element::{BF16, F32, I8, Number, Type, U8};
use crate::matrix::{Matrix, Outcome, Spacing, View};

const RELU: u32 = 2;
const BIAS: u32 = 4;
const DRELU: u32 = 8;
const BGRAD: u32 = 16;
const GELU: u32 = 32;
const DGELU: u32 = 64;
const AUX: u32 = 128;
const BGRADA: u32 = 256;
const BGRADB: u32 = 512;

const SQRT_2_OVER_PI: f32 = 0.797_884_6;
const CUBE_FACTOR: f32 = 0.044_715;

#[derive(Clone, Copy)]
pub struct Epilogue {
    steps: u32,
    /// The bias, or its gradient.
    bias: Option<(Matrix, Spacing)>,
    /// ReLU's mask as bytes, or GELU's input.
    aux: Option<(Matrix, Spacing)>,
}

impl Epilogue {
    /// `types` are those of A and of C.
    pub fn new(descriptor: &MatmulDesc, [a, c]: [Type; 2], d: Matrix) -> Result<Self> {
        let steps = descriptor.epilogue;
        let is_forward = [RELU, RELU | AUX, GELU, GELU | AUX].contains(&(steps & !BIAS));
        let is_backward = [DRELU | AUX, DGELU | AUX].contains(&(steps & !BGRAD));
        ensure(is_forward || is_backward || [1, BIAS, BGRADA, BGRADB].contains(&steps))?;
        if steps != 1 && d.element.is_complex {
            return Err(Error::NotSupported);
        }
        let (has, rows, columns) = (|any: u32| steps & any != 0, d.shape.rows as i64, d.shape.columns as i64);
        let or_default = |number, default| if number == UNSET { Ok(default) } else { Type::numbered(number) };
        let bias = || {
            let default = match d.element {
                I8 => F32,
                F32 if a.is_fp8() => BF16,
                _ if d.element.is_fp8() => c,
                _ => d.element,
            };
            let (element, length) =
                (or_default(descriptor.bias_type, default)?, if has(BGRADB) { columns } else { rows });
            Ok::<_, Error>((
                Matrix::vector(descriptor.bias, element, length, 1),
                Spacing::Stride(descriptor.bias_stride),
            ))
        };
        // Heuristics are asked before a program has set the pointer and its leading dimension.
        let leading = |multiple: i64| match descriptor.aux_leading {
            0 if descriptor.aux == 0 => Ok((rows / multiple + 1) * multiple),
            given => ensure(given >= rows && given % multiple == 0).map(|()| given),
        };
        let aux = || match has(RELU | DRELU) {
            true => {
                let mask = Matrix::new(descriptor.aux, U8, (rows + 7) / 8, columns, leading(128)? / 8)?;
                Ok::<_, Error>((mask, Spacing::Stride(descriptor.aux_stride / 8)))
            }
            false => {
                let input = Matrix::new(
                    descriptor.aux,
                    or_default(descriptor.aux_type, d.element)?,
                    rows,
                    columns,
                    leading(8)?,
                )?;
                Ok((input, Spacing::Stride(descriptor.aux_stride)))
            }
        };
        Ok(Self {
            steps,
            bias: has(BIAS | BGRAD | BGRADA | BGRADB).then(bias).transpose()?,
            aux: has(AUX).then(aux).transpose()?,
        })
    }

    pub fn is_default(&self) -> bool {
        self.steps == 1
    }

    pub fn lacks_a_pointer(&self) -> bool {
        self.bias.iter().chain(&self.aux).any(|(matrix, _)| matrix.address == 0)
    }

    /// For one matrix of the batch, whose factors are `a` and `b`.
    pub fn apply<T: Number>(
        &self,
        descriptor: &MatmulDesc,
        index: usize,
        [a, b]: [&View<T>; 2],
        d: &mut View<T>,
        operands: &mut Operands,
    ) -> Outcome {
        let has = |any: u32| self.steps & any != 0;
        let mut own = |batch: Option<(Matrix, Spacing)>| {
            batch.map(|(first, spacing)| first.in_batch(operands, spacing, index)).transpose()
        };
        let (bias, aux, real) = (own(self.bias)?, own(self.aux)?, |value: T| value.widened().re);
        if let Some(bias) = bias.filter(|_| has(BIAS)) {
            let bias = bias.read::<T>(operands)?;
            d.update(|row, _, value| value + bias.get(row, 0));
        }
        match aux {
            Some(mask) if has(RELU) => mask.fill(operands, |byte, column| {
                let rows = (8 * byte..d.shape.rows).take(8);
                rows.filter(|row| real(d.get(*row, column)) > 0.0).map(|row| f32::from(1u8 << (row % 8))).sum::<f32>()
            })?,
            Some(mask) if has(DRELU) => {
                let mask = mask.read::<f32>(operands)?;
                d.update(
                    |row, column, value| {
                        if mask.get(row / 8, column) as u8 >> (row % 8) & 1 == 1 { value } else { T::default() }
                    },
                );
            }
            Some(input) if has(GELU) => {
                let scale = scale_at::<T>(descriptor.aux_scale, operands)?;
                store_amax(descriptor.aux_amax, index, d, operands)?;
                input.fill(operands, |row, column| scale * d.get(row, column))?;
            }
            Some(input) => {
                let (scale, input) = (scale_at::<T>(descriptor.aux_scale, operands)?, input.read::<T>(operands)?);
                d.update(|row, column, value| {
                    value * T::from_real(gelu_slope(real(scale * input.get(row, column)) as f32).into())
                });
            }
            None => {}
        }
        if has(RELU) {
            d.update(|_, _, value| if real(value) < 0.0 { T::default() } else { value });
        } else if has(GELU) {
            d.update(|_, _, value| value * T::from_real((0.5 + 0.5 * gelu_tanh(real(value) as f32)).into()));
        }
        let Some(gradient) = bias.filter(|_| !has(BIAS)) else { return Ok(()) };
        let whole = |view: &View<T>| view.part(0..view.shape.rows, 0..view.shape.columns);
        let summed = if has(BGRADB) { whole(b).transposed() } else { whole(if has(BGRADA) { a } else { d }) };
        let mut ones = View::zeros_like(Matrix::vector(0, T::TYPE, summed.shape.columns as i64, 1).shape);
        ones.update(|_, _, _| T::from_real(1.0));
        gradient
            .change(operands, Usage::Write, |sums| sums.multiply(T::from_real(1.0), &summed, &ones, T::default(), 1))
    }
}

/// cuBLASLt's GELU is the approximation with `tanh`.
fn gelu_tanh(x: f32) -> f32 {
    (SQRT_2_OVER_PI * (x + CUBE_FACTOR * x * x * x)).tanh()
}

fn gelu_slope(x: f32) -> f32 {
    let tanh = gelu_tanh(x);
    0.5 * (1.0 + tanh) + 0.5 * x * (1.0 - tanh * tanh) * SQRT_2_OVER_PI * (1.0 + 3.0 * CUBE_FACTOR * x * x)
}
