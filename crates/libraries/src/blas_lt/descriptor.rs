//! Descriptors. Each fits in the storage that the header gives it, since a program may keep one on its stack.

use std::collections::BTreeSet;
use std::mem::offset_of;

use parking_lot::Mutex;
use softwarp_capi::abi::{In, Out};
use softwarp_capi::{Call, export};
use softwarp_runtime::platform::{Address, Error, Result, ensure, unsupported};

use crate::blas::Operation;
use crate::blas::precision::Compute;
use crate::element::Type;
use crate::matrix::{Matrix, Spacing};

const ALLOC_FAILED: u32 = 3;
const FILL_FULL: i32 = 2;
pub const UNSET: i32 = -1;

/// The addresses of those that the library has allocated.
static CREATED: Mutex<BTreeSet<usize>> = Mutex::new(BTreeSet::new());

pub trait Descriptor: Copy {
    /// Its first word, which tells it from other kinds and from storage that was never set.
    const TAG: u32;
    const NAME: &str;

    /// An attribute's offset and size.
    fn field(attribute: u32) -> Option<(usize, usize)>;
    fn tag(&self) -> u32;

    fn read(from: In<Self>) -> Result<Self> {
        from.get().and_then(|found| ensure(found.tag() == Self::TAG).map(|()| found))
    }
}

