//! The machine form of a random program gives the same results and counts as the program.

use std::fmt::Write;

use crate::support::{TestLaunch, compile, kernel};
use fastrand::Rng;

const VARIABLES: usize = 6;
const THREADS: u32 = 80;

/// Each thread has 16 words of its own in each space, at `%l0`, `%r10` and `%r11`.
struct Generator {
    random: Rng,
    text: String,
    registers: u32,
    labels: u32,
    /// Registers that are written once, before this point on every path.
    values: Vec<String>,
    /// Where the loops around this point go on, and where they end.
    exits: Vec<String>,
}

macro_rules! emit {
    ($generator:ident, $($format:tt)*) => {{
        let line = format!($($format)*);
        writeln!($generator.text, "{line}").unwrap()
    }};
}

impl Generator {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn variable(&mut self) -> String {
        format!("%r{}", self.random.usize(..VARIABLES))
    }

    fn fresh(&mut self) -> String {
        self.registers += 1;
        format!("%r{}", self.registers)
    }

    fn label(&mut self) -> String {
        self.labels += 1;
        format!("L{}", self.labels)
    }

    fn source(&mut self) -> String {
        match self.random.u8(..8) {
            0 => self.pick(&[0, 1, 2, 4, 31, -1, -16, i32::MAX]).to_string(),
            1..4 => self.variable(),
            _ => self.values[self.values.len() - 1 - self.random.usize(..self.values.len().min(8))].clone(),
        }
    }

    fn condition(&mut self) -> String {
        let (mask, a, b) = (self.random.u8(..4), self.source(), self.source());
        if self.random.u8(..4) > 0 {
            emit!(self, "setp.{} %p{mask}, {a}, {b};", self.pick(&["lt.s32", "ge.u32", "ne.s32"]));
        }
        format!("@{}%p{mask}", self.pick(&["", "!"]))
    }

    /// Writes the instruction that `text` makes for a new value or for a variable, which may be guarded.
    fn assign(&mut self, text: impl Fn(&str) -> String) {
        if self.random.bool() {
            let value = self.fresh();
            emit!(self, "{}", text(&value));
            self.values.push(value);
        } else {
            let guard = if self.random.u8(..4) == 0 { self.condition() } else { String::new() };
            emit!(self, "{guard} {}", text(&self.variable()));
        }
    }

    fn arithmetic(&mut self) {
        let [a, b, c] = [(); 3].map(|()| self.source());
        let op = self.pick(&[
            "add.s32",
            "add.s32",
            "sub.s32",
            "mul.lo.s32",
            "and.b32",
            "xor.b32",
            "shl.b32",
            "shr.s32",
            "div.s32",
            "rem.u32",
        ]);
        match self.random.u8(..8) {
            0 => self.assign(|dest| format!("mov.b32 {dest}, {a};")),
            1 => self.assign(|dest| format!("mad.lo.s32 {dest}, {a}, {b}, {c};")),
            2 => {
                emit!(self, "mul.wide.s32 %l3, {a}, {b}; add.s64 %l4, %l4, %l3; shr.u64 %l5, %l4, 9;");
                self.assign(|dest| format!("cvt.u32.u64 {dest}, %l5;"));
            }
            _ => self.assign(|dest| format!("{op} {dest}, {a}, {b};")),
        }
    }

    fn accesses(&mut self) {
        let (space, mut base) = self.pick(&[
            (".global", "%l0"),
            (".global", "%l0"),
            (".shared", "%r10"),
            (".shared", "%r10"),
            (".local", "%r11"),
            ("", "%l1"),
        ]);
        if self.random.bool() && base.starts_with("%r") {
            let (index, mask, step) = (self.source(), self.pick(&[4, 2, 3]), self.random.u8(..3));
            emit!(
                self,
                "and.b32 %r12, {index}, {mask}; add.s32 %r12, %r12, {step}; shl.b32 %r12, %r12, 2; add.s32 %r13, {base}, %r12;"
            );
            base = "%r13";
        }
        let (first, stores) = (self.random.u8(..4), self.random.bool());
        for word in first..first + self.random.u8(1..6) {
            let offset = 4 * if self.random.u8(..6) == 0 { self.random.u8(..9) } else { word };
            if stores != (self.random.u8(..8) == 0) {
                emit!(self, "st{space}.b32 [{base}+{offset}], {};", self.source());
            } else {
                self.assign(|dest| format!("ld{space}.b32 {dest}, [{base}+{offset}];"));
            }
            (0..self.random.u8(..2)).for_each(|_| self.arithmetic());
        }
    }

    fn nested(&mut self, depth: u32, together: bool) {
        let outer = self.values.len();
        (0..self.random.u8(1..5)).for_each(|_| self.statement(depth, together));
        self.values.truncate(outer);
    }

