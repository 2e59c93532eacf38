//! Level 1: vectors.

use num_complex::Complex64;
use softwarp_runtime::device::{Operands, Usage};
use softwarp_runtime::platform::{Address, Error, Result};

use super::handle::Blas;
use super::precision::Precision;
use super::{Int, Sum, family};
use crate::element::{C32, C64, F32, F64, I32, I64, Number, Type, in_working_type};
use crate::matrix::{Matrix, Outcome, Scalar, View};

/// `nrm2` or `asum`.
type Measure = unsafe fn(Blas, (Type, Type), i64, Address, i64, Address) -> Result<()>;

/// For the calls that do nothing if the step is not positive.
fn forward(address: Address, element: Type, length: i64, step: i64) -> Matrix {
    Matrix::vector(address, element, if step > 0 { length } else { 0 }, step)
}

/// The types of an `Ex` call's vectors, which must be alike.
fn common_type<const N: usize>(numbers: [i32; N]) -> Result<Type> {
    if numbers.iter().all(|number| *number == numbers[0]) {
        Type::numbered(numbers[0])
    } else {
        Err(Error::NotSupported)
    }
}

/// BLAS's measure of a complex number.
fn magnitude(value: Complex64) -> f64 {
    value.l1_norm()
}

/// Gives `fold` the elements of a vector.
unsafe fn reduce(
    blas: Blas,
    x: Matrix,
    (result, element): (Address, Type),
    fold: impl Fn(&mut dyn Iterator<Item = Complex64>) -> f64 + Send + Sync + 'static,
) -> Result<()> {
    fn over<T: Number>(
        x: Matrix,
        operands: &mut Operands,
        fold: &dyn Fn(&mut dyn Iterator<Item = Complex64>) -> f64,
    ) -> Outcome<f64> {
        let precision = Precision::plain(T::TYPE);
        operands.count(precision.arithmetic, precision.operations(x.shape.len() as u64));
        Ok(fold(&mut x.read::<T>(operands)?.values().map(T::widened)))
    }
    blas.reduce(result, element, move |operands| {
        in_working_type!(x.element, over(x, operands, &fold)).map(Complex64::from)
    })
}

/// It scales as it goes, so that no square overflows.
fn norm(values: &mut dyn Iterator<Item = Complex64>) -> f64 {
    let add = |(scale, sum): (f64, f64), size: f64| match size {
        0.0 => (scale, sum),
        _ if size == scale => (scale, sum + 1.0),
        _ if size > scale => (size, 1.0 + sum * (scale / size).powi(2)),
        _ => (scale, sum + (size / scale).powi(2)),
    };
    let (scale, sum) = values.flat_map(|value| [value.re.abs(), value.im.abs()]).fold((0.0, 0.0), add);
    scale * sum.sqrt()
}

/// From 1, the first element whose magnitude times `sign` is the greatest. 0 if there is none.
unsafe fn extreme(blas: Blas, sign: f64, x: Matrix, result: Address) -> Result<()> {
    reduce(blas, x, (result, if blas.int_bytes == 8 { I64 } else { I32 }), move |values| {
        let better = |best: (f64, u64), next: (f64, u64)| if next.0 > best.0 { next } else { best };
        values.map(|value| sign * magnitude(value)).zip(1..).reduce(better).map_or(0.0, |(_, index)| index as f64)
    })
}

fn inner_product<T: Number>(x: Matrix, y: Matrix, operands: &mut Operands) -> Outcome<Complex64> {
    let (precision, mut result) = (Precision::plain(T::TYPE), View::zeros_like(Matrix::vector(0, T::TYPE, 1, 1).shape));
    operands.count(precision.arithmetic, precision.operations(x.shape.len() as u64));
    result.multiply(T::from_real(1.0), &x.read(operands)?.transposed(), &y.read(operands)?, T::default(), 1);
    Ok(result.get(0, 0).widened())
}

/// A plane rotation of each pair of elements.
fn rotate<T: Number>(x: Matrix, y: Matrix, cosine: Scalar, sine: Scalar, operands: &mut Operands) -> Outcome {
    let (cosine, sine) = (cosine.value::<T>(operands)?, sine.value::<T>(operands)?);
    let (old_x, old_y) = (x.copy::<T>(operands)?, y.copy::<T>(operands)?);
    x.fill(operands, |at, _| cosine * old_x.get(at, 0) + sine * old_y.get(at, 0))?;
    y.fill(operands, |at, _| cosine * old_y.get(at, 0) - sine.conjugate_if(true) * old_x.get(at, 0))
}

