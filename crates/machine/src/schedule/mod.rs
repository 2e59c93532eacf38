//! Instruction scheduling: orders each block's instructions, within the registers that a thread has.

mod dependences;
mod list;
mod pressure;
mod spill;

use crate::selection::{Node, Selection};
use crate::target::{RESERVED_REGISTERS, Target};
use dependences::Dependences;
use pressure::Lifetimes;
use softwarp_opt::analysis::{Cfg, Uniformity};

/// The registers that `ptxas` takes beyond the minimum, before it rounds up to the next step in occupancy.
const HEADROOM: u32 = 4;
/// The registers that are lost because pairs and quads must be aligned.
const ALIGNMENT_LOSS: u32 = 2;

/// Gives the registers that the function then uses. `registers` is `ptxas`'s count, if that is known.
pub fn blocks(target: Target, code: &mut Selection, cfg: &Cfg, uniformity: &Uniformity, registers: Option<u32>) -> u32 {
    let mut live = code.liveness(cfg);
    let for_values = |registers: u32| registers.saturating_sub(RESERVED_REGISTERS);
    let comfortable = for_values(registers.unwrap_or_else(|| target.free_registers(0)));
    let mut needed = 0;
    for (index, nodes) in code.blocks.iter_mut().enumerate() {
        let peak = |nodes: &[Node]| Lifetimes::of(nodes, &code.widths, &live, index).peak();
        let mut least = peak(nodes);
        if least > comfortable {
            let mut frugal = nodes.clone();
            let order = Dependences::of(target, nodes, uniformity.is_convergent(index)).loads_last(nodes);
            permute(&mut frugal, &order);
            if peak(&frugal) < least {
                (least, *nodes) = (peak(&frugal), frugal);
            }
        }
        needed = needed.max(least);
    }

    let given = registers.unwrap_or_else(|| target.free_registers(needed + RESERVED_REGISTERS + HEADROOM));
    if needed + ALIGNMENT_LOSS > for_values(given) {
        spill::reload_constants(code);
        live = code.liveness(cfg);
    }
    // Under its limit `ptxas` has no reason to spill, and a small excess is our own error.
    let at_limit = given + RESERVED_REGISTERS >= target.register_limit();
    if needed > if at_limit { for_values(given) } else { 2 * given } {
        spill::excess(code, cfg, &live, for_values(given).saturating_sub(HEADROOM));
        live = code.liveness(cfg);
    }

    let mut used = 0;
    for (index, nodes) in code.blocks.iter_mut().enumerate() {
        let graph = Dependences::of(target, nodes, uniformity.is_convergent(index));
        let lifetimes = Lifetimes::of(nodes, &code.widths, &live, index);
        let budget = for_values(given).max(lifetimes.peak());
        let order = list::order(target, nodes, &graph, lifetimes, budget);
        permute(nodes, &order);
        used = used.max(Lifetimes::of(nodes, &code.widths, &live, index).peak());
    }
    (used + RESERVED_REGISTERS + ALIGNMENT_LOSS).min(given)
}

fn permute(nodes: &mut Vec<Node>, order: &[usize]) {
    *nodes = order.iter().map(|index| std::mem::take(&mut nodes[*index])).collect();
}
