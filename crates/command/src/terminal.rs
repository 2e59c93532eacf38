//! The width and the colours of the terminal that a stream leads to.

use std::io::IsTerminal;
use std::os::fd::AsFd;

use softwarp_explain::terminal::Layout;

pub fn has_colour(stream: &impl IsTerminal) -> bool {
    let is_set = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    stream.is_terminal() && is_set("NO_COLOR").is_none() && is_set("TERM").is_some_and(|name| name != "dumb")
}

pub fn layout_for(stream: impl AsFd + IsTerminal) -> Layout {
    let has_colour = has_colour(&stream);
    let columns = rustix::termios::tcgetwinsize(stream).ok().map(|size| size.ws_col.into()).filter(|&n| n > 0);
    Layout::new(columns.unwrap_or(usize::MAX), has_colour)
}
