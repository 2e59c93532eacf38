//! Gives each web, a set of definitions that reach common uses, a register of its own.

use softwarp_ir::{Function, Reg, RegClass};

use crate::analysis::{Graph, Liveness, PersistentArray};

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
    let (live, graph) = (Liveness::of(function).live_in, Graph::of(function));
    let (mut webs, classes) = (Webs::default(), std::mem::take(&mut function.regs));
    // A parameter or a result has one name throughout.
    let mut pinned = vec![None; classes.len()];
    for reg in function.params.iter_mut().chain(&mut function.results) {
        *reg = *pinned[reg.index()].get_or_insert_with(|| webs.add(classes[reg.index()]));
    }
    // For each block, the web of each live register. It is as the first predecessor has left it.
    let mut entering = vec![None::<PersistentArray<u32>>; live.len()];
    // For each register, the last block that has written it.
    let mut written_in = vec![usize::MAX; classes.len()];
    let mut is_renamed = vec![false; live.len()];
    for index in graph.reverse_postorder().into_iter().chain(graph.nodes()) {
        if std::mem::replace(&mut is_renamed[index], true) {
            continue;
        }
        let undefined = || {
            let mut all = PersistentArray::new(classes.len());
            for reg in live[index].to_vec() {
                all.set(reg.index(), pinned[reg.index()].unwrap_or_else(|| webs.add(classes[reg.index()])).0);
            }
            all
        };
        let (mut current, block) = (entering[index].get_or_insert_with(undefined).clone(), &mut function.blocks[index]);
        for inst in &mut block.insts {
            inst.rename_reads(|reg| Reg(current.get(reg.index())));
            let guarded = inst.is_partial();
            for reg in inst.writes_mut() {
                let was_written = std::mem::replace(&mut written_in[reg.index()], index) == index;
                let keeps_old = guarded && (was_written || live[index].contains(*reg));
                let kept = pinned[reg.index()].or(keeps_old.then(|| Reg(current.get(reg.index()))));
                let web = kept.unwrap_or_else(|| webs.add(classes[reg.index()]));
                current.set(std::mem::replace(reg, web).index(), web.0);
            }
        }
        block.end.read_mut().into_iter().for_each(|reg| *reg = Reg(current.get(reg.index())));
        for next in block.end.successors().map(|next| next.index()) {
            entering[next].get_or_insert_with(|| current.clone()).all_differences(&current, |reg, known, own| {
                if live[next].contains(Reg(reg as u32)) {
                    webs.unite(Reg(known), Reg(own));
                }
                true
            });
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
