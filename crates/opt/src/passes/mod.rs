//! Changes to a function. None changes a result or a count.

mod advance;
mod aggregate;
mod coalesce;
mod dead_code;
mod edit;
pub mod hoist;
mod if_convert;
mod layout;
mod promote;
mod pseudo;
mod rotate;
mod segments;
mod short_circuit;
mod simplify;
mod sink;
mod unguard;
pub mod unroll;
mod values;
mod vectorize;
mod webs;

use softwarp_ir::{Access, Inst, Op, Space};

pub use advance::advance_loads;
pub use aggregate::aggregate_atomics;
pub use coalesce::{coalesce_copies, coalesce_guarded_copies};
pub use dead_code::remove_dead_code;
pub use edit::{Replacements, replace_blocks};
pub use if_convert::{if_convert, if_convert_without_loads, merge_blocks};
pub use layout::lay_out;
pub use promote::{LocalArrays, promote_arrays};
pub use pseudo::{add_tallies, keep_shuffle_operands};
pub use rotate::{rotate_loops, thread_jumps};
pub use segments::split_segments;
pub use short_circuit::join_short_circuits;
pub use simplify::simplify;
pub use sink::sink_mask_logic;
pub use unguard::unguard;
pub use values::number_values;
pub use vectorize::vectorize_accesses;
pub use webs::rename_webs;

pub(crate) fn may_load_global(inst: &Inst) -> bool {
    matches!(inst.op, Op::Load { access: Access { space: Space::Global | Space::Generic, .. }, .. })
}
