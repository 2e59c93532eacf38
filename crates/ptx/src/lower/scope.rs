//! What the names within a function stand for.

use rustc_hash::{FxHashMap, FxHashSet};
use softwarp_ir::Reg;

use crate::error::{Result, malformed};
use crate::module::Global;
use crate::syntax::{Declaration, Labelled, Name, OperandKind, Statement, Ty};

/// A PTX register: consecutive IR registers, for each element of a vector in turn.
#[derive(Clone, Copy, Debug)]
pub(super) struct Register {
    pub first: Reg,
    pub ty: Ty,
    pub lanes: u32,
}

impl Register {
    pub fn element(self, index: u32) -> Self {
        Self { first: Reg(self.first.0 + index * self.ty.words()), ty: self.ty, lanes: 1 }
    }

    pub fn words(self) -> impl Iterator<Item = Reg> {
        (self.first.0..self.first.0 + self.lanes * self.ty.words()).map(Reg)
    }
}

/// A variable of the function: where it lies, its size, and the size of its elements.
#[derive(Clone, Copy, Debug)]
pub(super) struct Slot {
    pub home: Home,
    pub bytes: u32,
    pub element_bytes: u32,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Home {
    /// A parameter of a function or a call, in consecutive registers from this one.
    Words(Reg),
    /// A `.local` variable, or a parameter whose address is taken, at this offset in the frame.
    Frame(u32),
    KernelParam(u32),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Symbol {
    Register(Register),
    Slot(Slot),
    Global(Global),
}

#[derive(Clone, Copy)]
pub(super) enum Found<'a> {
    Symbol(Symbol),
    /// One of the names of a `name<N>`, used for the first time, and its scope.
    Unallocated(&'a Declaration<'a>, usize),
}

#[derive(Default)]
struct Scope<'a> {
    symbols: FxHashMap<&'a str, Symbol>,
    families: FxHashMap<&'a str, &'a Declaration<'a>>,
    /// Each with the index of its statement.
    labels: FxHashMap<&'a str, (u32, &'a Labelled<'a>)>,
}

pub(super) struct Scopes<'a> {
    /// Every scope of the function, in the order of their opening braces.
    scopes: Vec<Scope<'a>>,
    /// The scopes around the current statement.
    open: Vec<usize>,
    opened: usize,
    /// Names that a branch uses, and the prefixes of those that it lists as `name<N>`.
    targets: FxHashSet<&'a str>,
    target_families: FxHashSet<&'a str>,
    /// Names whose address an instruction takes, or that it indexes.
    addressed: FxHashSet<&'a str>,
}

/// The ways in which a name can be a member of a family: as `%r1` and 2, or as `%r` and 12.
fn memberships(name: &str) -> impl Iterator<Item = (&str, u32)> {
    const MOST_DIGITS: usize = 10;
    let digits = name.bytes().rev().take(MOST_DIGITS).take_while(u8::is_ascii_digit).count();
    (name.len() - digits..name.len()).filter_map(|split| {
        let (prefix, number) = name.split_at(split);
        Some((prefix, number.parse().ok().filter(|_| number == "0" || !number.starts_with('0'))?))
    })
}

impl<'a> Scopes<'a> {
    /// Finds the labels first, as a branch may come before its target.
    pub fn of(body: &'a [Statement<'a>]) -> Result<Self> {
        let (targets, target_families, addressed) = Default::default();
        let mut all =
            Self { scopes: vec![Scope::default()], open: vec![0], opened: 1, targets, target_families, addressed };
        for (index, statement) in (0..).zip(body) {
            match statement {
                Statement::Open => {
                    all.scopes.push(Scope::default());
                    all.enter();
                }
                Statement::Close => all.leave(),
                Statement::Label(name, labelled) => {
                    if all.innermost().labels.insert(name.text, (index, labelled)).is_some() {
                        return malformed(name.at, format!("the label `{}` is defined twice", name.text));
                    }
                    if let Labelled::BranchTargets(targets) = labelled {
                        for (name, count) in targets {
                            if count.is_some() { &mut all.target_families } else { &mut all.targets }.insert(name.text);
                        }
                    }
                }
                Statement::Instruction(instruction) => {
                    for operand in &instruction.operands {
                        match (instruction.opcode.text, &operand.kind) {
                            ("bra", OperandKind::Symbol { name, .. }) => all.targets.insert(name),
                            ("mov" | "cvta", OperandKind::Symbol { name, .. })
                            | (_, OperandKind::Element { array: name, .. }) => all.addressed.insert(name),
                            _ => false,
                        };
                    }
                }
                Statement::Declaration(_) | Statement::Location { .. } | Statement::NoUnroll => {}
            }
        }
        all.opened = 1;
        Ok(all)
    }

    pub fn enter(&mut self) {
        self.open.push(self.opened);
        self.opened += 1;
    }

    pub fn leave(&mut self) {
        self.open.pop();
    }

    fn innermost(&mut self) -> &mut Scope<'a> {
        &mut self.scopes[self.open[self.open.len() - 1]]
    }

    pub fn is_target(&self, label: &str) -> bool {
        self.targets.contains(label) || memberships(label).any(|(prefix, _)| self.target_families.contains(prefix))
    }

    pub fn take_address(&mut self, name: &'a str) {
        self.addressed.insert(name);
    }

    pub fn is_addressed(&self, name: &str) -> bool {
        self.addressed.contains(name)
    }

    pub fn declare(&mut self, name: Name<'a>, symbol: Symbol) -> Result<()> {
        match self.innermost().symbols.insert(name.text, symbol) {
            Some(_) if name.text != "_" => malformed(name.at, format!("`{}` is declared twice", name.text)),
            _ => Ok(()),
        }
    }

    pub fn declare_family(&mut self, family: &'a Declaration<'a>) -> Result<()> {
        match self.innermost().families.insert(family.name.text, family) {
            Some(_) => malformed(family.name.at, format!("`{}` is declared twice", family.name.text)),
            None => Ok(()),
        }
    }

    pub fn allocate_member(&mut self, scope: usize, name: &'a str, symbol: Symbol) {
        self.scopes[scope].symbols.insert(name, symbol);
    }

    pub fn find(&self, name: &str) -> Option<Found<'a>> {
        self.open.iter().rev().find_map(|&index| {
            let scope = &self.scopes[index];
            let family = |(prefix, number)| scope.families.get(prefix).filter(|family| Some(number) < family.count);
            let unallocated = || memberships(name).find_map(family).map(|&family| Found::Unallocated(family, index));
            scope.symbols.get(name).map(|&symbol| Found::Symbol(symbol)).or_else(unallocated)
        })
    }

    pub fn label(&self, name: &str) -> Option<(u32, &'a Labelled<'a>)> {
        self.open.iter().rev().find_map(|&index| self.scopes[index].labels.get(name).copied())
    }
}
