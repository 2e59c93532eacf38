//! One kernel on one compute unit of each generation, and how busy it keeps the ALUs.

use std::io;
use std::process::Stdio;

use softwarp_arch::Gpu;
use softwarp_explain::Totals;
use softwarp_explain::numbers::{or_missing, percent, ratio, share};
use softwarp_report::channel::{self, Change};
use softwarp_report::{LaunchReport, Metric};

use super::{cold_profiling, command, conclude};
use crate::args::ModeOptions;
use crate::error::{Error, IoContext, Result, USAGE};
use crate::execution::{Execution, Outcome};
use crate::terminal::layout_for;

pub const NAME: &str = "generations";

/// Each preset, with its design and the year of that.
const GENERATIONS: [(&str, &str); 7] = [
    ("geforce-8800", "Tesla, 2006"),
    ("radeon-r600", "TeraScale, 2007"),
    ("mi50", "GCN, 2012"),
    ("v100", "Volta, 2017"),
    ("rx-5700-xt", "RDNA, 2019"),
    ("rx-6900-xt", "RDNA 2, 2020"),
    ("h100", "Hopper, 2022"),
];

/// The multiply-adds of each thread of `examples/generations.cu`.
const STEPS: f64 = 8192.0;

/// In the order of the launches.
const LESSONS: [(&str, &str); 4] = [
    (
        "Alone",
        "One wave on each SIMD. A narrow SIMD takes several clocks over a wave, which hides the wait for the last \
         result: all of it on GCN. A SIMD as wide as the wave is done in one clock, and then stands idle.",
    ),
    (
        "Full",
        "As many waves as fit. They fill each other's waits. R600 also needs five independent operations within a \
         thread, and a chain has only one.",
    ),
    (
        "Split",
        "Full, and each 32 threads take another branch than the last 32. A wave of 32 stays whole. A wave of 64 runs \
         both sides, with half of its lanes off.",
    ),
    (
        "Loads",
        "Full, and every 16th step waits for DRAM. The other waves cover slots x clocks x 16 cycles of that wait, so \
         many slots and a slow SIMD hide the most. RDNA 2 has four slots fewer than RDNA.",
    ),
];

pub fn main(options: &ModeOptions) -> Result<u8> {
    let heading = ["GPU", "Design", "Wave", "SIMD", "Clocks", "Slots"].into_iter().chain(LESSONS.map(|(name, _)| name));
    let mut rows = vec![heading.map(str::to_owned).collect::<Vec<_>>()];
    let gpus = gpus(options)?;
    let mut last = None;
    for gpu in &gpus {
        let (mut execution, mut command) = (Execution::prepare(options)?.on(gpu.clone()), command(&[NAME])?);
        execution.keep_launches();
        if last.is_some() {
            command.stdout(Stdio::null());
        }
        let outcome = last.insert(execution.execute(command, Some(cold_profiling()))?);
        if outcome.status != 0 {
            return conclude(String::new(), &format!("examples/{NAME}.cu on a simulated {}", gpu.product), outcome);
        }
        rows.push(row(outcome)?);
    }
    let on = match &gpus[..] {
        [only] => format!("a simulated {}", only.product),
        all => format!("{} simulated GPUs", all.len()),
    };
    conclude(explained(&rows), &format!("examples/{NAME}.cu on {on}"), &mut last.expect("there is a GPU"))
}

/// Each cut down to one SM: the others would do the same, and take longer to simulate.
fn gpus(options: &ModeOptions) -> Result<Vec<Gpu>> {
    let Some(changes) = options.gpu.changes_to_default() else {
        let mut gpu = options.gpu.describe()?;
        gpu.sm.count = 1;
        return Ok(vec![gpu]);
    };
    if options.json.is_some() {
        return Err(Error::new(USAGE, "a report is of one GPU, so --json needs --gpu in this demo"));
    }
    let one_sm = Change { key: "sm.count".to_owned(), value: "1".to_owned(), option: "the demo".to_owned() };
    let changes = [changes, vec![one_sm]].concat();
    GENERATIONS.iter().map(|(preset, _)| Ok(channel::describe(preset.as_ref(), &changes)?)).collect()
}

fn row(outcome: &mut Outcome) -> Result<Vec<String>> {
    let launches = outcome.spool.iter_mut().flat_map(|spool| spool.launches());
    let launches: Vec<LaunchReport> = launches.collect::<io::Result<_>>().cannot("read the launches back")?;
    let (gpu @ Gpu { name, sm, .. }, design) = (&outcome.gpu, design(&outcome.gpu));
    let (width, slots) = (f64::from(gpu.pipes.fp32.lanes) / f64::from(sm.sub_cores), gpu.design().vliw_slots);
    let mut row = vec![
        name.clone(),
        design.to_owned(),
        sm.warp_size.to_string(),
        ratio(width) + &slots.map_or_else(String::new, |slots| format!("x{slots}")),
        ratio(f64::from(sm.warp_size) / width),
        ratio(f64::from(sm.max_warps) / f64::from(sm.sub_cores)),
    ];
    let alus = f64::from(gpu.pipes.fp32.lanes * slots.unwrap_or(1));
    row.extend(launches.iter().filter_map(Totals::of).map(|totals| {
        let work = STEPS * totals.shape.blocks() as f64 * f64::from(totals.shape.threads());
        or_missing(totals.get(Metric::ActiveCycles), |cycles| percent(share(work, alus * cycles)))
    }));
    row.resize(6 + LESSONS.len(), String::new());
    Ok(row)
}

fn design(gpu: &Gpu) -> &'static str {
    GENERATIONS.iter().find(|(preset, _)| *preset == gpu.name).map_or("", |(_, design)| design)
}

fn explained(rows: &[Vec<String>]) -> String {
    let mut layout = layout_for(io::stdout());
    layout.blank();
    layout.table(2, rows, &[0, 1]);
    layout.blank();
    layout.paragraph(
        2,
        "A wave, or warp, is the threads that share an instruction. A SIMD's lanes take it in so many clocks, and it has \
         slots for so many waves. The shares are of the ALUs' time, spent on those multiply-adds, in one simulated \
         compute unit. GCN and RDNA run AMD's machine code, and the others today's PTX.",
    );
    layout.blank();
    LESSONS.iter().for_each(|(name, lesson)| layout.row(name, lesson));
    layout.finish()
}
