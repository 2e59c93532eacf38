//! A parsed module: its functions, its variables and their first values.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use softwarp_ir::{Kernel, window};

use crate::error::{Error, Result, count_newlines, malformed, unsupported};
use crate::lower::Signature;
use crate::syntax::{Declaration, FunctionHead, Item, Name, Parser, Relocation, StateSpace, Statement};
use crate::{limits, lower};

/// A `.global` or `.const` variable, which the device must give memory to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable {
    pub name: String,
    pub bytes: u64,
    pub align: u32,
    pub managed: bool,
    /// For a `.const` variable, its offset in the constant bank.
    pub constant_offset: Option<u32>,
}

/// Where the device has put a module.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Placement {
    /// The global address of each of [`Module::variables`], the constant ones too.
    pub addresses: Vec<u64>,
    pub constant_bank: Range<u64>,
    /// The offset in the code window of the first function. Each takes 16 bytes.
    pub code_base: u32,
}

impl Placement {
    pub(crate) fn function_address(&self, function: usize) -> u64 {
        u64::from(window::CODE) << 32 | u64::from(self.code_base.wrapping_add(16 * function as u32))
    }
}

/// What a name at module scope stands for.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Global {
    Function(usize),
    Variable {
        index: usize,
        element_bytes: u32,
    },
    Shared(SharedVariable),
    /// An `.extern` variable that the module does not define.
    Undefined,
    /// Declared in a way that no kernel can use here, which the text describes.
    Unusable(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SharedVariable {
    /// Where it is declared, which tells it from the others and orders them.
    pub at: usize,
    pub dynamic: bool,
    /// The system provides it, and the program does not declare it.
    pub reserved: bool,
    pub bytes: u64,
    pub align: u32,
    pub element_bytes: u32,
}

#[derive(Debug)]
pub(crate) struct Function {
    pub name: String,
    pub is_kernel: bool,
    pub signature: Signature,
    /// The offset and the line at which its definition starts.
    pub definition: Option<(usize, u32)>,
}

#[derive(Debug, Default)]
pub(crate) struct Contents {
    bytes: Vec<u8>,
    pointers: Vec<(Global, Relocation)>,
    /// An `.extern` variable that the initialiser points to.
    pub needs: Option<String>,
}

impl Contents {
    pub fn first_function(&self) -> Option<usize> {
        self.pointers
            .iter()
            .find_map(|pointer| if let Global::Function(index) = pointer.0 { Some(index) } else { None })
    }
}

#[derive(Debug, Default)]
pub struct Module {
    pub(crate) text: String,
    pub(crate) debug: bool,
    pub(crate) functions: Vec<Function>,
    pub(crate) globals: FxHashMap<String, Global>,
    /// The variables that functions declare, by the offsets of their names.
    pub(crate) inner_variables: FxHashMap<usize, Global>,
    /// The device functions that a pointer may point to.
    pub(crate) address_taken: FxHashMap<Signature, BTreeSet<usize>>,
    pub(crate) files: FxHashMap<u32, Arc<str>>,
    pub(crate) contents: Vec<Contents>,
    target: u32,
    variables: Vec<Variable>,
    constant_bytes: u32,
}

impl Module {
    pub fn parse(text: &str) -> std::result::Result<Self, Error> {
        let text = text.trim_start_matches('\u{feff}').trim_end_matches('\0');
        Reader::default().read(text).map_err(|problem| problem.locate(text))
    }

    /// 90 for `sm_90`.
    pub fn target(&self) -> u32 {
        self.target
    }

    pub fn kernel_names(&self) -> impl Iterator<Item = &str> {
        let kernels = self.functions.iter().filter(|function| function.is_kernel && function.definition.is_some());
        kernels.map(|function| function.name.as_str())
    }

    pub fn variables(&self) -> &[Variable] {
        &self.variables
    }

    pub fn constant_bytes(&self) -> u32 {
        self.constant_bytes
    }

    pub fn function_count(&self) -> u32 {
        self.functions.len() as u32
    }

    /// The start of a variable's first value. The rest of it is zero.
    pub fn initial_bytes(&self, variable: usize, placement: &Placement) -> Vec<u8> {
        let Contents { bytes, pointers, .. } = &self.contents[variable];
        let mut bytes = bytes.clone();
        for &(target, relocation) in pointers {
            let address = match target {
                Global::Function(index) => placement.function_address(index),
                Global::Variable { index, .. } => match self.variables[index].constant_offset {
                    Some(offset) if !relocation.generic => offset.into(),
                    _ => placement.addresses[index],
                },
                _ => continue,
            };
            let value = Relocation::select(relocation.mask, address.wrapping_add_signed(relocation.addend));
            bytes[relocation.offset..][..relocation.bytes].copy_from_slice(&value.to_le_bytes()[..relocation.bytes]);
        }
        bytes
    }

    /// Lowers a kernel, and every function that it can reach.
    pub fn lower(&self, kernel: &str, placement: &Placement) -> std::result::Result<Kernel, Error> {
        let is_kernel = |function: &Function| function.is_kernel && function.definition.is_some();
        let lowered = match self.globals.get(kernel) {
            Some(&Global::Function(index)) if is_kernel(&self.functions[index]) => {
                lower::kernel(self, index, placement)
            }
            _ => malformed(0, format!("the module has no kernel `{kernel}`")),
        };
        lowered.map_err(|problem| problem.locate(&self.text))
    }
}

impl Global {
    /// What a declaration stands for, unless it needs memory from the device.
    pub(crate) fn without_storage(declaration: &Declaration) -> Option<Self> {
        let &Declaration { name, external, bytes, align, ty, lanes, .. } = declaration;
        Some(match declaration.space {
            _ if declaration.opaque => Self::Unusable("a texture or surface reference"),
            StateSpace::Global | StateSpace::Const if external => Self::Undefined,
            StateSpace::Global | StateSpace::Const => return None,
            StateSpace::Shared if external && bytes > 0 => Self::Undefined,
            StateSpace::Shared => {
                let element_bytes = ty.bytes() * lanes;
                Self::Shared(SharedVariable {
                    at: name.at,
                    dynamic: external,
                    reserved: false,
                    bytes,
                    align,
                    element_bytes,
                })
            }
            _ => Self::Unusable("a register, parameter or local variable at module scope"),
        })
    }
}

/// A module while it is read. Names are resolved at the end, as a use may come before its definition.
#[derive(Default)]
struct Reader<'a> {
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
    fn read(mut self, text: &'a str) -> Result<Module> {
        if text.len() > limits::TEXT_BYTES {
            return unsupported(0, format!("the text is past the limit of {} bytes", limits::TEXT_BYTES));
        }
        let mut parser = Parser::new(text, 0);
        let header = parser.header()?;
        (self.module.target, self.module.debug) = (header.target, header.debug);
        while let Some(item) = parser.item()? {
            match item {
                Item::Variables(declarations) => declarations.into_iter().try_for_each(|each| self.declare(each))?,
                Item::Function(head) => {
                    self.function(&head, text)?;
                    if head.has_body {
                        self.body(&mut parser)?;
                    }
                }
                Item::Alias { alias, target } => self.aliases.push((alias, target)),
                Item::File { index, name } => drop(self.module.files.insert(index, name.into())),
            }
        }
        self.resolve()?;
        self.module.text = text.into();
        Ok(self.module)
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
