//! Instructions by their units, as AMD's profilers count them.

use softwarp_ir::NativeClass;
use softwarp_report::Metric;

use crate::launch::TimedLaunch;
use crate::summary::Sheet;
use crate::tally::{IssueCounts, Tally};

pub fn add(sheet: &mut Sheet, launch: &TimedLaunch, tally: &Tally) {
    let mut sums = [
        Metric::ValuInstructions,
        Metric::SaluInstructions,
        Metric::SmemInstructions,
        Metric::VmemInstructions,
        Metric::LdsInstructions,
        Metric::WaitInstructions,
    ]
    .map(|metric| (metric, IssueCounts::default()));
    let [valu, salu, smem, vmem, lds, waits] = &mut sums;
    for (native, counted) in launch.kernel.natives.iter().zip(&tally.ops) {
        match native.work {
            NativeClass::Vector(_) | NativeClass::Matrix(_) => valu.1 += counted.counts,
            NativeClass::Scalar => salu.1 += counted.counts,
            NativeClass::ScalarMemory | NativeClass::Clock => smem.1 += counted.counts,
            NativeClass::VectorMemory { .. } => vmem.1 += counted.counts,
            NativeClass::Lds | NativeClass::LdsPermute => lds.1 += counted.counts,
            NativeClass::Wait(_) => waits.1 += counted.counts,
            _ => {}
        }
    }
    sheet.percent(Metric::ValuLaneUtilisation, valu.1.lanes, valu.1.instructions as f64 * f64::from(launch.lanes));
    sums.into_iter().for_each(|(metric, sum)| sheet.count(metric, sum.instructions));
    sheet.count(Metric::WaveSize, launch.lanes);
    sheet.count(Metric::ScalarRegisters, launch.demand.scalar_registers);
}
