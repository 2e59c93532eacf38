//! The registers that `ptxas` gives a kernel's threads, where that can be known.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use softwarp_arch::Gpu;
use softwarp_report::RegisterSource;
use softwarp_report::registers::RegisterQuery;

use crate::device::job::diagnose;

/// What is known of one module's kernels.
pub(crate) struct Counts {
    /// By kernel, where machine code for this GPU came with the PTX.
    in_cubin: HashMap<String, u32>,
    /// Where to ask about the others, and the PTX to show.
    ptxas: Option<(PathBuf, String)>,
}

impl Counts {
    pub fn new(in_cubin: HashMap<String, u32>, ptxas_socket: Option<&Path>, ptx: &str) -> Self {
        let ptxas = ptxas_socket.filter(|_| in_cubin.is_empty()).map(|socket| (socket.to_owned(), ptx.to_owned()));
        Self { in_cubin, ptxas }
    }

    pub fn of(&self, symbol: &str, ask_ptxas: bool) -> Option<RegisterCount> {
        if let Some(&count) = self.in_cubin.get(symbol) {
            return Some(RegisterCount { count, source: RegisterSource::Cubin });
        }
        let (socket, ptx) = self.ptxas.as_ref().filter(|_| ask_ptxas)?;
        let query =
            RegisterQuery { ptx: ptx.into(), symbol: symbol.into(), kernel: diagnose::display_name(symbol).into() };
        query.ask(socket).map(|count| RegisterCount { count, source: RegisterSource::Ptxas })
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct RegisterCount {
    pub count: u32,
    pub source: RegisterSource,
}

impl RegisterCount {
    /// `run` does not ask `ptxas`, so its count is capped to one that lets the block launch.
    pub fn in_block(self, gpu: &Gpu, threads: u32) -> (u32, RegisterSource) {
        let warps = threads.div_ceil(gpu.sm.warp_size);
        let fits = |&count: &u32| {
            self.source != RegisterSource::Ptxas || gpu.warps_by_registers(count).is_none_or(|room| room >= warps)
        };
        ((0..=self.count).rev().find(fits).unwrap_or(0), self.source)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_count_from_ptxas_is_capped_to_fit() {
        let gpu = Gpu::load("h100").unwrap();
        let in_block = |source, threads| RegisterCount { count: 112, source }.in_block(&gpu, threads).0;
        assert_eq!(in_block(RegisterSource::Ptxas, 512), 112);
        assert_eq!(in_block(RegisterSource::Ptxas, 1024), 64);
        assert_eq!(in_block(RegisterSource::Cubin, 1024), 112);
    }
}
