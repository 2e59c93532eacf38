//! Copies. Columns and widths are in bytes, in arrays too.

use super::context::or_current;
use crate::abi::{Address, Extent, In, PitchedPointer};
use crate::api::array_copy::run;
use crate::api::copy::{Copy3D, Operand, copy_1d, copy_3d};
use crate::api::node_parameters::Parameters;
use crate::arrays::ARRAYS;
use crate::export::export_driver;
use crate::handles::Handle;
use crate::status::{Result, Status, ensure};
use crate::transfer::{Direction, Form, Place};
use crate::work::Work;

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
    memory: Memory,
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
    memory: Memory,
    context: Handle,
    pitch: u64,
    height: u64,
}

/// The kind says which of the others counts.
#[repr(C)]
#[derive(Clone, Copy, Default)]
struct Memory {
    kind: u32,
    host: Address,
    device: Address,
    array: Handle,
}

export_driver!(
    fn cuMemcpy(to: Address, from: Address, bytes: u64) -> Result<()> {
        copy_1d(to, from, bytes, Direction::INFERRED, Form::Plain)
    }

    fn cuMemcpyAsync(to: Address, from: Address, bytes: u64, stream: Handle) -> Result<()> {
        copy_1d(to, from, bytes, Direction::INFERRED, Form::Async(stream))
    }

    fn cuMemcpyHtoD_v2(to: Address, from: Address, bytes: u64) -> Result<()> {
        copy_1d(to, from, bytes, Direction::HOST_TO_DEVICE, Form::Plain)
    }

    fn cuMemcpyHtoDAsync_v2(to: Address, from: Address, bytes: u64, stream: Handle) -> Result<()> {
        copy_1d(to, from, bytes, Direction::HOST_TO_DEVICE, Form::Async(stream))
    }

    fn cuMemcpyDtoH_v2(to: Address, from: Address, bytes: u64) -> Result<()> {
        copy_1d(to, from, bytes, Direction::DEVICE_TO_HOST, Form::Plain)
    }

    fn cuMemcpyDtoHAsync_v2(to: Address, from: Address, bytes: u64, stream: Handle) -> Result<()> {
        copy_1d(to, from, bytes, Direction::DEVICE_TO_HOST, Form::Async(stream))
    }

    fn cuMemcpyDtoD_v2(to: Address, from: Address, bytes: u64) -> Result<()> {
        copy_1d(to, from, bytes, Direction::DEVICE_TO_DEVICE, Form::Plain)
    }

    fn cuMemcpyDtoDAsync_v2(to: Address, from: Address, bytes: u64, stream: Handle) -> Result<()> {
        copy_1d(to, from, bytes, Direction::DEVICE_TO_DEVICE, Form::Async(stream))
    }

    fn cuMemcpyPeer(to: Address, to_context: Handle, from: Address, from_context: Handle, bytes: u64) -> Result<()> {
        copy_1d(to, from, bytes, Direction::DEVICE_TO_DEVICE, between([to_context, from_context])?)
    }

    fn cuMemcpyPeerAsync(
        to: Address,
        to_context: Handle,
        from: Address,
        from_context: Handle,
        bytes: u64,
        stream: Handle,
    ) -> Result<()> {
        between([to_context, from_context])?;
        copy_1d(to, from, bytes, Direction::DEVICE_TO_DEVICE, Form::PeerAsync(stream))
    }

    #[driver(cuMemcpyDtoA_v2)]
    fn cuMemcpyHtoA_v2(to: Handle, offset: u64, from: Address, bytes: u64) -> Result<()> {
        cuMemcpy(run(to, offset, 0, bytes)?, from, bytes)
    }

    fn cuMemcpyHtoAAsync_v2(to: Handle, offset: u64, from: Address, bytes: u64, stream: Handle) -> Result<()> {
        cuMemcpyAsync(run(to, offset, 0, bytes)?, from, bytes, stream)
    }

    #[driver(cuMemcpyAtoD_v2)]
    fn cuMemcpyAtoH_v2(to: Address, from: Handle, offset: u64, bytes: u64) -> Result<()> {
        cuMemcpy(to, run(from, offset, 0, bytes)?, bytes)
    }

    fn cuMemcpyAtoHAsync_v2(to: Address, from: Handle, offset: u64, bytes: u64, stream: Handle) -> Result<()> {
        cuMemcpyAsync(to, run(from, offset, 0, bytes)?, bytes, stream)
    }

    fn cuMemcpyAtoA_v2(to: Handle, to_offset: u64, from: Handle, from_offset: u64, bytes: u64) -> Result<()> {
        let texel = ARRAYS.get(to)?.image.texel_bytes();
        ensure(texel == ARRAYS.get(from)?.image.texel_bytes() && bytes.is_multiple_of(texel.into()))?;
        cuMemcpy(run(to, to_offset, 0, bytes)?, run(from, from_offset, 0, bytes)?, bytes)
    }

    #[driver(cuMemcpy2DUnaligned_v2)]
    fn cuMemcpy2D_v2(copy: In<Flat>) -> Result<()> {
        copy_3d(copy.get()?.solid().read()?, Form::Plain)
    }

    fn cuMemcpy2DAsync_v2(copy: In<Flat>, stream: Handle) -> Result<()> {
        copy_3d(copy.get()?.solid().read()?, Form::Async(stream))
    }

    fn cuMemcpy3D_v2(copy: In<Solid>) -> Result<()> {
        copy_3d(copy.get()?.read()?, Form::Plain)
    }

    fn cuMemcpy3DAsync_v2(copy: In<Solid>, stream: Handle) -> Result<()> {
        copy_3d(copy.get()?.read()?, Form::Async(stream))
    }

    fn cuMemcpy3DPeer(copy: In<Solid>) -> Result<()> {
        copy_3d(copy.get()?.read()?, between(copy.get()?.ends.map(|end| end.context))?)
    }

    fn cuMemcpy3DPeerAsync(copy: In<Solid>, stream: Handle) -> Result<()> {
        between(copy.get()?.ends.map(|end| end.context))?;
        copy_3d(copy.get()?.read()?, Form::PeerAsync(stream))
    }
);