macro_rules! descriptors {
    ($($(#[doc = $doc:literal])* $name:ident $tag:literal in $room:literal { $($attribute:literal $field:ident: $type:ty = $default:expr,)* })*) => {$(
        $(#[doc = $doc])*
        #[repr(C)]
        #[derive(Clone, Copy)]
        pub struct $name {
            tag: u32,
            $(pub $field: $type,)*
        }

        const _: () = assert!(size_of::<$name>() <= $room);

        impl Default for $name {
            fn default() -> Self {
                Self { tag: Self::TAG, $($field: $default,)* }
            }
        }

        impl Descriptor for $name {
            const TAG: u32 = u32::from_be_bytes(*$tag);
            const NAME: &str = stringify!($name);

            fn field(attribute: u32) -> Option<(usize, usize)> {
                match attribute {
                    $($attribute => Some((offset_of!(Self, $field), size_of::<$type>())),)*
                    _ => None,
                }
            }

            fn tag(&self) -> u32 {
                self.tag
            }
        }
    )*};
}

descriptors! {
    MatrixLayout b"Layo" in 64 {
        0 element: i32 = 0,
        1 order: i32 = 0,
        5 batch_count: i32 = 1,
        2 rows: u64 = 0,
        3 columns: u64 = 0,
        4 leading: i64 = 0,
        6 batch_stride: i64 = 0,
        7 plane_offset: i64 = 0,
        8 batch_mode: u32 = 0,
    }

    MatmulDesc b"Matm" in 256 {
        0 compute: i32 = 0,
        1 scale_type: i32 = 0,
        2 pointer_mode: i32 = 0,
        3 op_a: Operation = Operation::NONE,
        4 op_b: Operation = Operation::NONE,
        5 op_c: Operation = Operation::NONE,
        6 fill: i32 = FILL_FULL,
        7 epilogue: u32 = 1,
        15 sm_count: i32 = 0,
        22 aux_type: i32 = UNSET,
        26 bias_type: i32 = UNSET,
        31 a_scale_mode: i32 = 0,
        32 b_scale_mode: i32 = 0,
        33 c_scale_mode: i32 = 0,
        34 d_scale_mode: i32 = 0,
        35 aux_scale_mode: i32 = 0,
        37 d_out_scale_mode: i32 = 0,
        41 batch_invariance: u32 = 0x8000,
        25 has_fast_sums: i8 = 0,
        8 bias: Address = 0,
        10 bias_stride: i64 = 0,
        11 aux: Address = 0,
        12 aux_leading: i64 = 0,
        13 aux_stride: i64 = 0,
        14 alpha_vector_stride: i64 = 0,
        17 a_scale: Address = 0,
        18 b_scale: Address = 0,
        19 c_scale: Address = 0,
        20 d_scale: Address = 0,
        21 d_amax: Address = 0,
        23 aux_scale: Address = 0,
        24 aux_amax: Address = 0,
        36 d_out_scale: Address = 0,
        39 alpha_stride: i64 = 0,
        40 beta_stride: i64 = 0,
    }

    /// Nothing in it changes the one algorithm.
    MatmulPreference b"Pref" in 64 {
        0 search_mode: u32 = 0,
        1 workspace_bytes: u64 = 0,
        3 reduction_schemes: u32 = 7,
        5 a_alignment: u32 = 256,
        6 b_alignment: u32 = 256,
        7 c_alignment: u32 = 256,
        8 d_alignment: u32 = 256,
        9 waves: f32 = 0.0,
        12 implementations: u64 = u64::MAX,
    }

    MatrixTransformDesc b"Tran" in 64 {
        0 scale_type: i32 = 0,
        1 pointer_mode: i32 = 0,
        2 op_a: Operation = Operation::NONE,
        3 op_b: Operation = Operation::NONE,
    }

    /// Nor does anything in this.
    MatmulAlgo b"Algo" in 64 {
        0 id: i32 = 0,
        1 tile: u32 = 0,
        2 split_k: i32 = 1,
        3 reduction_scheme: u32 = 0,
        4 swizzling: u32 = 0,
        5 custom_option: u32 = 0,
        6 stages: u32 = 0,
        7 inner_shape: u16 = 0,
        8 cluster_shape: u16 = 0,
    }
}

impl MatrixLayout {
    fn new(element: i32, rows: u64, columns: u64, leading: i64) -> Self {
        Self { element, rows, columns, leading, ..Self::default() }
    }

    /// The first matrix of its batch, and how the others follow.
    pub fn at(&self, address: Address) -> Result<(Matrix, Spacing)> {
        let (element, rows, columns) = (Type::numbered(self.element)?, self.rows as i64, self.columns as i64);
        let matrix = match self.order {
            _ if self.plane_offset != 0 => return Err(unsupported("a planar complex matrix in cuBLASLt")),
            // The leading dimension of a single column means nothing.
            0 => Matrix::new(
                address,
                element,
                rows,
                columns,
                if columns == 1 { self.leading.max(rows) } else { self.leading },
            )?,
            1 => Matrix::new(
                address,
                element,
                columns,
                rows,
                if rows == 1 { self.leading.max(columns) } else { self.leading },
            )?
            .transposed(),
            2..=4 => return Err(unsupported("cuBLASLt's tiled orders, such as CUBLASLT_ORDER_COL32,")),
            _ => return Err(Error::InvalidValue),
        };
        match self.batch_mode {
            0 => Ok((matrix, Spacing::Stride(self.batch_stride))),
            1 => Ok((matrix, Spacing::Pointers)),
            _ => Err(unsupported("a grouped batch in cuBLASLt")),
        }
    }

    /// That of all the layouts, which must agree.
    pub fn common_batch_count(layouts: &[Self]) -> Result<usize> {
        let count = layouts[0].batch_count;
        ensure(count >= 0 && layouts.iter().all(|layout| layout.batch_count == count)).map(|()| count as usize)
    }
}

impl MatmulDesc {
    fn new(compute: i32, scale_type: i32) -> Result<Self> {
        Compute::numbered(compute).and(Type::numbered(scale_type)).map(|_| Self {
            compute,
            scale_type,
            ..Self::default()
        })
    }

    pub fn updates_a_triangle(&self) -> bool {
        self.fill != FILL_FULL
    }
}

fn create<D: Descriptor>(out: Out<usize>, descriptor: D) -> Result<()> {
    out.require()?;
    let address = Box::into_raw(Box::new(descriptor)).expose_provenance();
    CREATED.lock().insert(address);
    out.set(address)
}

fn initialise<D: Descriptor>(out: Out<D>, room: usize, descriptor: D) -> Result<()> {
    if room < size_of::<D>() { Err(Error::Library(ALLOC_FAILED)) } else { out.set(descriptor) }
}

/// A null one is none.
unsafe fn destroy<D: Descriptor>(address: usize) -> Result<()> {
    let (mut created, pointer) = (CREATED.lock(), std::ptr::with_exposed_provenance_mut::<D>(address));
    if address != 0 {
        ensure(created.contains(&address) && (*pointer).tag() == D::TAG)?;
        created.remove(&address);
        drop(Box::from_raw(pointer));
    }
    Ok(())
}

fn field<D: Descriptor>(descriptor: In<D>, attribute: u32) -> Result<(usize, usize)> {
    const MOST_ATTRIBUTES: u32 = 64;
    D::read(descriptor)?;
    ensure(attribute < MOST_ATTRIBUTES)?;
    D::field(attribute).ok_or_else(|| unsupported(format!("attribute {attribute} of a cublasLt{}_t", D::NAME)))
}

unsafe fn set<D: Descriptor>(descriptor: Out<D>, attribute: u32, value: In<u8>, bytes: usize) -> Result<()> {
    let (offset, size) = field(descriptor.given(), attribute)?;
    ensure(bytes == size)?;
    descriptor.cast::<u8>().skip(offset).set_all(value.all(size)?)
}

unsafe fn get<D: Descriptor>(
    descriptor: In<D>,
    attribute: u32,
    value: Out<u8>,
    bytes: usize,
    written: Out<usize>,
) -> Result<()> {
    let (offset, size) = field(descriptor, attribute)?;
    give(&descriptor.cast::<u8>().bytes(offset + size)?[offset..], value, bytes, written)
}

/// With no room, the program asks how much it needs.
pub unsafe fn give(bytes: &[u8], value: Out<u8>, room: usize, written: Out<usize>) -> Result<()> {
    if room == 0 {
        return written.set(bytes.len());
    }
    ensure(room >= bytes.len())?;
    written.set_if_wanted(bytes.len());
    value.set_all(bytes.iter().copied())
}

macro_rules! attribute_calls {
    ($($kind:ident: $set:ident $get:ident $($destroy:ident)?;)*) => {$(
        export!(
            fn $set(_: Call, descriptor: Out<$kind>, attribute: u32, value: In<u8>, bytes: usize) -> Result<()> {
                set(descriptor, attribute, value, bytes)
            }

            fn $get(_: Call, descriptor: In<$kind>, attribute: u32, value: Out<u8>, bytes: usize, written: Out<usize>) -> Result<()> {
                get(descriptor, attribute, value, bytes, written)
            }

            $(fn $destroy(_: Call, descriptor: usize) -> Result<()> {
                destroy::<$kind>(descriptor)
            })?
        );
    )*};
}

attribute_calls!(
    MatrixLayout: cublasLtMatrixLayoutSetAttribute cublasLtMatrixLayoutGetAttribute cublasLtMatrixLayoutDestroy;
    MatmulDesc: cublasLtMatmulDescSetAttribute cublasLtMatmulDescGetAttribute cublasLtMatmulDescDestroy;
    MatmulPreference: cublasLtMatmulPreferenceSetAttribute cublasLtMatmulPreferenceGetAttribute cublasLtMatmulPreferenceDestroy;
    MatrixTransformDesc: cublasLtMatrixTransformDescSetAttribute cublasLtMatrixTransformDescGetAttribute cublasLtMatrixTransformDescDestroy;
    MatmulAlgo: cublasLtMatmulAlgoConfigSetAttribute cublasLtMatmulAlgoConfigGetAttribute;
);

export!(
    fn cublasLtMatrixLayoutCreate(
        _: Call,
        out: Out<usize>,
        element: i32,
        rows: u64,
        columns: u64,
        leading: i64,
    ) -> Result<()> {
        create(out, MatrixLayout::new(element, rows, columns, leading))
    }

    fn cublasLtMatrixLayoutInit_internal(
        _: Call,
        out: Out<MatrixLayout>,
        room: usize,
        element: i32,
        rows: u64,
        columns: u64,
        leading: i64,
    ) -> Result<()> {
        initialise(out, room, MatrixLayout::new(element, rows, columns, leading))
    }

    fn cublasLtMatmulDescCreate(_: Call, out: Out<usize>, compute: i32, scale_type: i32) -> Result<()> {
        create(out, MatmulDesc::new(compute, scale_type)?)
    }

    fn cublasLtMatmulDescInit_internal(
        _: Call,
        out: Out<MatmulDesc>,
        room: usize,
        compute: i32,
        scale_type: i32,
    ) -> Result<()> {
        initialise(out, room, MatmulDesc::new(compute, scale_type)?)
    }

    fn cublasLtMatmulPreferenceCreate(_: Call, out: Out<usize>) -> Result<()> {
        create(out, MatmulPreference::default())
    }

    fn cublasLtMatmulPreferenceInit_internal(_: Call, out: Out<MatmulPreference>, room: usize) -> Result<()> {
        initialise(out, room, MatmulPreference::default())
    }

    fn cublasLtMatrixTransformDescCreate(_: Call, out: Out<usize>, scale_type: i32) -> Result<()> {
        create(out, MatrixTransformDesc { scale_type, ..Default::default() })
    }

    fn cublasLtMatrixTransformDescInit_internal(
        _: Call,
        out: Out<MatrixTransformDesc>,
        room: usize,
        scale_type: i32,
    ) -> Result<()> {
        initialise(out, room, MatrixTransformDesc { scale_type, ..Default::default() })
    }
);
