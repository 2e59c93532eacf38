//! The process's devices, each from its first use to the process's exit.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, LazyLock, Mutex, Once, OnceLock, mpsc};
use std::thread;
use std::time::Duration;

use softwarp_arch::Gpu;
use softwarp_memory::AddressSpace;
use softwarp_report::channel::{Record, Settings};

use super::checking::checker;
use super::{channel, flush_output, gpu, guard, host_access, host_clock, lock};
use crate::device::{ApiNames, Config, Device, DeviceError, Selection};

/// How long an exit waits for the device's threads, one of which may be stuck in the program's callback.
const EXIT_PATIENCE: Duration = Duration::from_secs(1);

/// By context. A device's primary context has its ordinal.
static DEVICES: Mutex<BTreeMap<u32, Device>> = Mutex::new(BTreeMap::new());
pub(crate) static SPACE: LazyLock<AddressSpace> = LazyLock::new(AddressSpace::default);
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

pub fn device_count() -> u32 {
    channel::settings().iter().flatten().next().map_or(1, |settings| settings.devices)
}

/// A device, which is made on first use.
pub fn device(ordinal: u32, names: ApiNames) -> Result<Device, Unavailable> {
    device_preferring(ordinal, names, || None)
}

/// The same. If none has been made yet and the user has named no GPU, `preset` may name one.
pub fn device_preferring(
    ordinal: u32,
    names: ApiNames,
    preset: impl FnOnce() -> Option<String>,
) -> Result<Device, Unavailable> {
    available()?;
    let mut devices = lock(&DEVICES);
    if let Some(device) = devices.get(&ordinal) {
        return Ok(device.clone());
    }
    install_handlers();
    let settings = channel::settings().as_ref().map_err(cannot_start)?.as_ref();
    let gpu = gpu::settle(settings, preset).ok_or(Unavailable::Failed)?;
    explain_host_accesses(names);
    let device = create(gpu, ordinal, ordinal, names, settings).map_err(cannot_start)?;
    Ok(devices.entry(ordinal).or_insert(device).clone())
}

/// Another context on a device's GPU, with its own streams, limits and fault.
pub fn add_context(primary: &Device) -> Result<Device, Unavailable> {
    static ADDED: AtomicU32 = AtomicU32::new(0);
    let context = device_count() + ADDED.fetch_add(1, Ordering::Relaxed);
    let settings = channel::settings().as_ref().map_err(cannot_start)?.as_ref();
    let device =
        create(primary.description(), primary.ordinal(), context, primary.names(), settings).map_err(cannot_start)?;
    Ok(lock(&DEVICES).entry(context).or_insert(device).clone())
}

/// The newest context of the first device.
pub(crate) fn first() -> Option<Device> {
    lock(&DEVICES).values().rev().min_by_key(|device| device.ordinal()).cloned()
}

/// Lets every device finish its work, and makes none.
pub fn settle() {
    let devices = available().map(|()| lock(&DEVICES).clone()).unwrap_or_default();
    // A fault has been reported already, and stays for the program to hear of.
    devices.values().for_each(|device| drop(device.synchronize()));
}

/// Lets a context finish its work, and discards it. The next use of a primary one makes another.
pub fn reset(context: u32) {
    let Some(device) = lock(&DEVICES).remove(&context) else { return };
    // A fault has been reported already, and clearing it is what a reset is for.
    let _ = device.synchronize();
    flush_output(&device);
    device.shut_down();
    checker().into_iter().for_each(|checker| checker.reset(context));
    device.memory().free_all();
}

fn cannot_start(reason: impl Display) -> Unavailable {
    channel::unsupported(format!("cannot start the device: {reason}"));
    Unavailable::Failed
}

fn create(
    gpu: &Gpu,
    ordinal: u32,
    context: u32,
    names: ApiNames,
    settings: Option<&Settings>,
) -> Result<Device, DeviceError> {
    let launches = settings.is_some_and(|settings| settings.launches);
    let report = Box::new(move |record| {
        if launches || !matches!(record, Record::Launch { .. }) {
            channel::send(record);
        }
    });
    let config = Config { space: SPACE.clone(), ordinal, context, names, report, ..Config::new(gpu.clone()) };
    settings.into_iter().try_fold(config, configure).map(Device::new)
}

fn configure(config: Config, settings: &Settings) -> Result<Config, DeviceError> {
    let checker = checker().cloned();
    let debugger = settings.debug_socket.as_deref().map(|socket| Arc::new(softwarp_debug::Link::connect(socket)));
    let threads = settings.threads.map_or(config.threads, NonZeroUsize::get);
    let config = Config {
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
    // Launches are counted for the whole process, across its devices and their resets.
    static SELECTION: OnceLock<Result<Arc<Selection>, DeviceError>> = OnceLock::new();
    config.profile(SELECTION.get_or_init(|| Selection::new(profiling).map(Arc::new)).clone()?)
}

fn install_handlers() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        // SAFETY: both handlers have the required type, and this library is never unloaded.
        unsafe {
            libc::pthread_atfork(None, None, Some(in_forked_child));
            libc::atexit(at_exit);
        }
    });
}

fn explain_host_accesses(names: ApiNames) {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        // The signal handler cannot connect by itself.
        channel::connect();
        host_access::install(names);
    });
}

extern "C" fn in_forked_child() {
    FORKED.store(true, Ordering::Relaxed);
    channel::disconnect();
    host_clock::in_forked_child();
}

/// Stops the kernels in flight before the program's memory goes. As on a card, CUDA loses the output that no
/// synchronisation has flushed, and HIP does not.
extern "C" fn at_exit() {
    if available().is_err() {
        return;
    }
    EXITING.store(true, Ordering::Relaxed);
    guard("exit", || {
        let devices = lock(&DEVICES).clone();
        devices.values().for_each(Device::drain);
        for device in devices.values() {
            let is_healthy = device.status().is_ok();
            if device.description().design().amd_target.is_some() {
                flush_output(device);
            }
            with_patience(device, Device::shut_down);
            // After a fault the program could free nothing.
            checker().into_iter().filter(|_| is_healthy).for_each(|checker| checker.close(device.context()));
        }
        // A pool's memory outlives the reset of its device.
        let unused = (0..device_count()).filter(|ordinal| !devices.contains_key(ordinal));
        unused.for_each(|ordinal| checker().into_iter().for_each(|checker| checker.close(ordinal)));
    });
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
