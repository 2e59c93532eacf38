//! The demos, and what each pair has to teach. Their host code is in the preload library.

use softwarp_arch::Gpu;
use softwarp_report::{Action, Metric, Space};

use softwarp_explain::numbers::{counted, or_missing, ratio};
use softwarp_explain::{Nouns, Totals};

pub struct Demo {
    pub name: &'static str,
    pub about: &'static str,
    /// Each file's path and text.
    pub sources: &'static [(&'static str, &'static str)],
    pub pair: Option<Contrast>,
}

/// Two kernels that do the same job.
pub struct Contrast {
    /// The slow one first.
    pub kernels: [&'static str; 2],
    /// The measure that explains the difference.
    pub measure: fn(&Totals, &Gpu) -> String,
    pub lesson: &'static str,
}

macro_rules! examples {
    ($($file:literal),*) => {
        &[$((concat!("examples/", $file), include_str!(concat!("../../../../examples/", $file)))),*]
    };
}

pub static DEMOS: [Demo; 11] = [
    Demo {
        name: "divergence",
        sources: examples!("divergence.cu"),
        about: "a warp splits at a branch, and its paths run in turn",
        pair: Some(Contrast {
            kernels: ["mixed_warps", "sorted_warps"],
            measure: |totals, _| format!("{} lanes active", or_missing(totals.active_lanes(), ratio)),
            lesson: "A warp runs its divergent paths one after the other, so give its threads items that branch the same way.",
        }),
    },
    Demo {
        name: "coalescing",
        sources: examples!("coalescing.cu"),
        about: "a matrix, read down its columns and along its rows",
        pair: Some(Contrast {
            kernels: ["down_columns", "along_rows"],
            measure: |totals, gpu| format!("{} per load", for_each_load(totals, Space::Global, Nouns::of(gpu).sector)),
            lesson: "Memory moves in whole sectors, so coalesce: let consecutive threads use consecutive addresses.",
        }),
    },
    Demo {
        name: "bank-conflicts",
        sources: examples!("bank-conflicts.cu"),
        about: "a tile in shared memory, without and with padding",
        pair: Some(Contrast {
            kernels: ["unpadded_tile", "padded_tile"],
            measure: |totals, gpu| {
                format!("{} per load", for_each_load(totals, Space::Shared, Nouns::of(gpu).wavefront))
            },
            lesson: "Accesses to the same bank are serialised. Padding each row by one word spreads them over the banks.",
        }),
    },
    Demo {
        name: "occupancy",
        sources: examples!("occupancy.cu"),
        about: "the same code, with few and with many warps on each SM",
        pair: Some(Contrast {
            kernels: ["few_warps", "many_warps"],
            measure: |totals, gpu| {
                format!("{} of {} slots in use", totals.show(Metric::AchievedOccupancy), gpu.design().terms.warp)
            },
            lesson: "An SM hides memory latency by running other warps, so blocks that use many resources expose it.",
        }),
    },
    Demo {
        name: "special-functions",
        sources: examples!("special-functions.cu"),
        about: "sines from the library, and from the special-function units",
        pair: Some(Contrast {
            kernels: ["library_sines", "hardware_sines"],
            measure: Totals::instructions,
            lesson: "`sinf` evaluates a polynomial. `__sinf` uses the special function unit, which is faster and less accurate.",
        }),
    },
    Demo {
        name: "throughput",
        sources: examples!("throughput.cu"),
        about: "one thread against many: latency against throughput",
        pair: Some(Contrast {
            kernels: ["one_thread", "many_threads"],
            measure: |totals, _| {
                let each = totals.ratio(Metric::ThreadInstructions, Metric::Cycles);
                or_missing(each, |each| format!("{each:.2}")) + " thread instructions per cycle"
            },
            lesson: "One thread waits for every load. A GPU is fast because thousands wait at the same time.",
        }),
    },
    Demo {
        name: super::generations::NAME,
        sources: examples!("generations.cu"),
        about: "one kernel on every generation of GPU, side by side",
        pair: None,
    },
    Demo {
        name: super::shaders::NAME,
        sources: examples!("shaders/globe.vert", "shaders/globe.frag"),
        about: "a globe in a PNG: the same units shade vertices and fragments",
        pair: None,
    },
    Demo {
        name: "mandelbrot",
        sources: examples!("mandelbrot.cu"),
        about: "the Mandelbrot set, with one thread for each character",
        pair: None,
    },
    Demo { name: "saxpy", sources: examples!("saxpy.cu"), about: "y = a * x + y over a million elements", pair: None },
    Demo { name: "reduce", sources: examples!("reduce.cu"), about: "one warp adds 32 numbers by shuffles", pair: None },
];

fn for_each_load(totals: &Totals, space: Space, unit: &str) -> String {
    counted(totals.transactions(space, Action::Load).map_or(0.0, |(actual, _)| actual.round()) as u64, unit)
}
