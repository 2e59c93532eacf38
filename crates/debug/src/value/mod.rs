//! The values of the program's variables, in one lane of one frame.

mod evaluate;
mod number;
mod show;

use std::sync::Arc;

use softwarp_ir::debug_info::{FRAME, FRAME_REGISTER, Piece, Storage, Term, Type, Types, Variable};
use softwarp_ir::window;
use softwarp_report::debug::Address;

use crate::frames::Frame;
use crate::kernel::DebuggedKernel;
use crate::stepper::{Stepper, WarpId};

pub type Result<T> = std::result::Result<T, String>;

const OPTIMISED_OUT: &str = "the compiler keeps no value here";
/// Of a variable that lies in registers.
const MOST_BYTES: u64 = 1 << 12;

#[derive(Clone)]
pub struct Value {
    /// Resolved.
    pub ty: Type,
    home: Home,
}

#[derive(Clone)]
enum Home {
    /// At a generic address.
    Memory(u64),
    /// A byte is missing where the compiler has dropped that part.
    Bytes(Arc<[Option<u8>]>),
}

pub struct Lane<'a> {
    pub stepper: &'a mut Stepper,
    pub code: &'a DebuggedKernel,
    pub id: WarpId,
    pub frame: &'a Frame<'a>,
    pub lane: usize,
}

impl Value {
    pub fn of(ty: Type, bits: u128) -> Self {
        Self { ty, home: Home::Bytes(bits.to_le_bytes().map(Some).into()) }
    }

    fn part(&self, ty: Type, offset: u64) -> Self {
        let home = match &self.home {
            Home::Memory(address) => Home::Memory(address.wrapping_add(offset)),
            Home::Bytes(bytes) => Home::Bytes(bytes.get(offset as usize..).unwrap_or_default().into()),
        };
        Self { ty, home }
    }

    fn address(&self) -> Result<u64> {
        if let Home::Memory(address) = self.home { Ok(address) } else { Err("that value is not in memory".to_owned()) }
    }
}

impl Lane<'_> {
    fn types(&self) -> &Types {
        &self.code.source.types
    }

    fn register(&mut self, name: &str) -> Option<u64> {
        let index = self.code.register_index(self.frame.function, name)?;
        self.stepper.register_at(self.id, (self.frame.function, index), self.frame.depth, self.lane)
    }

    fn term(&mut self, term: &Term) -> Result<u64> {
        Ok(match term {
            Term::Constant(value) => *value,
            Term::Register(name) => self.register(name).ok_or(OPTIMISED_OUT)?,
            Term::Offset(base, offset) => self.term(base)?.wrapping_add(*offset),
            Term::Load(address) => {
                let home = self.in_memory(address)?;
                self.bits(&Value { ty: Type::LONG, home })? as u64
            }
        })
    }

    fn in_memory(&mut self, address: &Term) -> Result<Home> {
        Ok(Home::Memory(match self.term(address)? {
            address if address >> 32 == u64::from(FRAME) => {
                let base = self.register(FRAME_REGISTER).ok_or(OPTIMISED_OUT)? as u32;
                window::address(window::LOCAL, base.wrapping_add(address as u32))
            }
            address => address,
        }))
    }

    fn home(&mut self, storage: &Storage) -> Result<Home> {
        match storage {
            Storage::Missing => Err(OPTIMISED_OUT.to_owned()),
            Storage::Value(term) => Ok(Home::Bytes(self.term(term)?.to_le_bytes().map(Some).into())),
            Storage::Memory(address) => self.in_memory(address),
        }
    }

    pub fn variable(&mut self, Variable { ty, locations, .. }: &Variable) -> Result<Value> {
        let (_, pieces) =
            locations.iter().find(|(range, _)| range.contains(&self.frame.instruction)).ok_or(OPTIMISED_OUT)?;
        let home = match &pieces[..] {
            [Piece { storage, bytes: None }] => self.home(storage)?,
            _ => {
                let mut all = Vec::new();
                for Piece { storage, bytes } in pieces {
                    let count = bytes.unwrap_or(8).min(MOST_BYTES) as usize;
                    let part = self.home(storage).and_then(|home| self.read(&home, count));
                    all.extend(part.map_or(vec![None; count], |part| part.into_iter().map(Some).collect()));
                }
                Home::Bytes(all.into())
            }
        };
        let is_set = matches!(home, Home::Memory(address) if address >> 32 != u64::from(window::LOCAL));
        if !is_set && self.code.is_in_prologue(self.frame.instruction) {
            return Err("the function has not yet taken its arguments".to_owned());
        }
        self.referent(Value { ty: self.types().resolve(ty), home })
    }

    /// A reference stands for what it refers to.
    fn referent(&mut self, value: Value) -> Result<Value> {
        let Type::Reference(target) = &value.ty else { return Ok(value) };
        Ok(Value { ty: self.types().resolve(target), home: Home::Memory(self.bits(&value)? as u64) })
    }

    fn read(&mut self, home: &Home, count: usize) -> Result<Vec<u8>> {
        match home {
            Home::Bytes(bytes) => {
                bytes.get(..count).and_then(|bytes| bytes.iter().copied().collect()).ok_or(OPTIMISED_OUT.to_owned())
            }
            Home::Memory(address) => {
                let offset = *address as u32 as usize;
                let bytes = match (address >> 32) as u32 {
                    window::LOCAL => self.stepper.read_local(self.id, self.lane, *address as u32, count),
                    window::PARAM => self.stepper.grid.parameters().get(offset..offset + count).map(<[u8]>::to_vec),
                    _ => self.stepper.read(self.id.0, place(*address)?, count as u32),
                };
                bytes
                    .filter(|bytes| bytes.len() == count)
                    .ok_or_else(|| format!("there is no memory at {}", show::address(*address)))
            }
        }
    }

    /// Of a scalar.
    fn bits(&mut self, value: &Value) -> Result<u128> {
        let bytes = self.read(&value.home, self.types().size_of(&value.ty).min(16) as usize)?;
        Ok(bytes.iter().rev().fold(0, |bits, byte| bits << 8 | u128::from(*byte)))
    }

    /// For `watch` and `memory`: what a pointer points to, or else the value's own bytes.
    pub fn extent(&mut self, value: &Value) -> Result<(Address, u64)> {
        let (address, ty) = match &value.ty {
            Type::Pointer(target) => (self.bits(value)? as u64, &**target),
            ty => (value.address()?, ty),
        };
        Ok((place(address)?, self.types().size_of(ty)))
    }
}

fn place(generic: u64) -> Result<Address> {
    match (generic >> 32) as u32 {
        window::SHARED => Ok(Address::Shared((generic as u32).into())),
        window::LOCAL | window::PARAM => {
            Err("that is in neither global nor shared memory; `print` shows it".to_owned())
        }
        _ => Ok(Address::Global(generic)),
    }
}
