//! Modules of PTX.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use softwarp_ir::Divergence;
use softwarp_memory::{self as memory, Owner, Storage};
use softwarp_ptx::{self as ptx, ErrorKind, Placement, fatbin, image};

use super::tensor_cores::set_summations;
use super::{FrontEnd, Instances, Lowered, Module, Variables};
use crate::device::kernel::registers::Counts;
use crate::device::{Device, DeviceError, MemoryKind, Result};

struct Ptx {
    code: ptx::Module,
    placement: Placement,
    registers: Counts,
}

/// The size of the fatbin that starts with this header.
pub fn fatbin_length(header: &[u8; 16]) -> Result<usize> {
    fatbin::length(header).map_err(fatbin_error)
}

fn fatbin_error(error: fatbin::Error) -> DeviceError {
    match error {
        fatbin::Error::Malformed { .. } => DeviceError::Malformed(error.to_string()),
        fatbin::Error::NoPtx { .. } => DeviceError::NoPtx(format!(
            "{error}\n  build it again with `softwarp nvcc`, or with `-arch=sm_90` and no `-code`"
        )),
        fatbin::Error::BareCubin => {
            DeviceError::NoPtx(format!("{error}\n  build it again with `-lineinfo`, which keeps the PTX in a cubin"))
        }
        fatbin::Error::OtherTarget { ref available, .. } => {
            let presets = softwarp_arch::Gpu::nvidia_architectures();
            let fitting = presets.iter().find(|(gpu, _)| available.iter().any(|target| target.runs_on(*gpu)));
            let choice =
                fitting.map_or("no preset can run it, so".to_owned(), |(_, name)| format!("use `--gpu {name}`, or"));
            DeviceError::NoPtx(format!("{error}\n  {choice} build it with `softwarp nvcc -arch=native`"))
        }
    }
}

fn ptx_error(error: ptx::Error) -> DeviceError {
    match error.kind {
        ErrorKind::Malformed => DeviceError::Malformed(error.to_string()),
        ErrorKind::Unsupported => DeviceError::Unsupported(error.to_string()),
    }
}

impl Device {
    /// Loads the PTX in a fatbin that best fits the GPU.
    pub fn load_fatbin(&self, image: &[u8]) -> Result<Module> {
        fatbin_length(image.first_chunk().unwrap_or(&[0; 16]))?;
        self.load_images(&[image], &Instances::default())
    }

    /// Links PTX, fatbins and cubins into one module.
    pub fn load_images(&self, images: &[&[u8]], instances: &Instances) -> Result<Module> {
        let _call = self.0.scheduler.begin_slow_call();
        let registers = match images {
            [image] => image::register_counts(image, self.description().design().ptx_capability),
            _ => HashMap::new(),
        };
        instances.add(|managed| self.load(&self.link_images(images)?, registers, managed))
    }

    /// The PTX that `load_images` would load.
    pub fn link_images(&self, images: &[&[u8]]) -> Result<String> {
        let mut texts = Vec::new();
        for image in images.iter().filter(|image| images.len() == 1 || !fatbin::is_device_runtime(image)) {
            texts.extend(image::extract_ptx(image, self.description().design().ptx_capability).map_err(fatbin_error)?);
        }
        if texts.len() == 1 { Ok(texts.remove(0)) } else { ptx::link(&texts).map_err(ptx_error) }
    }

    pub fn load_ptx(&self, text: &str) -> Result<Module> {
        self.load(text, HashMap::new(), None)
    }