    fn counted_loop(&mut self, depth: u32) {
        let ([counter, bound], [head, next, end]) = ([(); 2].map(|()| self.fresh()), [(); 3].map(|()| self.label()));
        let (step, start) = (self.pick(&[1, 1, 3, -1, -4]), self.pick(&[0, 0, 100, -5, i32::MAX - 60, i32::MIN + 70]));
        let trips = match self.random.u8(..3) {
            0 => self.pick(&[0, 3, 7, 11]).to_string(),
            1 => "%n".into(),
            _ => self.source(),
        };
        emit!(self, "and.b32 {bound}, {trips}, 15; mad.lo.s32 {bound}, {bound}, {step}, {};", start + step);
        emit!(self, "mov.b32 {counter}, {start};\n{head}:");
        self.values.push(counter.clone());
        self.exits.extend([next.clone(), end.clone()]);
        self.nested(depth, false);
        self.exits.truncate(self.exits.len() - 2);
        let relation = self.pick(if step > 0 { &["lt", "le", "ne"] } else { &["gt", "ge", "ne"] });
        let ty = if start == 100 { "u32" } else { "s32" };
        emit!(self, "{next}: add.s32 {counter}, {counter}, {step}; setp.{relation}.{ty} %p5, {counter}, {bound};");
        emit!(self, "@%p5 bra {head};\n{end}:");
    }

    fn statement(&mut self, depth: u32, together: bool) {
        let value = self.source();
        match self.random.u8(..if depth == 0 { 12 } else { 19 }) {
            5..8 => self.accesses(),
            8 if together => {
                emit!(self, "bar.sync 0; ld.shared.b32 %r15, [%r14]; bar.sync 0; add.s32 %r0, %r0, %r15;");
                let lane = self.source();
                emit!(self, "shfl.sync.bfly.b32 {}, {value}, {lane}, 31, -1;", self.variable());
            }
            8 => {
                emit!(self, "activemask.b32 %r15;");
                emit!(self, "shfl.sync.down.b32 {}|%p0, {value}, 1, 31, %r15;", self.variable());
            }
            9 => emit!(self, "red.global.{} [%base+60000], {value};", self.pick(&["add.u32", "add.s32"])),
            10 if !self.exits.is_empty() && self.random.bool() => {
                let exit = self.exits[self.random.usize(..self.exits.len())].clone();
                emit!(self, "{} bra {exit};", self.condition());
            }
            12..16 => {
                let [otherwise, end] = [(); 2].map(|()| self.label());
                emit!(self, "{} bra {otherwise};", self.condition());
                self.nested(depth - 1, false);
                emit!(self, "bra {end};\n{otherwise}:");
                if self.random.bool() {
                    self.nested(depth - 1, false);
                }
                emit!(self, "{end}:");
                if self.random.bool() {
                    self.accesses();
                }
            }
            16.. => self.counted_loop(depth - 1),
            _ => self.arithmetic(),
        }
    }
}

fn program(seed: u64) -> String {
    let (values, exits) = (vec!["%t".into(), "%n".into()], Vec::new());
    let mut generator =
        Generator { random: Rng::with_seed(seed), text: String::new(), registers: 20, labels: 0, values, exits };
    emit!(
        generator,
        ".local .align 16 .b8 own[64]; mov.u32 %r11, own; mov.u32 %r10, tile; mad.lo.s32 %r10, %t, 64, %r10;"
    );
    emit!(generator, "xor.b32 %r14, %r10, 192; mad.wide.u32 %l0, %t, 64, %base; mov.b64 %l4, 0;");
    // A generic pointer whose space is not known until it runs.
    emit!(
        generator,
        "cvt.u64.u32 %l1, %r10; cvta.shared.u64 %l1, %l1; setp.lt.u32 %p0, %t, 40; selp.b64 %l1, %l1, %l0, %p0;"
    );
    (1..4).for_each(|mask| emit!(generator, "setp.lt.u32 %p{mask}, %t, {};", 20 * mask));
    (0..16).for_each(|word| emit!(generator, "st.local.b32 [%r11+{}], %t;", 4 * word));
    (0..VARIABLES).for_each(|variable| emit!(generator, "ld.global.b32 %r{variable}, [%l0+{}];", 4 * variable));
    (0..8).for_each(|_| generator.statement(3, true));
    (0..VARIABLES)
        .for_each(|variable| emit!(generator, "st.global.b32 [%own+{}], %r{variable};", 8192 + 512 * variable));
    for word in 0..16 {
        emit!(generator, "ld.shared.b32 %r0, [%r10+{0}]; ld.local.b32 %r1, [%r11+{0}];", 4 * word);
        emit!(generator, "mad.lo.s32 %r0, %r0, 3, %r1; st.global.b32 [%own+{}], %r0;", 16384 + 512 * word);
    }
    generator.text
}

#[test]
fn random_programs_keep_their_results_and_counts() {
    let seeds = std::env::var("SOFTWARP_TEST_SEEDS").map_or(300, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        let text = program(seed);
        let kernel = kernel(&text);
        let form = compile(&kernel, [70, 80, 90][seed as usize % 3], [None, Some(12)][seed as usize % 2]);
        TestLaunch::simple(THREADS, seed as u32).assert_same(&kernel, &form, &format!("seed {seed}:\n{text}"));
    }
}
