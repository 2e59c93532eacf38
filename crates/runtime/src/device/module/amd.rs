//! Modules of AMD machine code.

use softwarp_amdgpu::code_object::{self, ArgumentKind, WorkGroupMode};
use softwarp_amdgpu::{self as amdgpu, CodeObject, Dispatch, Processor, Target, bundle};
use softwarp_arch::Demand;
use softwarp_ir::{Origin, Param};
use softwarp_memory::{self as memory, Owner, Storage};
use softwarp_report::RegisterSource;

use super::{FrontEnd, Lowered, Module, Variables};
use crate::device::kernel::launch::Launch;
use crate::device::kernel::registers::RegisterCount;
use crate::device::{Device, DeviceError, MemoryKind, Result};

self_cell::self_cell!(
    struct Parsed {
        owner: Vec<u8>,
        #[covariant]
        dependent: CodeObject,
    }
);

struct Amd {
    parsed: Parsed,
    base: u64,
}

/// What a launch needs besides the kernel's IR.
pub(crate) struct AmdKernel {
    kernel: code_object::Kernel,
    base: u64,
    /// Those that the program gives.
    pub parameters: Vec<Param>,
    /// Those of its code object, under `check`.
    pub variables: Vec<softwarp_check::Symbol>,
    refusals: Vec<(Origin, amdgpu::Error)>,
}

fn amdgpu_error(error: amdgpu::Error) -> DeviceError {
    match error {
        amdgpu::Error::WrongTarget { .. } => DeviceError::NoPtx(error.to_string()),
        amdgpu::Error::MalformedBundle { .. } | amdgpu::Error::Malformed(_) => {
            DeviceError::Malformed(error.to_string())
        }
        amdgpu::Error::Unsupported(_) => DeviceError::Unsupported(error.to_string()),
    }
}

impl Device {
    /// Loads what `hipcc` has built for this GPU, from an offload bundle or a code object.
    pub fn load_code_object(&self, image: &[u8]) -> Result<Module> {
        let _call = self.0.scheduler.begin_slow_call();
        let code = bundle::extract(image, self.amd_target()?).map_err(amdgpu_error)?.into_owned();
        let parsed = Parsed::try_new(code, |code| CodeObject::parse(code)).map_err(amdgpu_error)?;
        let CodeObject { image, kernels, .. } = parsed.borrow_dependent();
        if kernels.iter().any(|kernel| kernel.metadata.kind.as_ref().is_some_and(|kind| kind != "normal")) {
            return Err(DeviceError::Unsupported("the device code has constructors or destructors".to_owned()));
        }
        let mut variables = Variables::new(self);
        let padding = image.alignment.saturating_sub(memory::MODULE_ALIGNMENT);
        let start = variables.allocate(image.bytes + padding, Storage::Device, Owner::Module)?;
        let base = start.next_multiple_of(image.alignment);
        image.load(base, |offset, bytes| variables.allocations[0].write(base + offset, bytes));
        Ok(Module::new(self, Amd { parsed, base }, variables))
    }

    fn amd_target(&self) -> Result<Target> {
        let gpu = self.description();
        let Some(id) = gpu.design().amd_target else {
            return Err(DeviceError::NoPtx(format!(
                "the device code is for AMD GPUs, and `{}` cannot run it: choose another `--gpu`",
                gpu.name
            )));
        };
        Target::parse(id).ok_or_else(|| {
            let known = Processor::ALL.map(Processor::name).join(", ");
            DeviceError::Unsupported(format!("the GPU's target is {id}, and softwarp supports {known}"))
        })
    }
}

impl FrontEnd for Amd {
    fn kernel(&self, device: &Device, name: &str) -> Option<Result<Lowered>> {
        let object = self.parsed.borrow_dependent();
        let kernel = object.kernel(name)?;
        let parameters =
            kernel.explicit_arguments().map(|argument| Param { offset: argument.offset, bytes: argument.bytes });
        let (major, minor) = device.description().compute_capability;
        Some(object.lower(kernel, self.base).map_err(amdgpu_error).map(|lowered| {
            Lowered {
                kernel: lowered.kernel,
                dwarf: Vec::new(),
                target: 10 * major + minor,
                registers: Some(RegisterCount { count: kernel.metadata.vgprs, source: RegisterSource::CodeObject }),
                amd: Some(AmdKernel {
                    kernel: kernel.clone(),
                    base: self.base,
                    parameters: parameters.collect(),
                    variables: object
                        .variables
                        .iter()
                        .filter(|_| device.0.scheduler.checking.is_some())
                        .map(|it| (it.name.as_str().into(), self.base + it.address..self.base + it.address + it.bytes))
                        .collect(),
                    refusals: lowered.refusals,
                }),
            }
        }))
    }

    fn kernel_names(&self) -> Vec<String> {
        self.parsed.borrow_dependent().kernels.iter().map(|kernel| kernel.code.name.clone()).collect()
    }

    fn has_kernel(&self, name: &str) -> bool {
        self.parsed.borrow_dependent().kernel(name).is_some()
    }

    fn variable(&self, name: &str) -> Option<(u64, u64, MemoryKind)> {
        let variable = self.parsed.borrow_dependent().variable(name)?;
        Some((self.base + variable.address, variable.bytes, MemoryKind::Variable))
    }
}

impl AmdKernel {
    /// The fields that only AMD code has.
    pub fn demand(&self) -> Demand {
        let code_object::Kernel { descriptor, metadata, .. } = &self.kernel;
        Demand {
            scalar_registers: metadata.sgprs,
            wave_size: Some(descriptor.wave.lanes()),
            compute_unit_mode: descriptor.work_group_mode == WorkGroupMode::ComputeUnit,
            ..Demand::default()
        }
    }

    /// Why the function that a wave has stopped in could not be lowered, if that is the reason.
    pub fn refusal_at(&self, origin: Origin) -> Option<String> {
        self.refusals.iter().find(|(at, _)| *at == origin).map(|(_, error)| error.to_string())
    }

    pub fn first_refusal(&self) -> Option<String> {
        self.refusals.first().map(|(_, error)| error.to_string())
    }

    /// The kernel's parameters for a launch.
    pub fn segment(&self, device: &Device, launch: Launch, arguments: &[&[u8]]) -> Result<Vec<u8>> {
        let Launch { grid, block: work_group, shared_bytes: dynamic_lds_bytes, cooperative, .. } = launch;
        let (sm, host_calls, memory) = (&device.description().sm, &device.0.environment.host_calls, device.memory());
        let provide = |kind, address: &dyn Fn() -> Option<u64>| {
            if self.kernel.takes(&kind) { address().ok_or(DeviceError::OutOfMemory) } else { Ok(0) }
        };
        let waves = u64::from(sm.count) * u64::from(sm.max_warps);
        let hostcall_buffer = provide(ArgumentKind::HostcallBuffer, &|| host_calls.buffer(memory, waves))?;
        let heap = provide(ArgumentKind::Heap, &|| host_calls.heap(memory))?;
        let dispatch =
            Dispatch { grid, work_group, dynamic_lds_bytes, cooperative, base: self.base, hostcall_buffer, heap };
        if dispatch.work_items().is_none() {
            return Err(DeviceError::InvalidLaunch(format!(
                "a grid of {grid:?} has over {} work-items along an axis",
                u32::MAX
            )));
        }
        Ok(dispatch.segment(&self.kernel, arguments))
    }
}
