//! One C library, and one call into it.

use std::ffi::{CStr, c_int};
use std::ops::{Deref, RangeInclusive};
use std::sync::LazyLock;

use softwarp_runtime::platform::transfer::Direction;
use softwarp_runtime::platform::{Binding, Caller, ContextRule, DefaultStream, Error, Handle, Platform, Result};
use softwarp_runtime::process;
use softwarp_runtime::process::{available, checker};

use crate::Status;

/// What the shared calls need to know of a library.
pub struct Api {
    pub platform: &'static LazyLock<Platform>,
    pub rule: ContextRule,
    /// What the names of its calls start with.
    pub prefix: &'static str,
    pub code: fn(&Error) -> Status,
    pub name: fn(Status) -> &'static CStr,
    /// Is given each call's code, for the thread's last error.
    pub remember: fn(Status),
    /// From the greatest priority to the least.
    pub stream_priorities: RangeInclusive<c_int>,
    /// Those that it has besides the common five.
    pub copy_kinds: &'static [(u32, Direction)],
}

impl Api {
    pub fn status(&self, result: &Result<()>) -> Status {
        result.as_ref().err().map_or(Status::SUCCESS, self.code)
    }

    /// Tells the user of what softwarp lacks, and the sanitizer of any failure that has not been reported.
    pub fn report(&self, call: &str, error: &Error) {
        let code = (self.name)((self.code)(error)).to_string_lossy();
        match error {
            Error::Unsupported(what) => process::unsupported(format!(
                "{what} is not supported yet, so the program got {code}; see docs/supported.md for what is"
            )),
            Error::NotReady | Error::NotSupported | Error::InvalidFree | Error::Fault(_) | Error::Internal => {}
            // This is how a program asks whether a call exists.
            Error::InvalidValue if call == "hipGetProcAddress" => {}
            _ => available()
                .ok()
                .and_then(|()| checker())
                .into_iter()
                .for_each(|checker| checker.failed_call(call, &code)),
        }
    }
}

/// The first argument of every exported function. It is a [`Caller`] that knows its library.
#[derive(Clone, Copy)]
pub struct Call {
    pub api: &'static Api,
    caller: Caller,
}

impl Call {
    pub(crate) fn new(api: &'static Api, default_stream: DefaultStream) -> Self {
        Self { api, caller: Caller::new(api.platform, api.rule, default_stream) }
    }

    pub fn in_context(self, context: Binding) -> Self {
        Self { caller: self.caller.in_context(context), ..self }
    }

    pub fn for_stream(self, stream: Handle) -> Self {
        Self { caller: self.caller.for_stream(stream), ..self }
    }

    pub fn on_device(self, ordinal: u32) -> Result<Self> {
        self.binding_on(ordinal).map(|context| self.in_context(context))
    }

    pub fn in_primary(self, ordinal: u32) -> Result<Self> {
        self.platform.primary_binding(ordinal).map(|context| self.in_context(context))
    }
}

impl Deref for Call {
    type Target = Caller;

    fn deref(&self) -> &Caller {
        &self.caller
    }
}
