//! How a program describes a copy.

use softwarp_runtime::platform::transfer::{Direction, Extent, Memcpy, Pitched};
use softwarp_runtime::platform::{Address, Error, Handle, Original, Result, Work, ensure};

use super::{NodeParameters, number_of};
use crate::Call;

pub const MAX_PITCH: u64 = i32::MAX as u64;

const DIRECTIONS: [Direction; 5] = [
    Direction::HostToHost,
    Direction::HostToDevice,
    Direction::DeviceToHost,
    Direction::DeviceToDevice,
    Direction::Inferred,
];

#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct CopyKind(u32);

impl CopyKind {
    pub const HOST_TO_DEVICE: Self = Self(1);
    pub const DEVICE_TO_HOST: Self = Self(2);
    pub const DEVICE_TO_DEVICE: Self = Self(3);
    pub const INFERRED: Self = Self(4);

    pub fn read(self, call: Call) -> Result<Direction> {
        let own = || call.api.copy_kinds.iter().find(|(number, _)| *number == self.0).map(|(_, found)| found);
        DIRECTIONS.get(self.0 as usize).or_else(own).copied().ok_or(Error::InvalidDirection)
    }

    /// For a copy with one end on the device. `with_host` is the kind that fits if the other end is the host's.
    pub fn fitting(self, call: Call, with_host: Self) -> Result<Self> {
        let fits = [with_host.read(call)?, Direction::DeviceToDevice, Direction::Inferred].contains(&self.read(call)?);
        if fits { Ok(self) } else { Err(Error::InvalidDirection) }
    }
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct PitchedPointer {
    pub address: Address,
    pub pitch: u64,
    pub width: u64,
    pub height: u64,
}

impl PitchedPointer {
    pub fn read(self) -> Pitched {
        Pitched { address: self.address, row_pitch: self.pitch, rows_per_slice: self.height }
    }
}

/// One end of a copy: an array, or else a pointer.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Operand {
    pub array: Handle,
    pub position: [u64; 3],
    pub pointer: PitchedPointer,
}

impl Operand {
    pub fn at(Pitched { address, row_pitch: pitch, rows_per_slice: height }: Pitched, position: [u64; 3]) -> Self {
        Self { array: Handle::NULL, position, pointer: PitchedPointer { address, pitch, width: pitch, height } }
    }

    /// A pitch or a height of 0 stands for no gaps.
    pub fn or_dense(address: Address, [pitch, height]: [u64; 2], position: [u64; 3], extent: Extent) -> Self {
        let or = |given, dense| if given == 0 { dense } else { given };
        Self::at(
            Pitched { address, row_pitch: or(pitch, extent.width), rows_per_slice: or(height, extent.height) },
            position,
        )
    }

    /// An array as a pointer, for a copy whose columns and width are in bytes.
    pub fn in_array(call: Call, array: Handle, position: [u64; 3], extent: Extent) -> Result<Self> {
        Ok(Self::at(call.platform.arrays.get(array)?.memory_for(position, extent)?, position))
    }

    fn start(self, extent: Extent) -> Result<Pitched> {
        let ([x, y, z], PitchedPointer { address, pitch, height, .. }) = (self.position, self.pointer);
        if extent.height > 1 || extent.depth > 1 {
            check_pitch(pitch, extent.width)?;
            ensure(x <= pitch - extent.width)?;
        }
        ensure(address != 0 && (extent.depth <= 1 || y.saturating_add(extent.height) <= height))?;
        let first = || z.checked_mul(height)?.checked_add(y)?.checked_mul(pitch)?.checked_add(x)?.checked_add(address);
        Ok(Pitched { address: first().ok_or(Error::InvalidValue)?, row_pitch: pitch, rows_per_slice: height })
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Copy3D {
    pub from: Operand,
    pub to: Operand,
    pub extent: Extent,
    pub kind: CopyKind,
}

impl Copy3D {
    pub fn linear(to: Address, from: Address, bytes: u64, kind: CopyKind) -> Self {
        let [to, from] = [to, from].map(|address| Operand::at(Pitched::flat(address, bytes), [0; 3]));
        Self { from, to, extent: Extent::linear(bytes), kind }
    }

    /// Where an array takes part, its columns and the width are in texels.
    pub unsafe fn read(&self, call: Call) -> Result<Memcpy> {
        let arrays = [self.to.array, self.from.array].into_iter().filter(|array| *array != Handle::NULL);
        let sizes =
            arrays.map(|array| Ok(call.platform.arrays.get(array)?.image.texel_bytes())).collect::<Result<Vec<_>>>()?;
        ensure(sizes.first() == sizes.last())?;
        let texel = sizes.first().map_or(1, |bytes| u64::from(*bytes));
        let extent = Extent { width: self.extent.width.saturating_mul(texel), ..self.extent };
        let start = |end: Operand| match end.position {
            _ if end.array == Handle::NULL => end.start(extent),
            _ if end.pointer.address != 0 => Err(Error::InvalidValue),
            [x, y, z] => Operand::in_array(call, end.array, [x.saturating_mul(texel), y, z], extent)?.start(extent),
        };
        Ok(Memcpy::new(start(self.to)?, start(self.from)?, extent, self.kind.read(call)?))
    }
}

impl NodeParameters for Copy3D {
    unsafe fn work(self, call: Call) -> Result<Work> {
        let arrays = [self.to, self.from].map(|end| end.array != Handle::NULL);
        self.read(call)?.node(&call.current_or_primary()?.device, arrays, Original::new(self))
    }

    fn of(work: &Work) -> Option<Self> {
        let Work::Copy(node) = work else { return None };
        let (ends, extent, heading) = node.copy.parts();
        let [to, from] = ends.map(|end| Operand::at(end, [0; 3]));
        let captured = Self { from, to, extent, kind: CopyKind(number_of(&DIRECTIONS, heading)) };
        Some(node.original.get().copied().unwrap_or(captured))
    }
}

pub fn check_pitch(pitch: u64, width: u64) -> Result<()> {
    if (width..=MAX_PITCH).contains(&pitch) { Ok(()) } else { Err(Error::InvalidPitch) }
}
