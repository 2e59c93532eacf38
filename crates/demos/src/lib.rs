//! The built-in demos. Each is the host code of a program in `examples/`, over that program's PTX.
//!
//! After changing a program there, run `crates/demos/build-ptx`, and `build-amd-code` if it has AMD code too; for a
//! shader, run `build-spirv`. The command lists the demos, and presents their profiles.

mod divergence;
mod generations;
mod mandelbrot;
mod pairs;
mod reduce;
mod saxpy;
mod shaders;

use std::io::{self, Write};

use bytemuck::Pod;
use softwarp_runtime::device::{Config, Device, DeviceError, Launch, MemoryKind, Module, Region, Result};
use softwarp_runtime::process;

macro_rules! demos {
    ($($name:literal => $run:path $(| $amd:literal)?,)*) => {
        &[$(Demo {
            name: $name,
            ptx: include_str!(concat!("../ptx/", $name, ".ptx")),
            amd_code: demos!(@code $($amd)?),
            run: $run,
        }),*]
    };
    (@code) => { None };
    (@code $file:literal) => {
        Some(include_bytes!(concat!("../amd/", $file)))
    };
}

const DEMOS: &[Demo] = demos![
    "mandelbrot" => mandelbrot::run,
    "saxpy" => saxpy::run,
    "reduce" => reduce::run,
    "divergence" => divergence::run,
    "coalescing" => pairs::coalescing,
    "bank-conflicts" => pairs::bank_conflicts,
    "occupancy" => pairs::occupancy,
    "special-functions" => pairs::special_functions,
    "throughput" => pairs::throughput,
    "generations" => generations::run | "generations.bundle",
];

struct Demo {
    name: &'static str,
    ptx: &'static str,
    /// Without it, an AMD GPU is given the PTX.
    amd_code: Option<&'static [u8]>,
    run: fn(&Stage) -> Result<Shown>,
}

impl Demo {
    fn load_and_run(&self, device: Device) -> Result<Shown> {
        let module = match self.amd_code.filter(|_| device.description().design().amd_target.is_some()) {
            Some(code) => device.load_code_object(code),
            None => device.load_ptx(self.ptx),
        };
        (self.run)(&Stage { module: module?, device })
    }
}

struct Shown {
    text: String,
    /// Whether the device's results are those that the host works out.
    correct: bool,
}

pub enum Exit {
    Success = 0,
    Failed = 1,
    Usage = 2,
    CannotRun = 125,
}

pub fn main(name: &str) -> Exit {
    let demo = DEMOS.iter().find(|demo| demo.name == name);
    if demo.is_none() && name != "shaders" {
        return Exit::Usage;
    }
    let config = process::gpu(|| None).map(|gpu| Config::new(gpu.clone()));
    let Ok(device) = config.and_then(|config| process::start(config, process::AtExit::Abandons)) else {
        return Exit::CannotRun;
    };
    match demo.map_or_else(|| shaders::run(&device), |demo| demo.load_and_run(device.clone())) {
        Ok(Shown { text, correct }) => {
            // A reader that has gone, as `head` does, is no failure of the demo.
            let _ = io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush());
            if correct { Exit::Success } else { Exit::Failed }
        }
        // The device has reported these.
        Err(DeviceError::Fault(..) | DeviceError::Internal(_)) => Exit::Failed,
        Err(error) => {
            process::unsupported(format!("the demo cannot run: {error}"));
            Exit::CannotRun
        }
    }
}

fn shape(blocks: usize, threads: usize) -> Launch {
    Launch::new([blocks as u32, 1, 1], [threads as u32, 1, 1])
}

/// A device with a demo's kernels on it.
struct Stage {
    device: Device,
    module: Module,
}

impl Stage {
    fn launch(&self, kernel: &str, launch: Launch, arguments: &[&[u8]]) -> Result<()> {
        self.device.default_queue().launch(&self.module.kernel(kernel)?, launch, arguments)
    }
}

fn upload<T: Pod>(device: &Device, values: &[T]) -> Result<u64> {
    let bytes: &[u8] = bytemuck::cast_slice(values);
    let address = device.allocate(bytes.len() as u64, MemoryKind::Device)?;
    device.default_queue().write(Region::linear(address, bytes.len() as u64), bytes)?;
    Ok(address)
}

fn download<T: Pod>(device: &Device, address: u64, values: &mut [T]) -> Result<()> {
    let bytes: &mut [u8] = bytemuck::cast_slice_mut(values);
    device.default_queue().read(Region::linear(address, bytes.len() as u64), bytes)
}
