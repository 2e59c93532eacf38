//! Loads, stores, fences and hints to the caches.

use softwarp_ir::{
    Access, Alu, Caching, Dest, IntOp, IntType, Op, Order, ProxyFence, Reg, Relation, Scope, Source, Space,
};

use super::address::{Address, Addressed};
use super::function::Lowering;
use super::operand::Fit;
use crate::error::{Result, malformed};
use crate::syntax::Operand;
use crate::syntax::Ty::{self, *};
use softwarp_ir::build::imm;

const STORABLE: [Ty; 15] = [B8, B16, B32, B64, B128, U8, U16, U32, U64, S8, S16, S32, S64, F32, F64];
const WIDEST_ACCESS: u32 = 32;

pub(super) const SCOPES: [(&str, Scope); 4] =
    [(".cta", Scope::Block), (".cluster", Scope::Cluster), (".gpu", Scope::Device), (".sys", Scope::System)];
const L1_PRIORITIES: [(&str, Caching); 5] = [
    (".L1::evict_normal", Caching::Default),
    (".L1::evict_unchanged", Caching::Default),
    (".L1::evict_last", Caching::Default),
    (".L1::evict_first", Caching::Streaming),
    (".L1::no_allocate", Caching::SkipL1),
];
const RESTRICTIONS: [&str; 3] = [".mbarrier_init", ".sync_restrict::shared::cta", ".sync_restrict::shared::cluster"];
pub(super) const PREFETCH_SIZES: [&str; 3] = [".L2::64B", ".L2::128B", ".L2::256B"];
const L2_PRIORITIES: [&str; 4] = [".L2::evict_normal", ".L2::evict_first", ".L2::evict_last", ".L2::evict_unchanged"];

impl Address {
    pub fn access(self, like: Access) -> Access {
        Access { space: self.space, offset: self.offset, ..like }
    }
}

