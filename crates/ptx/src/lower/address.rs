//! Addresses: of variables, in operands, and between the spaces.

use softwarp_ir::{Alu, IntOp, IntType, MaskOp, Reg, Relation, Source, Space, window};

use super::function::Lowering;
use super::scope::{Home, Slot, Symbol};
use crate::error::{Result, malformed, unsupported};
use crate::module::{Global, SharedVariable};
use crate::syntax::{Operand, OperandKind, Ty};
use softwarp_ir::build::{constant, high, imm, low, pair};

#[derive(Clone, Copy)]
pub(super) struct Address {
    pub space: Space,
    /// A pair or a word, as the space requires.
    pub base: Source,
    pub offset: i64,
}

/// What a load or store refers to.
pub(super) enum Addressed {
    Memory(Address),
    /// Bytes of a parameter that is held in registers.
    Words {
        first: Reg,
        bytes: u32,
        offset: i64,
    },
}

fn is_wide(space: Space) -> bool {
    matches!(space, Space::Generic | Space::Global)
}

impl<'a> Lowering<'a, '_> {
    /// Takes the state space. A shared address says by itself whether it is in another block of the cluster.
    pub fn space(&mut self) -> Space {
        self.take(|modifier| match modifier {
            ".global" => Some(Space::Global),
            ".shared" | ".shared::cta" | ".shared::cluster" => Some(Space::Shared),
            ".local" => Some(Space::Local),
            ".const" => Some(Space::Constant),
            ".param" | ".param::entry" | ".param::func" => Some(Space::Param),
            _ => None,
        })
        .unwrap_or(Space::Generic)
    }

    /// A constant that is filled in once the whole kernel's shared variables are known.
    pub fn shared_address(&mut self, variable: SharedVariable) -> Source {
        let address = self.code.temp(32);
        self.shared_addresses.insert(address.lo, variable);
        self.code.compute_into(address, Alu::Copy, &[imm(0)])
    }

    fn note_variable(&mut self, base: Source, name: &str, space: Space, offset: u32, bytes: Option<u64>) {
        let variable =
            softwarp_ir::Variable { symbol: name.into(), space, offset, bytes: bytes.map(|bytes| bytes as u32) };
        self.code.function.variables.extend(base.lo.reg().map(|reg| (reg, variable)));
    }

    /// Where a variable or function lies, and the size of its elements.
    fn locate(&mut self, name: &'a str, at: usize) -> Result<(Address, u32)> {
        let (module, placement) = (self.context.module, self.context.placement);
        let (space, base, offset, element_bytes) = match self.lookup(name, at)? {
            Symbol::Slot(Slot { home: Home::Frame(offset), element_bytes, .. }) => {
                (Space::Local, self.frame.base.into(), offset, element_bytes)
            }
            Symbol::Slot(Slot { home: Home::KernelParam(offset), element_bytes, .. }) => {
                (Space::Param, imm(0), offset, element_bytes)
            }
            Symbol::Global(Global::Shared(variable)) => {
                let (base, bytes) = (self.shared_address(variable), (!variable.dynamic).then_some(variable.bytes));
                self.note_variable(base, name, Space::Shared, 0, bytes);
                (Space::Shared, base, 0, variable.element_bytes)
            }
            Symbol::Global(Global::Variable { index, element_bytes }) => {
                if let Some(needed) = &module.contents[index].needs {
                    return unsupported(
                        at,
                        format!("`{name}` points to `{needed}`, which has no address in this module"),
                    );
                }
                match module.variables()[index].constant_offset {
                    Some(offset) => {
                        let base = self.code.temp(32);
                        let base = self.code.compute_into(base, Alu::Copy, &[imm(0)]);
                        self.note_variable(base, name, Space::Constant, offset, Some(module.variables()[index].bytes));
                        (Space::Constant, base, offset, element_bytes)
                    }
                    None => (Space::Global, Source::imm64(placement.addresses[index]), 0, element_bytes),
                }
            }
            Symbol::Global(Global::Function(index)) => {
                (Space::Generic, Source::imm64(placement.function_address(index)), 0, 0)
            }
            Symbol::Global(Global::Undefined) => {
                return unsupported(at, format!("the variable `{name}` is not defined in this module"));
            }
            Symbol::Global(Global::Unusable(what)) => {
                return unsupported(at, format!("`{name}` is {what}, which is not supported"));
            }
            Symbol::Register(_) | Symbol::Slot(_) => return malformed(at, format!("`{name}` has no address here")),
        };
        Ok((Address { space, base, offset: offset.into() }, element_bytes))
    }

    /// `a`, `a+4` or `a[i]`, where `a` is a variable.
    pub fn variable_address(&mut self, operand: &'a Operand<'a>) -> Result<Address> {
        let (address, extra) = match &operand.kind {
            &OperandKind::Symbol { name, component: None, offset } => (self.locate(name, operand.at)?.0, offset),
            OperandKind::Element { array, index } => {
                let (mut address, element_bytes) = self.locate(array, operand.at)?;
                let ty = self.named_register(index)?.map_or(Ty::S64, |register| register.ty);
                if !matches!(ty, Ty::S32 | Ty::U32 | Ty::B32 | Ty::S64 | Ty::U64 | Ty::B64) {
                    return malformed(index.at, "an index must be an integer of 32 or 64 bits");
                }
                let mut index = self.source(&**index, ty)?;
                let wide = if is_wide(address.space) { IntType::U64 } else { IntType::U32 };
                index = self.code.convert(index, ty.ir(), softwarp_ir::Type::Int(wide));
                let scale = constant(element_bytes.into(), wide.bits());
                address.base = self.code.int(IntOp::MadLow, wide, &[index, scale, address.base]);
                (address, 0)
            }
            _ => return malformed(operand.at, "expected an address"),
        };
        Ok(Address { offset: address.offset.wrapping_add(extra), ..address })
    }

    /// The address of a variable within its own space.
    pub fn address_of(&mut self, operand: &'a Operand<'a>) -> Result<Source> {
        let Address { space, base, offset } = self.variable_address(operand)?;
        let base = if space == Space::Shared { self.with_own_rank(base) } else { base };
        Ok(self.code.offset(base, offset))
    }

    /// An operand in brackets, of an instruction that names `space`.
    pub fn addressed(&mut self, operand: &'a Operand<'a>, mut space: Space) -> Result<Addressed> {
        let inner = match &operand.kind {
            OperandKind::Address(inner) => &**inner,
            OperandKind::Element { .. } => operand,
            _ => return malformed(operand.at, "expected an address in brackets"),
        };
        if let OperandKind::Symbol { name, component: None, offset } = inner.kind
            && let Symbol::Slot(Slot { home: Home::Words(first), bytes, .. }) = self.lookup(name, inner.at)?
            && space == Space::Param
        {
            return Ok(Addressed::Words { first, bytes, offset });
        }
        let (base, offset) = match (&inner.kind, self.named_register(inner)?) {
            (OperandKind::Constant(_), _) => (Source::imm64(0), self.literal(inner)? as i64),
            (&OperandKind::Symbol { offset, .. }, Some(register)) => {
                let narrowest = if is_wide(space) { 64 } else { 32 };
                if register.lanes > 1 || !(narrowest..=64).contains(&register.ty.bits()) {
                    return malformed(inner.at, format!("an address here needs a register of {narrowest} bits"));
                }
                (register.value().into(), offset)
            }
            _ => {
                let address = self.variable_address(inner)?;
                let framed_param = space == Space::Param && address.space == Space::Local;
                if space != Space::Generic && space != address.space && !framed_param {
                    return malformed(
                        inner.at,
                        format!("this variable is not in the space that `{}` names", self.spelling()),
                    );
                }
                return Ok(Addressed::Memory(address));
            }
        };
        // The address of a device function's parameter is that of a copy in its frame.
        if space == Space::Param && !self.is_kernel && !self.spelling().contains("::entry") {
            space = Space::Local;
        }
        let base = match space {
            Space::Shared if base.constant().is_none() => {
                let may_be_remote = ["::cluster", ".cta_group::2"].iter().any(|word| self.spelling().contains(word));
                self.without_own_rank(low(base), may_be_remote)
            }
            _ if is_wide(space) => base,
            _ => low(base),
        };
        Ok(Addressed::Memory(Address { space, base, offset }))
    }

    pub fn address(&mut self, operand: &'a Operand<'a>, space: Space) -> Result<Address> {
        match self.addressed(operand, space)? {
            Addressed::Memory(address) => Ok(address),
            Addressed::Words { .. } => malformed(operand.at, "only `ld` and `st` can reach a parameter"),
        }
    }

    /// An operand in brackets that has to be in shared memory, though its address may be generic.
    pub fn shared_operand(&mut self, operand: &'a Operand<'a>, space: Space) -> Result<Address> {
        match self.address(operand, space)? {
            address @ Address { space: Space::Shared | Space::Generic, base, .. } => {
                Ok(Address { space: Space::Shared, base: low(base), ..address })
            }
            _ => malformed(operand.at, "expected an address in shared memory"),
        }
    }

    /// An address as one value.
    pub fn whole(&mut self, address: Address) -> Source {
        self.code.offset(address.base, address.offset)
    }

    pub fn generic(&mut self, address: Address) -> Source {
        let (within, start) = (self.whole(address), self.window(address.space));
        if is_wide(address.space) { within } else { self.code.offset(pair(within, imm(0)), start as i64) }
    }

    /// The generic address of the start of a space.
    fn window(&self, space: Space) -> u64 {
        match space {
            Space::Generic | Space::Global => 0,
            Space::Shared => u64::from(window::SHARED) << 32,
            Space::Local => u64::from(window::LOCAL) << 32,
            Space::Param => u64::from(window::PARAM) << 32,
            Space::Constant => self.context.placement.constant_bank.start,
        }
    }

    pub fn convert_address(&mut self) -> Result<()> {
        let (from_generic, space, ty) = (self.has(".to"), self.space(), self.ty(&[Ty::U64])?);
        self.allow(space != Space::Generic)?;
        let (dest, [mut address]) = self.typed_operands(ty, [ty])?;
        if space == Space::Shared {
            let within =
                if from_generic { self.as_on_a_card(low(address)) } else { self.without_own_rank(low(address), true) };
            address = pair(within, high(address));
        }
        let start = self.window(space) as i64;
        let shift = if from_generic { start.wrapping_neg() } else { start };
        // Leaving the low word alone, where possible, lets later passes see the two apart.
        let converted = match shift as u32 {
            0 => pair(address, self.code.offset(high(address), shift >> 32)),
            _ => self.code.offset(address, shift),
        };
        self.code.assign(dest, converted);
        Ok(())
    }

    pub fn test_space(&mut self) -> Result<()> {
        let (space, in_cluster) = (self.space(), self.spelling().contains("::cluster"));
        self.allow(space != Space::Generic)?;
        let [dest, address] = self.operands()?;
        let is_narrow = self.named_register(address)?.is_some_and(|register| register.ty.bits() == 32);
        let (dest, address) =
            (self.dest(dest, Ty::Pred)?, self.source(address, if is_narrow { Ty::U32 } else { Ty::U64 })?);
        let address = pair(address, high(address));
        let inside = if space == Space::Global {
            // The window of the parameters lies within the global one.
            let [shared, local, constant] =
                [Space::Shared, Space::Local, Space::Constant].map(|other| self.lies_in(address, other));
            let on_chip = self.code.logic(MaskOp::Or, &[shared, local]);
            let elsewhere = self.code.logic(MaskOp::Or, &[on_chip, constant]);
            self.code.logic(MaskOp::Not, &[elsewhere])
        } else if space == Space::Shared && !in_cluster && self.context.module.target() >= 90 {
            let shared = self.lies_in(address, space);
            let own = self.code.compare(Relation::LT, IntType::U32, low(address), imm(1 << window::RANK_SHIFT));
            self.code.logic(MaskOp::And, &[shared, own])
        } else {
            self.lies_in(address, space)
        };
        self.code.assign(dest, inside);
        Ok(())
    }

    fn lies_in(&mut self, address: Source, space: Space) -> Source {
        let start = self.window(space);
        if space != Space::Constant {
            return self.code.compare(Relation::EQ, IntType::U32, high(address), imm((start >> 32) as u32));
        }
        let offset = self.code.offset(address, start.wrapping_neg() as i64);
        let bytes = self.context.placement.constant_bank.end.saturating_sub(start);
        self.code.compare(Relation::LT, IntType::U64, offset, Source::imm64(bytes))
    }
}
