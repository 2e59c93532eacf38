//! What `profile` shows on a terminal, as an emulator of one sees it.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use rustix::process::{ioctl_tiocsctty, setsid};
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{Winsize, tcsetwinsize};
use softwarp_report::channel::{Record, Settings};

use super::profile;
use super::profile::launches;
use crate::support::scratch;

const ROWS: u16 = 8;
const COLUMNS: u16 = 72;

pub struct Terminal {
    child: Child,
    keyboard: File,
    output: Receiver<Vec<u8>>,
    emulator: vt100::Parser,
    received: Vec<u8>,
}

impl Terminal {
    fn start(command: Command) -> Self {
        Self::open(command, (ROWS, COLUMNS), false)
    }

    pub fn with_keyboard(command: Command, size: (u16, u16)) -> Self {
        Self::open(command, size, true)
    }

    fn open(mut command: Command, (rows, columns): (u16, u16), has_keyboard: bool) -> Self {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let mut ours = File::from(openpt(flags).unwrap());
        unlockpt(&ours).unwrap();
        tcsetwinsize(&ours, Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
        let theirs = || ioctl_tiocgptpeer(&ours, flags).unwrap();
        let (input, keyboard) =
            (if has_keyboard { theirs().into() } else { Stdio::piped() }, ours.try_clone().unwrap());
        if has_keyboard {
            // SAFETY: it makes only system calls. The screen's size comes from the controlling terminal.
            #[allow(unsafe_code)]
            unsafe {
                command.pre_exec(|| Ok(setsid().and_then(|_| ioctl_tiocsctty(rustix::stdio::stdin()))?))
            };
        }
        let child = command.env("TERM", "xterm").stdin(input).stdout(theirs()).stderr(theirs()).spawn().unwrap();
        let (sender, output) = mpsc::channel();
        thread::spawn(move || {
            let mut buffer = [0; 4096];
            while ours.read(&mut buffer).is_ok_and(|count| count > 0 && sender.send(buffer[..count].to_vec()).is_ok()) {
            }
        });
        Self {
            child,
            keyboard,
            output,
            emulator: vt100::Parser::new(rows.try_into().unwrap(), columns.try_into().unwrap(), 0),
            received: Vec::new(),
        }
    }

    /// Types, and waits until the screen has all the texts.
    pub fn expect(&mut self, keys: &str, texts: &[&str]) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        let has_all = |screen: &str| texts.iter().all(|text| screen.contains(text));
        let screen = self.watch(|| (), has_all);
        println!("{screen}");
        assert!(has_all(&screen), "{texts:?} are not all on the screen");
    }

    pub fn finish(mut self, keys: &str) -> Option<i32> {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self.child.wait().unwrap().code()
    }

    /// Takes output, and does `meanwhile` when there is none, until the screen is as wanted or the terminal is closed.
    fn watch(&mut self, mut meanwhile: impl FnMut(), is_wanted: impl Fn(&str) -> bool) -> String {
        for _ in 0..6000 {
            match self.output.recv_timeout(Duration::from_millis(20)) {
                Ok(bytes) => {
                    self.emulator.process(&bytes);
                    self.received.extend(bytes);
                }
                Err(RecvTimeoutError::Timeout) => meanwhile(),
                Err(RecvTimeoutError::Disconnected) => break,
            }
            if is_wanted(&self.emulator.screen().contents()) {
                break;
            }
        }
        self.emulator.screen().contents()
    }
}

#[test]
fn the_report_fits_the_terminal_and_has_colour_unless_that_is_refused() {
    for (no_color, has_colour) in [("", true), ("1", false)] {
        let mut command = profile(&[], launches());
        command.arg("1").env("NO_COLOR", no_color);
        let mut terminal = Terminal::start(command);
        terminal.watch(|| (), |_| false);
        assert!(terminal.child.wait().unwrap().success());
        let text = String::from_utf8(terminal.received).unwrap();
        assert!(text.contains("Bottleneck") && text.contains("\x1b[1m") == has_colour, "{text}");
        assert!(text.lines().all(|line| console::measure_text_width(line) <= COLUMNS.into()), "{text}");
    }
}

/// The test plays the simulator, so that the bar is up for as long as it takes.
#[test]
fn the_bar_keeps_out_of_the_programs_output_and_leaves_no_trace() {
    let folder = scratch();
    let script = r#"printf %s "$SOFTWARP_SETTINGS" > settings; seq 20; printf 'Running... '
                    read go; echo done; seq 3; printf 'And... '; read go; echo over"#;
    let mut command = profile(&[], "sh");
    command.args(["-c", script]).current_dir(&folder);
    let mut terminal = Terminal::start(command);
    terminal.watch(|| (), |screen| screen.contains("Running"));

    let settings: Settings = serde_json::from_reader(File::open(folder.path().join("settings")).unwrap()).unwrap();
    let socket = UnixStream::connect(settings.socket).unwrap();
    let record = Record::Progress { kernel: "slow".into(), finished_blocks: 1, blocks: 4, cycles: 1234 };
    let work = || writeln!(&socket, "{}", serde_json::to_string(&record).unwrap()).unwrap();
    let bar = "profiling slow [#####...............]  25% of 4 blocks, 1,234 cycles";
    let screen = terminal.watch(work, |screen| screen.contains(bar));
    assert!(screen.ends_with(&format!("20\nRunning... \n{bar}")), "{screen}");

    let mut input = terminal.child.stdin.take().unwrap();
    writeln!(input).unwrap();
    let wanted = format!("20\nRunning... done\n1\n2\n3\nAnd... \n{bar}");
    let screen = terminal.watch(work, |screen| screen.ends_with(&wanted));
    assert!(screen.ends_with(&wanted), "{screen}");

    let screen = terminal.watch(|| (), |screen| !screen.contains("profiling"));
    assert!(screen.trim_end().ends_with("3\nAnd..."), "{screen}");
    writeln!(input).unwrap();
    let screen = terminal.watch(|| (), |_| false);
    assert!(screen.contains("done\n1\n2\n3\nAnd... over\nsoftwarp: note:"), "{screen}");
    assert!(terminal.child.wait().unwrap().success());
}
