//! Copies in one, two and three dimensions.

use std::ffi::c_int;

use crate::abi::{Address, Extent, In, PitchedPointer};
use crate::arrays::ARRAYS;
use crate::current::Binding;
use crate::export::export;
use crate::handles::Handle;
use crate::status::{Result, Status, ensure};
use crate::transfer::{Direction, Form, MAX_PITCH, Place, copy, mappings};
use crate::work::Work;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Operand {
    pub array: Handle,
    pub position: [u64; 3],
    pub pointer: PitchedPointer,
}

/// A `cudaMemcpy3DParms`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Copy3D {
    pub from: Operand,
    pub to: Operand,
    pub extent: Extent,
    pub direction: Direction,
}

/// A `cudaMemcpy3DPeerParms`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct PeerCopy3D {
    from: Operand,
    from_device: c_int,
    to: Operand,
    to_device: c_int,
    extent: Extent,
}

export!(
    fn cudaMemcpy(to: Address, from: Address, bytes: u64, direction: Direction) -> Result<()> {
        copy_1d(to, from, bytes, direction, Form::Plain)
    }

    fn cudaMemcpyAsync(to: Address, from: Address, bytes: u64, direction: Direction, stream: Handle) -> Result<()> {
        copy_1d(to, from, bytes, direction, Form::Async(stream))
    }

    fn cudaMemcpyPeer(to: Address, to_device: c_int, from: Address, from_device: c_int, bytes: u64) -> Result<()> {
        copy_1d(to, from, bytes, Direction::DEVICE_TO_DEVICE, between(to_device, from_device)?)
    }

    fn cudaMemcpyPeerAsync(
        to: Address,
        to_device: c_int,
        from: Address,
        from_device: c_int,
        bytes: u64,
        stream: Handle,
    ) -> Result<()> {
        between(to_device, from_device)?;
        copy_1d(to, from, bytes, Direction::DEVICE_TO_DEVICE, Form::PeerAsync(stream))
    }

    fn cudaMemcpy2D(
        to: Address,
        to_pitch: u64,
        from: Address,
        from_pitch: u64,
        width: u64,
        height: u64,
        direction: Direction,
    ) -> Result<()> {
        let extent = Extent::flat(width, height);
        copy_2d(Place::flat(to, to_pitch), Place::flat(from, from_pitch), extent, direction, Form::Plain)
    }

    fn cudaMemcpy2DAsync(
        to: Address,
        to_pitch: u64,
        from: Address,
        from_pitch: u64,
        width: u64,
        height: u64,
        direction: Direction,
        stream: Handle,
    ) -> Result<()> {
        let extent = Extent::flat(width, height);
        copy_2d(Place::flat(to, to_pitch), Place::flat(from, from_pitch), extent, direction, Form::Async(stream))
    }

    fn cudaMemcpy3D(parameters: In<Copy3D>) -> Result<()> {
        copy_3d(parameters.get()?, Form::Plain)
    }

    fn cudaMemcpy3DAsync(parameters: In<Copy3D>, stream: Handle) -> Result<()> {
        copy_3d(parameters.get()?, Form::Async(stream))
    }

    fn cudaMemcpy3DPeer(parameters: In<PeerCopy3D>) -> Result<()> {
        let (copy, form) = parameters.get()?.read()?;
        copy_3d(copy, form)
    }

    fn cudaMemcpy3DPeerAsync(parameters: In<PeerCopy3D>, stream: Handle) -> Result<()> {
        copy_3d(parameters.get()?.read()?.0, Form::PeerAsync(stream))
    }
);

pub fn copy_1d(to: Address, from: Address, bytes: u64, direction: Direction, form: Form) -> Result<()> {
    copy(Place::linear(to), Place::linear(from), Extent::linear(bytes), direction, form)
}

pub fn copy_2d(to: Place, from: Place, extent: Extent, direction: Direction, form: Form) -> Result<()> {
    if extent.height > 1 {
        check_pitch(to.row_pitch, extent.width)?;
        check_pitch(from.row_pitch, extent.width)?;
    }
    copy(to, from, extent, direction, form)
}

