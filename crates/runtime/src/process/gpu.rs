//! Which GPU the process simulates. It is settled at the first use of the device, and outlasts a reset.

use std::sync::OnceLock;

use softwarp_arch::Gpu;
use softwarp_report::channel::{Record, Settings, describe};

use super::channel;

static SETTLED: OnceLock<Option<Gpu>> = OnceLock::new();

/// `preset` names the one that suits the program, where that is not the default. It is asked only if the user has
/// named no GPU. `None` means a bad description, which has been reported.
pub(crate) fn settle(settings: Option<&Settings>, preset: impl FnOnce() -> Option<String>) -> Option<&'static Gpu> {
    let choose = || {
        let changes = settings.map_or(Some(&[][..]), |settings| settings.changes_to_default.as_deref());
        let (Some(changes), Some(name)) = (changes, changes.and_then(|_| preset())) else {
            return settings.map_or_else(|| Gpu::load(Gpu::DEFAULT).ok(), |settings| Some(settings.gpu.clone()));
        };
        let gpu = describe(name.as_ref(), changes);
        channel::send(match &gpu {
            Ok(gpu) => Record::Gpu(Box::new(gpu.clone())),
            Err(error) => Record::BadDescription(format!("the program's code is for {name}: {error}")),
        });
        gpu.ok()
    };
    SETTLED.get_or_init(choose).as_ref()
}
