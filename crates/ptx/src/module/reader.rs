//! Gathers a module's symbols and data in one pass over its text.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::{Contents, Function, Global, Module, Unit, Variable};
use crate::error::{Result, count_newlines, malformed, unsupported};
use crate::limits;
use crate::lower::Signature;
use crate::syntax::{Declaration, FunctionHead, Item, Name, Parser, Relocation, StateSpace, Statement};

/// A module while it is read. Names are resolved at the end, as a use may come before its definition.
#[derive(Default)]
pub(super) struct Reader<'a> {
    module: Module,
    /// For each variable, the symbols that its initialiser names.
    pointers: Vec<Vec<(Name<'a>, Option<Global>, Relocation)>>,
    aliases: Vec<(Name<'a>, Name<'a>)>,
    /// Names whose value an instruction takes.
    moved: Vec<&'a str>,
    /// An offset, and the number of newlines before it.
    counted: (usize, u32),
}

impl<'a> Reader<'a> {
    pub fn read(mut self, text: &'a str) -> Result<Module> {
        if text.len() > limits::TEXT_BYTES {
            return unsupported(0, format!("the text is past the limit of {} bytes", limits::TEXT_BYTES));
        }
        let mut parser = Parser::new(text, 0);
        let header = parser.header()?;
        (self.module.target, self.module.debug) = (header.target.number, header.debug);
        self.module.has_pairs = text.contains(".cta_group::2");
        self.module.units.push(Unit::default());
        while let Some(item) = parser.item()? {
            match item {
                Item::Variables(declarations) => declarations.into_iter().try_for_each(|each| self.declare(each))?,
                Item::Function(head) => {
                    if !self.unit().sections.is_empty() {
                        self.module.units.push(Unit { start: head.at, ..Unit::default() });
                    }
                    self.function(&head, text)?;
                    if head.has_body {
                        self.body(&mut parser)?;
                    }
                }
                Item::Alias { alias, target } => self.aliases.push((alias, target)),
                Item::File { index, name } => {
                    self.unit().files.insert(index, name.as_str().into());
                    self.module.files.insert(index, name.into());
                }
                Item::Section(name, at) => self.unit().sections.push((name.text.into(), at)),
            }
        }
        self.resolve()?;
        self.module.text = text.into();
        Ok(self.module)
    }

    fn unit(&mut self) -> &mut Unit {
        self.module.units.last_mut().expect("the text starts with one")
    }

    fn declare(&mut self, declaration: Declaration<'a>) -> Result<()> {
        let name = declaration.name;
        match self.module.globals.get(name.text) {
            None | Some(Global::Undefined) => {}
            Some(Global::Variable { .. } | Global::Shared(_)) if declaration.external => return Ok(()),
            Some(_) => return defined_twice(name),
        }
        let global = match Global::without_storage(&declaration) {
            Some(global) => global,
            None => self.allocate(declaration, &FxHashMap::default())?,
        };
        self.module.globals.insert(name.text.into(), global);
        Ok(())
    }

    fn allocate(&mut self, declaration: Declaration<'a>, siblings: &FxHashMap<&str, Global>) -> Result<Global> {
        let Declaration { name, bytes, align, managed, initial, ty, lanes, .. } = declaration;
        let module = &mut self.module;
        let mut constant_offset = None;
        if declaration.space == StateSpace::Const {
            let offset = module.constant_bytes.next_multiple_of(align);
            if u64::from(offset) + bytes > limits::CONSTANT_BYTES {
                return unsupported(
                    name.at,
                    format!("constants are past the limit of {} bytes", limits::CONSTANT_BYTES),
                );
            }
            (constant_offset, module.constant_bytes) = (Some(offset), offset + bytes as u32);
        }
        let pointers = initial.pointers.into_iter();
        self.pointers.push(pointers.map(|(name, how)| (name, siblings.get(name.text).copied(), how)).collect());
        module.contents.push(Contents { bytes: initial.bytes, ..Contents::default() });
        module.variables.push(Variable { name: name.text.into(), bytes, align, managed, constant_offset });
        Ok(Global::Variable { index: module.variables.len() - 1, element_bytes: ty.bytes() * lanes })
    }

    fn function(&mut self, head: &FunctionHead, text: &str) -> Result<()> {
        let (offset, newlines) = self.counted;
        self.counted = (head.at, newlines + count_newlines(&text[offset..head.at]));
        let function = Function {
            name: head.name.text.into(),
            is_kernel: head.is_kernel,
            signature: Signature::of(&head.prototype),
            definition: head.has_body.then_some((head.at, self.counted.1 + 1)),
        };
        let Module { functions, globals, .. } = &mut self.module;
        match globals.get(head.name.text) {
            None => {
                globals.insert(function.name.clone(), Global::Function(functions.len()));
                functions.push(function);
            }
            Some(Global::Function(_)) if !head.has_body => {}
            Some(&Global::Function(index)) if functions[index].definition.is_none() => functions[index] = function,
            Some(_) => return defined_twice(head.name),
        }
        Ok(())
    }

    /// Checks the grammar of a body, and keeps what concerns the whole module.
    fn body(&mut self, parser: &mut Parser<'a>) -> Result<()> {
        let mut siblings = FxHashMap::default();
        parser.body(&mut |statement| {
            match statement {
                Statement::Declaration(declaration) if Global::without_storage(&declaration).is_none() => {
                    let name = declaration.name;
                    let global = self.allocate(*declaration, &siblings)?;
                    siblings.insert(name.text, global);
                    self.module.inner_variables.insert(name.at, global);
                }
                Statement::Instruction(instruction) if !matches!(instruction.opcode.text, "call" | "bra") => {
                    let names = instruction.operands.iter().skip(1).filter_map(|operand| operand.name());
                    let may_be_function = |name: &&str| {
                        !name.starts_with('%') && matches!(self.module.globals.get(*name), Some(Global::Function(_)))
                    };
                    self.moved.extend(names.map(|name| name.text).filter(may_be_function));
                }
                _ => {}
            }
            Ok(())
        })
    }

    fn resolve(&mut self) -> Result<()> {
        let Module { functions, globals, contents, address_taken, .. } = &mut self.module;
        for (alias, target) in &self.aliases {
            let Some(&function @ Global::Function(_)) = globals.get(target.text) else {
                return malformed(target.at, format!("`{}` is not a function", target.text));
            };
            match globals.insert(alias.text.into(), function) {
                Some(Global::Function(index)) if functions[index].definition.is_none() => {}
                None => {}
                Some(_) => return defined_twice(*alias),
            }
        }
        let mut pointed_to = BTreeSet::new();
        for name in &self.moved {
            if let Some(&Global::Function(index)) = globals.get(*name) {
                pointed_to.insert(index);
            }
        }
        for (contents, pointers) in contents.iter_mut().zip(&self.pointers) {
            for &(name, sibling, relocation) in pointers {
                let Some(target) = sibling.or(globals.get(name.text).copied()) else {
                    return malformed(name.at, format!("`{}` is not declared", name.text));
                };
                match target {
                    Global::Function(index) => drop(pointed_to.insert(index)),
                    Global::Variable { .. } => {}
                    _ => contents.needs = Some(name.text.into()),
                }
                contents.pointers.push((target, relocation));
            }
        }
        for index in pointed_to {
            if let Function { is_kernel: false, definition: Some(_), signature, .. } = &functions[index] {
                address_taken.entry(signature.clone()).or_default().insert(index);
            }
        }
        Ok(())
    }
}

fn defined_twice<T>(name: Name) -> Result<T> {
    malformed(name.at, format!("`{}` is defined twice", name.text))
}
