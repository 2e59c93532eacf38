//! Copies in batches and with attributes. They are made one by one. Hints are only about speed, and change nothing.

use std::ffi::c_int;

use softwarp_capi::abi::{Copy3D, CopyKind, In, Operand, Out};
use softwarp_capi::calls::{between_devices, copy_1d, copy_3d};
use softwarp_capi::{Call, export};
use softwarp_runtime::platform::transfer::{Extent, Pitched, TransferMode};
use softwarp_runtime::platform::{Address, Error, Handle, Result, ensure};

const POINTER: u32 = 1;
const ARRAY: u32 = 2;
const PREFER_OVERLAP: u32 = 1;

/// A `cudaMemcpyAttributes`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct CopyAttributes {
    access_order: AccessOrder,
    location_hints: [[c_int; 2]; 2],
    flags: u32,
}

#[repr(transparent)]
#[derive(Clone, Copy)]
struct AccessOrder(u32);

#[repr(C)]
#[derive(Clone, Copy)]
struct BatchOperand {
    kind: u32,
    address: Address,
    /// This and the next are 0 where there are no gaps. For an array, the three fields are a position.
    row_length: u64,
    layer_height: u64,
    location_hint: u64,
}

/// A `cudaMemcpy3DBatchOp`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Operation {
    from: BatchOperand,
    to: BatchOperand,
    extent: Extent,
    access_order: AccessOrder,
    flags: u32,
}

/// The arguments of a batch of linear copies.
struct Batch {
    to: In<Address>,
    from: In<Address>,
    sizes: In<u64>,
    count: usize,
    attributes: In<CopyAttributes>,
    /// The first copy that each of the attributes applies to.
    starts: In<usize>,
    attribute_count: usize,
}

/// A `cudaMemcpy3DPeerParms`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct PeerCopy3D {
    from: Operand,
    from_device: u32,
    to: Operand,
    to_device: u32,
    extent: Extent,
}

export!(
    #[also(driver::cuMemcpyBatchAsync_v2)]
    fn cudaMemcpyBatchAsync(
        call: Call,
        to: In<Address>,
        from: In<Address>,
        sizes: In<u64>,
        count: usize,
        attributes: In<CopyAttributes>,
        starts: In<usize>,
        attribute_count: usize,
        stream: Handle,
    ) -> Result<()> {
        Batch { to, from, sizes, count, attributes, starts, attribute_count }.run(call, None, stream)
    }

    #[also(driver::cuMemcpyBatchAsync)]
    fn cudaMemcpyBatchAsync_in12(
        call: Call,
        to: In<Address>,
        from: In<Address>,
        sizes: In<u64>,
        count: usize,
        attributes: In<CopyAttributes>,
        starts: In<usize>,
        attribute_count: usize,
        failed: Out<usize>,
        stream: Handle,
    ) -> Result<()> {
        failed.set_if_wanted(usize::MAX);
        Batch { to, from, sizes, count, attributes, starts, attribute_count }.run(call, Some(failed), stream)
    }

    #[also(driver::cuMemcpy3DBatchAsync_v2)]
    fn cudaMemcpy3DBatchAsync(
        call: Call,
        count: usize,
        operations: In<Operation>,
        flags: u64,
        stream: Handle,
    ) -> Result<()> {
        ensure(flags == 0)?;
        each(call, count, None, stream, |index| operations.at(index)?.run(call, stream))
    }

    #[also(driver::cuMemcpy3DBatchAsync)]
    fn cudaMemcpy3DBatchAsync_in12(
        call: Call,
        count: usize,
        operations: In<Operation>,
        failed: Out<usize>,
        flags: u64,
        stream: Handle,
    ) -> Result<()> {
        failed.set_if_wanted(usize::MAX);
        ensure(flags == 0)?;
        each(call, count, Some(failed), stream, |index| operations.at(index)?.run(call, stream))
    }

    #[also(driver::cuMemcpyWithAttributesAsync)]
    fn cudaMemcpyWithAttributesAsync(
        call: Call,
        to: Address,
        from: Address,
        bytes: u64,
        attributes: In<CopyAttributes>,
        stream: Handle,
    ) -> Result<()> {
        attributes.get()?.copy(call, to, from, bytes, stream)
    }

    #[also(driver::cuMemcpy3DWithAttributesAsync)]
    fn cudaMemcpy3DWithAttributesAsync(call: Call, operation: In<Operation>, flags: u64, stream: Handle) -> Result<()> {
        ensure(flags == 0)?;
        operation.get()?.run(call, stream)
    }

    fn cudaMemcpy3DPeer(call: Call, parameters: In<PeerCopy3D>) -> Result<()> {
        let (copy, mode) = parameters.get()?.read(call)?;
        copy_3d(call, copy, mode)
    }

    fn cudaMemcpy3DPeerAsync(call: Call, parameters: In<PeerCopy3D>, stream: Handle) -> Result<()> {
        copy_3d(call, parameters.get()?.read(call)?.0, TransferMode::PeerAsync(stream))
    }
);

