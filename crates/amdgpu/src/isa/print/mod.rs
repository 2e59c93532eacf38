//! Instructions as LLVM writes them. The text is made from the decoded fields, never from the bits, so that comparing
//! it with `llvm-objdump`'s tests those fields.

mod memory;
mod operand;
mod scalar;
mod vector;

use std::fmt::{self, Display};

use super::{Fields, Instruction};
use crate::Processor;

/// An instruction's text in its three parts: `name operand, operand modifier modifier`.
struct Text {
    processor: Processor,
    name: String,
    operands: Vec<String>,
    modifiers: Vec<String>,
}

impl Text {
    fn operand(&mut self, text: impl Display) {
        self.operands.push(text.to_string());
    }

    fn modifier(&mut self, text: impl Display) {
        self.modifiers.push(text.to_string());
    }

    fn flag(&mut self, present: bool, text: impl Display) {
        if present {
            self.modifier(text);
        }
    }
}

/// As `1,0,3`.
fn commas<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(",")
}

impl Display for Instruction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = Text {
            processor: self.processor,
            name: self.mnemonic().into(),
            operands: Vec::new(),
            modifiers: Vec::new(),
        };
        match &self.fields {
            Fields::Scalar => text.scalar(self),
            Fields::Vector(modifiers) => text.vector(self, modifiers),
            Fields::ScalarMemory(access) => text.scalar_memory(self, access),
            Fields::Lds(access) => text.data_share(self, access),
            Fields::Flat(access) => text.flat(self, access),
            Fields::Buffer(access) => text.buffer(self, access),
            Fields::Image(access) => text.image(self, access),
            Fields::Matrix(modifiers) => text.matrix(self, modifiers),
        }
        f.write_str(&text.name)?;
        if !text.operands.is_empty() {
            write!(f, " {}", text.operands.join(", "))?;
        }
        text.modifiers.iter().try_for_each(|modifier| write!(f, " {modifier}"))?;
        self.paired.iter().try_for_each(|second| write!(f, " :: {second}"))
    }
}
