//! Writes functions with random control flow, which the host and the device both run.

use std::fmt::Write;

use fastrand::Rng;

const VARIABLES: usize = 6;

struct Writer {
    random: Rng,
    text: String,
}

impl Writer {
    /// `u` is the same in every lane, so what is made from it alone goes to the scalar unit.
    fn operand(&mut self) -> String {
        match self.random.u8(..10) {
            0 => format!("{}u", self.random.u32(..) >> self.random.u32(..32)),
            1 => "u".to_owned(),
            2 => format!("in[v{} % COUNT]", self.random.usize(..VARIABLES)),
            _ => format!("v{}", self.random.usize(..VARIABLES)),
        }
    }

    fn expression(&mut self) -> String {
        let (a, b) = (self.operand(), self.operand());
        match self.random.u8(..9) {
            0 => format!("({} ? {a} : {b})", self.condition()),
            1 => format!("({a} >> {b} % 32)"),
            2 => format!("u32((sum += u64({a}) * {b}) >> 29)"),
            3 => format!("u32(flag = {})", self.condition()),
            _ => format!("({a} {} {b})", ["+", "-", "*", "^"][self.random.usize(..4)]),
        }
    }

    fn condition(&mut self) -> String {
        let (a, b) = (self.operand(), self.operand());
        match self.random.u8(..7) {
            0 => format!("(u >> {} & 1)", self.random.u8(..32)),
            1 => format!("({} {} {})", self.condition(), ["&&", "||", "!="][self.random.usize(..3)], self.condition()),
            2 => "flag".to_owned(),
            3 => format!("({a} < {b})"),
            _ => format!("({a} % {} == 0)", self.random.u8(2..9)),
        }
    }

    fn statements(&mut self, depth: u32, in_loop: bool) {
        self.text += "{\n";
        for _ in 0..self.random.u8(1..5) {
            let (variable, condition) = (self.random.usize(..VARIABLES), self.condition());
            match self.random.u8(..if depth == 0 { 7 } else { 13 }) {
                0 if in_loop => _ = writeln!(self.text, "if ({condition}) {};", ["break", "continue"][variable % 2]),
                1 if variable == 0 => _ = writeln!(self.text, "if ({condition} && v1 % 4 == 0) return v2;"),
                2 => _ = writeln!(self.text, "*trace = *trace * 3 + v{variable};"),
                ..7 => {
                    let value = self.expression();
                    _ = writeln!(self.text, "v{variable} {}= {value};", ["", "+", "^"][self.random.usize(..3)]);
                }
                7..11 => {
                    _ = write!(self.text, "if ({condition}) ");
                    self.statements(depth - 1, in_loop);
                    if self.random.bool() {
                        self.text += "else ";
                        self.statements(depth - 1, in_loop);
                    }
                }
                _ => {
                    let bound = self.operand();
                    _ = write!(self.text, "for (u32 trips = {bound} % 5; trips-- > 0;) ");
                    self.statements(depth - 1, true);
                }
            }
        }
        self.text += "}\n";
    }
}

/// The text that `tests/programs/hip/semantics/generated.hip` includes.
pub fn functions(seed: u64, count: usize) -> String {
    let mut writer = Writer { random: Rng::with_seed(seed), text: String::new() };
    for number in 0..count {
        _ = writeln!(
            writer.text,
            "template <> BOTH u32 generated<{number}>(const u32* in, u32 i, u32 u, u32* trace) {{"
        );
        (0..VARIABLES)
            .for_each(|variable| _ = writeln!(writer.text, "u32 v{variable} = in[(i + {variable}) % COUNT];"));
        writer.text += "u64 sum = i; bool flag = i % 3;\n";
        (0..3).for_each(|_| writer.statements(4, false));
        writer.text += "return mix(v0, v1, v2, sum, flag) % 0xfffffffb;\n}\n";
    }
    writer.text + &format!("constexpr int FUNCTIONS = {count};\n")
}