/// It moves bytes, so that every NaN stays as it is.
fn move_elements(x: Matrix, y: Matrix, swaps: bool, operands: &mut Operands) -> Outcome {
    let usages = if swaps { [Usage::Update; 2] } else { [Usage::Read, Usage::Write] };
    let (from, to, bytes) = (x.reach(operands, usages[0])?, y.reach(operands, usages[1])?, x.element.bytes());
    for index in (0..x.shape.rows).map(|index| (index * bytes) as isize) {
        let (from, to) = (from.wrapping_offset(index * x.shape.row_step), to.wrapping_offset(index * y.shape.row_step));
        // SAFETY: `reach` has checked both elements.
        unsafe {
            match swaps {
                true => (0..bytes).for_each(|byte| from.add(byte).swap(to.add(byte))),
                false => to.copy_from(from, bytes),
            }
        }
    }
    Ok(())
}

family!(
    #[names("Saxpy_v2" = (F32, F32), "Daxpy_v2" = (F64, F64), "Caxpy_v2" = (C32, C32), "Zaxpy_v2" = (C64, C64))]
    fn axpy(
        blas: Blas,
        (element, factor): (Type, Type),
        n: Int,
        alpha: Address,
        x: Address,
        x_step: Int,
        y: Address,
        y_step: Int,
    ) {
        let (x, y) = (Matrix::vector(x, element, n, x_step), Matrix::vector(y, element, n, y_step));
        Sum { terms: [(blas.scalar(alpha, factor)?, x), (Scalar::ONE, y)], c: y, working: element }.submit(blas)
    }

    #[names("AxpyEx" = ())]
    fn axpy_ex(
        blas: Blas,
        _: (),
        n: Int,
        alpha: Address,
        alpha_type: i32,
        x: Address,
        x_type: i32,
        x_step: Int,
        y: Address,
        y_type: i32,
        y_step: Int,
        _execution: i32,
    ) {
        axpy(blas, (common_type([x_type, y_type])?, Type::numbered(alpha_type)?), n, alpha, x, x_step, y, y_step)
    }

    #[names(
        "Sscal_v2" = (F32, F32), "Dscal_v2" = (F64, F64), "Cscal_v2" = (C32, C32), "Zscal_v2" = (C64, C64),
        "Csscal_v2" = (C32, F32), "Zdscal_v2" = (C64, F64),
    )]
    fn scal(blas: Blas, (element, factor): (Type, Type), n: Int, alpha: Address, x: Address, step: Int) {
        let x = forward(x, element, n, step);
        Sum { terms: [(blas.scalar(alpha, factor)?, x), (Scalar::ZERO, x)], c: x, working: element }.submit(blas)
    }

    #[names("ScalEx" = ())]
    fn scal_ex(
        blas: Blas,
        _: (),
        n: Int,
        alpha: Address,
        alpha_type: i32,
        x: Address,
        x_type: i32,
        step: Int,
        _execution: i32,
    ) {
        scal(blas, (Type::numbered(x_type)?, Type::numbered(alpha_type)?), n, alpha, x, step)
    }

    #[names(
        "Scopy_v2" = (F32, false), "Dcopy_v2" = (F64, false), "Ccopy_v2" = (C32, false), "Zcopy_v2" = (C64, false),
        "Sswap_v2" = (F32, true), "Dswap_v2" = (F64, true), "Cswap_v2" = (C32, true), "Zswap_v2" = (C64, true),
    )]
    fn copy(blas: Blas, (element, swaps): (Type, bool), n: Int, x: Address, x_step: Int, y: Address, y_step: Int) {
        let (x, y) = (Matrix::vector(x, element, n, x_step), Matrix::vector(y, element, n, y_step));
        if n <= 0 { Ok(()) } else { blas.run(move |operands| move_elements(x, y, swaps, operands)) }
    }

    #[names("CopyEx" = false, "SwapEx" = true)]
    fn copy_ex(
        blas: Blas,
        swaps: bool,
        n: Int,
        x: Address,
        x_type: i32,
        x_step: Int,
        y: Address,
        y_type: i32,
        y_step: Int,
    ) {
        copy(blas, (common_type([x_type, y_type])?, swaps), n, x, x_step, y, y_step)
    }

    #[names(
        "Sdot_v2" = (F32, F32, false), "Ddot_v2" = (F64, F64, false), "Cdotu_v2" = (C32, C32, false),
        "Zdotu_v2" = (C64, C64, false), "Cdotc_v2" = (C32, C32, true), "Zdotc_v2" = (C64, C64, true),
    )]
    fn dot(
        blas: Blas,
        (element, result_type, conjugates): (Type, Type, bool),
        n: Int,
        x: Address,
        x_step: Int,
        y: Address,
        y_step: Int,
        result: Address,
    ) {
        let (x, y) =
            (Matrix::vector(x, element, n, x_step).conjugated_if(conjugates), Matrix::vector(y, element, n, y_step));
        blas.reduce(result, result_type, move |operands| in_working_type!(element, inner_product(x, y, operands)))
    }

    #[names("DotEx" = false, "DotcEx" = true)]
    fn dot_ex(
        blas: Blas,
        conjugates: bool,
        n: Int,
        x: Address,
        x_type: i32,
        x_step: Int,
        y: Address,
        y_type: i32,
        y_step: Int,
        result: Address,
        result_type: i32,
        _execution: i32,
    ) {
        dot(
            blas,
            (common_type([x_type, y_type])?, Type::numbered(result_type)?, conjugates),
            n,
            x,
            x_step,
            y,
            y_step,
            result,
        )
    }

    #[names("Snrm2_v2" = (F32, F32), "Dnrm2_v2" = (F64, F64), "Scnrm2_v2" = (C32, F32), "Dznrm2_v2" = (C64, F64))]
    fn nrm2(blas: Blas, (element, result_type): (Type, Type), n: Int, x: Address, step: Int, result: Address) {
        reduce(blas, forward(x, element, n, step), (result, result_type), norm)
    }

    #[names("Nrm2Ex" = nrm2, "AsumEx" = asum)]
    fn measure_ex(
        blas: Blas,
        measure: Measure,
        n: Int,
        x: Address,
        x_type: i32,
        step: Int,
        result: Address,
        result_type: i32,
        _execution: i32,
    ) {
        measure(blas, (Type::numbered(x_type)?, Type::numbered(result_type)?), n, x, step, result)
    }

    #[names("Sasum_v2" = (F32, F32), "Dasum_v2" = (F64, F64), "Scasum_v2" = (C32, F32), "Dzasum_v2" = (C64, F64))]
    fn asum(blas: Blas, (element, result_type): (Type, Type), n: Int, x: Address, step: Int, result: Address) {
        reduce(blas, forward(x, element, n, step), (result, result_type), |values| {
            values.map(magnitude).fold(0.0, |sum, next| sum + next)
        })
    }

    #[names(
        "Isamax_v2" = (F32, 1.0), "Idamax_v2" = (F64, 1.0), "Icamax_v2" = (C32, 1.0), "Izamax_v2" = (C64, 1.0),
        "Isamin_v2" = (F32, -1.0), "Idamin_v2" = (F64, -1.0), "Icamin_v2" = (C32, -1.0), "Izamin_v2" = (C64, -1.0),
    )]
    fn amax(blas: Blas, (element, sign): (Type, f64), n: Int, x: Address, step: Int, result: Address) {
        extreme(blas, sign, forward(x, element, n, step), result)
    }

    #[names("IamaxEx" = 1.0, "IaminEx" = -1.0)]
    fn amax_ex(blas: Blas, sign: f64, n: Int, x: Address, x_type: i32, step: Int, result: Address) {
        amax(blas, (Type::numbered(x_type)?, sign), n, x, step, result)
    }

    #[names(
        "Srot_v2" = (F32, F32), "Drot_v2" = (F64, F64), "Crot_v2" = (C32, C32), "Zrot_v2" = (C64, C64),
        "Csrot_v2" = (C32, F32), "Zdrot_v2" = (C64, F64),
    )]
    fn rot(
        blas: Blas,
        (element, sine_type): (Type, Type),
        n: Int,
        x: Address,
        x_step: Int,
        y: Address,
        y_step: Int,
        cosine: Address,
        sine: Address,
    ) {
        let (x, y) = (Matrix::vector(x, element, n, x_step), Matrix::vector(y, element, n, y_step));
        let (cosine, sine) = (blas.scalar(cosine, element.real())?, blas.scalar(sine, sine_type)?);
        if n <= 0 {
            Ok(())
        } else {
            blas.run(move |operands| in_working_type!(element, rotate(x, y, cosine, sine, operands)))
        }
    }
);
