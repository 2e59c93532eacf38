//! The process's devices, each from its first use to the process's exit.

use std::cmp::Reverse;
use std::fmt::Display;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Once, OnceLock, mpsc};
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use softwarp_report::channel::{Record, Settings};
use softwarp_report::filter::Capture;

use super::checking::checker;
use super::output::flush_standard_output;
use super::{channel, flush_output, guard, host_access, host_clock, is_in_callback};
use crate::device::{ApiNames, Config, Device, DeviceError, Selection};

/// How long an exit waits for the device's threads, one of which may be stuck in the program's callback.
const EXIT_PATIENCE: Duration = Duration::from_secs(1);

const POLL_INTERVAL: Duration = Duration::from_micros(100);

static DEVICES: Mutex<Vec<(Device, AtExit)>> = Mutex::new(Vec::new());
/// Launches are counted for the whole process, across its devices and their resets.
static SELECTION: OnceLock<Result<Arc<Selection>, DeviceError>> = OnceLock::new();
static FORKED: AtomicBool = AtomicBool::new(false);
static EXITING: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unavailable {
    /// The device belongs to the parent of this process, and its threads did not come along.
    Forked,
    Exiting,
    /// The device could not be made. The reason has been reported.
    Failed,
}

/// What the program's exit does with a device's pending work.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AtExit {
    /// It stops the kernels. Output that no synchronisation has flushed is lost.
    Abandons,
    Finishes,
}

/// Takes no lock, and must be asked before taking one: in a forked child, any lock may be held for ever.
pub fn available() -> Result<(), Unavailable> {
    if FORKED.load(Ordering::Relaxed) {
        Err(Unavailable::Forked)
    } else if EXITING.load(Ordering::Relaxed) {
        Err(Unavailable::Exiting)
    } else {
        Ok(())
    }
}

/// Waits for something that gives no signal, unless the program exits first.
pub(crate) fn poll(done: impl Fn() -> bool) {
    while !done() && available().is_ok() {
        thread::sleep(POLL_INTERVAL);
    }
}

pub fn device_count() -> u32 {
    channel::settings().iter().flatten().next().map_or(1, |settings| settings.devices)
}

/// A number for a context that is not a GPU's primary one, whose number is its ordinal.
pub fn new_context() -> u32 {
    static CREATED: AtomicU32 = AtomicU32::new(0);
    device_count() + CREATED.fetch_add(1, Ordering::Relaxed)
}

/// `None` if the command did not start this process.
pub(super) fn settings() -> Result<Option<&'static Settings>, Unavailable> {
    available()?;
    channel::settings().as_ref().map(Option::as_ref).map_err(cannot_start)
}

/// Makes a device with the command's settings, which reports to the command and ends with the process.
pub fn start(config: Config, exit: AtExit) -> Result<Device, Unavailable> {
    let settings = settings()?;
    install_handlers(config.names);
    let launches = settings.is_some_and(|settings| settings.launches);
    let report = Box::new(move |record| match record {
        Record::Launch { .. } if !launches => {}
        Record::Killed => kill(),
        _ => channel::send(record),
    });
    let device =
        Device::new(settings.into_iter().try_fold(Config { report, ..config }, configure).map_err(cannot_start)?);
    DEVICES.lock().push((device.clone(), exit));
    Ok(device)
}

/// Lets a device finish its work, and frees its memory.
pub fn stop(device: &Device) {
    DEVICES.lock().retain(|(other, _)| !other.is(device));
    // A fault has been reported already, and clearing it is what a reset is for.
    let _ = device.synchronize();
    flush_output(device);
    device.shut_down();
    checker().into_iter().for_each(|checker| checker.reset(device.context()));
    device.memory().free_all();
}

/// In the order of their contexts. There are none in a forked child, or once the program is exiting.
fn devices() -> Vec<(Device, AtExit)> {
    let mut devices = available().map(|()| DEVICES.lock().clone()).unwrap_or_default();
    devices.sort_by_key(|(device, _)| device.context());
    devices
}

/// The host's simulated clock under `profile`, as the newest context of the first GPU has it.
pub fn host_nanoseconds() -> u64 {
    let first = devices().into_iter().min_by_key(|(device, _)| (device.ordinal(), Reverse(device.context())));
    first.map_or(0, |(device, _)| device.host_nanoseconds())
}

