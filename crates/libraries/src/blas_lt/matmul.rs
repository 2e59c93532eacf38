//! `D = d_scale * epilogue(alpha * a_scale * b_scale * A * B + beta * c_scale * C)`

use softwarp_capi::abi::In;
use softwarp_capi::{Call, export};
use softwarp_runtime::device::{Executor, Operands, Usage};
use softwarp_runtime::platform::{Address, Error, Handle, Result, ensure, unsupported};

use super::descriptor::{Descriptor, MatmulAlgo, MatmulDesc, MatrixLayout};
use super::epilogue::Epilogue;
use super::handle::check_handle;
use crate::blas::Operation;
use crate::blas::precision::{Compute, Precision};
use crate::element::{F32, Number, Type, in_working_type};
use crate::library::note_leniency;
use crate::matrix::{Matrix, Outcome, Scalar, Spacing, View};

const SCALAR_SCALE: i32 = 0;
const VECTOR_SCALE: i32 = 3;
const SCALE_PER_BATCH: i32 = 6;

#[derive(Clone, Copy)]
pub struct Matmul {
    descriptor: MatmulDesc,
    /// A, B, C and D, with their operations applied.
    matrices: [(Matrix, Spacing); 4],
    count: usize,
    precision: Precision,
    epilogue: Epilogue,
}

/// A factor of the product or of C.
#[derive(Clone, Copy)]
enum Factor {
    Known(Scalar),
    /// With one element, or one for each row or column of D.
    OnDevice(Matrix, Spacing),
}

impl Factor {
    fn read<T: Number>(self, index: usize, operands: &mut Operands) -> Outcome<Vec<T>> {
        match self {
            Self::Known(scalar) => Ok(vec![scalar.value(operands)?]),
            Self::OnDevice(first, spacing) => {
                Ok(first.in_batch(operands, spacing, index)?.read(operands)?.values().collect())
            }
        }
    }

    /// Of A or of B, for a result with so many rows or columns.
    fn scale(address: Address, mode: i32, length: usize) -> Result<Self> {
        let on_device =
            |length, stride| Ok(Self::OnDevice(Matrix::vector(address, F32, length, 1), Spacing::Stride(stride)));
        match mode {
            SCALAR_SCALE | VECTOR_SCALE | SCALE_PER_BATCH if address == 0 => Ok(Self::Known(Scalar::ONE)),
            SCALAR_SCALE => on_device(1, 0),
            VECTOR_SCALE => on_device(length as i64, length as i64),
            SCALE_PER_BATCH => on_device(1, 1),
            _ => Err(unsupported(format!("block scaling in cuBLASLt (cublasLtMatmulMatrixScale_t {mode})"))),
        }
    }
}

/// One, for the null address.
pub fn scale_at<T: Number>(address: Address, operands: &mut Operands) -> Outcome<T> {
    if address == 0 { Scalar::ONE } else { Scalar::OnDevice(address, F32) }.value(operands)
}

/// The greatest magnitude in the batch up to this matrix, unless the address is null.
pub fn store_amax<T: Number>(address: Address, index: usize, view: &View<T>, operands: &mut Operands) -> Outcome {
    if address == 0 {
        return Ok(());
    }
    let greatest = view.values().map(|value| value.widened().norm() as f32).fold(0.0, f32::max);
    Matrix::vector(address, F32, 1, 1).change(operands, Usage::Write, |amax| {
        amax.update(|_, _, so_far| if index == 0 { greatest } else { greatest.max(so_far) });
    })
}

