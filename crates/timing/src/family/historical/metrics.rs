//! How well VLIW instructions fill their slots.

use softwarp_machine::Class;
use softwarp_report::Metric;

use crate::launch::TimedLaunch;
use crate::summary::Sheet;
use crate::tally::Tally;

pub fn add(sheet: &mut Sheet, launch: &TimedLaunch, tally: &Tally) {
    let Some(slots) = sheet.gpu.design().vliw_slots else { return };
    let (mut bundles, mut operations) = (0, 0);
    for (op, counted) in launch.kernel.ops.iter().zip(&tally.ops) {
        if let Some(Class::Bundle(used)) = op.class {
            bundles += counted.counts.instructions;
            operations += counted.counts.instructions * u64::from(used);
        }
    }
    sheet.count(Metric::Bundles, bundles);
    sheet.count(Metric::BundledOperations, operations);
    sheet.percent(Metric::SlotUtilisation, operations, bundles as f64 * f64::from(slots));
}
