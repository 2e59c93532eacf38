//! Splits flags as nvcc does, which is not as a shell does: only double quotes group, and `#` starts no comment.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

/// Splits an options file. Quotes are removed, and a backslash escapes a character. `None` means an unclosed quote.
pub fn in_file(text: &[u8]) -> Option<Vec<OsString>> {
    split(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text), true)
}

/// Splits a variable such as `NVCC_APPEND_FLAGS`. Words keep their quotes and backslashes, as on a command line.
pub fn in_variable(text: &[u8]) -> Option<Vec<OsString>> {
    split(text, false)
}

fn split(text: &[u8], unquotes: bool) -> Option<Vec<OsString>> {
    let (mut words, mut word, mut is_quoted) = (Vec::new(), Vec::new(), false);
    let mut bytes = text.iter().copied();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => word.extend((!unquotes).then_some(byte).into_iter().chain(bytes.next())),
            b'"' => {
                is_quoted = !is_quoted;
                word.extend((!unquotes).then_some(byte));
            }
            _ if byte.is_ascii_whitespace() && !is_quoted => words.push(std::mem::take(&mut word)),
            _ => word.push(byte),
        }
    }
    let words = words.into_iter().chain([word]).filter(|word| !word.is_empty());
    (!is_quoted).then(|| words.map(OsString::from_vec).collect())
}

/// `nvcc --dryrun` shows the same for each.
#[test]
fn only_double_quotes_and_backslashes_are_special() {
    let text = "-DA='a'\r-I\"b c\"\r\n-DB=\\\\,#d \t-Io'e";
    assert_eq!(in_file(format!("\u{feff}{text}").as_bytes()).unwrap(), ["-DA='a'", "-Ib c", "-DB=\\,#d", "-Io'e"]);
    assert_eq!(in_variable(text.as_bytes()).unwrap(), ["-DA='a'", "-I\"b c\"", "-DB=\\\\,#d", "-Io'e"]);
    assert_eq!(in_file(b"-I\"a"), None);
}