impl Matmul {
    /// Checks all that does not depend on a pointer.
    pub fn describe(
        call: Call,
        descriptor: In<MatmulDesc>,
        layouts: [In<MatrixLayout>; 4],
        addresses: [Address; 4],
    ) -> Result<Self> {
        let descriptor = MatmulDesc::read(descriptor)?;
        // With no C, a program may give no layout for it.
        let layouts = [layouts[0], layouts[1], layouts[if layouts[2].is_null() { 3 } else { 2 }], layouts[3]];
        let layouts = layouts.map(MatrixLayout::read).into_iter().collect::<Result<Vec<_>>>()?;
        let matrix = |which: usize, operation: Operation| {
            let (matrix, spacing) = layouts[which].at(addresses[which])?;
            Ok::<_, Error>((operation.apply(matrix)?, spacing))
        };
        let matrices = [
            matrix(0, descriptor.op_a)?,
            matrix(1, descriptor.op_b)?,
            matrix(2, Operation::NONE)?,
            matrix(3, Operation::NONE)?,
        ];
        let [a, b, c, d] = matrices.map(|(matrix, _)| matrix);
        let size = |matrix: Matrix| (matrix.shape.rows, matrix.shape.columns);
        ensure(a.shape.columns == b.shape.rows && size(d) == (a.shape.rows, b.shape.columns) && size(c) == size(d))?;
        if descriptor.op_c != Operation::NONE
            || descriptor.updates_a_triangle()
            || c.element != d.element && !d.element.is_fp8()
        {
            return Err(Error::NotSupported);
        }
        if [descriptor.c_scale_mode, descriptor.d_scale_mode, descriptor.aux_scale_mode] != [SCALAR_SCALE; 3]
            || descriptor.d_out_scale != 0
        {
            return Err(unsupported("block scaling of cuBLASLt's C, D or auxiliary matrix"));
        }
        let capability = call.context()?.gpu().compute_capability;
        let precision =
            Compute::numbered(descriptor.compute)?.precision([a, b, d].map(|matrix| matrix.element), capability)?;
        let (count, epilogue) =
            (MatrixLayout::common_batch_count(&layouts)?, Epilogue::new(&descriptor, [a.element, c.element], d)?);
        let matmul = Self { descriptor, matrices, count, precision, epilogue };
        matmul.scales().map(|_| matmul)
    }

    fn scales(&self) -> Result<[Factor; 2]> {
        let (MatmulDesc { a_scale, a_scale_mode, b_scale, b_scale_mode, .. }, shape) =
            (self.descriptor, self.matrices[3].0.shape);
        Ok([Factor::scale(a_scale, a_scale_mode, shape.rows)?, Factor::scale(b_scale, b_scale_mode, shape.columns)?])
    }

    unsafe fn alpha_and_beta(&self, alpha: Address, beta: Address) -> Result<[Factor; 2]> {
        let MatmulDesc { pointer_mode, scale_type, alpha_vector_stride, alpha_stride, beta_stride, .. } =
            self.descriptor;
        let (element, rows) = (Type::numbered(scale_type)?, self.matrices[3].0.shape.rows as i64);
        let known = |address| Scalar::at(address, element, false).map(Factor::Known);
        let on_device = |address, length, stride| {
            ensure(address != 0)
                .map(|()| Factor::OnDevice(Matrix::vector(address, element, length, 1), Spacing::Stride(stride)))
        };
        Ok(match pointer_mode {
            0 => [known(alpha)?, known(beta)?],
            1 => [on_device(alpha, 1, alpha_stride)?, on_device(beta, 1, beta_stride)?],
            2 => [on_device(alpha, rows, alpha_stride)?, on_device(beta, rows, beta_stride)?],
            3 => [on_device(alpha, rows, 0)?, Factor::Known(Scalar::ZERO)],
            4 => [on_device(alpha, rows, alpha_vector_stride)?, known(beta)?],
            _ => return Err(Error::InvalidValue),
        })
    }

    fn note_rules_of_cards(&self, capability: (u32, u32)) {
        let [a, b, ..] = self.matrices.map(|(matrix, _)| matrix);
        self.precision.note_alignment(
            [a, b].map(|matrix| (matrix.address, matrix.shape.row_step.max(matrix.shape.column_step) as i64)),
        );
        if a.element.is_fp8() && capability < (10, 0) && (a.shape.column_step, b.shape.row_step) != (1, 1) {
            note_leniency("fp8 needs A transposed and B not");
        }
    }
}

