//! Kernels, and what their launches need.

pub mod launch;
pub mod registers;

use std::collections::HashSet;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

use ::softwarp_ir as ir;
use parking_lot::Mutex;
use softwarp_arch::{Demand, Gpu};
use softwarp_check::CheckedKernel;
use softwarp_exec::{CompilePolicy, GpuLimits, Grid, Program, VectorUnit};
use softwarp_report::{NameForm, RegisterSource};
use softwarp_timing::TimedKernel;

use crate::device::job::repeats::Repeats;
use crate::device::job::untimed::Twins;
use crate::device::job::{Job, Mode, diagnose};
use crate::device::kernel::registers::RegisterCount;
use crate::device::module::{AmdKernel, Lowered, Variables};
use crate::device::nested::Children;
use crate::device::{Device, DeviceError, Launch, Module, Queue, Result};

#[derive(Clone)]
pub struct Kernel {
    pub(crate) device: Device,
    /// It has the kernels that this one can launch.
    pub(crate) module: Module,
    pub(crate) compiled: Arc<Compiled>,
    pub(crate) preferred_carveout: Option<u32>,
    pub(crate) fixed: Option<(Arc<dyn softwarp_exec::FixedStages>, softwarp_timing::FixedWork)>,
}

pub(crate) struct Compiled {
    pub program: Arc<Program>,
    /// Each is made at the first launch that needs it.
    timed: OnceLock<Arc<TimedKernel>>,
    checked: OnceLock<Arc<CheckedKernel>>,
    /// Present under the debugger, whose program then runs, and is the one that is checked.
    debugged: Option<Arc<softwarp_debug::DebuggedKernel>>,
    pub display_name: Arc<str>,
    target: u32,
    calls_runtime: bool,
    /// What the compiler gave a thread, if that is known.
    registers: Option<RegisterCount>,
    pub amd: Option<AmdKernel>,
    max_dynamic_shared_bytes: AtomicU32,
    pub twins: Twins,
    pub repeats: Repeats,
    /// The sites whose bad accesses have been reported, so that later launches do not repeat them.
    pub reported: Mutex<HashSet<diagnose::Site>>,
    _variables: Arc<Variables>,
}

/// What the timing model needs of a launch besides its grid.
#[derive(Clone)]
pub(crate) struct Timing {
    pub kernel: Arc<TimedKernel>,
    pub demand: Demand,
    pub registers_from: RegisterSource,
    pub fixed: Option<softwarp_timing::FixedWork>,
}

/// The resources that a kernel uses, and its limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelAttributes {
    /// Static shared memory.
    pub shared_bytes: u32,
    pub constant_bytes: u32,
    pub local_bytes: u32,
    /// From machine code for this GPU, if the module has that. Otherwise an estimate.
    pub registers: u32,
    pub max_threads_per_block: u32,
    pub max_dynamic_shared_bytes: u32,
    /// The architecture that the PTX names: 90 for `sm_90`. For AMD code, ten times its major version plus its minor one.
    pub target: u32,
}

impl Compiled {
    pub fn new(
        Lowered { kernel, target, registers, amd, dwarf }: Lowered,
        variables: Arc<Variables>,
        device: &Device,
    ) -> Result<Self> {
        let gpu = device.description();
        let display_name = NameForm::Reported.of(&kernel.functions[0].name).into();
        let max_dynamic_shared_bytes =
            AtomicU32::new(gpu.block.max_shared_bytes.saturating_sub(kernel.declared_shared_bytes()));
        let is_call = |inst: &ir::Inst| matches!(inst.op, ir::Op::Service(ir::Service::Runtime(_)));
        let calls_runtime = kernel.functions.iter().flat_map(ir::Function::insts).any(is_call);
        let unit = VectorUnit::from_environment().map_err(DeviceError::Unsupported)?;
        let policy = CompilePolicy::from_environment().map_err(DeviceError::Unsupported)?;
        let program = Arc::new(
            match device.0.scheduler.checking.as_ref().map(|checking| checking.checker.options.seed) {
                None => Program::compile(kernel, unit),
                Some(None) => Program::compile_observed(kernel, unit),
                Some(Some(_)) => Program::compile_observed(kernel, unit).with_single_warps(),
            }
            .with_policy(policy),
        );
        let is_checked = device.0.scheduler.checking.is_some();
        let debugger = device.0.debugger.as_ref().filter(|link| is_checked || link.is_open());
        let debugged = debugger.map(|_| Arc::new(softwarp_debug::DebuggedKernel::new(&program, &dwarf, is_checked)));
        Ok(Self {
            program,
            timed: OnceLock::new(),
            checked: OnceLock::new(),
            debugged,
            display_name,
            target,
            calls_runtime,
            registers,
            amd,
            max_dynamic_shared_bytes,
            twins: Twins::default(),
            repeats: Repeats::default(),
            reported: Mutex::default(),
            _variables: variables,
        })
    }

