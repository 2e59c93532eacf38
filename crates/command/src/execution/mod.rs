//! Executes a program on the simulated GPU, in any mode: compiles it, starts it, and collects what it reports.

mod bottom_row;
mod claims;
mod collector;
mod dependencies;
pub mod enclosing;
mod gpus;
mod outcome;
pub mod program;
mod progress;
mod recipe;
mod register_service;
mod server;
mod source;
mod spool;
mod supervisor;

use std::path::{Path, PathBuf};
use std::process::Command;

use softwarp_arch::Gpu;
use softwarp_report::channel::{Change, Checking, HUGE_HEAP_VARIABLE, Profiling, SETTINGS_VARIABLE, Settings};

use crate::args::{HostClock, ModeOptions, Program};
use crate::cache::Cache;
use crate::check::Merger;
use crate::clients;
use crate::error::{IoContext, Result};
use crate::outputs::Outputs;
use crate::report_file::ReportFile;
use crate::toolkit::{Compiler, Ptxas, Toolkit};
use collector::Collector;
pub use dependencies::BUILD_FILES_VARIABLE;
pub use outcome::Outcome;
use register_service::RegisterService;
use server::Server;
pub use server::private_folder;
pub use spool::{Spool, SpooledLaunch};
use supervisor::Supervisor;
pub use supervisor::{spawn, spawn_tied};

pub struct Execution<'a> {
    options: &'a ModeOptions,
    /// Changes that do not suit the default GPU may yet suit the program's.
    gpu: Result<Gpu>,
    changes_to_default: Option<Vec<Change>>,
    pub outputs: Outputs,
    json_file: Option<ReportFile>,
    keeps_launches: bool,
    pub keeps_going: bool,
    pub host_clock: HostClock,
    cache: Cache,
    compiler: Option<Compiler>,
    checking: Option<(Checking, Merger)>,
    debug_socket: Option<PathBuf>,
    outer: Option<&'a Settings>,
}

impl<'a> Execution<'a> {
    /// Refuses bad options, before anything is compiled or started.
    pub fn prepare(options: &'a ModeOptions) -> Result<Self> {
        let changes_to_default = options.gpu.changes_to_default();
        let gpu = if changes_to_default.is_some() { options.gpu.describe() } else { Ok(options.gpu.describe()?) };
        let mut outputs = Outputs::default();
        outputs.protect(options.gpu.files())?;
        outputs.protect([Path::new("/dev/stdin")])?;
        let json_file = outputs.add_optional("--json", options.json.as_deref())?;
        let keeps_launches = json_file.is_some();
        Ok(Self {
            options,
            gpu,
            changes_to_default,
            keeps_launches,
            outputs,
            keeps_going: false,
            host_clock: HostClock::Real,
            json_file,
            cache: Cache::open()?,
            compiler: None,
            checking: None,
            debug_socket: None,
            outer: None,
        })
    }

    /// Overrides the GPU that the options give.
    pub fn on(self, gpu: Gpu) -> Self {
        Self { gpu: Ok(gpu), changes_to_default: None, ..self }
    }

    /// Takes the GPU of an enclosing command, and reports to that too.
    pub fn within(self, outer: Option<&'a Settings>) -> Self {
        let Some(Settings { gpu, changes_to_default, keep_going, .. }) = outer.cloned() else { return self };
        Self { gpu: Ok(gpu), changes_to_default, keeps_going: keep_going, outer, ..self }
    }

    /// Gives the outcome a spool, even without `--json`.
    pub fn keep_launches(&mut self) {
        self.keeps_launches = true;
    }

    pub fn check(&mut self, checking: Checking, merger: Merger) {
        self.checking = Some((checking, merger));
    }

    pub fn debug(&mut self, socket: PathBuf) {
        self.debug_socket = Some(socket);
    }

