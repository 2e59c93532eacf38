//! A command that has ended, and what can be asked of it.

use std::fmt;
use std::io::{Read, Seek};
use std::process::Command;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

/// Far more than any test needs: it only turns a hang into a failure with a name.
const PATIENCE: Duration = Duration::from_secs(300);

pub struct Outcome {
    command: String,
    /// `None` if a signal ended the command itself.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub trait Finish {
    fn finish(&mut self) -> Outcome;
}

impl Finish for Command {
    fn finish(&mut self) -> Outcome {
        // Files, since a process that outlives the command would hold a pipe open.
        let files = [(); 2].map(|()| tempfile::tempfile().unwrap());
        self.stdout(files[0].try_clone().unwrap()).stderr(files[1].try_clone().unwrap());
        let mut child = self.spawn().unwrap_or_else(|error| panic!("{self:?}: {error}"));

        let (pid, (ended, watched)) = (Pid::from_child(&child), mpsc::channel());
        thread::spawn(move || watched.recv_timeout(PATIENCE).map_err(|_| kill_process(pid, Signal::KILL)));
        let status = child.wait().unwrap().code();
        let _ = ended.send(());

        let [stdout, stderr] = files.map(|mut file| {
            let mut bytes = Vec::new();
            file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
            String::from_utf8_lossy(&bytes).into_owned()
        });
        let words = [self.get_program()].into_iter().chain(self.get_args()).map(|word| word.to_string_lossy());
        Outcome { command: words.collect::<Vec<_>>().join(" "), status, stdout, stderr }
    }
}

impl Outcome {
    #[track_caller]
    pub fn expect_status(self, status: i32) -> Self {
        assert!(self.status == Some(status), "expected status {status} from {self}");
        self
    }

    /// Status 0, and nothing on standard error.
    #[track_caller]
    pub fn expect_quiet_success(self) -> Self {
        assert!(self.stderr.is_empty(), "expected nothing on standard error from {self}");
        self.expect_status(0)
    }

    /// Standard error has each of these.
    #[track_caller]
    pub fn expect_told(self, parts: &[&str]) -> Self {
        for part in parts {
            assert!(self.stderr.contains(part), "expected `{part}` on standard error from {self}");
        }
        self
    }

    /// Whether a self-checking program says that it passed.
    pub fn passed(&self) -> bool {
        self.status == Some(0) && self.stdout.lines().last().is_some_and(|line| line.starts_with("PASS"))
    }

    /// The report has a profile of the program's line that holds this text.
    #[track_caller]
    pub fn expect_profiled_line(&self, file: &str, text: &str) {
        let (report, number) = (self.report(), super::line_with(file, text));
        let mut lines =
            report["launches"].as_array().unwrap().iter().flat_map(|launch| launch["lines"].as_array().unwrap());
        let found =
            lines.any(|line| line["line"] == number && line["file"].as_str().is_some_and(|path| path.ends_with(file)));
        assert!(found, "no line {number} of {file} in {}", self.stderr);
    }

    /// The report that `--json -` put after the program's own output.
    #[track_caller]
    pub fn report(&self) -> serde_json::Value {
        let start = self.stdout.rfind("{\n  \"schema\"").unwrap_or_else(|| panic!("no report from {self}"));
        serde_json::from_str(&self.stdout[start..]).unwrap()
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { command, status, stdout, stderr } = self;
        write!(f, "{command}\n--- status: {status:?}\n--- stdout:\n{stdout}--- stderr:\n{stderr}")
    }
}
