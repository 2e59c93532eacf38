//! Text that users supply: reading it from a file, and showing it safely.

use std::io::{self, Read};

/// UTF-8, with or without a byte order mark.
pub fn read(source: impl Read) -> io::Result<String> {
    let mut text = io::read_to_string(source).map_err(|error| match error.kind() {
        io::ErrorKind::InvalidData => io::Error::new(error.kind(), "it is not UTF-8 text; save it as UTF-8"),
        _ => error,
    })?;
    text.drain(..text.len() - text.trim_start_matches('\u{feff}').len());
    Ok(text)
}

/// For a file that people type. It may have any system's line ends, and the no-break spaces of a web page.
pub fn read_typed(source: impl Read) -> io::Result<String> {
    Ok(read(source)?.replace("\r\n", "\n").replace('\r', "\n").replace('\u{a0}', " "))
}

/// Spells out each control character but for line feeds and tabs, so that a terminal takes none as a command.
pub fn escaped(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\n' | '\t' => shown.push(character),
            _ if character.is_control() => shown.extend(character.escape_default()),
            _ => shown.push(character),
        }
    }
    shown
}

#[test]
fn control_characters_are_spelled_out() {
    assert_eq!(escaped("é\x1b[2J\r\u{9b}\x07\n\t\\"), "é\\u{1b}[2J\\r\\u{9b}\\u{7}\n\t\\");
}
