//! Gives each web, a set of definitions that reach common uses, a register of its own.

use softwarp_ir::{Function, Reg, RegClass};

use crate::analysis::Liveness;

/// A union-find structure. Until its end, the pass writes a web's number where a register belongs.
#[derive(Default)]
struct Webs {
    parents: Vec<Reg>,
    classes: Vec<RegClass>,
}

impl Webs {
    fn add(&mut self, class: RegClass) -> Reg {
        let web = Reg(self.parents.len() as u32);
        self.parents.push(web);
        self.classes.push(class);
        web
    }

    fn root(&mut self, mut web: Reg) -> Reg {
        while self.parents[web.index()] != web {
            self.parents[web.index()] = self.parents[self.parents[web.index()].index()];
            web = self.parents[web.index()];
        }
        web
    }

    fn unite(&mut self, a: Reg, b: Reg) {
        let (a, b) = (self.root(a), self.root(b));
        self.parents[a.max(b).index()] = a.min(b);
    }
}

pub fn rename_webs(function: &mut Function) {
    let (live, mut webs, classes) = (Liveness::of(function), Webs::default(), std::mem::take(&mut function.regs));
    let entering: Vec<Vec<Reg>> =
        live.live_in.iter().map(|regs| regs.iter().map(|reg| webs.add(classes[reg.index()])).collect()).collect();
    // A parameter or a result has one name throughout.
    let mut pinned = vec![None; classes.len()];
    for reg in function.params.iter_mut().chain(&mut function.results) {
        *reg = *pinned[reg.index()].get_or_insert_with(|| webs.add(classes[reg.index()]));
    }
    // For each register, its web, and the last block that has seen it.
    let mut current = vec![(Reg(0), usize::MAX); classes.len()];
    for (index, block) in function.blocks.iter_mut().enumerate() {
        for (reg, web) in live.live_in[index].iter().zip(&entering[index]) {
            current[reg.index()] = (*web, index);
            pinned[reg.index()].into_iter().for_each(|pin| webs.unite(pin, *web));
        }
        for inst in &mut block.insts {
            inst.rename_reads(|reg| current[reg.index()].0);
            let guarded = inst.is_partial();
            for reg in inst.writes_mut() {
                let (old, seen_in) = current[reg.index()];
                let kept = pinned[reg.index()].or((guarded && seen_in == index).then_some(old));
                let web = kept.unwrap_or_else(|| webs.add(classes[reg.index()]));
                current[reg.index()] = (web, index);
                *reg = web;
            }
        }
        block.end.read_mut().into_iter().for_each(|reg| *reg = current[reg.index()].0);
        for next in block.end.successors().map(|next| next.index()) {
            live.live_in[next]
                .iter()
                .zip(&entering[next])
                .for_each(|(reg, web)| webs.unite(current[reg.index()].0, *web));
        }
    }

    let (mut names, regs) = (vec![None; webs.parents.len()], &mut function.regs);
    let mut name = |web: Reg| {
        *names[webs.root(web).index()].get_or_insert_with(|| {
            regs.push(webs.classes[web.index()]);
            Reg(regs.len() as u32 - 1)
        })
    };
    function.params.iter_mut().chain(&mut function.results).for_each(|reg| *reg = name(*reg));
    for block in &mut function.blocks {
        for inst in &mut block.insts {
            inst.rename_reads(&mut name);
            inst.writes_mut().for_each(|reg| *reg = name(*reg));
        }
        block.end.read_mut().into_iter().for_each(|reg| *reg = name(*reg));
    }
}