    /// `shared` has the managed variables of the same code on another device.
    fn load(&self, text: &str, registers: HashMap<String, u32>, shared: Option<Arc<Variables>>) -> Result<Module> {
        /// Each module's functions get addresses of their own.
        static NEXT_CODE_BASE: AtomicU32 = AtomicU32::new(16);

        if let Some(target) = self.description().design().amd_target {
            return Err(DeviceError::NoPtx(format!(
                "the device code is PTX, and the GPU is AMD's {target}: choose another `--gpu`"
            )));
        }
        let _call = self.0.scheduler.begin_slow_call();
        let text = &*ptx::with_device_runtime(text).map_err(ptx_error)?;
        let code = ptx::Module::parse(text).map_err(ptx_error)?;
        let mut variables = Variables::new(self);
        let constant_bytes = u64::from(code.constant_bytes());
        let bank = if constant_bytes == 0 {
            0
        } else {
            variables.allocate(constant_bytes, Storage::Device, Owner::Constants)?
        };
        let mut managed = Variables::new(self);
        let mut known = shared.iter().flat_map(|shared| &shared.allocations).map(|allocation| allocation.address);
        let addresses = code.variables().iter().map(|variable| match variable.constant_offset {
            Some(offset) => Ok(bank + u64::from(offset)),
            None if u64::from(variable.align) > memory::MODULE_ALIGNMENT => Err(DeviceError::Unsupported(format!(
                "`{}` asks for an alignment past {}",
                variable.name,
                memory::MODULE_ALIGNMENT
            ))),
            None if variable.managed => {
                known.next().map_or_else(|| managed.allocate(variable.bytes, Storage::Managed, Owner::Module), Ok)
            }
            None => variables.allocate(variable.bytes, Storage::Device, Owner::Module),
        });
        let placement = Placement {
            addresses: addresses.collect::<Result<_>>()?,
            constant_bank: bank..bank + constant_bytes,
            code_base: NEXT_CODE_BASE.fetch_add(16 * code.function_count(), Ordering::Relaxed),
        };
        let is_new = |(index, _): &(usize, _)| shared.is_none() || !code.variables()[*index].managed;
        for (index, &address) in placement.addresses.iter().enumerate().filter(is_new) {
            let bytes = code.initial_bytes(index, &placement);
            if let Some(allocation) = self.memory().find(address, bytes.len() as u64) {
                allocation.write(address, &bytes);
            }
        }
        variables.managed = shared.or(Some(Arc::new(managed)));
        let ptxas_socket = self.0.selection.as_ref().and_then(|selection| selection.profiling.ptxas_socket.as_deref());
        let registers = Counts::new(registers, ptxas_socket, text, &code);
        Ok(Module::new(self, Ptx { code, placement, registers }, variables))
    }
}

impl FrontEnd for Ptx {
    fn kernel(&self, device: &Device, name: &str) -> Option<Result<Lowered>> {
        let Self { code, placement, registers } = self;
        let lower = || {
            let (mut kernel, dwarf) =
                code.lower_with(name, placement, device.0.debugger.is_some()).map_err(ptx_error)?;
            if !device.description().design().has_independent_threads {
                kernel.divergence = Divergence::Lockstep;
            }
            set_summations(&mut kernel, &device.description().tensor_cores);
            // Asking `ptxas` takes a while, and only a timed launch needs the answer.
            let selection = device.0.selection.as_ref();
            let known = registers.of(name, |kernel| selection.is_some_and(|chosen| chosen.matches(kernel)));
            Ok(Lowered { kernel, target: code.target(), registers: known, amd: None, dwarf })
        };
        code.has_kernel(name).then(lower)
    }

    fn kernel_names(&self) -> Vec<String> {
        self.code.kernel_names().map(str::to_owned).collect()
    }

    fn has_kernel(&self, name: &str) -> bool {
        self.code.has_kernel(name)
    }

    fn kernel_at(&self, address: u64) -> Option<&str> {
        self.code.kernel_at(address, &self.placement)
    }

    fn variable(&self, name: &str) -> Option<(u64, u64, MemoryKind)> {
        let index = self.code.variable_index(name)?;
        let (variable, address) = (&self.code.variables()[index], self.placement.addresses[index]);
        let kind = if variable.managed { MemoryKind::ManagedVariable } else { MemoryKind::Variable };
        Some((address, variable.bytes, kind))
    }
}
