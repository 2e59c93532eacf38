//! The terminal's last row, set aside for the progress bar.
//!
//! The program writes to the same terminal whenever it likes. So its output scrolls in the rows above, and each frame is
//! one write that leaves the cursor where it was.

use std::io::{self, IsTerminal, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};

use indicatif::TermLike;
use rustix::process::getpgrp;
use rustix::termios::{tcgetpgrp, tcgetwinsize};

const SAVE_CURSOR: &str = "\x1b7";
const RESTORE_CURSOR: &str = "\x1b8";
const SCROLL_EVERYWHERE: &str = "\x1b[r";
const CLEAR_ROW: &str = "\x1b[2K";
/// Down and up again in the same column, which scrolls if the cursor is in the last row. A newline would lose the column.
const MAKE_ROOM: &str = "\x0b\x1b[A";

#[derive(Debug, Default)]
pub struct BottomRow(Mutex<State>);

#[derive(Debug, Default)]
struct State {
    frame: String,
    /// The row that is set aside, from 1.
    row: Option<u16>,
}

impl BottomRow {
    /// `None` unless standard error is a terminal that can do this.
    pub fn new() -> Option<Self> {
        let capable = io::stderr().is_terminal() && std::env::var_os("TERM").is_some_and(|name| name != "dumb");
        capable.then(Self::default)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn show(&mut self, frame: &str) -> io::Result<()> {
        let in_background = tcgetpgrp(io::stderr()).is_ok_and(|group| group != getpgrp());
        let rows = tcgetwinsize(io::stderr()).map_or(0, |size| size.ws_row);
        let wanted = (!frame.is_empty() && !in_background && rows > 2).then_some(rows);
        let mut codes = String::new();
        if let Some(row) = self.row.filter(|_| self.row != wanted) {
            codes += &format!("{SAVE_CURSOR}{SCROLL_EVERYWHERE}\x1b[{row}H{CLEAR_ROW}{RESTORE_CURSOR}");
        }
        if let Some(row) = wanted {
            codes += if self.row == wanted { "" } else { MAKE_ROOM };
            codes += &format!("{SAVE_CURSOR}\x1b[1;{}r\x1b[{row}H{CLEAR_ROW}{frame}{RESTORE_CURSOR}", row - 1);
        }
        self.row = wanted;
        io::stderr().write_all(codes.as_bytes())
    }
}

impl Drop for BottomRow {
    fn drop(&mut self) {
        // A terminal that has gone needs no tidying.
        let _ = self.state().show("");
    }
}

/// A frame is the text written since the last flush. It always fills the same row, so cursor moves are ignored.
impl TermLike for BottomRow {
    fn width(&self) -> u16 {
        tcgetwinsize(io::stderr()).map_or(0, |size| size.ws_col).saturating_sub(1).max(1)
    }

    fn write_str(&self, text: &str) -> io::Result<()> {
        self.state().frame.extend(text.chars().filter(|character| !character.is_control()));
        Ok(())
    }

    fn write_line(&self, text: &str) -> io::Result<()> {
        self.write_str(text)
    }

    fn flush(&self) -> io::Result<()> {
        let (width, mut state) = (self.width().into(), self.state());
        let frame = std::mem::take(&mut state.frame);
        state.show(console::truncate_str(&frame, width, "").trim_end())
    }

    fn move_cursor_up(&self, _: usize) -> io::Result<()> {
        Ok(())
    }

    fn move_cursor_down(&self, _: usize) -> io::Result<()> {
        Ok(())
    }

    fn move_cursor_right(&self, _: usize) -> io::Result<()> {
        Ok(())
    }

    fn move_cursor_left(&self, _: usize) -> io::Result<()> {
        Ok(())
    }

    fn clear_line(&self) -> io::Result<()> {
        Ok(())
    }
}
