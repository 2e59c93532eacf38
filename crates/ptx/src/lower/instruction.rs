//! The table of opcodes, and the reading of modifiers.

use softwarp_ir::{Approx, FloatOp, IntOp, MaskOp, Terminator};

use super::function::Lowering;
use crate::error::{Result, malformed, unsupported};
use crate::syntax::{Operand, Ty};

/// Makes both the choice of a handler, and the list from which the manual's page is generated.
macro_rules! instructions {
    ($self:ident; $($group:literal: { $($($opcode:literal)|+ $(if $condition:expr)? => $handler:expr,)* })*) => {
        /// Groups of opcodes. One that has several handlers comes more than once.
        pub const INSTRUCTIONS: &[(&str, &[&str])] = &[$(($group, &[$($($opcode),+),*])),*];

        impl Lowering<'_, '_> {
            pub fn instruction(&mut $self) -> Result<()> {
                let opcode = $self.opcode.text;
                match opcode {
                    $($($($opcode)|+ $(if $condition)? => $handler,)*)*
                    _ => unsupported($self.opcode.at, format!("the instruction `{}` is not supported", $self.spelling())),
                }
            }
        }
    };
}

instructions! {
    self;
    "Floating point": {
        "add" if self.is_on_floats() => self.float_arithmetic(FloatOp::Add),
        "sub" if self.is_on_floats() => self.float_arithmetic(FloatOp::Sub),
        "mul" if self.is_on_floats() => self.float_arithmetic(FloatOp::Mul),
        "mad" | "fma" if self.is_on_floats() => self.float_arithmetic(FloatOp::Fma),
        "div" if self.is_on_floats() => self.float_divide(),
        "abs" if self.is_on_floats() => self.float_sign(FloatOp::Abs),
        "neg" if self.is_on_floats() => self.float_sign(FloatOp::Neg),
        "min" | "max" if self.is_on_floats() => self.float_extreme(),
        "copysign" => self.copy_sign(),
        "testp" => self.test_class(),
        "rcp" => self.float_function(Approx::Rcp),
        "sqrt" => self.float_function(Approx::Sqrt),
        "rsqrt" => self.float_function(Approx::Rsqrt),
        "sin" => self.float_function(Approx::Sin),
        "cos" => self.float_function(Approx::Cos),
        "lg2" => self.float_function(Approx::Log2),
        "ex2" => self.float_function(Approx::Exp2),
        "tanh" => self.float_function(Approx::Tanh),
    }
    "Integers": {
        "add" | "addc" => self.add_or_subtract(IntOp::Add),
        "sub" | "subc" => self.add_or_subtract(IntOp::Sub),
        "mul" => self.multiply(),
        "mad" | "madc" => self.multiply_add(),
        "mul24" | "mad24" => self.multiply_24(),
        "sad" => self.sum_of_differences(),
        "div" => self.divide(IntOp::Div),
        "rem" => self.divide(IntOp::Rem),
        "abs" => self.integer_sign(IntOp::Abs),
        "neg" => self.integer_sign(IntOp::Neg),
        "min" => self.integer_extreme(IntOp::Min),
        "max" => self.integer_extreme(IntOp::Max),
        "dp4a" | "dp2a" => self.dot_product(),
    }
    "Bits": {
        "and" => self.logic(IntOp::And, MaskOp::And),
        "or" => self.logic(IntOp::Or, MaskOp::Or),
        "xor" => self.logic(IntOp::Xor, MaskOp::Xor),
        "not" => self.not(),
        "cnot" => self.c_not(),
        "lop3" => self.logic_3(),
        "shl" => self.shift(IntOp::Shl),
        "shr" => self.shift(IntOp::Shr),
        "shf" => self.funnel_shift(),
        "popc" => self.count_bits(IntOp::PopCount),
        "clz" => self.count_bits(IntOp::LeadingZeros),
        "bfind" => self.find_highest(),
        "fns" => self.find_nth_set(),
        "brev" => self.reverse_bits(),
        "bfe" => self.extract_field(),
        "bfi" => self.insert_field(),
        "szext" => self.extend_field(),
        "bmsk" => self.field_mask(),
        "prmt" => self.permute_bytes(),
    }
    "Comparisons, moves and conversions": {
        "set" => self.set(),
        "setp" => self.set_predicate(),
        "selp" => self.select(),
        "slct" => self.select_by_sign(),
        "mov" => self.mov(),
        "cvt" if self.has(".pack") => self.convert_and_pack(),
        "cvt" => self.convert(),
    }
    "Memory": {
        "cvta" => self.convert_address(),
        "isspacep" => self.test_space(),
        "mapa" => self.map_to_block(),
        "getctarank" => self.block_rank(),
        "st" | "red" if self.has(".async") && self.spelling().contains(".mbarrier") => self.store_and_signal(),
        "st" if self.has(".bulk") => self.clear_shared(),
        "ld" | "ldu" => self.load(),
        "st" => self.store(),
        "atom" | "red" => self.atomic(),
        "multimem" => self.multimem(),
        "fence" | "membar" => self.fence(),
        "prefetch" | "prefetchu" | "applypriority" | "discard" => self.cache_hint(),
        "createpolicy" => self.create_policy(),
        "alloca" => self.alloca(),
        "stacksave" => self.stack_save(),
        "stackrestore" => self.stack_restore(),
    }
    "Barriers and warps": {
        "bar" if self.has(".warp") => self.warp_barrier(),
        "barrier" if self.has(".cluster") => self.cluster_barrier(),
        "bar" | "barrier" => self.barrier(),
        "shfl" => self.shuffle(),
        "vote" => self.vote(),
        "match" => self.match_lanes(),
        "redux" => self.reduce_lanes(),
        "activemask" => self.active_mask(),
        "elect" => self.elect(),
        "mbarrier" => self.mbarrier(),
    }
    "Asynchronous copies": {
        "cp" => self.copy(),
        "tensormap" => self.tensor_map(),
    }
    "Matrices": {
        "mma" => self.mma(),
        "wmma" => self.wmma(),
        "wgmma" => self.wgmma(),
        "tcgen05" => self.tcgen05(),
        "ldmatrix" | "stmatrix" => self.move_lines(),
        "movmatrix" => self.transpose_tile(),
    }
    "Textures and surfaces": {
        "tex" | "tld4" => self.sample(),
        "suld" | "sust" | "sured" => self.surface(),
        "txq" | "suq" => self.query_texture(),
        "istypep" => self.test_handle(),
    }
    "Video": {
        "vadd" | "vsub" | "vabsdiff" | "vmin" | "vmax" | "vshl" | "vshr" | "vset" => self.video(),
        "vmad" => self.video_multiply_add(),
        "vadd2" | "vsub2" | "vavrg2" | "vabsdiff2" | "vmin2" | "vmax2" | "vset2" => self.packed_video(2),
        "vadd4" | "vsub4" | "vavrg4" | "vabsdiff4" | "vmin4" | "vmax4" | "vset4" => self.packed_video(4),
    }
    "Control": {
        "bra" => self.branch(),
        "brx" => self.branch_indexed(),
        "call" => self.call(),
        "ret" => self.ret(),
        "exit" => self.stop(Terminator::Exit),
        "trap" | "brkpt" => self.stop(Terminator::Trap),
        "nanosleep" => self.sleep(),
        "pmevent" => self.performance_event(),
        "clusterlaunchcontrol" => self.cluster_launch_control(),
        "griddepcontrol" => self.grid_dependency(),
        "setmaxnreg" => self.set_register_limit(),
    }
}

