//! Matrices and scalars in device memory, and the host's view of them while a routine runs.

use gemm::Parallelism;
use num_complex::Complex64;
use softwarp_runtime::device::{Operands, Stopped, Strided, Usage};
use softwarp_runtime::platform::{Address, Result, ensure};

use crate::element::{Narrowing, Number, Type};

pub type Outcome<T = ()> = std::result::Result<T, Stopped>;

/// Where each element is, from that of row 0 and column 0. A vector is one column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub rows: usize,
    pub columns: usize,
    /// In elements.
    pub row_step: isize,
    pub column_step: isize,
    pub is_conjugated: bool,
}

impl Shape {
    fn transposed(self) -> Self {
        Self { rows: self.columns, columns: self.rows, row_step: self.column_step, column_step: self.row_step, ..self }
    }

    fn offset(&self, row: usize, column: usize) -> isize {
        row as isize * self.row_step + column as isize * self.column_step
    }

    /// Whether the elements of a row are closer together than those of a column.
    fn is_by_rows(&self) -> bool {
        self.columns > 1 && (self.rows == 1 || self.column_step.unsigned_abs() < self.row_step.unsigned_abs())
    }

    pub fn len(&self) -> usize {
        self.rows.saturating_mul(self.columns)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Matrix {
    /// The lowest. With a negative step that is the last element's, as in BLAS.
    pub address: Address,
    pub element: Type,
    pub shape: Shape,
}

impl Matrix {
    /// In column-major order, with the rules of BLAS for the sizes.
    pub fn new(address: Address, element: Type, rows: i64, columns: i64, leading: i64) -> Result<Self> {
        ensure(rows >= 0 && columns >= 0 && leading >= rows.max(1))?;
        let (rows, columns, column_step) = (rows as usize, columns as usize, leading as isize);
        Ok(Self { address, element, shape: Shape { rows, columns, row_step: 1, column_step, is_conjugated: false } })
    }

    /// A negative length is that of no element.
    pub fn vector(address: Address, element: Type, length: i64, step: i64) -> Self {
        let (rows, row_step) = (length.max(0) as usize, step as isize);
        Self { address, element, shape: Shape { rows, columns: 1, row_step, column_step: 0, is_conjugated: false } }
    }

    pub fn transposed(self) -> Self {
        Self { shape: self.shape.transposed(), ..self }
    }

    pub fn conjugated_if(self, is_wanted: bool) -> Self {
        Self { shape: Shape { is_conjugated: self.shape.is_conjugated != is_wanted, ..self.shape }, ..self }
    }

    pub fn at(self, address: Address) -> Self {
        Self { address, ..self }
    }

    /// The first element's place on the host.
    pub fn reach(&self, operands: &mut Operands, usage: Usage) -> Outcome<*mut u8> {
        let (Shape { rows, columns, row_step, column_step, .. }, bytes) = (self.shape, self.element.bytes());
        let dimensions = [(rows, row_step), (columns, column_step)];
        let elements = dimensions.map(|(count, step)| (count as u64, step.unsigned_abs() as u64));
        let elements = Strided::new(self.address, bytes as u64, elements).of_floats(self.element.floats());
        let lowest = operands.get(usage, elements.aligned_to(self.element.component_bytes() as u64))?;
        let before = dimensions.map(|(count, step)| count.saturating_sub(1) * step.min(0).unsigned_abs());
        Ok(lowest.wrapping_add(if self.shape.len() == 0 { 0 } else { (before[0] + before[1]) * bytes }))
    }

    /// The device's own storage if it has that type, or else a converted copy.
    pub fn read<T: Number>(&self, operands: &mut Operands) -> Outcome<View<T>> {
        let start = self.reach(operands, Usage::Read)?;
        Ok(if self.element == T::TYPE { View::over(start.cast(), self.shape) } else { self.decode(start) })
    }

    /// A copy that the routine may change.
    pub fn copy<T: Number>(&self, operands: &mut Operands) -> Outcome<View<T>> {
        Ok(self.decode(self.reach(operands, Usage::Read)?))
    }

    /// As a factor for tensor cores.
    pub fn read_narrowed<T: Number>(&self, operands: &mut Operands, to: Option<Narrowing>) -> Outcome<View<T>> {
        let Some(narrowing) = to else { return self.read(operands) };
        let mut copy = self.copy(operands)?;
        copy.buffer.iter_mut().for_each(|value| *value = narrowing.apply(*value));
        Ok(copy)
    }

    /// Lets `change` work on the elements, which it may read only if the usage does.
    pub fn change<T: Number>(
        &self,
        operands: &mut Operands,
        usage: Usage,
        change: impl FnOnce(&mut View<T>),
    ) -> Outcome {
        let start = self.reach(operands, usage)?;
        if self.element == T::TYPE {
            change(&mut View::over(start.cast(), self.shape));
        } else {
            let mut copy = if usage == Usage::Write { View::zeros_like(self.shape) } else { self.decode(start) };
            change(&mut copy);
            self.encode(start, &mut copy);
        }
        Ok(())
    }

    /// Sets each element to a function of its row and column.
    pub fn fill<T: Number>(&self, operands: &mut Operands, value: impl Fn(usize, usize) -> T) -> Outcome {
        self.change(operands, Usage::Write, |view| view.update(|row, column, _| value(row, column)))
    }

    fn decode<T: Number>(&self, start: *mut u8) -> View<T> {
        let mut copy = View::zeros_like(self.shape);
        // SAFETY: `reach` has checked the elements.
        self.by_runs(start, &mut copy, |start, stride, run| unsafe { T::decode(self.element, start, stride, run) });
        copy
    }

    fn encode<T: Number>(&self, start: *mut u8, copy: &mut View<T>) {
        // SAFETY: as above.
        self.by_runs(start, copy, |start, stride, run| unsafe { T::encode(self.element, start, stride, run) });
    }

    /// Pairs each row or column of a copy with its place in memory, and the bytes between its elements.
    fn by_runs<T>(&self, start: *mut u8, copy: &mut View<T>, visit: impl Fn(*mut u8, isize, &mut [T])) {
        let (shape, bytes) =
            (if self.shape.is_by_rows() { self.shape.transposed() } else { self.shape }, self.element.bytes() as isize);
        for (column, run) in copy.buffer.chunks_mut(shape.rows.max(1)).enumerate() {
            visit(start.wrapping_offset(shape.offset(0, column) * bytes), shape.row_step * bytes, run);
        }
    }
}

/// A matrix that the host can reach until the routine returns. Views may overlap, as a program's operands may.
pub struct View<T> {
    start: *mut T,
    pub shape: Shape,
    /// Empty unless it owns its elements.
    buffer: Vec<T>,
}

impl<T: Number> View<T> {
    fn over(start: *mut T, shape: Shape) -> Self {
        Self { start, shape, buffer: Vec::new() }
    }

    /// With no gaps, and in the same order.
    pub fn zeros_like(shape: Shape) -> Self {
        let mut buffer = vec![T::default(); shape.len()];
        let (row_step, column_step) =
            if shape.is_by_rows() { (shape.columns as isize, 1) } else { (1, shape.rows as isize) };
        Self { start: buffer.as_mut_ptr(), shape: Shape { row_step, column_step, ..shape }, buffer }
    }

    pub fn transposed(self) -> Self {
        Self { shape: self.shape.transposed(), ..self }
    }

    /// Some of its rows and columns. The result must not outlive it.
    pub fn part(&self, rows: std::ops::Range<usize>, columns: std::ops::Range<usize>) -> Self {
        assert!(rows.end <= self.shape.rows && columns.end <= self.shape.columns);
        let start = self.start.wrapping_offset(self.shape.offset(rows.start, columns.start));
        Self::over(start, Shape { rows: rows.len(), columns: columns.len(), ..self.shape })
    }

    #[inline]
    fn place(&self, row: usize, column: usize) -> *mut T {
        assert!(row < self.shape.rows && column < self.shape.columns);
        self.start.wrapping_offset(self.shape.offset(row, column))
    }

    #[inline]
    pub fn get(&self, row: usize, column: usize) -> T {
        // SAFETY: it is one of the elements, which have been checked.
        unsafe { self.place(row, column).read() }.conjugate_if(self.shape.is_conjugated)
    }

    #[inline]
    pub fn set(&mut self, row: usize, column: usize, value: T) {
        // SAFETY: as above.
        unsafe { self.place(row, column).write(value.conjugate_if(self.shape.is_conjugated)) };
    }

    /// Sets each element to a function of its row, its column and its value.
    #[inline]
    pub fn update(&mut self, mut value: impl FnMut(usize, usize, T) -> T) {
        let (Shape { rows, columns, .. }, is_by_rows) = (self.shape, self.shape.is_by_rows());
        let (outer, inner) = if is_by_rows { (rows, columns) } else { (columns, rows) };
        for outer in 0..outer {
            for inner in 0..inner {
                let (row, column) = if is_by_rows { (outer, inner) } else { (inner, outer) };
                self.set(row, column, value(row, column, self.get(row, column)));
            }
        }
    }

    pub fn values(&self) -> impl Iterator<Item = T> {
        (0..self.shape.columns).flat_map(move |column| (0..self.shape.rows).map(move |row| self.get(row, column)))
    }

    /// With a factor of zero the elements do not count, even if they are NaN.
    pub fn scale(&mut self, factor: T) {
        self.update(|_, _, value| if factor == T::default() { factor } else { factor * value });
    }

    /// Becomes `alpha * a * b + beta * self`.
    pub fn multiply(&mut self, alpha: T, a: &Self, b: &Self, beta: T, threads: usize) {
        let Shape { rows, columns, row_step, column_step, is_conjugated } = self.shape;
        assert!((a.shape.rows, b.shape.columns, a.shape.columns) == (rows, columns, b.shape.rows) && !is_conjugated);
        if a.shape.columns == 0 {
            return self.scale(beta);
        }
        let parallelism = if threads > 1 { Parallelism::Rayon(threads) } else { Parallelism::None };
        // SAFETY: the shapes agree, and each view's elements have been checked.
        unsafe {
            gemm::gemm(
                rows,
                columns,
                a.shape.columns,
                self.start,
                column_step,
                row_step,
                beta != T::default(),
                a.start,
                a.shape.column_step,
                a.shape.row_step,
                b.start,
                b.shape.column_step,
                b.shape.row_step,
                beta,
                alpha,
                false,
                a.shape.is_conjugated,
                b.shape.is_conjugated,
                parallelism,
            );
        }
    }
}

/// A factor such as alpha.
#[derive(Clone, Copy, Debug)]
pub enum Scalar {
    Known(Complex64),
    /// It is read when the routine runs.
    OnDevice(Address, Type),
}

impl Scalar {
    pub const ZERO: Self = Self::Known(Complex64::ZERO);
    pub const ONE: Self = Self::Known(Complex64::ONE);

    /// # Safety
    ///
    /// Unless it is on the device, the address must be null or hold a value.
    pub unsafe fn at(address: Address, element: Type, is_on_device: bool) -> Result<Self> {
        ensure(address != 0)?;
        Ok(if is_on_device {
            Self::OnDevice(address, element)
        } else {
            Self::Known(element.read(address as *const u8))
        })
    }

    pub fn value<T: Number>(self, operands: &mut Operands) -> Outcome<T> {
        match self {
            Self::Known(value) => Ok(T::narrowed(value)),
            Self::OnDevice(address, element) => Ok(Matrix::vector(address, element, 1, 1).read(operands)?.get(0, 0)),
        }
    }
}

/// Where the matrices of a batch are, given the address in a [`Matrix`].
#[derive(Clone, Copy, Debug)]
pub enum Spacing {
    /// So many elements apart.
    Stride(i64),
    /// The address is that of an array of pointers, in device memory.
    Pointers,
}

impl Matrix {
    pub fn in_batch(self, operands: &mut Operands, spacing: Spacing, index: usize) -> Outcome<Self> {
        let nth = |step: i64| self.address.wrapping_add_signed(step.wrapping_mul(index as i64));
        Ok(self.at(match spacing {
            Spacing::Stride(elements) => nth(elements.wrapping_mul(self.element.bytes() as i64)),
            Spacing::Pointers => {
                let entry = operands.get(Usage::Read, Strided::new(nth(8), 8, []))?;
                // SAFETY: `get` has checked its bounds and its alignment.
                unsafe { entry.cast::<Address>().read() }
            }
        }))
    }
}