/// Lets every device finish its work.
pub fn settle() {
    // A fault has been reported already, and stays for the program to hear of.
    devices().iter().for_each(|(device, _)| drop(device.synchronize()));
}

/// For `cudaProfilerStart` and `cudaProfilerStop`, once a device has started.
pub fn pause_profiler(is_paused: bool) {
    if let Some(Ok(selection)) = SELECTION.get()
        && selection.profiling.filter.capture != Capture::Always
    {
        // Copies are traced as they run, which may be long after their calls.
        settle();
        selection.set_paused(is_paused);
    }
}

/// Ends the process from a thread of a device, without its exit handlers, which could wait for that thread.
fn kill() -> ! {
    devices().iter().for_each(|(device, _)| flush_output(device));
    flush_standard_output();
    channel::send(Record::Killed);
    // SAFETY: it has no requirements.
    unsafe { libc::_exit(0) }
}

fn cannot_start(reason: impl Display) -> Unavailable {
    channel::unsupported(format!("cannot start the device: {reason}"));
    Unavailable::Failed
}

fn configure(config: Config, settings: &Settings) -> Result<Config, DeviceError> {
    let checker = checker().cloned();
    checker.iter().for_each(|checker| config.space.watch(checker.clone()));
    let debugger =
        settings.debug_socket.as_deref().map(|socket| Arc::new(softwarp_debug::CommandLink::connect(socket)));
    let threads = settings.threads.map_or(config.threads, NonZeroUsize::get);
    let config = Config {
        // The checker has threads of its own.
        threads: if checker.is_some() || debugger.is_some() { 1 } else { threads },
        timeout: settings.timeout,
        memory_limit: settings.memory_limit,
        keep_going: settings.keep_going,
        on_wait: Some(host_clock::on_wait),
        checker,
        debugger,
        ..config
    };
    let Some(profiling) = &settings.profiling else { return Ok(config) };
    config.profile(SELECTION.get_or_init(|| Selection::new(profiling).map(Arc::new)).clone()?)
}

fn install_handlers(names: ApiNames) {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        // SAFETY: both handlers have the required type, and this library is never unloaded.
        unsafe {
            libc::pthread_atfork(None, None, Some(in_forked_child));
            libc::atexit(at_exit);
        }
        // The signal handler cannot connect by itself.
        channel::connect();
        host_access::install(names);
    });
}

extern "C" fn in_forked_child() {
    guard("fork", || {
        FORKED.store(true, Ordering::Relaxed);
        channel::disconnect();
        host_clock::in_forked_child();
    });
}

extern "C" fn at_exit() {
    if available().is_ok() {
        guard("exit", close);
    }
}

/// Stops the kernels in flight before the program's memory goes.
fn close() {
    let devices = devices();
    // A callback that exits would wait for itself.
    if devices.iter().any(|(_, exit)| *exit == AtExit::Finishes) && !is_in_callback() {
        settle();
    }
    EXITING.store(true, Ordering::Relaxed);
    devices.iter().for_each(|(device, _)| device.drain());
    for (device, exit) in &devices {
        let is_healthy = device.status().is_ok();
        if *exit == AtExit::Finishes {
            flush_output(device);
        }
        with_patience(device, Device::shut_down);
        // After a fault the program could free nothing.
        checker().into_iter().filter(|_| is_healthy).for_each(|checker| checker.close(device.context()));
    }
    // A pool's memory outlives the reset of its device.
    let unused = (0..device_count()).filter(|ordinal| devices.iter().all(|(device, _)| device.context() != *ordinal));
    unused.for_each(|ordinal| checker().into_iter().for_each(|checker| checker.close(ordinal)));
}

fn with_patience(device: &Device, step: fn(&Device)) {
    let (device, (done, wait)) = (device.clone(), mpsc::channel::<()>());
    // Whether it ends, times out or cannot start, there is nothing more to do than to go on exiting.
    let _ = thread::Builder::new().spawn(move || {
        step(&device);
        drop(done);
    });
    let _ = wait.recv_timeout(EXIT_PATIENCE);
}
