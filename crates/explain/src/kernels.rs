//! Folds launches together as they arrive, so that memory does not grow with their number.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use softwarp_arch::Gpu;
use softwarp_report::{LaunchReport, Metric, SuppliedTime, TimeSource};

use super::Totals;
use super::shape::LibraryCall;

/// A kernel that is launched in more shapes than this has them all folded together.
const MOST_SHAPES: usize = 8;
pub const SHADER_ACCURACY: &str = "the timing of shaders and of the fixed stages has not been compared with a card";

#[derive(Default)]
pub struct Kernels(BTreeMap<String, Kernel>);

#[derive(Default)]
pub struct Kernel {
    pub name: String,
    /// The mangled names of its overloads.
    pub symbols: BTreeSet<String>,
    /// Launches that were not timed, because of `--kernel`, `--launch-skip` or `--launch-count`.
    pub untimed: u64,
    /// The simulated time given to untimed launches: copied from a timed launch of the same shape, and estimated.
    pub twin_ns: u64,
    pub estimated_ns: u64,
    /// One for each grid, block and size of shared memory.
    shapes: Vec<Totals>,
    pub has_many_shapes: bool,
    /// It is a library call, whose time comes from a formula.
    pub is_modelled: bool,
    /// Whether an error stopped one of its launches.
    pub was_stopped: bool,
}

impl Kernels {
    pub fn add(&mut self, launch: &LaunchReport) {
        let kernel = self.named(&launch.kernel);
        kernel.symbols.extend(launch.symbol.clone());
        kernel.is_modelled |= launch.modelled;
        match Totals::of(launch) {
            Some(totals) => kernel.add(totals),
            None => kernel.untimed += 1,
        }
        match launch.supplied {
            Some(SuppliedTime { duration_ns, from: TimeSource::Twin }) => kernel.twin_ns += duration_ns,
            Some(SuppliedTime { duration_ns, from: TimeSource::Estimate }) => kernel.estimated_ns += duration_ns,
            None => {}
        }
    }

    pub fn named(&mut self, name: &str) -> &mut Kernel {
        self.0.entry(name.to_owned()).or_insert_with(|| Kernel { name: name.to_owned(), ..Kernel::default() })
    }

    pub fn find(&self, name: &str) -> Option<&Kernel> {
        self.0.get(name)
    }

    pub fn all(&self) -> impl Iterator<Item = &Kernel> {
        self.0.values()
    }

    /// Whether a shader was timed.
    pub fn has_shaders(&self) -> bool {
        self.all().flat_map(|kernel| &kernel.shapes).any(|totals| totals.shape.stage.is_some())
    }

    /// How far to trust their times.
    pub fn accuracy(&self, gpu: &Gpu) -> String {
        let has_others = self.all().flat_map(|kernel| &kernel.shapes).any(|totals| totals.shape.stage.is_none());
        match self.has_shaders() {
            true if has_others => format!("{SHADER_ACCURACY}. For other kernels: {}", gpu.validation),
            true => SHADER_ACCURACY.to_owned(),
            false => gpu.validation.clone(),
        }
    }

    /// The metrics that any launch has.
    pub fn metrics(&self) -> BTreeSet<Metric> {
        self.all()
            .flat_map(|kernel| &kernel.shapes)
            .flat_map(|totals| totals.metrics.values())
            .map(|(metric, _)| metric)
            .collect()
    }

    /// The kernels with a timed launch, the costliest first.
    pub fn timed(&self) -> Vec<&Kernel> {
        let mut timed: Vec<_> = self.all().filter(|kernel| !kernel.shapes.is_empty()).collect();
        timed.sort_by_key(|kernel| Reverse(kernel.duration_ns()));
        timed
    }
}

impl Kernel {
    fn add(&mut self, totals: Totals) {
        match self.shapes.iter_mut().find(|known| self.has_many_shapes || key(known) == key(&totals)) {
            Some(known) => known.add(totals),
            None => self.shapes.push(totals),
        }
        if self.shapes.len() > MOST_SHAPES {
            self.has_many_shapes = true;
            self.shapes.split_off(1).into_iter().for_each(|totals| self.shapes[0].add(totals));
        }
    }

    /// The costliest first.
    pub fn shapes(&self) -> Vec<&Totals> {
        let mut shapes: Vec<_> = self.shapes.iter().collect();
        shapes.sort_by_key(|&totals| (Reverse(totals.duration_ns), key(totals)));
        shapes
    }

    pub fn launches(&self) -> u64 {
        self.shapes.iter().map(|totals| totals.launches).sum()
    }

    pub fn duration_ns(&self) -> u64 {
        self.shapes.iter().map(|totals| totals.duration_ns).sum()
    }
}

fn key(totals: &Totals) -> ([u32; 3], [u32; 3], Option<u32>, &Option<LibraryCall>) {
    (totals.shape.grid, totals.shape.block, totals.shape.shared_bytes, &totals.shape.call)
}