fn multiply<T: Number>(matmul: &Matmul, factors: [Factor; 4], operands: &mut Operands) -> Outcome {
    let Matmul { descriptor, matrices, count, precision, epilogue } = matmul;
    let (zero, one, threads) = (T::default(), T::from_real(1.0), operands.threads);
    for index in 0..*count {
        let [a, b, c, d] = matrices.map(|(first, spacing)| first.in_batch(operands, spacing, index));
        let [alpha, beta, a_scale, b_scale] = factors.map(|factor| factor.read::<T>(index, operands));
        let (c, d, alpha, beta, a_scale, b_scale) = (c?, d?, alpha?, beta?, a_scale?, b_scale?);
        let (a, b) =
            (a?.read_narrowed(operands, precision.narrowing)?, b?.read_narrowed(operands, precision.narrowing)?);
        operands.count(precision.arithmetic, precision.operations((d.shape.len() * a.shape.columns) as u64));

        let reads_c = beta.iter().any(|beta| *beta != zero);
        let is_plain = epilogue.is_default() && [descriptor.c_scale, descriptor.d_scale, descriptor.d_amax] == [0; 3];
        if let ([alpha], [beta], [a_scale], [b_scale]) = (&alpha[..], &beta[..], &a_scale[..], &b_scale[..])
            && is_plain
            && (!reads_c || c == d)
        {
            let usage = if reads_c { Usage::Update } else { Usage::Write };
            d.change(operands, usage, |d| d.multiply(*alpha * *a_scale * *b_scale, &a, &b, *beta, threads))?;
            continue;
        }

        let (mut sums, nth) = (View::zeros_like(d.shape), |factor: &[T], at: usize| factor[at.min(factor.len() - 1)]);
        sums.multiply(one, &a, &b, zero, threads);
        sums.update(|row, column, sum| nth(&alpha, row) * nth(&a_scale, row) * nth(&b_scale, column) * sum);
        if reads_c {
            let (c_scale, c) = (scale_at::<T>(descriptor.c_scale, operands)?, c.read::<T>(operands)?);
            sums.update(|row, column, sum| sum + nth(&beta, row) * c_scale * c.get(row, column));
        }
        epilogue.apply(descriptor, index, [&a, &b], &mut sums, operands)?;
        store_amax(descriptor.d_amax, index, &sums, operands)?;
        // Only an fp8 result is scaled.
        let d_scale = if d.element.is_fp8() { scale_at(descriptor.d_scale, operands)? } else { one };
        d.fill(operands, |row, column| d_scale * sums.get(row, column))?;
    }
    Ok(())
}

export!(
    fn cublasLtMatmul(
        call: Call,
        handle: Handle,
        descriptor: In<MatmulDesc>,
        alpha: Address,
        a: Address,
        a_layout: In<MatrixLayout>,
        b: Address,
        b_layout: In<MatrixLayout>,
        beta: Address,
        c: Address,
        c_layout: In<MatrixLayout>,
        d: Address,
        d_layout: In<MatrixLayout>,
        algorithm: In<MatmulAlgo>,
        _workspace: Address,
        _workspace_bytes: usize,
        stream: Handle,
    ) -> Result<()> {
        check_handle(handle)?;
        let matmul = Matmul::describe(call, descriptor, [a_layout, b_layout, c_layout, d_layout], [a, b, c, d])?;
        ensure(!matmul.epilogue.lacks_a_pointer() && (algorithm.is_null() || MatmulAlgo::read(algorithm).is_ok()))?;
        let ([alpha, beta], [a_scale, b_scale]) = (matmul.alpha_and_beta(alpha, beta)?, matmul.scales()?);
        if matmul.count == 0 || matmul.matrices[3].0.shape.len() == 0 {
            return Ok(());
        }
        ensure(d != 0)?;
        let stream = call.stream(stream)?;
        matmul.note_rules_of_cards(stream.device().description().compute_capability);
        stream.run(None, Executor::Device, move |operands| {
            in_working_type!(matmul.precision.working, multiply(&matmul, [alpha, beta, a_scale, b_scale], operands))
        })
    }
);