impl<'a> Lowering<'a, '_> {
    fn is_on_floats(&self) -> bool {
        self.modifiers.iter().find_map(|each| Ty::named(each.text)).is_some_and(|ty| ty.float().is_some())
    }

    /// The opcode with all its modifiers.
    pub fn spelling(&self) -> &'a str {
        let rest = &self.context.module.text[self.opcode.at..];
        &rest[..rest.find(|c: char| !c.is_ascii_alphanumeric() && !"._:$%".contains(c)).unwrap_or(rest.len())]
    }

    /// Refuses the instruction for a combination of modifiers and types, unless `allowed`.
    pub fn allow(&self, allowed: bool) -> Result<()> {
        if allowed { Ok(()) } else { unsupported(self.opcode.at, format!("`{}` is not supported", self.spelling())) }
    }

    /// Takes the first modifier that `meaning` knows.
    pub fn take<T>(&mut self, meaning: impl Fn(&str) -> Option<T>) -> Option<T> {
        let (index, value) =
            self.modifiers.iter().enumerate().find_map(|(index, each)| Some((index, meaning(each.text)?)))?;
        self.modifiers.remove(index);
        Some(value)
    }

    pub fn has(&mut self, modifier: &str) -> bool {
        self.has_any(&[modifier])
    }

    pub fn has_any(&mut self, modifiers: &[&str]) -> bool {
        self.take(|text| modifiers.contains(&text).then_some(())).is_some()
    }

    pub fn choose<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        self.take(|text| choices.iter().find(|(name, _)| *name == text).map(|&(_, value)| value))
    }

    pub fn must_choose<T: Copy>(&mut self, choices: &[(&str, T)]) -> Result<T> {
        self.choose(choices).map_or_else(|| self.lacks(choices.iter().map(|(name, _)| name)), Ok)
    }

    pub fn must_have(&mut self, modifier: &str) -> Result<()> {
        self.must_choose(&[(modifier, ())])
    }

    /// Takes the next type, which must be one of these.
    pub fn ty(&mut self, allowed: &[Ty]) -> Result<Ty> {
        self.take(Ty::named).filter(|ty| allowed.contains(ty)).map_or_else(|| self.lacks(allowed.iter()), Ok)
    }

    fn lacks<T>(&self, choices: impl Iterator<Item = impl ToString>) -> Result<T> {
        let choices = choices.map(|choice| choice.to_string()).collect::<Vec<_>>().join(" ");
        unsupported(self.opcode.at, format!("`{}` is not supported: it needs one of {choices}", self.spelling()))
    }

    /// The operands, once every modifier has been taken.
    pub fn all_operands(&self) -> Result<&'a [Operand<'a>]> {
        match self.modifiers.first() {
            Some(left) => unsupported(left.at, format!("`{}` is not supported in `{}`", left.text, self.spelling())),
            None => Ok(self.operand_list),
        }
    }

    pub fn operands<const N: usize>(&self) -> Result<&'a [Operand<'a>; N]> {
        self.all_operands()?.try_into().or_else(|_| self.wrong_count(&N.to_string()))
    }

    pub fn operands_and_optional<const N: usize>(&self) -> Result<(&'a [Operand<'a>; N], Option<&'a Operand<'a>>)> {
        match self.all_operands()?.split_first_chunk() {
            Some((required, rest)) if rest.len() < 2 => Ok((required, rest.first())),
            _ => self.wrong_count(&format!("{N} or {}", N + 1)),
        }
    }

    /// The operands, of which there must be `count`.
    pub fn counted_operands(&self, count: usize) -> Result<&'a [Operand<'a>]> {
        let operands = self.all_operands()?;
        if operands.len() == count { Ok(operands) } else { self.wrong_count(&count.to_string()) }
    }

    /// Takes the next of a list of operands whose length the modifiers decide.
    pub fn next_operand(&self, operands: &mut &'a [Operand<'a>]) -> Result<&'a Operand<'a>> {
        operands.split_off_first().map_or_else(|| self.wrong_count("more"), Ok)
    }

    pub fn no_more_operands(&self, operands: &[Operand]) -> Result<()> {
        if operands.is_empty() {
            Ok(())
        } else {
            self.wrong_count(&(self.operand_list.len() - operands.len()).to_string())
        }
    }

    pub fn wrong_count<T>(&self, wanted: &str) -> Result<T> {
        let message = format!("`{}` takes {wanted} operands, not {}", self.spelling(), self.operand_list.len());
        malformed(self.opcode.at, message)
    }
}
