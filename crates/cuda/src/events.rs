//! A CUDA event, which stands for the last place in a stream where it was recorded.

use std::sync::Mutex;

use softwarp_process::lock;

pub struct Event {
    pub timed: bool,
    place: Mutex<Option<softwarp::Event>>,
}

impl Event {
    pub fn new(timed: bool) -> Self {
        Self { timed, place: Mutex::new(None) }
    }

    pub fn record(&self, stream: &softwarp::Stream) {
        *lock(&self.place) = Some(stream.record());
    }

    /// `None` until it has been recorded.
    pub fn place(&self) -> Option<softwarp::Event> {
        lock(&self.place).clone()
    }
}