fn between([one, other]: [Handle; 2]) -> Result<Form> {
    Ok(Form::Peer([or_current(one)?, or_current(other)?]))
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
    fn read(self) -> Result<Copy3D> {
        let (extent, [from, to]) = (self.extent, self.ends.map(|end| end.operand(self.extent)));
        Ok(Copy3D { from: from?, to: to?, extent, direction: Direction::INFERRED })
    }
}

impl SolidEnd {
    fn operand(self, extent: Extent) -> Result<Operand> {
        ensure(self.level == 0)?;
        let address = match self.memory.kind {
            HOST => self.memory.host,
            DEVICE | UNIFIED => self.memory.device,
            ARRAY => return Operand::in_array(self.memory.array, self.position, extent),
            _ => return Err(Status::InvalidValue),
        };
        // Zero stands for no gaps.
        let [pitch, height] = [(self.pitch, extent.width), (self.height, extent.height)]
            .map(|(given, dense)| if given == 0 { dense } else { given });
        let pointer = PitchedPointer { address, pitch, width: extent.width, height };
        Ok(Operand { array: Handle::default(), position: self.position, pointer })
    }
}

impl Parameters for Solid {
    fn work(self) -> Result<Work> {
        self.read()?.work()
    }

    fn of(work: &Work) -> Option<Self> {
        let (to, from, extent) = Copy3D::of(work)?.places().ok()?;
        let end = |Place { address, row_pitch: pitch, rows_per_slice: height }| {
            let memory = match softwarp_memory::is_device_address(address) {
                true => Memory { kind: DEVICE, device: address, ..Memory::default() },
                false => Memory { kind: HOST, host: address, ..Memory::default() },
            };
            SolidEnd { memory, pitch, height, ..SolidEnd::default() }
        };
        Some(Self { ends: [from, to].map(end), extent })
    }
}
