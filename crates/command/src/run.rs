//! `softwarp run`.

use crate::args::{ModeOptions, Program};
use crate::error::Result;
use crate::execution::Execution;

pub fn main(options: &ModeOptions, keep_going: bool, program: &Program) -> Result<u8> {
    let mut execution = Execution::prepare(options)?;
    execution.keeps_going = keep_going;
    let command = execution.command(program)?;
    let mut outcome = execution.execute(command, None)?;
    outcome.write_json().map(|()| outcome.status)
}