pub fn copy_3d(parameters: Copy3D, form: Form) -> Result<()> {
    let (to, from, extent) = parameters.places()?;
    copy(to, from, extent, parameters.direction, form)
}

impl Copy3D {
    pub fn between(to: Place, from: Place, extent: Extent, direction: Direction) -> Self {
        Self { from: Operand::of(from), to: Operand::of(to), extent, direction }
    }

    pub fn linear(to: Address, from: Address, bytes: u64, direction: Direction) -> Self {
        Self::between(Place::flat(to, bytes), Place::flat(from, bytes), Extent::linear(bytes), direction)
    }

    /// The destination, the source, and the extent in bytes. Where an array takes part, it was given in texels.
    pub fn places(&self) -> Result<(Place, Place, Extent)> {
        let arrays = [self.to.array, self.from.array].into_iter().filter(|array| *array != Handle::default());
        let sizes = arrays.map(|array| Ok(ARRAYS.get(array)?.image.texel_bytes())).collect::<Result<Vec<_>>>()?;
        ensure(sizes.first() == sizes.last())?;
        let texel = sizes.first().map_or(1, |bytes| u64::from(*bytes));
        let extent = Extent { width: self.extent.width.saturating_mul(texel), ..self.extent };
        let place = |end: Operand| match end.position {
            _ if end.array == Handle::default() => end.place(extent),
            _ if end.pointer.address != 0 => Err(Status::InvalidValue),
            [x, y, z] => Operand::in_array(end.array, [x.saturating_mul(texel), y, z], extent)?.place(extent),
        };
        Ok((place(self.to)?, place(self.from)?, extent))
    }

    /// Whether the destination, and the source, are arrays.
    pub fn array_ends(&self) -> [bool; 2] {
        [self.to, self.from].map(|end| end.array != Handle::default())
    }

    pub(crate) fn node(self, device: &softwarp_runtime::device::Device) -> Result<Work> {
        let (to, from, extent) = self.places()?;
        Ok(Work::Copy(self, mappings(device, [to, from], extent, self.direction)?))
    }
}

fn check_pitch(pitch: u64, width: u64) -> Result<()> {
    if (width..=MAX_PITCH).contains(&pitch) { Ok(()) } else { Err(Status::InvalidPitchValue) }
}

fn between(to_device: c_int, from_device: c_int) -> Result<Form> {
    Ok(Form::Peer([Binding::on(to_device)?, Binding::on(from_device)?]))
}

impl PeerCopy3D {
    /// With its synchronous form.
    fn read(self) -> Result<(Copy3D, Form)> {
        let Self { from, from_device, to, to_device, extent } = self;
        Ok((Copy3D { from, to, extent, direction: Direction::DEVICE_TO_DEVICE }, between(to_device, from_device)?))
    }
}

impl Operand {
    pub fn of(Place { address, row_pitch: pitch, rows_per_slice: height }: Place) -> Self {
        Self {
            array: Handle::default(),
            position: [0; 3],
            pointer: PitchedPointer { address, pitch, width: pitch, height },
        }
    }

    /// An array as a pointer, for a copy whose columns and width are in bytes.
    pub fn in_array(array: Handle, position: [u64; 3], extent: Extent) -> Result<Self> {
        Ok(Self { array: Handle::default(), position, pointer: ARRAYS.get(array)?.pointer(position, extent)? })
    }

    fn place(self, extent: Extent) -> Result<Place> {
        let ([x, y, z], PitchedPointer { address, pitch, height, .. }) = (self.position, self.pointer);
        if extent.height > 1 || extent.depth > 1 {
            check_pitch(pitch, extent.width)?;
            ensure(x <= pitch - extent.width)?;
        }
        ensure(address != 0 && (extent.depth <= 1 || y.saturating_add(extent.height) <= height))?;
        let first = || z.checked_mul(height)?.checked_add(y)?.checked_mul(pitch)?.checked_add(x)?.checked_add(address);
        Ok(Place { address: first().ok_or(Status::InvalidValue)?, row_pitch: pitch, rows_per_slice: height })
    }
}
