//! Splits the text into tokens.

use logos::{FilterResult, Lexer, Logos, Skip};

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(skip r"[ \t\r\n\x0b\x0c]+")]
pub enum Token {
    #[regex(r"[a-zA-Z][a-zA-Z0-9_$]*|[_$%][a-zA-Z0-9_$]+")]
    Name,
    /// A directive, type or modifier, with its dot.
    #[regex(r"\.[a-zA-Z0-9_$][a-zA-Z0-9_$:]*", priority = 1)]
    Dotted,
    /// An integer, or a float given by its bits.
    #[regex(r"[0-9][0-9a-zA-Z]*", priority = 1)]
    Number,
    #[regex(r"([0-9]+\.[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?|[0-9]+[eE][+-]?[0-9]+", priority = 3)]
    Decimal,
    #[token("\"", string)]
    String,
    #[regex(r"[_{}()\[\],;:@=?+\-*/%!~&|^<>]", |lexer| lexer.slice().as_bytes()[0], priority = 1)]
    Mark(u8),
    #[regex(r"<<|>>|<=|>=|==|!=|&&|\|\|")]
    Operator,
    #[token("//", rest_of_line)]
    #[token("@@DWARF", rest_of_line)]
    #[regex(r"#[ \t]*(line|[0-9])", rest_of_line)]
    #[token("/*", block_comment)]
    Invalid,
    End,
}

fn rest_of_line(lexer: &mut Lexer<Token>) -> Skip {
    lexer.bump(lexer.remainder().find('\n').unwrap_or(lexer.remainder().len()));
    Skip
}

fn block_comment(lexer: &mut Lexer<Token>) -> FilterResult<(), ()> {
    let Some(end) = lexer.remainder().find("*/") else { return FilterResult::Error(()) };
    lexer.bump(end + 2);
    FilterResult::Skip
}

fn string(lexer: &mut Lexer<Token>) -> bool {
    let mut escaped = false;
    for (index, byte) in lexer.remainder().bytes().enumerate() {
        match byte {
            b'\n' => break,
            b'"' if !escaped => {
                lexer.bump(index + 1);
                return true;
            }
            _ => escaped = byte == b'\\' && !escaped,
        }
    }
    false
}

/// The value of a string token. Compilers write bytes outside ASCII in octal.
pub fn unquote(token: &str) -> String {
    let mut rest = &token.as_bytes()[1..token.len() - 1];
    let mut bytes = Vec::new();
    loop {
        let (byte, tail) = match rest {
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', tail @ ..] => {
                ((a & 7) << 6 | (b & 7) << 3 | c & 7, tail)
            }
            [b'\\', byte @ (b'\\' | b'"'), tail @ ..] | [byte, tail @ ..] => (*byte, tail),
            [] => return String::from_utf8_lossy(&bytes).into_owned(),
        };
        bytes.push(byte);
        rest = tail;
    }
}
