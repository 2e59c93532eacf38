//! A batch of transforms. All are computed in double precision, and rounded once.

use num_complex::Complex64;
use rustfft::{FftDirection, FftPlanner};
use softwarp_runtime::device::{Arithmetic, Operands, Strided, Usage};
use softwarp_runtime::platform::{Address, Error, Result, ensure};

use super::{INVALID_SIZE, INVALID_TYPE};
use crate::element::{Component, Type};
use crate::matrix::Outcome;

/// Where the elements of the input or the output are, in cuFFT's "advanced data layout".
#[derive(Clone)]
pub struct Embedding {
    /// The storage's size in each dimension. The first does not count.
    pub sizes: Vec<i64>,
    pub stride: i64,
    /// From one transform of the batch to the next.
    pub distance: i64,
}

#[derive(Clone)]
pub struct Transform {
    /// The last dimension is the contiguous one.
    sizes: Vec<usize>,
    batch: usize,
    /// Each of the input and then the output.
    types: [Type; 2],
    embeddings: Option<[Embedding; 2]>,
}

impl Transform {
    pub fn new(sizes: &[i64], batch: i64, types: [Type; 2], embeddings: Option<[Embedding; 2]>) -> Result<Self> {
        let is_float = matches!(types[0].component, Component::F16 | Component::Bf16 | Component::F32 | Component::F64);
        if !is_float || types[0].component != types[1].component || !types.iter().any(|each| each.is_complex) {
            return Err(Error::Library(INVALID_TYPE));
        }
        let elements = sizes
            .iter()
            .chain([&batch])
            .try_fold(1i64, |product, size| product.checked_mul(*size).filter(|_| *size > 0));
        if elements.is_none() {
            return Err(Error::Library(INVALID_SIZE));
        }
        let is_valid =
            |each: &Embedding| each.stride > 0 && each.distance >= 0 && each.sizes[1..].iter().all(|size| *size > 0);
        ensure(embeddings.iter().flatten().all(is_valid))?;
        Ok(Self { sizes: sizes.iter().map(|size| *size as usize).collect(), batch: batch as usize, types, embeddings })
    }

    pub fn types(&self) -> [Type; 2] {
        self.types
    }

    fn length(&self) -> usize {
        self.sizes[self.sizes.len() - 1]
    }

    /// The complex elements in a row. The spectrum of real data is symmetric, so half of it is stored.
    fn spectrum_length(&self) -> usize {
        if self.types.iter().all(|each| each.is_complex) { self.length() } else { self.length() / 2 + 1 }
    }

    /// The count and the stride in each dimension of the input (0) or the output (1), from the batch's to the row's.
    fn dimensions(&self, side: usize, is_in_place: bool) -> Vec<(u64, u64)> {
        let (is_complex, spectrum) = (self.types[side].is_complex, self.spectrum_length() as u64);
        let mut counts = Vec::from_iter(self.sizes.iter().map(|size| *size as u64));
        let (row, mut stored) = (counts.len() - 1, counts.clone());
        if is_complex {
            (counts[row], stored[row]) = (spectrum, spectrum);
        } else if is_in_place {
            stored[row] = 2 * spectrum;
        }
        let embedding = self.embeddings.as_ref().map(|both| &both[side]);
        let stored = embedding.map_or(stored, |given| given.sizes.iter().map(|size| *size as u64).collect());
        let (mut stride, mut dimensions) = (embedding.map_or(1, |given| given.stride as u64), Vec::new());
        for (count, stored) in counts.into_iter().zip(stored).rev() {
            dimensions.push((count, stride));
            stride = stride.saturating_mul(stored);
        }
        dimensions.push((self.batch as u64, embedding.map_or(stride, |given| given.distance as u64)));
        dimensions.reverse();
        dimensions
    }

    /// The host's address of each element, in order.
    fn elements(
        &self,
        side: usize,
        addresses: [Address; 2],
        operands: &mut Operands,
    ) -> Outcome<impl Iterator<Item = *mut u8> + use<>> {
        let (mut dimensions, bytes) =
            (self.dimensions(side, addresses[0] == addresses[1]), self.types[side].bytes() as u64);
        let elements = Strided::new(addresses[side], bytes, dimensions.clone())
            .of_floats(self.types[side].floats())
            .aligned_to(self.types[side].component_bytes() as u64);
        let start = operands.get([Usage::Read, Usage::Write][side], elements)?;
        let (length, step) = dimensions.pop().expect("there is a dimension");
        let rows = dimensions.into_iter().fold(vec![0], |starts, (count, stride)| {
            starts.iter().flat_map(|start| (0..count).map(move |index| start + index * stride)).collect()
        });
        Ok(rows.into_iter().flat_map(move |row| {
            (0..length).map(move |index| start.wrapping_add(((row + index * step) * bytes) as usize))
        }))
    }

    /// The direction counts only between complex types. Nothing is normalised.
    pub fn run(&self, addresses: [Address; 2], is_inverse: bool, operands: &mut Operands) -> Outcome {
        let ([from, to], length, spectrum) = (self.types, self.length(), self.spectrum_length());
        let direction =
            if !to.is_complex || from.is_complex && is_inverse { FftDirection::Inverse } else { FftDirection::Forward };
        let (inputs, outputs) = (self.elements(0, addresses, operands)?, self.elements(1, addresses, operands)?);
        // SAFETY: `elements` has checked them.
        let mut data = Vec::from_iter(inputs.map(|at| unsafe { from.read(at) }));
        let mut planner = FftPlanner::new();
        if to.is_complex {
            planner.plan_fft(length, direction).process(&mut data);
            data = if spectrum == length {
                data
            } else {
                data.chunks(length).flat_map(|row| &row[..spectrum]).copied().collect()
            };
        }
        let mut inner = spectrum;
        for &size in self.sizes.iter().rev().skip(1) {
            let (fft, mut lines) = (planner.plan_fft(size, direction), vec![Complex64::ZERO; size * inner]);
            for block in data.chunks_mut(size * inner) {
                transpose::transpose(block, &mut lines, inner, size);
                fft.process(&mut lines);
                transpose::transpose(&lines, block, size, inner);
            }
            inner *= size;
        }
        if !to.is_complex {
            let whole = |row: &[Complex64], at: usize| row.get(at).copied().unwrap_or_else(|| row[length - at].conj());
            data = data.chunks(spectrum).flat_map(|row| (0..length).map(move |at| whole(row, at))).collect();
            planner.plan_fft(length, direction).process(&mut data);
        }
        // SAFETY: as above.
        outputs.zip(data).for_each(|(at, value)| unsafe { to.write(at, value) });

        let points = self.sizes.iter().product::<usize>() as f64;
        let operations = 5.0 * points * points.log2() * self.batch as f64 * spectrum as f64 / length as f64;
        operands.count(
            if from.component == Component::F64 { Arithmetic::Fp64 } else { Arithmetic::Fp32 },
            operations as u64,
        );
        Ok(())
    }
}
