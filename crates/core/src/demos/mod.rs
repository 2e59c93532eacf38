//! The built-in demos. Each is the host code of a program in `examples/`, over that program's PTX.
//!
//! After changing a kernel there: `nvcc -ptx -arch=sm_75 examples/NAME.cu -o crates/core/ptx/NAME.ptx`.

mod divergence;
mod mandelbrot;
mod reduce;
mod saxpy;

use std::io::{self, Write};

use bytemuck::Pod;
use softwarp::{Device, Error, Kernel, Launch, MemoryKind, Region, Result};

/// The first is the default.
const DEMOS: [Demo; 4] = [mandelbrot::DEMO, saxpy::DEMO, reduce::DEMO, divergence::DEMO];

struct Demo {
    /// Also the name of its kernel.
    name: &'static str,
    about: &'static str,
    ptx: &'static str,
    run: fn(&Stage) -> Result<Shown>,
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

pub fn main(name: Option<&str>) -> Exit {
    let name = name.unwrap_or(DEMOS[0].name);
    let list: String = DEMOS.iter().map(|demo| format!("{:12}{}\n", demo.name, demo.about)).collect();
    match DEMOS.iter().find(|demo| demo.name == name) {
        Some(demo) => present(demo),
        None if name == "list" => say(io::stdout(), &list, Exit::Success),
        None => say(io::stderr(), &format!("softwarp: error: no demo is called `{name}`; try:\n{list}"), Exit::Usage),
    }
}

fn present(demo: &Demo) -> Exit {
    let Ok(device) = softwarp_process::device() else { return Exit::CannotRun };
    let kernel = device.load_ptx(demo.ptx).and_then(|module| module.kernel(demo.name));
    match kernel.and_then(|kernel| (demo.run)(&Stage { device: device.clone(), kernel })) {
        Ok(Shown { text, correct }) => {
            let (verdict, exit) = if correct { ("PASS", Exit::Success) } else { ("FAIL", Exit::Failed) };
            let (gpu, name) = (&device.description().product, demo.name);
            say(io::stdout(), &format!("{text}\n{verdict}: examples/{name}.cu on a simulated {gpu}\n"), exit)
        }
        // The device has reported these.
        Err(Error::Fault(..) | Error::Internal(_)) => Exit::Failed,
        Err(error) => {
            softwarp_process::unsupported(format!("the demo cannot run: {error}"));
            Exit::CannotRun
        }
    }
}

fn say(mut stream: impl Write, text: &str, exit: Exit) -> Exit {
    // A reader that has gone, as `head` does, is no failure of the demo.
    let _ = stream.write_all(text.as_bytes()).and_then(|()| stream.flush());
    exit
}

/// A device with a demo's kernel on it.
struct Stage {
    device: Device,
    kernel: Kernel,
}

impl Stage {
    fn upload<T: Pod>(&self, values: &[T]) -> Result<u64> {
        let bytes: &[u8] = bytemuck::cast_slice(values);
        let address = self.device.allocate(bytes.len() as u64, MemoryKind::Device)?;
        self.device.default_stream().write(Region::linear(address, bytes.len() as u64), bytes)?;
        Ok(address)
    }

    fn launch(&self, blocks: usize, threads: usize, arguments: &[&[u8]]) -> Result<()> {
        let launch = Launch::new([blocks as u32, 1, 1], [threads as u32, 1, 1]);
        self.device.default_stream().launch(&self.kernel, launch, arguments)
    }

    fn download<T: Pod>(&self, address: u64, values: &mut [T]) -> Result<()> {
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(values);
        self.device.default_stream().read(Region::linear(address, bytes.len() as u64), bytes)
    }
}
