//! A function between selection and emission: IR instructions beside the machine instructions for them.

use softwarp_ir::{Inst, Reg};
use softwarp_opt::analysis::{Cfg, Liveness, Mentions, RegSet, dataflow};

use crate::{Class, Issue};

/// An IR instruction, a machine instruction, or one of each that take effect together.
#[derive(Clone, Default)]
pub struct Node {
    pub inst: Option<Inst>,
    pub issue: Option<Issue>,
    /// It can run in the integer pipe, or as an IMAD.
    pub flexible: bool,
    /// It stays although nothing reads its results.
    pub has_effect: bool,
    /// The scheduler moves nothing past it.
    pub is_boundary: bool,
    /// For a branch: what it skips, except in the lanes for which its instruction gives true.
    pub slow_path: Vec<Issue>,
}

impl Node {
    pub fn class(&self) -> Option<Class> {
        self.issue.as_ref().map(|issue| issue.class)
    }

    pub fn is_partial(&self) -> bool {
        self.issue.as_ref().is_some_and(|issue| issue.partial)
    }

    pub fn reads(&self) -> impl Iterator<Item = Reg> {
        self.issue.iter().flat_map(Issue::inputs)
    }

    pub fn writes(&self) -> impl Iterator<Item = Reg> {
        self.issue.iter().flat_map(|issue| issue.writes.iter().copied())
    }
}

pub struct Selection {
    pub blocks: Vec<Vec<Node>>,
    /// For each value, how many of a thread's registers it takes. Masks and uniform values take none.
    pub widths: Vec<u8>,
}

pub struct LiveValues {
    pub sets: Liveness,
    /// The registers that they take at each block's end.
    pub leaving_words: Vec<u32>,
}

impl Selection {
    pub fn new_value(&mut self, width: u8) -> Reg {
        self.widths.push(width);
        Reg(self.widths.len() as u32 - 1)
    }

    /// Of the values that take registers. One that some paths never write takes none before its first write.
    pub fn liveness(&self, cfg: &Cfg) -> LiveValues {
        let mut born = vec![usize::MAX; self.widths.len()];
        let mut mentions = Mentions::new(self.blocks.len(), self.widths.len());
        for (index, nodes) in self.blocks.iter().enumerate() {
            let earliest = cfg.loops.around(index).last().map_or(index + 1, |it| it.header);
            for node in nodes {
                node.writes().for_each(|reg| born[reg.index()] = born[reg.index()].min(earliest));
                node.reads().filter(|reg| self.widths[reg.index()] > 0).for_each(|reg| mentions.read(index, reg));
                node.writes().filter(|_| !node.is_partial()).for_each(|reg| mentions.kill(index, reg));
            }
        }
        let (mut live, mut existing) = (Liveness::solve(mentions, &cfg.graph), RegSet::new(born.len()));
        let mut unborn = Vec::from_iter(born.into_iter().zip((0..).map(Reg)));
        unborn.sort_unstable_by(|a, b| b.cmp(a));
        for (index, (entering, leaving)) in live.live_in.iter_mut().zip(&mut live.live_out).enumerate() {
            for (live, at) in [(entering, index), (leaving, index + 1)] {
                existing.extend(std::iter::from_fn(|| unborn.pop_if(|(born, _)| *born <= at)).map(|(_, reg)| reg));
                *live = live.intersection(&existing);
            }
        }
        LiveValues { leaving_words: RegSet::weigh(&live.live_out, |reg| self.widths[reg.index()].into()), sets: live }
    }

    /// Takes away the machine instructions whose work has been folded into all their users.
    pub fn remove_unread(&mut self) {
        let is_needed = |node: &Node, read: &[bool]| node.has_effect || node.writes().any(|reg| read[reg.index()]);
        let read = dataflow::solve(
            vec![false; self.widths.len()],
            self.blocks.iter().flatten().rev(),
            |node| node.writes().map(Reg::index),
            |node, read| {
                if is_needed(node, read) {
                    node.reads().for_each(|reg| read.join(reg.index(), &true));
                }
            },
        );
        self.blocks.iter_mut().flatten().filter(|node| !is_needed(node, &read)).for_each(|node| node.issue = None);
        self.blocks.iter_mut().for_each(|nodes| nodes.retain(|node| node.inst.is_some() || node.issue.is_some()));
    }
}
