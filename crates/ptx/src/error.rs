//! Errors, with their place in the text.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The text is not PTX.
    Malformed,
    /// The text may be good PTX, but softwarp cannot run it.
    Unsupported,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message} (PTX line {line}, column {column})\n{excerpt}")]
pub struct Error {
    pub kind: ErrorKind,
    /// Lines and columns count from 1.
    pub line: u32,
    pub column: u32,
    pub message: String,
    excerpt: String,
}

/// An error at a byte offset, before its line has been looked up.
#[derive(Debug)]
pub(crate) struct Problem {
    kind: ErrorKind,
    at: usize,
    message: String,
}

pub(crate) type Result<T> = std::result::Result<T, Box<Problem>>;

#[cold]
pub(crate) fn malformed<T>(at: usize, message: impl Into<String>) -> Result<T> {
    Err(Box::new(Problem { kind: ErrorKind::Malformed, at, message: message.into() }))
}

#[cold]
pub(crate) fn unsupported<T>(at: usize, message: impl Into<String>) -> Result<T> {
    Err(Box::new(Problem { kind: ErrorKind::Unsupported, at, message: message.into() }))
}

pub(crate) fn count_newlines(text: &str) -> u32 {
    text.bytes().filter(|&byte| byte == b'\n').count() as u32
}

impl Problem {
    pub(crate) fn locate(self, text: &str) -> Error {
        /// Characters quoted on each side: an initialiser can be one line of megabytes.
        const CONTEXT: usize = 80;
        const MESSAGE_CHARS: usize = 2000;

        let (before, after) = text.split_at(self.at);
        let line = count_newlines(before) + 1;
        let before = &before[before.rfind('\n').map_or(0, |newline| newline + 1)..];
        let column = before.chars().count();
        let printable = |c: char| if c.is_control() { ' ' } else { c };
        let left: String = before.chars().skip(column.saturating_sub(CONTEXT)).map(printable).collect();
        let right: String = after.chars().take_while(|&c| c != '\n').take(CONTEXT).map(printable).collect();
        let left = left.trim_start();
        let caret = " ".repeat(left.chars().count());
        Error {
            kind: self.kind,
            line,
            column: column as u32 + 1,
            message: self.message.chars().take(MESSAGE_CHARS).map(printable).collect(),
            excerpt: format!("    {left}{}\n    {caret}^", right.trim_end()),
        }
    }
}
