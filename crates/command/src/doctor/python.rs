//! A Python environment, which examines itself.

use std::path::Path;
use std::process::Command;

use super::Remark;
use crate::cache::Cache;
use crate::clients;
use crate::error::{CANNOT_RUN, Error, IoContext, NO_SUCH_PROGRAM, Result};

const SCRIPT: &str = include_str!("../../plugins/doctor.py");

pub fn examine(cache: &Cache, interpreter: &Path, script: Option<&Path>, has_nvcc: bool) -> Result<Vec<Remark>> {
    if let Some(missing) = script.filter(|script| !script.is_file()) {
        return Err(Error::new(NO_SUCH_PROGRAM, format!("there is no script {}", missing.display())));
    }
    let mut command = Command::new(interpreter);
    clients::offer_to(&mut command, cache)?;
    command.args(["-c", SCRIPT, if has_nvcc { "nvcc" } else { "none" }]).args(script);
    let output = command.output().cannot(format_args!("start {}", interpreter.display()))?;
    serde_json::from_slice(&output.stdout).map_err(|_| {
        let told = String::from_utf8_lossy(&output.stderr);
        Error::new(CANNOT_RUN, format!("{} could not examine itself:\n{}", interpreter.display(), told.trim_end()))
    })
}
