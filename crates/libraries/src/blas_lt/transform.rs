//! `C = alpha * A + beta * B`, between any orders and types.

use softwarp_capi::abi::In;
use softwarp_capi::{Call, export};
use softwarp_runtime::device::Executor;
use softwarp_runtime::platform::{Address, Error, Handle, Result, ensure};

use super::descriptor::{Descriptor, MatrixLayout, MatrixTransformDesc};
use super::handle::check_handle;
use crate::blas::{Operation, Sum};
use crate::element::Type;
use crate::matrix::{Scalar, Spacing};

export!(
    fn cublasLtMatrixTransform(
        call: Call,
        handle: Handle,
        descriptor: In<MatrixTransformDesc>,
        alpha: Address,
        a: Address,
        a_layout: In<MatrixLayout>,
        beta: Address,
        b: Address,
        b_layout: In<MatrixLayout>,
        c: Address,
        c_layout: In<MatrixLayout>,
        stream: Handle,
    ) -> Result<()> {
        check_handle(handle)?;
        let (descriptor, c_layout) = (MatrixTransformDesc::read(descriptor)?, MatrixLayout::read(c_layout)?);
        let (scale_type, (c, c_spacing)) = (Type::numbered(descriptor.scale_type)?, c_layout.at(c)?);
        let count = MatrixLayout::common_batch_count(&[c_layout])?;
        ensure(matches!(descriptor.pointer_mode, 0 | 1))?;
        let term = |factor, address, layout: In<MatrixLayout>, operation: Operation| {
            if layout.is_null() {
                return Ok((Scalar::ZERO, c, Spacing::Stride(0)));
            }
            let layout = MatrixLayout::read(layout)?;
            let (matrix, spacing) = layout.at(address)?;
            let matrix = operation.apply(matrix)?;
            MatrixLayout::common_batch_count(&[layout, c_layout])?;
            ensure((matrix.shape.rows, matrix.shape.columns) == (c.shape.rows, c.shape.columns))?;
            Ok::<_, Error>((Scalar::at(factor, scale_type, descriptor.pointer_mode == 1)?, matrix, spacing))
        };
        let terms = [term(alpha, a, a_layout, descriptor.op_a)?, term(beta, b, b_layout, descriptor.op_b)?];
        call.stream(stream)?.run(None, Executor::Device, move |operands| {
            (0..count).try_for_each(|index| {
                let [a, b] =
                    terms.map(|(factor, first, spacing)| Ok((factor, first.in_batch(operands, spacing, index)?)));
                Sum { terms: [a?, b?], c: c.in_batch(operands, c_spacing, index)?, working: scale_type }.run(operands)
            })
        })
    }
);
