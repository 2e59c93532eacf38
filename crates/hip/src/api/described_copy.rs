//! Copies in two and three dimensions from `hip_Memcpy2D` and `HIP_MEMCPY3D`.

use softwarp_capi::Call;
use softwarp_capi::abi::{Copy3D, CopyKind, In, Operand};
use softwarp_capi::calls::copy_3d;
use softwarp_runtime::platform::transfer::{Extent, TransferMode};
use softwarp_runtime::platform::{Address, Error, Handle, Result, ensure};

use super::pointer::MemoryType;
use crate::version::{Version, export_by_version};

/// A `hip_Memcpy2D`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Memcpy2D {
    from: End2D,
    to: End2D,
    width: u64,
    height: u64,
}

#[repr(C)]
#[derive(Clone, Copy)]
struct End2D {
    position: [u64; 2],
    kind: u32,
    memory: EndMemory,
    pitch: u64,
}

/// A `HIP_MEMCPY3D`, whose numbers have 32 bits in HIP 5 and 64 in HIP 6.
#[repr(C)]
#[derive(Clone, Copy)]
struct Memcpy3D<N> {
    from: End3D<N>,
    to: End3D<N>,
    extent: [N; 3],
}

#[repr(C)]
#[derive(Clone, Copy)]
struct End3D<N> {
    position: [N; 3],
    level_of_detail: N,
    kind: u32,
    memory: EndMemory,
    pitch: N,
    height: N,
}

/// The end's kind says which of these counts.
#[repr(C)]
#[derive(Clone, Copy)]
struct EndMemory {
    host: Address,
    device: Address,
    array: Handle,
}

export_by_version! {
    fn hipMemcpyParam2D | hipMemcpyParam2D_in5(copy: In<Memcpy2D>) -> Result<()> =
        |call, version| copy_3d(call, copy.get()?.in_3d().read(call, version)?, TransferMode::Synchronous);
    fn hipMemcpyParam2DAsync | hipMemcpyParam2DAsync_in5(copy: In<Memcpy2D>, stream: Handle) -> Result<()> =
        |call, version| copy_3d(call, copy.get()?.in_3d().read(call, version)?, TransferMode::Async(stream));
    fn hipDrvMemcpy2DUnaligned | hipDrvMemcpy2DUnaligned_in5(copy: In<Memcpy2D>) -> Result<()> =
        |call, version| copy_3d(call, copy.get()?.in_3d().read(call, version)?, TransferMode::Synchronous);
    fn hipDrvMemcpy3D | hipDrvMemcpy3D_in5(copy: In<u8>) -> Result<()> =
        |call, version| copy_3d(call, read_3d(call, copy, version)?, TransferMode::Synchronous);
    fn hipDrvMemcpy3DAsync | hipDrvMemcpy3DAsync_in5(copy: In<u8>, stream: Handle) -> Result<()> =
        |call, version| copy_3d(call, read_3d(call, copy, version)?, TransferMode::Async(stream));
}

/// From a `HIP_MEMCPY3D`.
pub unsafe fn read_3d(call: Call, copy: In<u8>, version: Version) -> Result<Copy3D> {
    match version {
        Version::Five => copy.cast::<Memcpy3D<u32>>().get()?.read(call, version),
        Version::Six => copy.cast::<Memcpy3D<u64>>().get()?.read(call, version),
    }
}

impl Memcpy2D {
    fn in_3d(self) -> Memcpy3D<u64> {
        let end = |End2D { position: [x, y], kind, memory, pitch }| End3D {
            position: [x, y, 0],
            level_of_detail: 0,
            kind,
            memory,
            pitch,
            height: 0,
        };
        Memcpy3D { from: end(self.from), to: end(self.to), extent: [self.width, self.height, 1] }
    }
}

impl<N: Copy + Into<u64>> Memcpy3D<N> {
    fn read(self, call: Call, version: Version) -> Result<Copy3D> {
        let [width, height, depth] = self.extent.map(Into::into);
        let extent = Extent { width, height, depth };
        let (from, to) = (self.from.operand(call, version, extent)?, self.to.operand(call, version, extent)?);
        Ok(Copy3D { from, to, extent, kind: CopyKind::INFERRED })
    }
}

impl<N: Copy + Into<u64>> End3D<N> {
    fn operand(self, call: Call, version: Version, extent: Extent) -> Result<Operand> {
        ensure(self.level_of_detail.into() == 0)?;
        let address = match MemoryType::numbered(self.kind, version).ok_or(Error::InvalidValue)? {
            MemoryType::Host => self.memory.host,
            MemoryType::Array => {
                return Operand::in_array(call, self.memory.array, self.position.map(Into::into), extent);
            }
            _ => self.memory.device,
        };
        Ok(Operand::or_dense(address, [self.pitch, self.height].map(Into::into), self.position.map(Into::into), extent))
    }
}