    /// Looks for the toolkit, and compiles the program if it is a source file. All outputs must have been added.
    pub fn command(&mut self, program: &Program) -> Result<Command> {
        if !self.outputs.is_empty() {
            self.outputs.protect(program.named_files())?;
        }
        if self.changes_to_default.is_some() && program.is_hip_source() {
            (self.gpu, self.changes_to_default) = (self.options.gpu.describe_for_hip(), None);
        } else if self.gpu.is_err() && program.has_hip_code() {
            self.gpu = self.options.gpu.describe_for_hip();
        }
        let gpu = self.gpu.clone()?;
        let toolkit = Toolkit::find(&self.cache);
        let (mut command, dependencies) = program::command(&self.cache, &toolkit, &gpu, program)?;
        if !self.outputs.is_empty() {
            self.outputs.protect(&dependencies.read)?;
        }
        dependencies.tell_sweep()?;
        command.env_remove(BUILD_FILES_VARIABLE);
        self.compiler = toolkit.ok().map(|toolkit| toolkit.compiler);
        Ok(command)
    }

    /// Runs `command` on the simulated GPU.
    pub fn execute(self, mut command: Command, profiling: Option<Profiling>) -> Result<Outcome> {
        let gpu = self.gpu.clone()?;
        // Signals are caught first, so that none can leave the socket behind.
        let mut supervisor = Supervisor::new().cannot("catch signals")?;
        let mut server = Server::bind().cannot("make a socket in the temporary folder")?;
        let registers = profiling.as_ref().and_then(|_| self.serve_registers(&gpu, &server)).transpose()?;
        let ptxas_socket = registers.as_ref().map(|service| service.socket.clone());
        let (checking, merger) = self.checking.unzip();
        let settings = Settings {
            socket: server.path(),
            gpu,
            changes_to_default: self.changes_to_default,
            devices: self.options.devices,
            threads: self.options.threads,
            timeout: self.options.timeout,
            memory_limit: self.options.memory_limit,
            keep_going: self.keeps_going,
            launches: self.keeps_launches || profiling.is_some() || checking.is_some(),
            checking,
            debug_socket: self.debug_socket,
            profiling: profiling.map(|profiling| Profiling { ptxas_socket, ..profiling }),
        };
        command.env(SETTINGS_VARIABLE, serde_json::to_string(&settings).cannot("pass the settings on")?);
        if settings.checking.is_some() || settings.profiling.is_some() {
            command.env(&*HUGE_HEAP_VARIABLE.to_string_lossy(), "1");
        }
        if settings.checking.is_some() || settings.profiling.as_ref().is_some_and(Profiling::follows_nvtx) {
            command.env("NVTX_INJECTION64_PATH", self.cache.libraries.preload());
        }
        self.cache.libraries.inject(&mut command);
        if self.host_clock == HostClock::Simulated {
            self.cache.libraries.inject_clock(&mut command);
        }
        if settings.checking.is_some() {
            self.cache.libraries.inject_syscalls(&mut command);
        }
        clients::offer_to(&mut command, &self.cache)?;
        crate::stand_ins::offer_to(&mut command, &self.cache)?;

        let spool = self.keeps_launches.then(|| Spool::new(&self.cache.folder));
        let mut collector = Collector::new(settings.gpu, spool, registers, merger);
        collector.outer =
            self.outer.and_then(|outer| enclosing::Forwarder::connect(outer, settings.checking.is_some()));
        let child = spawn(&mut command).map_err(|error| program::cannot_start(&command, &error))?;
        let ending = supervisor.wait(child, &mut server, &mut collector).cannot("wait for the program")?;
        server.close(&mut collector);
        Ok(collector.finish(ending, self.json_file))
    }

    fn serve_registers(&self, gpu: &Gpu, server: &Server) -> Option<Result<RegisterService>> {
        let ptxas = Ptxas::of(self.compiler.as_ref().filter(|_| gpu.design().amd_target.is_none())?, gpu, &self.cache)?;
        Some(RegisterService::start(ptxas, server.folder()).cannot("make a socket in the temporary folder"))
    }
}
