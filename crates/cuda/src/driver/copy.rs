//! Copies. Columns and widths are in bytes, in arrays too.

use softwarp_capi::abi::{Copy3D, CopyKind, In, NodeParameters, Operand};
use softwarp_capi::calls::{copy_1d, copy_3d, linear_start};
use softwarp_capi::{Call, export};
use softwarp_runtime::platform::transfer::{Extent, Pitched, TransferMode};
use softwarp_runtime::platform::{Address, Error, Handle, Result, Work, ensure};

use super::context::or_current;

pub const HOST: u32 = 1;
pub const DEVICE: u32 = 2;
const ARRAY: u32 = 3;
const UNIFIED: u32 = 4;

/// A `CUDA_MEMCPY2D`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Flat {
    ends: [FlatEnd; 2],
    extent: [u64; 2],
}

#[repr(C)]
#[derive(Clone, Copy)]
struct FlatEnd {
    position: [u64; 2],
    memory: CopySide,
    pitch: u64,
}

/// A `CUDA_MEMCPY3D`, or the same between peers.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Solid {
    /// The source, and the destination.
    ends: [SolidEnd; 2],
    extent: Extent,
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
struct SolidEnd {
    position: [u64; 3],
    level: u64,
    memory: CopySide,
    context: Handle,
    pitch: u64,
    height: u64,
}

/// The kind says which of the others counts.
#[repr(C)]
#[derive(Clone, Copy, Default)]
struct CopySide {
    kind: u32,
    host: Address,
    device: Address,
    array: Handle,
}

export!(
    fn cuMemcpy(call: Call, to: Address, from: Address, bytes: u64) -> Result<()> {
        copy_1d(call, to, from, bytes, CopyKind::INFERRED, TransferMode::Synchronous)
    }

    fn cuMemcpyAsync(call: Call, to: Address, from: Address, bytes: u64, stream: Handle) -> Result<()> {
        copy_1d(call, to, from, bytes, CopyKind::INFERRED, TransferMode::Async(stream))
    }

    fn cuMemcpyHtoD_v2(call: Call, to: Address, from: Address, bytes: u64) -> Result<()> {
        copy_1d(call, to, from, bytes, CopyKind::HOST_TO_DEVICE, TransferMode::Synchronous)
    }

    fn cuMemcpyHtoDAsync_v2(call: Call, to: Address, from: Address, bytes: u64, stream: Handle) -> Result<()> {
        copy_1d(call, to, from, bytes, CopyKind::HOST_TO_DEVICE, TransferMode::Async(stream))
    }

    fn cuMemcpyDtoH_v2(call: Call, to: Address, from: Address, bytes: u64) -> Result<()> {
        copy_1d(call, to, from, bytes, CopyKind::DEVICE_TO_HOST, TransferMode::Synchronous)
    }

    fn cuMemcpyDtoHAsync_v2(call: Call, to: Address, from: Address, bytes: u64, stream: Handle) -> Result<()> {
        copy_1d(call, to, from, bytes, CopyKind::DEVICE_TO_HOST, TransferMode::Async(stream))
    }

    fn cuMemcpyDtoD_v2(call: Call, to: Address, from: Address, bytes: u64) -> Result<()> {
        copy_1d(call, to, from, bytes, CopyKind::DEVICE_TO_DEVICE, TransferMode::Synchronous)
    }

    fn cuMemcpyDtoDAsync_v2(call: Call, to: Address, from: Address, bytes: u64, stream: Handle) -> Result<()> {
        copy_1d(call, to, from, bytes, CopyKind::DEVICE_TO_DEVICE, TransferMode::Async(stream))
    }

    fn cuMemcpyPeer(
        call: Call,
        to: Address,
        to_context: Handle,
        from: Address,
        from_context: Handle,
        bytes: u64,
    ) -> Result<()> {
        copy_1d(call, to, from, bytes, CopyKind::DEVICE_TO_DEVICE, between(call, [to_context, from_context])?)
    }

    fn cuMemcpyPeerAsync(
        call: Call,
        to: Address,
        to_context: Handle,
        from: Address,
        from_context: Handle,
        bytes: u64,
        stream: Handle,
    ) -> Result<()> {
        between(call, [to_context, from_context])?;
        copy_1d(call, to, from, bytes, CopyKind::DEVICE_TO_DEVICE, TransferMode::PeerAsync(stream))
    }

    #[also(cuMemcpyDtoA_v2)]
    fn cuMemcpyHtoA_v2(call: Call, to: Handle, offset: u64, from: Address, bytes: u64) -> Result<()> {
        cuMemcpy(call, linear_start(call, to, offset, 0, bytes)?, from, bytes)
    }

    fn cuMemcpyHtoAAsync_v2(
        call: Call,
        to: Handle,
        offset: u64,
        from: Address,
        bytes: u64,
        stream: Handle,
    ) -> Result<()> {
        cuMemcpyAsync(call, linear_start(call, to, offset, 0, bytes)?, from, bytes, stream)
    }

    #[also(cuMemcpyAtoD_v2)]
    fn cuMemcpyAtoH_v2(call: Call, to: Address, from: Handle, offset: u64, bytes: u64) -> Result<()> {
        cuMemcpy(call, to, linear_start(call, from, offset, 0, bytes)?, bytes)
    }

    fn cuMemcpyAtoHAsync_v2(
        call: Call,
        to: Address,
        from: Handle,
        offset: u64,
        bytes: u64,
        stream: Handle,
    ) -> Result<()> {
        cuMemcpyAsync(call, to, linear_start(call, from, offset, 0, bytes)?, bytes, stream)
    }

    fn cuMemcpyAtoA_v2(
        call: Call,
        to: Handle,
        to_offset: u64,
        from: Handle,
        from_offset: u64,
        bytes: u64,
    ) -> Result<()> {
        let texel = call.platform.arrays.get(to)?.image.texel_bytes();
        ensure(texel == call.platform.arrays.get(from)?.image.texel_bytes() && bytes.is_multiple_of(texel.into()))?;
        cuMemcpy(
            call,
            linear_start(call, to, to_offset, 0, bytes)?,
            linear_start(call, from, from_offset, 0, bytes)?,
            bytes,
        )
    }

    #[also(cuMemcpy2DUnaligned_v2)]
    fn cuMemcpy2D_v2(call: Call, copy: In<Flat>) -> Result<()> {
        copy_3d(call, copy.get()?.solid().read(call)?, TransferMode::Synchronous)
    }

    fn cuMemcpy2DAsync_v2(call: Call, copy: In<Flat>, stream: Handle) -> Result<()> {
        copy_3d(call, copy.get()?.solid().read(call)?, TransferMode::Async(stream))
    }

    fn cuMemcpy3D_v2(call: Call, copy: In<Solid>) -> Result<()> {
        copy_3d(call, copy.get()?.read(call)?, TransferMode::Synchronous)
    }

    fn cuMemcpy3DAsync_v2(call: Call, copy: In<Solid>, stream: Handle) -> Result<()> {
        copy_3d(call, copy.get()?.read(call)?, TransferMode::Async(stream))
    }

    fn cuMemcpy3DPeer(call: Call, copy: In<Solid>) -> Result<()> {
        copy_3d(call, copy.get()?.read(call)?, between(call, copy.get()?.ends.map(|end| end.context))?)
    }

    fn cuMemcpy3DPeerAsync(call: Call, copy: In<Solid>, stream: Handle) -> Result<()> {
        between(call, copy.get()?.ends.map(|end| end.context))?;
        copy_3d(call, copy.get()?.read(call)?, TransferMode::PeerAsync(stream))
    }
);

