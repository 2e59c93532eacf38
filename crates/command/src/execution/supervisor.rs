//! Waits for the program, while serving its records and passing signals on.

use std::io;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process, set_parent_process_death_signal};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::backend::SignalDelivery;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

use super::collector::Collector;
use super::server::Server;

pub struct Supervisor {
    signals: SignalDelivery<UnixStream, WithRawSiginfo>,
}

impl Supervisor {
    /// From here on, a signal that would end this process goes to the program, so that the report is still written.
    pub fn new() -> io::Result<Self> {
        let (read, write) = UnixStream::pair()?;
        let hangup = (!hangup_is_ignored()).then_some(SIGHUP);
        let caught = [SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2].into_iter().chain(hangup);
        Ok(Self { signals: SignalDelivery::with_pipe(read, write, WithRawSiginfo, caught)? })
    }

    pub fn wait(&mut self, mut child: Child, server: &mut Server, collector: &mut Collector) -> io::Result<ExitStatus> {
        loop {
            let mut descriptors = vec![PollFd::new(self.signals.get_read(), PollFlags::IN)];
            descriptors.extend(server.descriptors().map(|socket| PollFd::from_borrowed_fd(socket, PollFlags::IN)));
            let patience = collector.progress.expire().and_then(|patience| patience.try_into().ok());
            match poll(&mut descriptors, patience.as_ref()) {
                Ok(_) | Err(Errno::INTR) => server.serve(collector)?,
                Err(error) => return Err(error.into()),
            }
            for signal in self.signals.pending() {
                // The terminal sends Ctrl-C to the whole group, so the program has that one already.
                let from_keyboard = signal.si_code == libc::SI_KERNEL && signal.si_signo != SIGHUP;
                if signal.si_signo == SIGCHLD {
                    if let Some(status) = child.try_wait()? {
                        return Ok(status);
                    }
                } else if let Some(signal) = Signal::from_named_raw(signal.si_signo).filter(|_| !from_keyboard) {
                    kill_process(Pid::from_child(&child), signal)?;
                }
            }
        }
    }
}

/// Starts a program that dies with us, since a kernel left spinning would hold every core.
pub fn spawn(command: &mut Command) -> io::Result<Child> {
    spawn_tied(command, Signal::KILL)
}

/// Starts a program that gets the signal when this thread ends.
#[allow(unsafe_code)]
pub fn spawn_tied(command: &mut Command, signal: Signal) -> io::Result<Child> {
    // SAFETY: the closure makes one system call, and neither allocates nor locks.
    unsafe { command.pre_exec(move || Ok(set_parent_process_death_signal(Some(signal))?)) }.spawn()
}

/// True under `nohup`. Catching the signal there would give the program its default action back.
#[allow(unsafe_code)]
fn hangup_is_ignored() -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with a null new action the call only reads the present one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(SIGHUP, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}
