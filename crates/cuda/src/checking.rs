//! Tells the sanitizer, if there is one, of calls that go wrong.

use std::cell::Cell;

use softwarp_runtime::process::{available, checker};

use crate::abi::Address;
use crate::dialect::Dialect;
use crate::status::Status;

thread_local! {
    /// The failure of this thread's call has a finding already.
    static IS_EXPLAINED: Cell<bool> = const { Cell::new(false) };
}

/// Gives the status back.
pub fn invalid_free(address: Address, status: Status) -> Status {
    if let Some(checker) = checker().filter(|_| status == Status::InvalidValue) {
        checker.invalid_free(address);
        IS_EXPLAINED.set(true);
    }
    status
}

/// An answer to a question is no failure, and a kernel's fault or a missing call is reported where it happens.
pub fn failed(call: &str, status: Status) {
    let is_told =
        IS_EXPLAINED.take() || [Status::NotReady, Status::NotSupported, Status::last_fault()].contains(&status);
    if let Some(checker) = available().ok().and_then(|()| checker()).filter(|_| !is_told && !call.contains("LastError"))
    {
        checker.failed_call(call, &(Dialect::current().name)(status).to_string_lossy());
    }
}
