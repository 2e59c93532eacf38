//! Assembles the DWARF of a kernel's functions, for the debugger.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use softwarp_ir::debug_info::{DebugUnit, FRAME, FRAME_REGISTER, RESULT_REGISTER};
use softwarp_ir::{Dest, Named, RegisterFormat, window};

use super::KernelContext;
use super::function::Lowering;
use super::scope::{Home, Slot, Symbol};
use crate::error::Result;
use crate::module::{Global, SharedVariable, Unit};
use crate::syntax::{Datum, Parser};

/// What the names in a function's DWARF stand for.
pub(super) type Symbols = Vec<(String, Target)>;

#[derive(Clone, Copy)]
pub(super) enum Target {
    Address(u64),
    Global(Global),
}

impl Lowering<'_, '_> {
    pub fn note_label(&mut self, name: &str) {
        let here = Target::Address(window::address(window::CODE, self.code.origin.0));
        self.symbols.iter_mut().for_each(|symbols| symbols.push((name.to_owned(), here)));
    }

    pub fn note_symbol(&mut self, name: &str, symbol: Symbol) {
        let Some(symbols) = &mut self.symbols else { return };
        let target = match symbol {
            Symbol::Slot(Slot { home: Home::Frame(offset), .. }) => Target::Address(window::address(FRAME, offset)),
            Symbol::Slot(Slot { home: Home::KernelParam(offset), .. }) => {
                Target::Address(window::address(window::PARAM, offset))
            }
            Symbol::Global(global) => Target::Global(global),
            Symbol::Slot(_) | Symbol::Register(_) => return,
        };
        symbols.push((name.to_owned(), target));
    }

    /// Names the registers that a debugger needs and the text does not have.
    pub fn name_hidden_registers(&mut self) {
        let function = &mut self.code.function;
        let result = function.results.first().map(|&lo| Dest { lo, hi: function.results.get(1).copied() });
        let hidden = [(FRAME_REGISTER, Some(self.frame.base)), (RESULT_REGISTER, result)];
        let named = |(name, value): (&str, _)| {
            Some(Named { name: name.into(), value: value?, reading: RegisterFormat::Integer(64) })
        };
        function.names.extend(hidden.into_iter().filter(|_| self.symbols.is_some()).filter_map(named));
    }
}

/// `symbols` has those of each function that the kernel reaches.
pub(super) fn units(
    context: &KernelContext,
    symbols: &[Symbols],
    shared_offsets: &BTreeMap<SharedVariable, u32>,
) -> Result<Vec<DebugUnit>> {
    let module = context.module;
    let mut by_unit = BTreeMap::<usize, FxHashMap<&str, Target>>::new();
    for (function, symbols) in context.reached.iter().zip(symbols) {
        let start = module.functions[*function].definition.map_or(0, |(at, _)| at);
        let own =
            by_unit.entry(module.units.partition_point(|unit| unit.start <= start).saturating_sub(1)).or_default();
        own.extend(symbols.iter().map(|(name, target)| (name.as_str(), *target)));
    }
    let assemble_one = |(unit, targets): (usize, FxHashMap<&str, Target>)| {
        let address =
            |name: &str| match targets.get(name).copied().or(module.globals.get(name).copied().map(Target::Global))? {
                Target::Address(address) => Some(address),
                Target::Global(Global::Variable { index, .. }) => Some(context.placement.addresses[index]),
                Target::Global(Global::Shared(variable)) => {
                    Some(window::address(window::SHARED, *shared_offsets.get(&variable)?))
                }
                Target::Global(_) => None,
            };
        assemble(&module.text, &module.units[unit], address)
    };
    by_unit.into_iter().map(assemble_one).collect()
}

fn assemble(text: &str, unit: &Unit, address: impl Fn(&str) -> Option<u64>) -> Result<DebugUnit> {
    let (mut sections, mut labels) = (BTreeMap::<String, Vec<u8>>::new(), FxHashMap::default());
    let mut pending = Vec::new();
    for (name, at) in &unit.sections {
        let section = sections.entry(name.clone()).or_default();
        for datum in Parser::new(text, *at).section()? {
            match datum {
                Datum::Label(label) => drop(labels.insert(label.text, section.len() as u64)),
                Datum::Value(bytes, constant, symbols) => {
                    pending.extend((!symbols.is_empty()).then_some((name, section.len(), bytes, constant, symbols)));
                    section.extend_from_slice(&constant.to_le_bytes()[..bytes]);
                }
            }
        }
    }
    for (name, offset, bytes, constant, symbols) in pending {
        let value = symbols.iter().fold(constant, |sum, (symbol, is_negated)| {
            let value = labels.get(symbol.text).copied().or_else(|| address(symbol.text)).unwrap_or(0);
            if *is_negated { sum.wrapping_sub(value) } else { sum.wrapping_add(value) }
        });
        let section = sections.get_mut(name).expect("it was added above");
        section[offset..][..bytes].copy_from_slice(&value.to_le_bytes()[..bytes]);
    }
    Ok(DebugUnit { sections, files: unit.files.values().cloned().collect() })
}
