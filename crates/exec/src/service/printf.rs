//! Device `printf`. As with a card, the host's C library formats each value.

#![allow(unsafe_code)]

use std::ffi::{CString, c_char, c_int};

const MAX_WIDTH: i32 = 1 << 20;

pub trait Arguments {
    type Error;

    fn take(&mut self, bytes: u32) -> Result<u64, Self::Error>;
    /// Without its NUL, and of at most `limit` bytes.
    fn string(&mut self, limit: usize) -> Result<Vec<u8>, Self::Error>;
}

pub fn format<A: Arguments>(mut rest: &[u8], arguments: &mut A, out: &mut Vec<u8>) -> Result<(), A::Error> {
    while let Some(percent) = rest.iter().position(|byte| *byte == b'%') {
        out.extend_from_slice(&rest[..percent]);
        let start = &rest[percent..];
        rest = &start[1..];
        if !convert(&mut rest, arguments, out)? {
            out.extend_from_slice(&start[..start.len() - rest.len()]);
        }
    }
    out.extend_from_slice(rest);
    Ok(())
}

/// A width or a precision, in the format or from an argument.
fn count<A: Arguments>(rest: &mut &[u8], arguments: &mut A) -> Result<i32, A::Error> {
    if skip(rest, b'*') {
        return Ok((arguments.take(4)? as i32).clamp(-MAX_WIDTH, MAX_WIDTH));
    }
    Ok(span(rest, b"0123456789").iter().fold(0, |count, digit| (10 * count + i32::from(digit - b'0')).min(MAX_WIDTH)))
}

fn skip(rest: &mut &[u8], byte: u8) -> bool {
    rest.strip_prefix(&[byte]).map(|after| *rest = after).is_some()
}

fn span<'a>(rest: &mut &'a [u8], allowed: &[u8]) -> &'a [u8] {
    let taken;
    (taken, *rest) = rest.split_at(rest.iter().take_while(|byte| allowed.contains(byte)).count());
    taken
}

/// Formats what follows a `%`, and says whether it was a conversion.
fn convert<A: Arguments>(rest: &mut &[u8], arguments: &mut A, out: &mut Vec<u8>) -> Result<bool, A::Error> {
    let flags = span(rest, b"-+ #0");
    let width = count(rest, arguments)?;
    let precision = if skip(rest, b'.') { count(rest, arguments)? } else { -1 };
    let size = span(rest, b"hlzjtL");
    let Some(&conversion) = rest.split_off_first() else { return Ok(false) };
    let specifier = |size: &[u8]| {
        CString::new([b"%", flags, b"*.*", size, &[conversion]].concat()).expect("a format ends at its first NUL")
    };
    macro_rules! print {
        ($size:expr, $value:expr) => {{
            let (specifier, value) = (specifier($size), $value);
            // SAFETY: the specifier takes two ints and a value of this type, and `room` bytes are there.
            append(out, |buffer, room| unsafe {
                libc::snprintf(buffer, room, specifier.as_ptr(), width, precision, value)
            })
        }};
    }
    match (conversion, size) {
        (b'%', _) => out.push(b'%'),
        (b'd' | b'i' | b'o' | b'u' | b'x' | b'X', b"" | b"h" | b"hh") => print!(size, arguments.take(4)? as c_int),
        (b'd' | b'i' | b'o' | b'u' | b'x' | b'X', _) => print!(b"ll", arguments.take(8)?),
        (b'c', _) => print!(b"", arguments.take(4)? as c_int),
        (b'e' | b'E' | b'f' | b'F' | b'g' | b'G' | b'a' | b'A', _) => print!(b"", f64::from_bits(arguments.take(8)?)),
        (b'p', _) => print!(b"", arguments.take(8)? as usize as *const c_char),
        (b's', _) => {
            let text = arguments.string(precision.try_into().unwrap_or(usize::MAX))?;
            let text = CString::new(text).expect("a string ends at its first NUL");
            print!(b"", text.as_ptr());
        }
        _ => return Ok(false),
    }
    Ok(true)
}

/// `print` is `snprintf` with all but its buffer chosen.
fn append(out: &mut Vec<u8>, print: impl Fn(*mut c_char, usize) -> c_int) {
    let (start, length) = (out.len(), print(std::ptr::null_mut(), 0).max(0) as usize);
    out.resize(start + length + 1, 0);
    print(out[start..].as_mut_ptr().cast(), length + 1);
    out.pop();
}
