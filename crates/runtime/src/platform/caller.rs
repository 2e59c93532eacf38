//! How one call of the program finds its context.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::current::default_device;
use super::{Binding, Context, DefaultStream, Error, Platform, Result};
use crate::platform::error::FAULT_SEEN;
use crate::process::{available, flush_output, is_in_callback};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ContextRule {
    /// A thread with no current context gets its device's primary one.
    Implicit,
    /// The program initialises the platform and makes contexts current itself.
    Explicit,
}

#[derive(Clone, Copy)]
pub struct Caller {
    pub platform: &'static Platform,
    pub rule: ContextRule,
    pub default_stream: DefaultStream,
    /// In place of the thread's current context.
    chosen: Option<Binding>,
}

impl Caller {
    pub fn new(platform: &'static Platform, rule: ContextRule, default_stream: DefaultStream) -> Self {
        Self { platform, rule, default_stream, chosen: None }
    }

    /// The same call, as if that context were current.
    pub fn in_context(&self, context: Binding) -> Self {
        Self { chosen: Some(context), ..*self }
    }

    pub fn current(&self) -> Option<Binding> {
        self.chosen.or_else(Binding::current)
    }

    /// For a call that needs some device, but no context.
    pub fn ordinal(&self) -> u32 {
        self.current().map_or_else(default_device, |binding| binding.ordinal)
    }

    /// For a call that names a device: the current context if it is that device's, or else the primary one.
    pub fn binding_on(&self, ordinal: u32) -> Result<Binding> {
        self.current().filter(|top| top.ordinal == ordinal).map_or_else(|| self.platform.primary_binding(ordinal), Ok)
    }

    /// A device's primary context, which starts at its first use.
    pub fn primary(&self, ordinal: u32) -> Result<Arc<Context>> {
        available()?;
        if self.rule == ContextRule::Explicit && !self.platform.is_initialised.load(Ordering::Relaxed) {
            return Err(Error::NotInitialised);
        }
        self.platform.start_primary(ordinal)
    }

    pub fn bound(&self, binding: Binding) -> Result<Arc<Context>> {
        available()?;
        if binding.is_primary() {
            self.primary(binding.ordinal)
        } else {
            self.platform.context(binding.handle).ok_or(Error::ContextDestroyed)
        }
    }

    /// For a call that needs no context to be current.
    pub fn current_or_primary(&self) -> Result<Arc<Context>> {
        self.current().map_or_else(|| self.primary(self.ordinal()), |binding| self.bound(binding))
    }

    /// The current context. For a query, which still works after a fault.
    pub fn context(&self) -> Result<Arc<Context>> {
        let context = self.current_or_primary()?;
        match (self.current(), self.rule) {
            (None, ContextRule::Explicit) => return Err(Error::InvalidContext),
            (Some(_), ContextRule::Explicit) => return Ok(context),
            (None, ContextRule::Implicit) => context.binding.make_current(),
            (Some(_), ContextRule::Implicit) => {}
        }
        context.is_used_implicitly.store(true, Ordering::Relaxed);
        Ok(context)
    }

    /// For a call that waits. Even after a fault there may be callbacks to wait for.
    pub fn for_waiting(&self) -> Result<Arc<Context>> {
        refuse_callbacks()?;
        self.context()
    }

    /// For a call that uses the device. It fails once a kernel has faulted.
    pub fn active(&self) -> Result<Arc<Context>> {
        let context = self.for_waiting()?;
        context.device.status().inspect_err(|_| flush_output(&context.device))?;
        Ok(context)
    }

    /// For a call that may wait for the whole context, which a capture cannot record.
    pub fn outside_capture(&self) -> Result<Arc<Context>> {
        let context = self.active()?;
        self.platform.captures.refuse_unsafe_call().map(|()| context)
    }

    /// Waits for all the work of the current context.
    pub fn synchronize(&self) -> Result<()> {
        let context = self.for_waiting()?;
        self.platform.captures.refuse_wait(context.binding)?;
        context.synchronize().map(|()| self.platform.pools.release_above_thresholds())
    }

    /// The current context's fault, once a call has returned one.
    pub fn sticky_error(&self) -> Option<Error> {
        let fault = || self.platform.context(self.binding_on(self.ordinal()).ok()?.handle)?.device.status().err();
        FAULT_SEEN.load(Ordering::Relaxed).then(fault).flatten().map(Error::from)
    }
}

pub(super) fn refuse_callbacks() -> Result<()> {
    if is_in_callback() { Err(Error::NotPermitted) } else { Ok(()) }
}