    pub fn symbol(&self) -> &str {
        &self.program.kernel().functions[0].name
    }

    fn checked(&self) -> &Arc<CheckedKernel> {
        self.checked.get_or_init(|| {
            let symbols = self.amd.as_ref().map(|amd| amd.variables.clone()).unwrap_or_default();
            Arc::new(CheckedKernel::new(
                self.display_name.clone(),
                self.debugged.as_ref().map_or(&self.program, |debugged| &debugged.program).clone(),
                |symbol| NameForm::Reported.of(symbol),
                symbols,
            ))
        })
    }

    /// What each thread has in a block of `threads`. `None` where there is only an estimate.
    pub fn registers(&self, gpu: &Gpu, threads: u32) -> Option<(u32, RegisterSource)> {
        self.registers.map(|registers| registers.in_block(gpu, threads))
    }
}

impl Kernel {
    pub fn device(&self) -> &Device {
        &self.device
    }

    pub fn code(&self) -> &ir::Kernel {
        self.compiled.program.kernel()
    }

    pub fn parameter_sizes(&self) -> Vec<usize> {
        self.parameters().iter().map(|param| param.bytes as usize).collect()
    }

    pub fn parameter_offsets(&self) -> Vec<usize> {
        self.parameters().iter().map(|param| param.offset as usize).collect()
    }

    fn parameters(&self) -> &[ir::Param] {
        self.compiled.amd.as_ref().map_or(&self.code().params, |amd| &amd.parameters)
    }

    /// What a block of a launch needs. An estimate of its registers is left out.
    pub fn demand(&self, launch: Launch) -> Demand {
        let threads = launch.block.into_iter().fold(1, u32::saturating_mul);
        Demand {
            threads,
            registers_per_thread: self
                .compiled
                .registers(self.device.description(), threads)
                .map_or(0, |(count, _)| count),
            shared_bytes: self.code().declared_shared_bytes().saturating_add(launch.shared_bytes),
            preferred_carveout: self.preferred_carveout,
            barriers: self.compiled.program.barriers(),
            ..self.compiled.amd.as_ref().map(AmdKernel::demand).unwrap_or_default()
        }
    }

    fn threads_by_registers(&self, registers_per_thread: u32) -> u32 {
        let (gpu, own) = (self.device.description(), self.compiled.amd.as_ref().map(AmdKernel::demand));
        let demand = Demand { registers_per_thread, ..own.unwrap_or_default() };
        gpu.warps_for_registers(demand).map_or(u32::MAX, |warps| warps.saturating_mul(gpu.wave_size(demand)))
    }

    /// The most threads in a block, whatever their registers.
    pub(crate) fn thread_bound(&self) -> u32 {
        let bounds = self.code().bounds;
        let required = bounds.required_block.map(|block| block.into_iter().fold(1, u32::saturating_mul));
        bounds.max_threads.or(required).unwrap_or(u32::MAX).min(self.device.description().block.max_threads)
    }

    /// An estimate never decides whether a launch fits, so it is capped to one that lets it. The timing
    /// model has the same figure as the program, which may count on its blocks all being resident.
    fn estimate_registers(&self) -> u32 {
        let selection = self.device.0.selection.as_ref();
        let estimate = match selection.filter(|selection| selection.matches(self.compiled.symbol())) {
            Some(_) => self.timed().registers(),
            None => self.compiled.program.live_words().max(8),
        };
        let fits = |count: &u32| self.threads_by_registers(*count) >= self.thread_bound();
        (0..=estimate.min(self.code().bounds.max_registers.unwrap_or(u32::MAX))).rev().find(fits).unwrap_or(0)
    }

    pub fn attributes(&self) -> KernelAttributes {
        let (code, max_threads) = (self.code(), self.thread_bound());
        let registers = self.compiled.registers.map_or_else(|| self.estimate_registers(), |known| known.count);
        KernelAttributes {
            shared_bytes: code.declared_shared_bytes(),
            constant_bytes: (code.constant_bank.end - code.constant_bank.start) as u32,
            local_bytes: code.local_bytes,
            registers,
            max_threads_per_block: max_threads.min(self.threads_by_registers(registers)),
            max_dynamic_shared_bytes: self.compiled.max_dynamic_shared_bytes.load(Ordering::Relaxed),
            target: self.compiled.target,
        }
    }

    pub fn most_dynamic_shared_bytes(&self) -> u32 {
        self.device.description().block.max_shared_bytes_opt_in.saturating_sub(self.code().declared_shared_bytes())
    }

    /// Opts in to more dynamic shared memory than a block gets by default.
    pub fn set_max_dynamic_shared_bytes(&self, bytes: u32) -> Result<()> {
        let most = self.most_dynamic_shared_bytes();
        if bytes > most {
            return Err(DeviceError::InvalidValue(format!(
                "the kernel can have {most} bytes of dynamic shared memory"
            )));
        }
        self.compiled.max_dynamic_shared_bytes.store(bytes, Ordering::Relaxed);
        Ok(())
    }

