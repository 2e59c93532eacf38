//! What a launch hands a kernel: its arguments, the hidden ones, and the dispatch packet.

use softwarp_ir::window;

use crate::code_object::{Argument, ArgumentKind, Kernel};
use crate::error::Result;
use crate::{Error, Processor};

const PACKET_BYTES: u32 = 64;
/// A kernel dispatch, with a barrier and fences for the whole system.
const PACKET_HEADER: u16 = 2 | 1 << 8 | 2 << 9 | 2 << 11;

#[derive(Clone, Copy, Debug)]
pub struct Dispatch {
    /// In work-groups.
    pub grid: [u32; 3],
    pub work_group: [u32; 3],
    pub dynamic_lds_bytes: u32,
    pub cooperative: bool,
    /// Where the code object has been loaded.
    pub base: u64,
    /// Addresses, for a kernel that [`Kernel::takes`] them.
    pub hostcall_buffer: u64,
    pub heap: u64,
}

impl Kernel {
    /// The arguments that the program passes, without the hidden ones.
    pub fn explicit_arguments(&self) -> impl Iterator<Item = &Argument> {
        self.metadata.arguments.iter().filter(|argument| !argument.kind.is_hidden())
    }

    pub fn takes(&self, kind: &ArgumentKind) -> bool {
        self.metadata.arguments.iter().any(|argument| argument.kind == *kind)
    }

    /// On these processors ROCm's device library keeps a grid's barrier in memory, and a hidden argument says where.
    pub(crate) fn workspace_param(&self, processor: Processor) -> Option<u32> {
        let is_it = |argument: &&Argument| argument.kind == ArgumentKind::GridSync && argument.bytes == 8;
        let argument = self.metadata.arguments.iter().find(is_it)?;
        matches!(processor, Processor::Gfx942 | Processor::Gfx1100).then_some(argument.offset)
    }

    pub(crate) fn check_argument_kinds(&self) -> Result<()> {
        let refused = self.metadata.arguments.iter().find_map(|argument| match &argument.kind {
            ArgumentKind::Unknown(kind) => Some(format!("an argument of the kind {kind:?}")),
            ArgumentKind::LdsPointer => Some("OpenCL's local pointers".into()),
            ArgumentKind::PrintfBuffer => Some("a buffer for printf: rebuild with -mprintf-kind=hostcall".into()),
            _ => None,
        });
        refused.map_or(Ok(()), |what| Err(Error::Unsupported(format!("the kernel {:?} takes {what}", self.code.name))))
    }
}

impl Dispatch {
    /// The packet follows the arguments, in the IR's space of parameters.
    pub(crate) fn packet_offset(kernel: &Kernel) -> u32 {
        kernel.metadata.argument_bytes.next_multiple_of(PACKET_BYTES)
    }

    pub(crate) fn segment_bytes(kernel: &Kernel) -> u32 {
        Self::packet_offset(kernel) + PACKET_BYTES
    }

    /// The work-items along each axis, if the packet can hold those counts.
    pub fn work_items(&self) -> Option<[u32; 3]> {
        let [x, y, z] = [0, 1, 2].map(|axis| self.grid[axis].checked_mul(self.work_group[axis]));
        Some([x?, y?, z?])
    }

    /// The kernel's parameters. `arguments` has the bytes of each explicit one.
    pub fn segment(&self, kernel: &Kernel, arguments: &[&[u8]]) -> Vec<u8> {
        let mut segment = vec![0; Self::packet_offset(kernel) as usize];
        let mut put = |argument: &Argument, bytes: &[u8]| {
            let slot = &mut segment[argument.offset as usize..][..argument.bytes as usize];
            slot.iter_mut().zip(bytes).for_each(|(to, from)| *to = *from);
        };
        kernel.explicit_arguments().zip(arguments).for_each(|(argument, bytes)| put(argument, bytes));
        for argument in kernel.metadata.arguments.iter().filter(|argument| argument.kind.is_hidden()) {
            put(argument, &self.hidden(&argument.kind).to_le_bytes());
        }
        let [x, y, z] = self.work_group.map(|size| size as u16);
        segment.extend([PACKET_HEADER, 3, x, y, z, 0].into_iter().flat_map(u16::to_le_bytes));
        let memory =
            [kernel.descriptor.scratch_bytes, kernel.descriptor.lds_bytes.saturating_add(self.dynamic_lds_bytes)];
        segment.extend(self.work_items().unwrap_or_default().into_iter().chain(memory).flat_map(u32::to_le_bytes));
        let addresses = [self.base + kernel.descriptor_address, u64::from(window::PARAM) << 32, 0, 0];
        segment.extend(addresses.into_iter().flat_map(u64::to_le_bytes));
        segment
    }

    fn hidden(&self, kind: &ArgumentKind) -> u64 {
        match *kind {
            ArgumentKind::BlockCount(axis) => self.grid[axis as usize].into(),
            ArgumentKind::GroupSize(axis) => self.work_group[axis as usize].into(),
            ArgumentKind::GridDimensions => 3,
            ArgumentKind::HostcallBuffer => self.hostcall_buffer,
            // 1 stands for a single grid. Any greater value would be the address of a launch on several devices.
            ArgumentKind::GridSync => self.cooperative.into(),
            ArgumentKind::Heap => self.heap,
            ArgumentKind::DynamicLdsBytes => self.dynamic_lds_bytes.into(),
            ArgumentKind::PrivateBase => window::LOCAL.into(),
            ArgumentKind::SharedBase => window::SHARED.into(),
            _ => 0,
        }
    }
}
