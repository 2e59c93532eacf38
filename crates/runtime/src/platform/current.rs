//! Each thread's stack of contexts. Its calls go to the top one.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;

use super::{Handle, Platform, Result};

/// Below every handle that is given out.
const FIRST_PRIMARY: usize = 0x100;

thread_local! {
    static TOP: Cell<Option<Binding>> = const { Cell::new(None) };
    static DEFAULT_DEVICE: Cell<u32> = const { Cell::new(0) };
    /// It has no destructor, so that other destructors can still make calls.
    static BELOW: ManuallyDrop<RefCell<Vec<Binding>>> = const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

/// Names a context, which may not have started yet.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Binding {
    pub handle: Handle,
    pub ordinal: u32,
}

impl Binding {
    fn primary(ordinal: u32) -> Self {
        Self { handle: Handle(FIRST_PRIMARY + 16 * ordinal as usize), ordinal }
    }

    pub fn is_primary(self) -> bool {
        self == Self::primary(self.ordinal)
    }

    pub fn current() -> Option<Self> {
        TOP.get()
    }

    /// Replaces the top of the stack.
    pub fn make_current(self) {
        TOP.set(Some(self));
    }

    pub fn push(self) {
        BELOW.with(|below| below.borrow_mut().extend(TOP.replace(Some(self))));
    }

    pub fn pop() -> Option<Self> {
        TOP.replace(BELOW.with(|below| below.borrow_mut().pop()))
    }
}

impl Platform {
    pub fn primary_binding(&self, ordinal: u32) -> Result<Binding> {
        self.check_device(ordinal).map(|()| Binding::primary(ordinal))
    }

    /// `None` unless the handle is a primary context's.
    pub fn primary_named(&self, handle: Handle) -> Option<Binding> {
        (0..self.device_count()).map(Binding::primary).find(|primary| primary.handle == handle)
    }
}

/// The device that a thread takes while it has no context.
pub(super) fn default_device() -> u32 {
    DEFAULT_DEVICE.get()
}

pub fn set_default_device(ordinal: u32) {
    DEFAULT_DEVICE.set(ordinal);
}