impl<'a> Lowering<'a, '_> {
    /// Takes the modifiers that `ld` and `st` share. Gives the element type and their number too.
    fn transfer(&mut self, ordered: (&str, Order), cache_operators: &[(&str, Caching)]) -> Result<(Access, Ty, u32)> {
        let (space, lanes, ty) = (self.space(), self.lanes(), self.ty(&STORABLE)?);
        self.allow(lanes * ty.bytes() <= WIDEST_ACCESS)?;
        let mut access = Access::plain(space, (lanes * ty.bytes()) as u8);
        let orders = [(".weak", Order::Weak), (".volatile", Order::Volatile), (".relaxed", Order::Relaxed), ordered];
        access.order = self.choose(&orders).unwrap_or_default();
        access.scope = match access.order {
            Order::Weak => Scope::default(),
            Order::Volatile => Scope::System,
            _ => self.must_choose(&SCOPES)?,
        };
        access.caching = self.choose(cache_operators).or_else(|| self.choose(&L1_PRIORITIES)).unwrap_or_default();
        if access.order != Order::Weak && self.has(".mmio") {
            access.caching = Caching::Uncached;
        }
        self.has_any(&L2_PRIORITIES);
        Ok((access, ty, lanes))
    }

    /// The operands of an access, less the cache policy that `.L2::cache_hint` puts last.
    pub fn access_operands(&mut self, count: usize) -> Result<&'a [Operand<'a>]> {
        let hinted = self.has(".L2::cache_hint") && self.operand_list.len() > count;
        let operands = self.counted_operands(count + usize::from(hinted))?;
        if hinted {
            self.source(&operands[count], B64)?;
        }
        Ok(&operands[..count])
    }

    pub fn load(&mut self) -> Result<()> {
        let (mut access, ty, lanes) = self.transfer(
            (".acquire", Order::Acquire),
            &[
                (".ca", Caching::Default),
                (".cg", Caching::Global),
                (".cs", Caching::Streaming),
                (".lu", Caching::Streaming),
                (".cv", Caching::Uncached),
            ],
        )?;
        if (self.has(".nc") || self.opcode.text == "ldu") && access.caching == Caching::Default {
            access.caching = Caching::ReadOnly;
        }
        self.has_any(&PREFETCH_SIZES);
        let operands = self.access_operands(2)?;
        let elements = self.vector(&operands[0], lanes)?;
        let bytes = u32::from(access.bytes);
        let words = match self.addressed(&operands[1], access.space)? {
            Addressed::Words { first, bytes: size, offset } => {
                let offset = check_within(offset, bytes, size, &operands[1])?;
                self.read_words(first, offset, bytes, ty.signed())
            }
            Addressed::Memory(address) => {
                let load = Op::Load { access: address.access(access), signed: ty.signed() };
                let mut dests = Vec::new();
                for &element in &elements {
                    dests.extend(self.dest_register(element, ty, Fit::OrWider)?.words().map(Dest::from));
                }
                if dests.len() as u32 == bytes.div_ceil(4) {
                    self.code.effect(load, &dests, &[address.base]);
                    return Ok(());
                }
                self.code.effect_into_words(load, bytes.div_ceil(4), &[address.base])
            }
        };
        self.scatter(&elements, ty, Fit::OrWider, &words)
    }

    pub fn store(&mut self) -> Result<()> {
        let (access, ty, lanes) = self.transfer(
            (".release", Order::Release),
            &[
                (".wb", Caching::Default),
                (".cg", Caching::Global),
                (".cs", Caching::Streaming),
                (".wt", Caching::Uncached),
            ],
        )?;
        let operands = self.access_operands(2)?;
        let elements = self.vector(&operands[1], lanes)?;
        let mut words = self.gather(&elements, ty, Fit::OrWider)?;
        match self.addressed(&operands[0], access.space)? {
            Addressed::Words { first, bytes: size, offset } => {
                let offset = check_within(offset, access.bytes.into(), size, &operands[0])?;
                self.write_words(first, offset, access.bytes.into(), &words);
            }
            Addressed::Memory(Address { space: Space::Constant | Space::Param, .. }) => {
                return malformed(operands[0].at, "constants and a kernel's parameters cannot be written");
            }
            Addressed::Memory(address) => {
                words.insert(0, address.base);
                self.code.effect(Op::Store(address.access(access)), &[], &words);
            }
        }
        Ok(())
    }

    /// `st.bulk`, as a loop that stores eight bytes at a time.
    pub fn clear_shared(&mut self) -> Result<()> {
        let (_, space, [address, size, _zero]) = (self.has(".weak"), self.space(), self.operands()?);
        let (address, size) = (self.shared_operand(address, space)?, self.source_fitted(size, U32, Fit::OrWider)?);
        let (done, store) = (self.code.temp(32), Op::Store(address.access(Access::plain(Space::Shared, 8))));
        self.code.compute_into(done, Alu::Copy, &[imm(0)]);
        self.repeat(|code| {
            let (at, is_left) = (
                code.word(IntOp::Add, &[address.base, done.into()]),
                code.compare(Relation::LT, IntType::U32, done.into(), size),
            );
            code.effect_where(is_left, store, 0, &[at, imm(0), imm(0)]);
            code.compute_into(done, Alu::Int(IntOp::Add, IntType::U32), &[done.into(), imm(8)]);
            is_left
        });
        Ok(())
    }

    /// Reads bytes of a parameter held in registers, as a load would. A packed struct can have
    /// them at any offset.
    fn read_words(&mut self, first: Reg, offset: u32, bytes: u32, signed: bool) -> Vec<Source> {
        let piece = bytes.min(4);
        let read = |offset: u32| {
            let (word, position) = (Reg(first.0 + offset / 4), offset % 4 * 8);
            if position + 8 * piece <= 32 {
                return self.code.extract(word.into(), position, 8 * piece, signed);
            }
            let sources = [word.into(), Reg(word.0 + 1).into(), imm(position)];
            let joined = self.code.word(IntOp::Funnel { left: false, clamp: false }, &sources);
            self.code.extract(joined, 0, 8 * piece, signed)
        };
        (offset..offset + bytes).step_by(4).map(read).collect()
    }

    fn write_words(&mut self, first: Reg, offset: u32, bytes: u32, values: &[Source]) {
        let (bits, insert) = (8 * bytes.min(4), Alu::Int(IntOp::Insert, IntType::U32));
        for (offset, &value) in (offset..).step_by(4).zip(values) {
            let (word, position) = (Reg(first.0 + offset / 4), offset % 4 * 8);
            if (position, bits) == (0, 32) {
                self.code.assign(word.into(), value);
                continue;
            }
            self.code.put(word.into(), insert, &[value, word.into(), imm(position), imm(bits)]);
            if position + bits > 32 {
                let (next, rest) = (Reg(word.0 + 1), self.code.word(IntOp::Shr, &[value, imm(32 - position)]));
                self.code.put(next.into(), insert, &[rest, next.into(), imm(0), imm(position + bits - 32)]);
            }
        }
    }

    pub fn fence(&mut self) -> Result<()> {
        if self.has(".proxy") {
            return self.proxy_fence();
        }
        let restricted = self.has_any(&RESTRICTIONS);
        let fence = if self.opcode.text == "membar" {
            let levels = [(".cta", Scope::Block), (".gl", Scope::Device), (".sys", Scope::System)];
            Op::Fence(Order::Sequential, self.must_choose(&levels)?)
        } else {
            let order = self.choose(&[
                (".sc", Order::Sequential),
                (".acq_rel", Order::AcquireRelease),
                (".acquire", Order::Acquire),
                (".release", Order::Release),
            ]);
            let scope = self.must_choose(&SCOPES)?;
            // It waits for nothing in global memory.
            Op::Fence(order.unwrap_or(Order::AcquireRelease), if restricted { Scope::Block } else { scope })
        };
        self.operands::<0>()?;
        self.ends_machine_block();
        self.code.effect(fence, &[], &[]);
        Ok(())
    }

    fn proxy_fence(&mut self) -> Result<()> {
        let kind =
            self.must_choose(&[".alias", ".async", ".async::generic", ".tensormap::generic"].map(|kind| (kind, kind)))?;
        let (acquires, space) = (self.has(".acquire"), self.space());
        self.has(".release");
        self.has_any(&RESTRICTIONS);
        self.choose(&SCOPES);
        let (op, sources) = match kind {
            ".tensormap::generic" if acquires => {
                let [map, _bytes] = self.operands()?;
                (Op::ProxyFence(ProxyFence::AcquireMap), vec![self.whole_address(map, Space::Generic)?])
            }
            ".tensormap::generic" => (Op::ProxyFence(ProxyFence::ReleaseMaps), Vec::new()),
            // When stores are timed, one is seen through another virtual address only once it has reached memory.
            ".alias" => {
                self.ends_machine_block();
                (Op::Fence(Order::AcquireRelease, Scope::Device), Vec::new())
            }
            _ => (Op::ProxyFence(ProxyFence::Async(space)), Vec::new()),
        };
        self.counted_operands(2 * sources.len())?;
        self.code.effect(op, &[], &sources);
        Ok(())
    }

    /// `prefetch`, `applypriority` and `discard` change no result.
    pub fn cache_hint(&mut self) -> Result<()> {
        let space = self.space();
        let has_level = self.has_any(&[".L1", ".L2", ".tensormap"]) || self.has_any(&L2_PRIORITIES);
        self.allow(has_level)?;
        let operands = self.counted_operands(if self.opcode.text.starts_with("prefetch") { 1 } else { 2 })?;
        self.address(&operands[0], space).map(drop)
    }

    /// A policy is opaque, and accesses pay it no heed.
    pub fn create_policy(&mut self) -> Result<()> {
        let (fewest, most) = self.must_choose(&[(".range", (4, 4)), (".fractional", (1, 2)), (".cvt", (2, 2))])?;
        while self.has_any(&L2_PRIORITIES) || self.has_any(&[".L2", ".global"]) {}
        let ty = self.ty(&[B64])?;
        let operands = self.counted_operands(self.operand_list.len().clamp(fewest, most))?;
        let dest = self.dest(&operands[0], ty)?;
        self.code.assign(dest, imm(0));
        Ok(())
    }
}

fn check_within(offset: i64, bytes: u32, size: u32, operand: &Operand) -> Result<u32> {
    if (0..=i64::from(size.next_multiple_of(4)) - i64::from(bytes)).contains(&offset) {
        return Ok(offset as u32);
    }
    malformed(operand.at, format!("{bytes} bytes at offset {offset} lie outside this parameter of {size} bytes"))
}
