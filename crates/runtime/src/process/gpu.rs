//! Which GPU the process simulates. It is settled at the first use of the device, and outlasts a reset.

use std::sync::OnceLock;

use softwarp_arch::Gpu;
use softwarp_report::channel::{Record, describe};

use super::channel;
use super::devices::{Unavailable, settings};

static SETTLED: OnceLock<Option<Gpu>> = OnceLock::new();

/// `preset` names the one that suits the program, where that is not the default. It is asked only if the user has
/// named no GPU. A bad description is reported.
pub fn gpu(preset: impl FnOnce() -> Option<String>) -> Result<&'static Gpu, Unavailable> {
    let settings = settings()?;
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
    SETTLED.get_or_init(choose).as_ref().ok_or(Unavailable::Failed)
}