    /// The same kernel, whose launches prefer this share of an SM's shared memory, in per cent.
    pub fn with_preferred_carveout(self, preferred_carveout: Option<u32>) -> Self {
        Self { preferred_carveout, ..self }
    }

    /// Why a wave would stop, if it came to some part of the code.
    pub fn refusal(&self) -> Option<String> {
        self.compiled.amd.as_ref()?.first_refusal()
    }

    pub(crate) fn job(&self, stream: &Queue, launch: Launch, arguments: &[&[u8]]) -> Result<Job> {
        let device = stream.device();
        device.owns(&self.device, "kernel")?;
        let launch = self.in_blocks(launch);
        let shape = self.validate(launch)?;
        let (gpu, demand) = (device.description(), self.demand(launch));
        let blocks_per_sm = gpu.occupancy(demand).blocks_per_sm;
        if blocks_per_sm == 0 {
            return Err(DeviceError::TooManyResources("an SM cannot hold one block of this launch".to_owned()));
        }
        let params = self.pack(launch, arguments)?;
        let ordinal = device.ordinal();
        let selection = device.0.selection.clone().filter(|selection| selection.takes(self.compiled.symbol(), ordinal));
        let timing = selection.as_ref().map(|_| self.timing(demand));
        // The checker knows only one program of a kernel.
        let link = device.0.debugger.as_ref().filter(|link| stream.checked().is_some() || link.is_open());
        let debugged = link.zip(self.compiled.debugged.as_ref());
        let program = timing.as_ref().map(|timing| timing.kernel.program()).or(debugged.map(|(_, code)| &code.program));
        let program = program.unwrap_or(&self.compiled.program).clone();
        let limits =
            GpuLimits { sms: gpu.sm.count, warps_per_sm: gpu.sm.max_warps, blocks_per_sm, clock_mhz: gpu.sm.clock_mhz };
        let mut grid = Grid::new(program, device.0.environment.clone(), limits, shape, params);
        grid.set_fixed_stages(self.fixed.as_ref().map(|(stages, _)| stages.clone()));
        let checked = stream
            .checked()
            .map(|(checker, id)| checker.watch(self.compiled.checked(), &mut grid, id, device.0.keeps_going));
        let is_untimed = device.0.selection.is_some() && timing.is_none();
        if is_untimed {
            grid.keep_census();
        }
        if device.0.keeps_going {
            grid.keep_going();
        }
        let children = self.compiled.calls_runtime.then(|| Arc::new(Children::new(self.module.clone())));
        children.iter().for_each(|children| grid.set_runtime(children.clone()));
        let (grid, name) = (Arc::new(grid), &self.compiled.display_name);
        let debugged = debugged.map(|(link, code)| {
            softwarp_debug::DebuggedLaunch::new(
                grid.clone(),
                code.clone(),
                name.clone(),
                self.parameters().to_vec(),
                link.clone(),
            )
        });
        let mode = timing
            .map(Mode::Timed)
            .or(is_untimed.then(|| Mode::Untimed(OnceLock::new())))
            .or(debugged.map(|launch| Mode::Debugged(Box::new(launch.into()), checked.clone())))
            .or(checked.map(Mode::Checked));
        Ok(Job::new((grid, children), (mode.unwrap_or(Mode::Plain), selection), self, stream.id(), launch.may_overlap))
    }

    fn timed(&self) -> &Arc<TimedKernel> {
        let Compiled { timed, program, registers, .. } = &*self.compiled;
        timed.get_or_init(|| {
            let _call = self.device.0.scheduler.begin_slow_call();
            Arc::new(TimedKernel::compile(program, self.device.description(), registers.map(|known| known.count)))
        })
    }

    fn timing(&self, demand: Demand) -> Timing {
        let known = self.compiled.registers(self.device.description(), demand.threads);
        let (registers_per_thread, registers_from) =
            known.unwrap_or_else(|| (self.estimate_registers(), RegisterSource::Estimate));
        Timing {
            kernel: self.timed().clone(),
            demand: Demand { registers_per_thread, ..demand },
            registers_from,
            fixed: self.fixed.as_ref().map(|(_, work)| *work),
        }
    }

    fn pack(&self, launch: Launch, arguments: &[&[u8]]) -> Result<Vec<u8>> {
        let params = self.parameters();
        if !arguments.iter().map(|argument| argument.len()).eq(params.iter().map(|param| param.bytes as usize)) {
            return Err(DeviceError::InvalidValue(format!(
                "the kernel takes arguments of {:?} bytes",
                self.parameter_sizes()
            )));
        }
        if let Some(amd) = &self.compiled.amd {
            return amd.segment(&self.device, launch, arguments);
        }
        let mut packed = Vec::new();
        for (param, argument) in params.iter().zip(arguments) {
            packed.resize(param.offset as usize, 0);
            packed.extend_from_slice(argument);
        }
        Ok(packed)
    }
}
