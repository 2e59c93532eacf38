//! Spills values to local memory when there are too few registers. Those least used for their lifetime go first.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use softwarp_ir::Reg;

use super::pressure::Lifetimes;
use crate::selection::{LiveValues, Node, Selection};
use crate::{Class, Issue};
use softwarp_opt::analysis::Cfg;

/// For how many nodes a value that has been stored or loaded stays in a register as well.
const REUSE_DISTANCE: usize = 24;

#[derive(Clone, Copy)]
struct Interval {
    start: usize,
    end: usize,
    /// Its uses, each counted more the deeper it is in loops.
    cost: u64,
}

/// Loads a constant in each block that needs it, in place of holding it in registers from an earlier one.
pub fn reload_constants(code: &mut Selection) {
    let is_plain_load =
        |node: &Node| node.class() == Some(Class::ConstantLoad) && node.inst.is_none() && !node.has_effect;
    let mut loads = FxHashMap::default();
    for (index, nodes) in code.blocks.iter_mut().enumerate() {
        let mut loaded = FxHashSet::default();
        for node in std::mem::take(nodes) {
            let missing = node.reads().filter(|reg| loaded.insert(*reg)).filter_map(|reg| loads.get(&reg));
            nodes.extend(missing.filter(|(block, _)| *block != index).map(|(_, load)| Node::clone(load)));
            if is_plain_load(&node) {
                loads.extend(node.writes().map(|reg| (reg, (index, node.clone()))));
            }
            nodes.push(node);
        }
        nodes.retain(|node| !is_plain_load(node) || node.writes().any(|reg| loaded.contains(&reg)));
    }
}

pub fn excess(code: &mut Selection, cfg: &Cfg, live: &LiveValues, registers: u32) {
    let words = choose(code, cfg, live, registers);
    for index in 0..code.blocks.len() {
        let mut at_hand: FxHashMap<Reg, (Reg, usize)> = FxHashMap::default();
        for (at, mut node) in std::mem::take(&mut code.blocks[index]).into_iter().enumerate() {
            let mut stores = Vec::new();
            if let Some(Issue { reads, writes, origin, partial, .. }) = &mut node.issue {
                for reg in reads.iter_mut().filter(|reg| words.contains_key(reg)) {
                    let copy = at_hand.get(reg).filter(|(_, since)| at - since < REUSE_DISTANCE).map(|(copy, _)| *copy);
                    let copy = copy.unwrap_or_else(|| {
                        let copy = code.new_value(1);
                        let issue =
                            Issue { writes: [copy][..].into(), ..Issue::new(Class::Refill(words[reg]), *origin) };
                        code.blocks[index].push(Node { issue: Some(issue), ..Node::default() });
                        copy
                    });
                    at_hand.insert(std::mem::replace(reg, copy), (copy, at));
                }
                for reg in writes.iter_mut().filter(|reg| words.contains_key(reg)) {
                    let copy = code.new_value(1);
                    let issue = Issue { reads: [copy][..].into(), ..Issue::new(Class::Spill(words[reg]), *origin) };
                    stores.push(Node { issue: Some(issue), has_effect: true, ..Node::default() });
                    at_hand.insert(std::mem::replace(reg, copy), (copy, at));
                    *partial = false;
                }
            }
            code.blocks[index].extend([node].into_iter().chain(stores));
        }
    }
}

/// Gives each value that is spilt its word of the spill area.
fn choose(code: &Selection, cfg: &Cfg, live: &LiveValues, registers: u32) -> FxHashMap<Reg, u32> {
    let (mut intervals, mut in_use) = (vec![None::<Interval>; code.widths.len()], Vec::new());
    let mut mention = |reg: Reg, at: usize, cost: u64| {
        let interval = intervals[reg.index()].get_or_insert(Interval { start: at, end: at, cost: 0 });
        (interval.end, interval.cost) = (at, interval.cost + cost);
    };
    for ((index, nodes), [entering, leaving]) in code.blocks.iter().enumerate().zip(live.sets.interval_ends()) {
        let (lifetimes, cost) =
            (Lifetimes::of(nodes, &code.widths, live, index), 8u64.pow(cfg.loops.around(index).take(6).count() as u32));
        entering.iter().for_each(|reg| mention(*reg, in_use.len(), 0));
        for (at, node) in nodes.iter().enumerate() {
            node.reads().chain(node.writes()).for_each(|reg| mention(reg, in_use.len(), cost));
            in_use.push(lifetimes.after(at) as usize);
        }
        leaving.iter().for_each(|reg| mention(*reg, in_use.len(), 0));
    }

    let candidates = intervals.iter().zip(0..).filter_map(|(interval, reg)| Some(((*interval)?, Reg(reg))));
    let mut candidates: Vec<_> =
        candidates.filter(|(it, reg)| code.widths[reg.index()] == 1 && it.end - it.start > REUSE_DISTANCE).collect();
    candidates.sort_by_key(|(interval, _)| interval.start);
    let (mut candidates, mut words) = (candidates.into_iter().peekable(), FxHashMap::default());
    // Those in registers by their cost for each node that they span, and the others by their ends.
    let (mut held, mut spilt, mut free_words) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
    for (at, in_use) in in_use.into_iter().enumerate() {
        while let Some((Interval { start, end, cost }, reg)) = candidates.next_if(|(interval, _)| interval.start <= at)
        {
            held.insert(((cost << 16) / (end - start) as u64, end, reg));
        }
        while spilt.first().is_some_and(|(end, _)| *end <= at) {
            free_words.extend(spilt.pop_first().map(|(_, word)| word));
        }
        while in_use > registers as usize + spilt.len()
            && let Some((_, end, reg)) = held.pop_first()
        {
            if end > at {
                let word = free_words.pop().unwrap_or(spilt.len() as u32);
                spilt.insert((end, word));
                words.insert(reg, word);
            }
        }
    }
    words
}
