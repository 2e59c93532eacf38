//! Which context a call goes to, what a reset ends, and what a device reports.

use std::sync::mpsc;

use softwarp_arch::Gpu;
use softwarp_report::channel::Record;

use super::{Program, open};
use crate::device::{Config, Device, FaultKind, Launch, MemoryKind, StreamKind};
use crate::platform::memory::FreeWaits;
use crate::platform::{ContextRule, Error};

#[test]
fn under_the_explicit_rule_the_program_initialises_and_makes_a_context_current() {
    let caller = open(ContextRule::Explicit);
    let allocate = || caller.allocate(4, MemoryKind::Device);
    assert_eq!(allocate(), Err(Error::NotInitialised));
    caller.platform.initialise();
    assert_eq!(allocate(), Err(Error::InvalidContext));
    assert_eq!(caller.primary(2).err(), Some(Error::InvalidDevice));
    let context = caller.primary(1).unwrap();
    context.binding.push();
    assert_eq!(context.allocation_at(allocate().unwrap()).unwrap().device, 1);
}

#[test]
fn a_fault_stays_with_its_context_until_a_reset() {
    let (program, fault) = (Program::new(), Some(Error::Fault(FaultKind::IllegalAddress)));
    let (caller, context) = (program.caller, program.caller.active().unwrap());
    let stream = context.create_stream(StreamKind::Blocking, None);
    program.append_at(program.word + 4096, 1).submit(&program.legacy_stream()).unwrap();
    assert_eq!((caller.synchronize().err(), caller.active().err()), (fault.clone(), fault));
    assert!(caller.in_context(caller.binding_on(1).unwrap()).active().is_ok());

    caller.platform.destroy_context(context.binding).unwrap();
    assert_ne!(caller.active().unwrap().id, context.id);
    assert_eq!(caller.stream(stream).err(), Some(Error::InvalidHandle));
    assert_eq!(caller.free(program.word, &[MemoryKind::Device], FreeWaits::Always), Err(Error::InvalidFree));
}

#[test]
fn counts_are_of_the_instructions_as_written() {
    // Odd lanes take two more instructions than even ones, which an optimiser would remove.
    const PTX: &str = "
        .version 8.0
        .target sm_90
        .address_size 64
        .entry diverge() {
            .reg .b32 %lane;
            .reg .pred %even;
            mov.u32 %lane, %laneid;
            and.b32 %lane, %lane, 1;
            setp.eq.u32 %even, %lane, 0;
            @%even bra done;
            add.u32 %lane, %lane, 1;
            add.u32 %lane, %lane, 1;
        done:
            ret;
        }";
    let (sender, receiver) = mpsc::channel();
    let report = Box::new(move |record| {
        if let Record::Launch { launch, .. } = record {
            sender.send((launch.warp_instructions, launch.thread_instructions)).unwrap();
        }
    });
    let device = Device::new(Config { report, ..Config::new(Gpu::load(Gpu::DEFAULT).unwrap()) });
    let kernel = device.load_ptx(PTX).unwrap().kernel("diverge").unwrap();
    device.default_queue().launch(&kernel, Launch::new([5, 1, 1], [65, 1, 1]), &[]).unwrap();
    device.synchronize().unwrap();
    assert_eq!(Vec::from_iter(receiver.try_iter()), [(5 * (7 + 7 + 5), 5 * (33 * 5 + 32 * 7))]);
}
