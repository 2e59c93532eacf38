//! A parsed module: its functions, its variables and their first values.

mod reader;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use softwarp_ir::debug_info::DebugUnit;
use softwarp_ir::{Kernel, window};

use self::reader::Reader;
use crate::error::{Error, malformed};
use crate::lower::{self, Signature};
use crate::syntax::{Declaration, Relocation, StateSpace};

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
        window::address(window::CODE, self.code_base.wrapping_add(16 * function as u32))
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

/// One of the files that were linked into the text, as far as their sections, which come last, tell them apart.
#[derive(Debug, Default)]
pub(crate) struct Unit {
    pub start: usize,
    /// Each with where its braces start.
    pub sections: Vec<(String, usize)>,
    pub files: BTreeMap<u32, Arc<str>>,
}

#[derive(Debug, Default)]
pub struct Module {
    pub(crate) text: String,
    pub(crate) debug: bool,
    /// Its kernels may work in pairs of blocks.
    pub(crate) has_pairs: bool,
    pub(crate) functions: Vec<Function>,
    pub(crate) globals: FxHashMap<String, Global>,
    /// The variables that functions declare, by the offsets of their names.
    pub(crate) inner_variables: FxHashMap<usize, Global>,
    /// The device functions that a pointer may point to.
    pub(crate) address_taken: FxHashMap<Signature, BTreeSet<usize>>,
    pub(crate) files: FxHashMap<u32, Arc<str>>,
    pub(crate) units: Vec<Unit>,
    pub(crate) contents: Vec<Contents>,
    target: u32,
    variables: Vec<Variable>,
    constant_bytes: u32,
}

impl Module {
    pub fn parse(text: &str) -> Result<Self, Error> {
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

    pub fn kernel_at(&self, address: u64, placement: &Placement) -> Option<&str> {
        let index = usize::try_from(address.checked_sub(placement.function_address(0))? / 16).ok()?;
        let function = self.functions.get(index).filter(|_| placement.function_address(index) == address)?;
        function.is_kernel.then_some(&function.name)
    }

    pub fn has_kernel(&self, name: &str) -> bool {
        self.kernel_index(name).is_some()
    }

    fn kernel_index(&self, name: &str) -> Option<usize> {
        let Some(&Global::Function(index)) = self.globals.get(name) else { return None };
        Some(index).filter(|_| self.functions[index].is_kernel && self.functions[index].definition.is_some())
    }

    /// Each kernel's name, and the bytes of text from its start to that of the next function.
    pub fn kernel_sizes(&self) -> Vec<(&str, usize)> {
        let mut starts = Vec::from_iter(self.functions.iter().filter_map(|it| Some((it.definition?.0, it))));
        starts.sort_by_key(|(start, _)| *start);
        let ends = starts.iter().skip(1).map(|(start, _)| *start).chain([self.text.len()]);
        let kernels = starts.iter().zip(ends).filter(|((_, function), _)| function.is_kernel);
        kernels.map(|((start, function), end)| (function.name.as_str(), end - start)).collect()
    }

    /// Of one at module scope, in [`Module::variables`].
    pub fn variable_index(&self, name: &str) -> Option<usize> {
        if let Some(&Global::Variable { index, .. }) = self.globals.get(name) { Some(index) } else { None }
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
    pub fn lower(&self, kernel: &str, placement: &Placement) -> Result<Kernel, Error> {
        Ok(self.lower_with(kernel, placement, false)?.0)
    }

    /// The same, with the DWARF of those functions if it is wanted and the module has any.
    pub fn lower_with(
        &self,
        kernel: &str,
        placement: &Placement,
        wants_dwarf: bool,
    ) -> Result<(Kernel, Vec<DebugUnit>), Error> {
        let lowered = match self.kernel_index(kernel) {
            Some(index) => lower::kernel(self, index, placement, wants_dwarf && self.debug),
            None => malformed(0, format!("the module has no kernel `{kernel}`")),
        };
        lowered.map_err(|problem| problem.locate(&self.text))
    }
}

impl Global {
    /// What a declaration stands for, unless it needs memory from the device.
    pub(crate) fn without_storage(declaration: &Declaration) -> Option<Self> {
        let &Declaration { name, external, bytes, align, ty, lanes, .. } = declaration;
        Some(match declaration.space {
            _ if declaration.opaque => Self::Unusable("a sampler, or a texture reference with an initialiser"),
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
