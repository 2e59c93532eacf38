//! Adds a launch's counts up by source line.

use std::collections::BTreeMap;

use softwarp_ir::Origin;
use softwarp_machine::{Class, Transfer};
use softwarp_report::{Accesses, Action, Engine, Line, Location, Space, Stall};

use crate::kernel::{OpKind, Place};
use crate::launch::TimedLaunch;
use crate::tally::{AccessCounts, AccessTally, SPACES, Tally};
use crate::time::TICKS;

pub fn location((file, line): &Place) -> Location {
    Location { file: file.to_string(), line: *line }
}

pub fn lines(launch: &TimedLaunch, tally: &Tally) -> Vec<Line> {
    let (written, sites) = (&launch.kernel.program.kernel().written, &launch.kernel.sites);
    let key = |Origin(at): Origin| match (
        sites.get(at as usize).and_then(|site| site.place.as_ref()),
        written.get(at as usize),
    ) {
        (Some((file, line)), _) => (Some(&**file), *line, None),
        (None, Some(written)) => (None, written.line, Some(&*written.text)),
        (None, None) => (None, 0, None),
    };
    let mut lines = sums(launch, tally, key);
    if sites.iter().any(|site| !site.callers.is_empty()) {
        let callers = |Origin(at): Origin| sites.get(at as usize).map_or(&[][..], |site| &site.callers);
        let mut calls = Vec::from_iter(sums(launch, tally, |origin| (key(origin), callers(origin))));
        calls.sort_by_cached_key(|(_, call)| cost(call));
        for ((key, callers), _) in calls {
            lines.entry(key).or_default().callers = callers.iter().map(location).collect();
        }
    }
    let finish = |((file, number, ptx), line): ((Option<&str>, u32, Option<&str>), Line)| {
        let ptx = ptx.map(|text| text.split_whitespace().collect::<Vec<_>>().join(" "));
        Line { file: file.map(str::to_owned), line: number, ptx, ..line }
    };
    lines.into_iter().map(finish).collect()
}

/// Wasted transactions come first, since a warp waits about as long for a good access as for a bad one beside it.
fn cost(line: &Line) -> (u64, u64) {
    let wasted = line.accesses.iter().map(|each| each.transactions.saturating_sub(each.ideal_transactions)).sum();
    (wasted, line.instructions + line.stalls.values().sum::<u64>())
}

/// Adds up the counts of the instructions that have the same key.
pub fn sums<K: Ord>(launch: &TimedLaunch, tally: &Tally, key: impl Fn(Origin) -> K) -> BTreeMap<K, Line> {
    let (kernel, mut lines) = (&launch.kernel, BTreeMap::new());
    #[derive(Default)]
    struct Sums {
        line: Line,
        accesses: BTreeMap<(Space, Action, Option<Engine>, u32), AccessTally>,
    }
    for (op, counted) in kernel.ops.iter().zip(&tally.ops) {
        if counted.counts.instructions == 0 && counted.stalls == [0; _] {
            continue;
        }
        let Sums { line, .. } = lines.entry(key(op.origin)).or_default();
        line.instructions += counted.counts.instructions;
        line.thread_instructions += counted.counts.lanes;
        line.predicated_off += if op.kind == OpKind::End { 0 } else { counted.counts.switched_off };
        line.division_instructions +=
            if kernel.divisions.contains(&op.origin) { counted.counts.instructions } else { 0 };
        line.divergent_branches += counted.counts.divergent;
        if counted.counts.tensor_cycles > 0 {
            *line.pipe_cycles.entry(softwarp_report::Pipe::Tensor).or_default() += counted.counts.tensor_cycles;
        }
        for (pipe, ticks) in op.cost.busy.into_iter().filter(|(_, ticks)| *ticks > 0) {
            *line.pipe_cycles.entry(pipe).or_default() += counted.counts.instructions * u64::from(ticks) / TICKS;
        }
        for (reason, cycles) in Stall::ALL.into_iter().zip(counted.stalls).filter(|(_, cycles)| *cycles > 0) {
            *line.stalls.entry(reason).or_default() += cycles;
        }
    }
    for (op, spaces) in kernel.accesses.iter().zip(&tally.accesses) {
        for (space, access) in SPACES.into_iter().zip(spaces) {
            let Some((action, bytes)) = access.kind else { continue };
            let op = &kernel.ops[*op as usize];
            let engine =
                if op.class == Some(Class::Transfer(Transfer::Bulk)) { Engine::BulkCopy } else { Engine::Texture };
            let sums: &mut Sums = lines.entry(key(op.origin)).or_default();
            sums.accesses.entry((space, action, (bytes == 0).then_some(engine), bytes)).or_default().add(access);
        }
    }
    let finish = |(key, sums): (K, Sums)| {
        let accesses = sums.accesses.into_iter().map(|((space, action, through, bytes), access)| {
            let AccessCounts { requests, transactions, ideal_transactions, collisions } = access.counts;
            let stride_bytes = access.worst.1;
            Accesses {
                space,
                action,
                through,
                bytes,
                requests,
                transactions,
                ideal_transactions,
                stride_bytes,
                collisions,
            }
        });
        (key, Line { accesses: accesses.collect(), ..sums.line })
    };
    lines.into_iter().map(finish).collect()
}
