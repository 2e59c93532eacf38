//! Answers the processes' questions about registers, each on a thread of its own.

use std::collections::HashMap;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{io, thread};

use softwarp_report::registers::RegisterQuery;
use softwarp_report::{LaunchReport, Metric, RegisterSource};

use crate::toolkit::Ptxas;

pub struct RegisterService {
    pub socket: PathBuf,
    answers: Arc<Mutex<Answers>>,
}

/// By the kernel's name.
type Answers = HashMap<String, Result<u32, String>>;

impl RegisterService {
    pub fn start(ptxas: Ptxas, folder: &Path) -> io::Result<Self> {
        let service = Self { socket: folder.join("ptxas"), answers: Arc::default() };
        let listener = UnixListener::bind(&service.socket)?;
        let (answers, folder) = (service.answers.clone(), folder.to_owned());
        let count = Arc::new(move |query: &RegisterQuery| {
            let symbols = Vec::from_iter(query.kernels.iter().map(|kernel| kernel.symbol.as_str()));
            let counts = ptxas.registers(&query.ptx, &symbols, &folder);
            let mut answers = lock(&answers);
            for (kernel, count) in query.kernels.iter().zip(&counts) {
                // Overloads share a name. With the least of their counts, none is wrongly said to be capped.
                let known = answers.entry(kernel.in_reports.clone()).or_insert(count.clone());
                *known = known.clone().min(count.clone());
            }
            counts.into_iter().map(Result::ok).collect()
        });
        thread::Builder::new().spawn(move || {
            for stream in listener.incoming().map_while(Result::ok) {
                let count = count.clone();
                // A process that gets no answer estimates, and its report says so.
                let _ = thread::Builder::new().spawn(move || RegisterQuery::answer(&stream, &*count));
            }
        })?;
        Ok(service)
    }

    /// Says why a launch was not timed with the count that `ptxas` gives.
    pub fn note_on(&self, launch: &LaunchReport) -> Option<String> {
        let (kernel, profile) = (&launch.kernel, launch.profile.as_ref()?);
        let used = profile.metrics.get(Metric::Registers)? as u32;
        match (profile.registers_from, lock(&self.answers).get(kernel)?) {
            (RegisterSource::Estimate, Err(why)) => {
                Some(format!("ptxas cannot assemble some kernels, so their registers are estimated: {why}"))
            }
            (RegisterSource::Ptxas, &Ok(count)) if used < count => {
                let threads: u32 = launch.block.iter().product();
                Some(format!(
                    "ptxas gives `{kernel}` {count} registers, with which a card would refuse a block of {threads} \
                     threads\n  it is timed with {used}; `__launch_bounds__({threads})` makes it fit"
                ))
            }
            _ => None,
        }
    }
}

fn lock(answers: &Mutex<Answers>) -> MutexGuard<'_, Answers> {
    answers.lock().unwrap_or_else(PoisonError::into_inner)
}
