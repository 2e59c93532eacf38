//! The MessagePack note that describes kernels to a runtime.

use serde::Deserialize;
use softwarp_ir::Axis;

use crate::error::{Result, malformed};
use crate::limits;

#[derive(Deserialize)]
pub(super) struct Metadata {
    #[serde(rename = "amdhsa.target")]
    target: String,
    #[serde(rename = "amdhsa.kernels", default)]
    pub kernels: Vec<KernelMetadata>,
    #[serde(rename = "amdhsa.printf", default)]
    printf: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct KernelMetadata {
    #[serde(rename = ".name")]
    pub(super) name: String,
    #[serde(rename = ".symbol")]
    pub(super) symbol: String,
    #[serde(rename = ".wavefront_size")]
    pub(super) wave_lanes: u32,
    /// The explicit ones in order, then the hidden ones.
    #[serde(rename = ".args", default)]
    pub arguments: Vec<Argument>,
    #[serde(rename = ".kernarg_segment_size")]
    pub argument_bytes: u32,
    #[serde(rename = ".kernarg_segment_align")]
    pub argument_alignment: u32,
    #[serde(rename = ".vgpr_count")]
    pub vgprs: u32,
    /// With those that VCC, flat scratch and XNACK take.
    #[serde(rename = ".sgpr_count")]
    pub sgprs: u32,
    #[serde(rename = ".vgpr_spill_count", default)]
    pub spilled_vgprs: u32,
    #[serde(rename = ".sgpr_spill_count", default)]
    pub spilled_sgprs: u32,
    #[serde(rename = ".max_flat_workgroup_size")]
    pub max_work_group: u32,
    #[serde(rename = ".reqd_workgroup_size")]
    pub required_work_group: Option<[u32; 3]>,
    /// `init` or `fini` if a loader is to run it, else `normal` or absent.
    #[serde(rename = ".kind")]
    pub kind: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Argument {
    #[serde(rename = ".offset")]
    pub offset: u32,
    #[serde(rename = ".size")]
    pub bytes: u32,
    #[serde(rename = ".value_kind")]
    pub kind: ArgumentKind,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(from = "String")]
pub enum ArgumentKind {
    Value,
    GlobalPointer,
    /// OpenCL's `local` pointer.
    LdsPointer,
    /// The rest are hidden: the runtime fills them in.
    Padding,
    BlockCount(Axis),
    GroupSize(Axis),
    /// The size of a last, partial work-group.
    Remainder(Axis),
    GlobalOffset(Axis),
    GridDimensions,
    PrintfBuffer,
    HostcallBuffer,
    Heap,
    DefaultQueue,
    CompletionAction,
    GridSync,
    DynamicLdsBytes,
    PrivateBase,
    SharedBase,
    Queue,
    /// Hidden or not. It should fail the launch of this kernel alone.
    Unknown(String),
}

impl From<String> for ArgumentKind {
    fn from(name: String) -> Self {
        let axes = [("_x", Axis::X), ("_y", Axis::Y), ("_z", Axis::Z)];
        let with_axis = axes.iter().find_map(|&(suffix, axis)| Some((name.strip_suffix(suffix)?, Some(axis))));
        match with_axis.unwrap_or((&name, None)) {
            ("by_value", None) => Self::Value,
            ("global_buffer", None) => Self::GlobalPointer,
            ("dynamic_shared_pointer", None) => Self::LdsPointer,
            ("hidden_none", None) => Self::Padding,
            ("hidden_block_count", Some(axis)) => Self::BlockCount(axis),
            ("hidden_group_size", Some(axis)) => Self::GroupSize(axis),
            ("hidden_remainder", Some(axis)) => Self::Remainder(axis),
            ("hidden_global_offset", Some(axis)) => Self::GlobalOffset(axis),
            ("hidden_grid_dims", None) => Self::GridDimensions,
            ("hidden_printf_buffer", None) => Self::PrintfBuffer,
            ("hidden_hostcall_buffer", None) => Self::HostcallBuffer,
            ("hidden_heap_v1", None) => Self::Heap,
            ("hidden_default_queue", None) => Self::DefaultQueue,
            ("hidden_completion_action", None) => Self::CompletionAction,
            ("hidden_multigrid_sync_arg", None) => Self::GridSync,
            ("hidden_dynamic_lds_size", None) => Self::DynamicLdsBytes,
            ("hidden_private_base", None) => Self::PrivateBase,
            ("hidden_shared_base", None) => Self::SharedBase,
            ("hidden_queue_ptr", None) => Self::Queue,
            _ => Self::Unknown(name),
        }
    }
}

impl ArgumentKind {
    pub fn is_hidden(&self) -> bool {
        match self {
            Self::Value | Self::GlobalPointer | Self::LdsPointer => false,
            Self::Unknown(name) => name.starts_with("hidden_"),
            _ => true,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PrintfFormat {
    /// What a record in the buffer starts with. HIP's is always zero.
    pub id: u64,
    pub argument_bytes: Vec<u32>,
    /// As the compiler wrote it: OpenCL's have C's escapes, and HIP's start with their hash and a comma.
    pub format: String,
}

pub(super) fn parse(note: &[u8]) -> Result<Metadata> {
    let mut reader = rmp_serde::Deserializer::from_read_ref(note);
    reader.set_max_depth(limits::NESTING);
    Metadata::deserialize(&mut reader).map_err(|error| malformed(format!("in its metadata: {error}")))
}

impl Metadata {
    pub fn target_id(&self) -> Result<&str> {
        // Its architecture and its environment differ between releases of LLVM.
        let id = self.target.split_once("-amd-amdhsa-").and_then(|(_, rest)| Some(rest.split_once('-')?.1));
        id.ok_or_else(|| malformed(format!("{:?} is no AMD target", self.target)))
    }

    pub fn printf_formats(&self) -> Result<Vec<PrintfFormat>> {
        let parse = |text| printf_format(text).ok_or_else(|| malformed(format!("{text:?} is no printf format")));
        self.printf.iter().map(String::as_str).map(parse).collect()
    }
}

/// `ID:COUNT:SIZE:...:SIZE:FORMAT`.
fn printf_format(mut rest: &str) -> Option<PrintfFormat> {
    let mut number = || {
        let digits;
        (digits, rest) = rest.split_once(':')?;
        digits.parse::<u64>().ok()
    };
    let (id, count) = (number()?, number()?);
    let argument_bytes = (0..count).map(|_| number()?.try_into().ok()).collect::<Option<_>>()?;
    Some(PrintfFormat { id, argument_bytes, format: rest.into() })
}

impl KernelMetadata {
    pub(super) fn check_arguments(&self) -> std::result::Result<(), &'static str> {
        if self.argument_bytes.max(self.argument_alignment) > limits::ARGUMENT_BYTES {
            return Err("has arguments past the limit on their size");
        }
        if !self.argument_alignment.is_power_of_two() {
            return Err("aligns its arguments to no power of two");
        }
        let fits = |argument: &Argument| argument.offset.saturating_add(argument.bytes) <= self.argument_bytes;
        if self.arguments.iter().all(fits) { Ok(()) } else { Err("has an argument outside their segment") }
    }
}
