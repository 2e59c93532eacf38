//! The tensor cores' instructions.

use softwarp_ir::tensor_memory::Verb;
use softwarp_ir::*;

use super::{Selector, variable_sources};
use crate::{Class, Transfer};

/// One tile of A times one of B keeps the tensor pipe as long as this many FP16 multiply-adds, whatever their type.
pub const TILE_PRODUCTS: u32 = 8 * 8 * 8;
const TILE_BYTES: u32 = 128;
const WARPS_IN_GROUP: u32 = 4;

impl Selector<'_> {
    pub(super) fn regroup(&mut self, regroup: TileShuffle, inst: &Inst) {
        if matches!(regroup, TileShuffle::TilesToRows { .. }) {
            return self.tiles = inst.sources[1..].to_vec();
        }
        // LDSM gives the tiles by itself.
        match self.last_access(Role::TileRows).filter(|_| regroup != TileShuffle::Transpose) {
            Some(issue) => (issue.writes, issue.partial) = (inst.writes().collect(), false),
            None => _ = self.act(Class::Shuffle, inst, &inst.sources[1..]),
        }
    }

    pub(super) fn product(&mut self, product: Mma, inst: &Inst) {
        let (pipes, tiles) = (&self.target.gpu.pipes, u32::from(product.rows * product.depth));
        let (products, steps) = match product.factors[0] {
            // At twice the rate of the FP64 pipe.
            Multiplicand::F64 => (tiles * TILE_PRODUCTS / 4 * pipes.tensor.lanes / pipes.fp64.lanes, 1),
            _ => (tiles * TILE_PRODUCTS, (self.target.tensor_steps() * tiles).div_ceil(4)),
        };
        let (class, mut sources) = (Class::Tensor(products / steps), inst.sources[1..].to_vec());
        // The second half of the steps adds to the sums of the first.
        for step in 1..steps {
            let sum = self.code.new_value(1);
            self.op(class, sum, &sources).has_effect = true;
            sources.extend((step == steps / 2).then_some(Source::from(sum)));
        }
        self.act(class, inst, &sources);
    }

    pub(super) fn tensor_memory(&mut self, verb: Verb, inst: &Inst) {
        let sources = variable_sources(&inst.sources);
        let class = match verb {
            Verb::Load(fragment) | Verb::Store(fragment) => Class::TensorMemory(fragment.words),
            Verb::Allocate | Verb::Free | Verb::Relinquish => Class::SpecialRegister,
            Verb::Copy(..) | Verb::Shift | Verb::Mma(_) => Class::Transfer(Transfer::TensorCore),
            Verb::Commit { .. } => Class::Transfer(Transfer::ArriveAfterTensorCore),
        };
        let sources = if matches!(class, Class::Transfer(_)) { self.in_uniform_registers(&sources) } else { sources };
        self.act(class, inst, &sources);
    }

    /// The group's warps share their reading of B.
    pub(super) fn warpgroup_product(&mut self, product: Mma, inst: &Inst) {
        let (left, columns) = (u32::from(product.rows * product.depth), u32::from(product.columns));
        let right = (columns * u32::from(product.depth)) << u32::from(product.sparse.is_some());
        let from_shared = if product.held[0] == MatrixStorage::Registers { 0 } else { left * TILE_BYTES };
        let shared_bytes = (from_shared + right * TILE_BYTES / WARPS_IN_GROUP) as u16;
        // The pairs are the descriptors of matrices in shared memory.
        let (descriptors, mut sources): (Vec<_>, Vec<_>) =
            variable_sources(&inst.sources[1..]).into_iter().partition(|source| source.hi.is_some());
        sources.extend(self.in_uniform_registers(&descriptors));
        self.act(Class::Warpgroup { products: left * columns * TILE_PRODUCTS, shared_bytes }, inst, &sources);
    }
}