fn between(call: Call, [one, other]: [Handle; 2]) -> Result<TransferMode> {
    Ok(TransferMode::Peer([or_current(call, one)?, or_current(call, other)?]))
}

impl Flat {
    fn solid(self) -> Solid {
        let end = |FlatEnd { position: [x, y], memory, pitch }| SolidEnd {
            position: [x, y, 0],
            memory,
            pitch,
            ..SolidEnd::default()
        };
        Solid { ends: self.ends.map(end), extent: Extent::flat(self.extent[0], self.extent[1]) }
    }
}

impl Solid {
    fn read(self, call: Call) -> Result<Copy3D> {
        let (extent, [from, to]) = (self.extent, self.ends.map(|end| end.operand(call, self.extent)));
        Ok(Copy3D { from: from?, to: to?, extent, kind: CopyKind::INFERRED })
    }
}

impl SolidEnd {
    fn operand(self, call: Call, extent: Extent) -> Result<Operand> {
        ensure(self.level == 0)?;
        let address = match self.memory.kind {
            HOST => self.memory.host,
            DEVICE | UNIFIED => self.memory.device,
            ARRAY => return Operand::in_array(call, self.memory.array, self.position, extent),
            _ => return Err(Error::InvalidValue),
        };
        Ok(Operand::or_dense(address, [self.pitch, self.height], self.position, extent))
    }
}

impl NodeParameters for Solid {
    unsafe fn work(self, call: Call) -> Result<Work> {
        self.read(call)?.work(call)
    }

    fn of(work: &Work) -> Option<Self> {
        let Work::Copy(node) = work else { return None };
        let ([to, from], extent, _) = node.copy.parts();
        let end = |Pitched { address, row_pitch: pitch, rows_per_slice: height }| {
            let memory = match softwarp_memory::is_device_address(address) {
                true => CopySide { kind: DEVICE, device: address, ..CopySide::default() },
                false => CopySide { kind: HOST, host: address, ..CopySide::default() },
            };
            SolidEnd { memory, pitch, height, ..SolidEnd::default() }
        };
        Some(Self { ends: [from, to].map(end), extent })
    }
}
