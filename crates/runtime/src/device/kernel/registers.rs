//! The registers that `ptxas` gives a kernel's threads, where that can be known.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use softwarp_arch::Gpu;
use softwarp_report::registers::{KernelName, RegisterQuery};
use softwarp_report::{NameForm, RegisterSource};

/// `ptxas` assembles about this much PTX in the time that it takes to start, and reads this many times as fast.
const START_BYTES: usize = 32 << 10;
const READING_SPEED: usize = 16;

/// What is known of one module's kernels.
pub(crate) struct Counts {
    /// By kernel, where machine code for this GPU came with the PTX.
    in_cubin: HashMap<String, u32>,
    ptxas: Option<Mutex<Ptxas>>,
}

/// A start of `ptxas` is slow, and so is assembling a library of which few kernels are used. So a query takes along the
/// kernels that follow: as many as cost about one start, and more as the earlier guesses prove right.
struct Ptxas {
    socket: PathBuf,
    ptx: String,
    /// By symbol: its position in the module, and its bytes of PTX.
    kernels: HashMap<String, (usize, usize)>,
    /// By position.
    unasked: BTreeMap<usize, String>,
    guessed: HashMap<String, u32>,
    spare_bytes: usize,
}

impl Counts {
    pub fn new(in_cubin: HashMap<String, u32>, socket: Option<&Path>, ptx: &str, code: &softwarp_ptx::Module) -> Self {
        let ptxas = socket.filter(|_| in_cubin.is_empty()).map(|socket| Ptxas::new(socket, ptx, &code.kernel_sizes()));
        Self { in_cubin, ptxas: ptxas.map(Mutex::new) }
    }

    /// `ptxas` is only asked about a kernel that `is_timed`, by its name in reports.
    pub fn of(&self, symbol: &str, is_timed: impl Fn(&str) -> bool) -> Option<RegisterCount> {
        if let Some(&count) = self.in_cubin.get(symbol) {
            return Some(RegisterCount { count, source: RegisterSource::Cubin });
        }
        let count = self.ptxas.as_ref()?.lock().count(symbol, is_timed, |query, socket| query.ask(socket))?;
        Some(RegisterCount { count, source: RegisterSource::Ptxas })
    }
}

impl Ptxas {
    fn new(socket: &Path, ptx: &str, sizes: &[(&str, usize)]) -> Self {
        Self {
            socket: socket.to_owned(),
            ptx: ptx.to_owned(),
            kernels: sizes.iter().enumerate().map(|(at, (name, bytes))| (name.to_string(), (at, *bytes))).collect(),
            unasked: sizes.iter().map(|(name, _)| name.to_string()).enumerate().collect(),
            guessed: HashMap::new(),
            spare_bytes: START_BYTES + ptx.len() / READING_SPEED,
        }
    }

    fn count(
        &mut self,
        symbol: &str,
        is_timed: impl Fn(&str) -> bool,
        ask: impl FnOnce(&RegisterQuery, &Path) -> Vec<Option<u32>>,
    ) -> Option<u32> {
        let &(position, bytes) = self.kernels.get(symbol)?;
        if let Some(count) = self.guessed.remove(symbol) {
            self.spare_bytes += bytes;
            return Some(count);
        }
        let timed = |symbol: &str| {
            is_timed(symbol)
                .then(|| KernelName { symbol: symbol.to_owned(), in_reports: NameForm::Reported.of(symbol) })
        };
        let (mut kernels, mut spare) = (vec![timed(symbol)?], self.spare_bytes);
        self.unasked.remove(&position);
        while let Some((&next, other)) = self.unasked.range(position..).next().or(self.unasked.first_key_value())
            && let Some(left) = spare.checked_sub(self.kernels[other].1)
        {
            if let Some(name) = timed(other) {
                kernels.push(name);
                spare = left;
            }
            self.unasked.remove(&next);
        }
        let query = RegisterQuery { ptx: self.ptx.as_str().into(), kernels };
        let counts = ask(&query, &self.socket);
        let others = query.kernels.into_iter().zip(&counts).skip(1);
        self.guessed.extend(others.filter_map(|(name, count)| Some((name.symbol, (*count)?))));
        *counts.first()?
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

    /// The sizes of the queries that it takes to use these of 2000 kernels.
    fn queries(used: impl Iterator<Item = usize>) -> Vec<usize> {
        let names = Vec::from_iter((0..2000).map(|number| format!("k{number}")));
        let sizes = Vec::from_iter(names.iter().map(|name| (name.as_str(), START_BYTES / 4)));
        let (mut ptxas, mut queries) = (Ptxas::new(Path::new(""), "", &sizes), Vec::new());
        for number in used {
            let ask = |query: &RegisterQuery, _: &Path| {
                queries.push(query.kernels.len());
                query.kernels.iter().map(|name| name.symbol[1..].parse().ok()).collect()
            };
            assert_eq!(ptxas.count(&names[number], |_| true, ask), Some(number as u32));
        }
        queries
    }

    #[test]
    fn queries_grow_only_while_their_guesses_are_used() {
        assert_eq!(queries(0..2000), [5, 9, 17, 33, 65, 129, 257, 513, 972]);
        assert_eq!(queries((0..2000).step_by(100)), [5; 20]);
    }

    #[test]
    fn only_a_count_from_ptxas_is_capped_to_fit() {
        let gpu = Gpu::load("h100").unwrap();
        let in_block = |source, threads| RegisterCount { count: 112, source }.in_block(&gpu, threads).0;
        assert_eq!(in_block(RegisterSource::Ptxas, 512), 112);
        assert_eq!(in_block(RegisterSource::Ptxas, 1024), 64);
        assert_eq!(in_block(RegisterSource::Cubin, 1024), 112);
    }
}
