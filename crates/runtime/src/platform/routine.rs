//! Library calls in a stream.

use std::sync::Arc;

use super::{Result, Stream, Work};
use crate::device::{Executor, Operands, Routine, Stopped};
use crate::process::{call_name, checker, current_call, locate};

impl Stream {
    /// Starts a host routine, or adds it to the stream's capture. With no name, it has that of the program's call.
    pub fn run(
        &self,
        name: Option<&str>,
        executor: Executor,
        body: impl Fn(&mut Operands) -> Result<(), Stopped> + Send + Sync + 'static,
    ) -> Result<()> {
        let name: Arc<str> = name.unwrap_or_else(|| call_name().trim_end_matches("_v2")).into();
        let call = (checker().is_some() || self.device().is_profiled()).then(|| current_call(name.clone()));
        let location = call.as_ref().and_then(locate);
        self.submit(Work::Routine(Routine { name, body: Arc::new(body), executor, call, location }))?;
        if self.platform.launches_block() && self.capture()?.is_none() { self.synchronize() } else { Ok(()) }
    }
}
