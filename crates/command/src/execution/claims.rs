//! Lets a test runner within the program, such as pytest, report each error as a failure of the test that caused it.
//!
//! A process names its runner with `Record::Owner`, and the runner fetches its errors with `Record::Claim`.

use std::collections::HashMap;

use softwarp_report::Finding;

#[derive(Default)]
pub struct Claims {
    /// By connection.
    owners: HashMap<usize, String>,
    /// By owner: the errors that it has not asked for.
    waiting: HashMap<String, Vec<Finding>>,
    /// Whether any error came from a process with no owner.
    has_unowned: bool,
}

impl Claims {
    pub fn set_owner(&mut self, connection: usize, owner: String) {
        self.owners.insert(connection, owner);
    }

    pub fn add(&mut self, connection: usize, error: &Finding) {
        let Some(owner) = self.owners.get(&connection) else { return self.has_unowned = true };
        let waiting = self.waiting.entry(owner.clone()).or_default();
        if !waiting
            .iter()
            .any(|known| (known.kind, &known.locations, &known.kernel) == (error.kind, &error.locations, &error.kernel))
        {
            waiting.push(error.clone());
        }
    }

    pub fn take(&mut self, owner: &str) -> Vec<Finding> {
        self.waiting.remove(owner).unwrap_or_default()
    }

    /// Whether runners have claimed every error. The exit status is then theirs to decide.
    pub fn are_settled(&self) -> bool {
        !self.has_unowned && self.waiting.is_empty()
    }
}