fn each(
    call: Call,
    count: usize,
    failed: Option<Out<usize>>,
    stream: Handle,
    run: impl Fn(usize) -> Result<()>,
) -> Result<()> {
    let context = call.active()?;
    ensure(count != 0 && !call.stream_in(&context, stream)?.is_legacy())?;
    let blame = |index| failed.into_iter().for_each(|failed| failed.set_if_wanted(index));
    (0..count).try_for_each(|index| run(index).inspect_err(|_| blame(index)))
}

impl Batch {
    unsafe fn run(self, call: Call, failed: Option<Out<usize>>, stream: Handle) -> Result<()> {
        ensure((1..=self.count).contains(&self.attribute_count))?;
        let starts = (0..self.attribute_count).map(|index| self.starts.at(index)).collect::<Result<Vec<_>>>()?;
        ensure(starts[0] == 0 && starts.is_sorted_by(|a, b| a < b) && starts[starts.len() - 1] < self.count)?;
        each(call, self.count, failed, stream, |index| {
            let attributes = self.attributes.at(starts.partition_point(|&start| start <= index) - 1)?;
            attributes.copy(call, self.to.at(index)?, self.from.at(index)?, self.sizes.at(index)?, stream)
        })
    }
}

impl CopyAttributes {
    unsafe fn copy(self, call: Call, to: Address, from: Address, bytes: u64, stream: Handle) -> Result<()> {
        copy_1d(call, to, from, bytes, CopyKind::INFERRED, self.access_order.mode(self.flags, stream)?)
    }
}

impl Operation {
    unsafe fn run(self, call: Call, stream: Handle) -> Result<()> {
        let arrays = [self.to, self.from].into_iter().filter(|end| end.kind == ARRAY);
        let element = arrays
            .map(|end| call.platform.arrays.get(end.array()))
            .next()
            .transpose()?
            .map_or(1, |array| array.image.texel_bytes());
        let (to, from) = (self.to.operand(self.extent, element)?, self.from.operand(self.extent, element)?);
        let copy = Copy3D { to, from, extent: self.extent, kind: CopyKind::INFERRED };
        copy_3d(call, copy, self.access_order.mode(self.flags, stream)?)
    }
}

impl BatchOperand {
    fn array(self) -> Handle {
        Handle(self.address as usize)
    }

    fn operand(self, extent: Extent, element_bytes: u32) -> Result<Operand> {
        let or_tight = |given, tight| if given == 0 { tight } else { given };
        let ([x, y], z) = ([self.row_length, self.layer_height], self.location_hint);
        match self.kind {
            POINTER => Ok(Operand::at(
                Pitched {
                    address: self.address,
                    row_pitch: or_tight(x, extent.width).saturating_mul(element_bytes.into()),
                    rows_per_slice: or_tight(y, extent.height),
                },
                [0; 3],
            )),
            ARRAY => Ok(Operand { array: self.array(), position: [x, y, z], pointer: Default::default() }),
            _ => Err(Error::InvalidValue),
        }
    }
}

impl AccessOrder {
    const STREAM: u32 = 1;
    const DURING_CALL: u32 = 2;
    const ANY: u32 = 3;

    fn mode(self, flags: u32, stream: Handle) -> Result<TransferMode> {
        ensure(flags <= PREFER_OVERLAP)?;
        match self.0 {
            Self::STREAM => Ok(TransferMode::InStreamOrder(stream)),
            Self::DURING_CALL => Ok(TransferMode::Finished(stream)),
            Self::ANY => Ok(TransferMode::Async(stream)),
            _ => Err(Error::InvalidValue),
        }
    }
}

impl PeerCopy3D {
    /// With its synchronous mode.
    fn read(self, call: Call) -> Result<(Copy3D, TransferMode)> {
        let Self { from, from_device, to, to_device, extent } = self;
        Ok((
            Copy3D { from, to, extent, kind: CopyKind::DEVICE_TO_DEVICE },
            between_devices(call, to_device, from_device)?,
        ))
    }
}
