//! The process's sanitizer, under `check`.

use std::num::NonZeroUsize;
use std::sync::{Arc, LazyLock};

use softwarp_check::{Checker, Host, HostCall, PageGuard};
use softwarp_report::Location;
use softwarp_report::channel::Record;

use super::{calls, channel, watch};

pub fn checker() -> Option<&'static Arc<Checker>> {
    static CHECKER: LazyLock<Option<Arc<Checker>>> = LazyLock::new(|| {
        let settings = channel::settings().as_ref().ok()?.as_ref()?;
        let threads = settings.threads.or_else(|| std::thread::available_parallelism().ok());
        Some(Arc::new(Checker::new(settings.checking?, threads.map_or(1, NonZeroUsize::get), &Process)))
    });
    CHECKER.as_ref()
}

struct Process;

impl Host for Process {
    fn call(&self) -> Option<HostCall> {
        calls::described()
    }

    fn locate(&self, call: &HostCall) -> Vec<Location> {
        calls::lines_of(call)
    }

    fn send(&self, record: Record) {
        channel::send(record);
    }

    fn page_guard(&self) -> Option<&'static dyn PageGuard> {
        watch::page_guard()
    }

    fn as_device_thread(&self, life: Box<dyn FnOnce()>) {
        let _device_thread = watch::DeviceThread::enter();
        life();
    }
}
