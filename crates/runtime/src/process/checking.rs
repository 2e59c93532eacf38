//! The process's sanitizer, under `check`.

use std::collections::VecDeque;
use std::num::NonZeroUsize;
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use softwarp_check::{Checker, Host, HostCall, PageGuard};
use softwarp_report::channel::Record;
use softwarp_report::{Finding, Location, Severity};

use super::{calls, channel, watch};

pub fn checker() -> Option<&'static Arc<Checker>> {
    static CHECKER: LazyLock<Option<Arc<Checker>>> = LazyLock::new(|| {
        let settings = channel::settings().as_ref().ok()?.as_ref()?;
        let threads = settings.threads.or_else(|| std::thread::available_parallelism().ok());
        Some(Arc::new(Checker::new(settings.checking?, threads.map_or(1, NonZeroUsize::get), &Process)))
    });
    CHECKER.as_ref()
}

/// Under the debugger: the errors that it has not yet been shown.
static FOUND: Mutex<VecDeque<Finding>> = Mutex::new(VecDeque::new());

pub(crate) fn take_finding() -> Option<Finding> {
    FOUND.lock().pop_front()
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

    fn found(&self, finding: &Finding) {
        let is_debugged = channel::settings().iter().flatten().any(|settings| settings.debug_socket.is_some());
        FOUND.lock().extend((is_debugged && finding.severity == Severity::Error).then(|| finding.clone()));
    }

    fn page_guard(&self) -> Option<&'static dyn PageGuard> {
        watch::page_guard()
    }

    fn as_device_thread(&self, life: Box<dyn FnOnce()>) {
        let _device_thread = watch::DeviceThread::enter();
        life();
    }
}
