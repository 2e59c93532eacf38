//! What `softwarp doctor` asks the core library about one program or library, as JSON.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use softwarp_arch::Gpu;

#[derive(Serialize, Deserialize)]
pub struct Request {
    pub file: PathBuf,
    pub gpu: Gpu,
    /// The user has named no GPU, so HIP code may get one that it fits.
    pub may_choose_gpu: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Examination {
    pub gpu: String,
    /// The number of kernels that would run.
    pub kernels: u64,
    pub problems: BTreeSet<String>,
    pub imports: Vec<String>,
    /// The libraries that it links.
    pub needed: Vec<String>,
    /// Present if it is one of NVIDIA's libraries that cannot run: what to tell the user, and its functions.
    pub closed: Option<(String, BTreeSet<String>)>,
}
