//! The part of a line's work that a better access pattern would save.

use softwarp_report::{Accesses, Action, Line, Space, Stall};

use super::Cause;
use crate::numbers::share;

/// The stalls of a warp that waits for global or local memory.
pub const FOR_MEMORY: [Stall; 2] = [Stall::LongScoreboard, Stall::LgThrottle];

pub fn goes_past_l1(accesses: &Accesses) -> bool {
    matches!(accesses.space, Space::Global | Space::Local)
}

/// The active lanes of the line's average instruction.
pub fn active_lanes(line: &Line) -> f64 {
    share(line.thread_instructions as f64, line.instructions as f64)
}

/// Those among them that no predicate switches off.
pub fn enabled_lanes(line: &Line) -> f64 {
    share(line.thread_instructions.saturating_sub(line.predicated_off) as f64, line.instructions as f64)
}

/// The cause of these accesses' excess cost, and the share of their cost that is excess.
pub fn waste(line: &Line, accesses: &Accesses) -> (Cause, f64) {
    let excess = share(accesses.transactions.saturating_sub(accesses.ideal_transactions) as f64, cost(accesses));
    let colliding = share(accesses.collisions as f64, accesses.requests as f64 * active_lanes(line)).min(1.0);
    match accesses.space {
        _ if accesses.action == Action::Atomic && colliding > 0.5 * excess => {
            (Cause::AtomicContention, colliding.max(excess))
        }
        Space::Global => (Cause::Uncoalesced, excess),
        Space::Shared => (Cause::BankConflicts, excess),
        Space::Constant => (Cause::DivergentConstants, excess),
        Space::Local => (Cause::LocalMemory, 1.0),
    }
}

/// In transactions.
pub fn cost(accesses: &Accesses) -> f64 {
    accesses.transactions as f64
}

/// The cost in global and local memory.
pub fn outer_cost(accesses: &Accesses) -> f64 {
    if goes_past_l1(accesses) { cost(accesses) } else { 0.0 }
}

pub fn lds_cost(accesses: &Accesses) -> f64 {
    if accesses.space == Space::Shared { cost(accesses) } else { 0.0 }
}
