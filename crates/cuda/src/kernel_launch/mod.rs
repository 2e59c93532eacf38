//! A kernel with its shape, its arguments and the attributes of its launch.

pub mod attribute;

use std::collections::BTreeMap;
use std::sync::Arc;

use softwarp_runtime::device::Launch;
use softwarp_runtime::process::{flush_output, lock};

use self::attribute::{ALLOW_NON_PORTABLE, REQUIRE_PORTABLE};
use crate::abi::{Address, AttributeValue, Dim3, In};
use crate::context::Context;
use crate::handles::Handle;
use crate::modules::Function;
use crate::status::{Result, Status, ensure};

const PORTABLE_CLUSTER_BLOCKS: u32 = 8;
/// The keys of the list in which the driver takes packed arguments.
const END: usize = 0;
const BUFFER_POINTER: usize = 1;
const BUFFER_SIZE: usize = 2;

pub type Arguments = In<In<u8>>;

/// The ways in which a program passes a kernel's arguments.
#[derive(Clone, Copy)]
pub enum Passed<'a> {
    Pointers(Arguments),
    /// Each at the offset that the kernel has for it.
    Packed(&'a [u8]),
    /// The pointers, or else the driver's list that leads to packed ones.
    Either(Arguments, In<usize>),
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Configuration {
    pub grid: Dim3,
    pub block: Dim3,
    pub shared_bytes: u64,
    pub stream: Handle,
}

/// What the driver's oldest calls set before a launch.
#[derive(Clone, Default)]
pub struct Prepared {
    pub block: [u32; 3],
    pub shared_bytes: u32,
    pub arguments: Vec<u8>,
}

#[derive(Clone)]
pub struct KernelLaunch {
    /// What the program calls the kernel.
    pub handle: Address,
    pub function: Arc<Function>,
    pub configuration: Configuration,
    pub attributes: BTreeMap<u32, AttributeValue>,
    /// The kernel's or the device's.
    carveout: Option<u32>,
    /// The kernel's limit when the launch was made. A graph's node keeps it.
    max_shared_bytes: u32,
    values: Arc<[Vec<u8>]>,
    /// To each value, for a program that asks a graph for them.
    pub pointers: Arc<[Address]>,
}

impl KernelLaunch {
    /// With no arguments yet.
    pub fn new(context: &Context, handle: Address, configuration: Configuration) -> Result<Self> {
        let function = context.function(handle)?;
        ensure(configuration.shared_bytes <= u32::MAX.into())?;
        let (carveout, (attributes, values, pointers)) = (context.preferred_carveout(&function), Default::default());
        let max_shared_bytes = function.kernel.attributes().max_dynamic_shared_bytes;
        Ok(Self { handle, function, configuration, attributes, carveout, max_shared_bytes, values, pointers })
    }

    pub fn with_arguments(self, arguments: Passed) -> Result<Self> {
        let (kernel, sizes) = (&self.function.kernel, self.function.kernel.parameter_sizes());
        let values: Result<Arc<[Vec<u8>]>> = match arguments {
            Passed::Either(pointers, extra) if !extra.is_null() && extra.get()? != END => {
                ensure(pointers.is_null())?;
                let (buffer, bytes) = packed(extra)?;
                // Clients leave the padding of the last argument out.
                let mut buffer = buffer.bytes(bytes)?.to_vec();
                buffer.resize(bytes.next_multiple_of(8), 0);
                return self.with_arguments(Passed::Packed(&buffer));
            }
            Passed::Pointers(list) | Passed::Either(list, _) => {
                sizes.into_iter().enumerate().map(|(index, size)| Ok(list.at(index)?.bytes(size)?.to_vec())).collect()
            }
            Passed::Packed(buffer) => {
                let places = kernel.parameter_offsets().into_iter().zip(sizes);
                places.map(|(at, size)| Ok(buffer.get(at..at + size).ok_or(Status::InvalidValue)?.to_vec())).collect()
            }
        };
        let values = values?;
        Ok(Self { pointers: values.iter().map(|value| value.as_ptr() as Address).collect(), values, ..self })
    }

    pub fn set(&mut self, id: u32, value: AttributeValue) -> Result<()> {
        attribute::check(id, value, self.function.kernel.device().description())?;
        self.attributes.insert(id, value);
        Ok(())
    }

    pub fn get(&self, id: u32) -> AttributeValue {
        let default = || attribute::default(id, self.function.kernel.device().description());
        self.attributes.get(&id).copied().unwrap_or_else(default)
    }

    pub fn word(&self, id: u32) -> u32 {
        self.get(id).0[0]
    }

    pub fn is_cooperative(&self) -> bool {
        self.word(attribute::COOPERATIVE) != 0
    }

    fn size(&self, id: u32) -> Option<[u32; 3]> {
        let [x, y, z, ..] = self.get(id).0;
        Some([x, y, z]).filter(|size| *size != [0; 3])
    }

    /// The size that the launch or the kernel asks for.
    pub fn cluster(&self) -> Option<[u32; 3]> {
        self.size(attribute::CLUSTER_DIMENSION).or_else(|| self.function.required_cluster())
    }

    /// A card may always use the regular size in its place, as we do.
    fn preferred_cluster_fits(&self) -> bool {
        let Some((preferred, regular)) = self.size(attribute::PREFERRED_CLUSTER_DIMENSION).zip(self.cluster()) else {
            return true;
        };
        let divides = |part: [u32; 3], whole: [u32; 3]| (0..3).all(|axis| whole[axis].is_multiple_of(part[axis]));
        preferred[2] == regular[2] && divides(regular, preferred) && divides(preferred, self.configuration.grid.0)
    }

    pub fn max_cluster_blocks(&self) -> u32 {
        let any_size = match self.word(attribute::PORTABLE_CLUSTER_SIZE) {
            REQUIRE_PORTABLE => false,
            ALLOW_NON_PORTABLE => true,
            _ => lock(&self.function.preference).allows_large_clusters,
        };
        self.function.kernel.max_cluster_blocks().min(if any_size { u32::MAX } else { PORTABLE_CLUSTER_BLOCKS })
    }

    pub fn resolved(&self) -> Result<(softwarp_runtime::device::Kernel, Launch)> {
        let (Configuration { grid, block, shared_bytes, .. }, cluster) = (self.configuration, self.cluster());
        if cluster.is_some_and(|size| size.into_iter().fold(1, u32::saturating_mul) > self.max_cluster_blocks()) {
            return Err(Status::InvalidClusterSize);
        }
        if !self.preferred_cluster_fits() {
            return Err(Status::InvalidClusterSize);
        }
        let own = Some(self.word(attribute::PREFERRED_CARVEOUT)).filter(|percent| *percent <= 100);
        let limit = self.function.shared_limit(self.word(attribute::SHARED_MEMORY_MODE));
        let launch = Launch::new(grid.0, block.0)
            .shared_bytes(shared_bytes as u32)
            .max_shared_bytes(limit.unwrap_or(self.max_shared_bytes));
        let kernel = self.function.kernel.clone().with_preferred_carveout(own.or(self.carveout));
        Ok((kernel, cluster.map_or(launch, |size| launch.cluster(size)).cooperative(self.is_cooperative())))
    }

    pub fn check(&self) -> Result<()> {
        let (kernel, launch) = self.resolved()?;
        Ok(kernel.check(launch)?)
    }

    pub fn start(&self, stream: &softwarp_runtime::device::Queue) -> Result<()> {
        let (kernel, launch) = self.resolved()?;
        flush_output(stream.device());
        Ok(stream.launch(&kernel, launch, &self.values.iter().map(Vec::as_slice).collect::<Vec<_>>())?)
    }
}

fn packed(list: In<usize>) -> Result<(In<u8>, usize)> {
    /// Far more than a kernel can take.
    const MAX_BYTES: usize = 1 << 20;
    let (mut buffer, mut bytes) = (In::null(), 0);
    for index in (0..).step_by(2) {
        match list.at(index)? {
            END => break,
            BUFFER_POINTER => buffer = list.cast().at(index + 1)?,
            BUFFER_SIZE => bytes = list.cast::<In<usize>>().at(index + 1)?.get()?,
            _ => return Err(Status::InvalidValue),
        }
    }
    Ok((if bytes == 0 { In::of_ours::<u8>(&[]) } else { buffer }, bytes.min(MAX_BYTES)))
}
