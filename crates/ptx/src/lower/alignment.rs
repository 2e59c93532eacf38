//! The alignment that a card requires of an instruction which is lowered to narrower accesses.

use softwarp_ir::{Access, Action, IntOp, Op, Source};

use super::address::Address;
use super::function::Lowering;
use softwarp_ir::build::imm;

/// `ldmatrix` reads rows of this size.
const ROW_BYTES: u32 = 16;

impl Lowering<'_, '_> {
    pub fn check_alignment(&mut self, address: Address, bytes: u32, action: Action) {
        let access = address.access(Access::plain(address.space, bytes as u8));
        self.code.effect(Op::CheckAlignment(access, action), &[], &[address.base]);
    }

    /// For a matrix in shared memory that a card loads with `ldmatrix`. If two rows are aligned, all are.
    pub fn align_matrix_rows(&mut self, first: Address, stride: Source, element_bits: u32) {
        self.check_alignment(first, ROW_BYTES, Action::Read);
        if stride.constant().is_none_or(|stride| stride * u64::from(element_bits) % u64::from(8 * ROW_BYTES) != 0) {
            let stride_bits = self.code.word(IntOp::MulLow, &[stride, imm(element_bits)]);
            let stride_bytes = self.code.word(IntOp::Shr, &[stride_bits, imm(3)]);
            let second = Address { base: self.code.word(IntOp::Add, &[first.base, stride_bytes]), ..first };
            self.check_alignment(second, ROW_BYTES, Action::Read);
        }
    }
}
