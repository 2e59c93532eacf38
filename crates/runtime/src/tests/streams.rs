//! The order of work in streams, and events.

use std::sync::mpsc;

use super::{Program, gate};
use crate::device::StreamKind::{Blocking, NonBlocking};
use crate::platform::transfer::Comparison;
use crate::platform::{DefaultStream, Error, Handle};

#[test]
fn the_legacy_stream_is_serialised_with_blocking_streams_only() {
    let program = Program::new();
    let [first, second, independent] = [Blocking, Blocking, NonBlocking].map(|kind| program.stream(kind));
    let closed = gate(&first);
    for (stream, digit) in [(&first, 2), (&program.legacy_stream(), 3), (&second, 4), (&independent, 1)] {
        program.append(digit).submit(stream).unwrap();
    }
    independent.synchronize().unwrap();
    assert_eq!((program.peek(program.word), second.query()), (Ok(1), Err(Error::NotReady)));
    drop(closed);
    assert_eq!(program.digits(), 1234);
}

#[test]
fn each_thread_has_a_default_stream_of_its_own() {
    let mut caller = Program::new().caller;
    let legacy = caller.stream(Handle::NULL).unwrap().id;
    caller.default_stream = DefaultStream::PerThread;
    let id = move || caller.stream(Handle::NULL).unwrap().id;
    let (own, other) = (id(), std::thread::spawn(id).join().unwrap());
    assert_eq!(id(), own);
    assert!(own != other && own != legacy && other != legacy);
}

#[test]
fn a_wait_is_for_the_recording_that_came_before_it() {
    let program = Program::new();
    let ([first, second, idle], (handle, event)) = ([NonBlocking; 3].map(|kind| program.stream(kind)), program.event());
    assert_eq!(program.caller.query_event(handle), Ok(()));
    let closed = gate(&first);
    program.append(1).submit(&first).unwrap();
    event.record(&first).unwrap();
    event.hold(&second).unwrap();
    program.append(2).submit(&second).unwrap();
    assert_eq!(program.caller.query_event(handle), Err(Error::NotReady));

    event.record(&idle).unwrap();
    program.caller.synchronize_event(handle).unwrap();
    assert_eq!(second.query(), Err(Error::NotReady));
    drop(closed);
    assert_eq!(program.digits(), 12);
}

#[test]
fn elapsed_time_needs_two_complete_events() {
    let program = Program::new();
    let (stream, [(start, first), (end, second)]) = (program.stream(NonBlocking), [(); 2].map(|()| program.event()));
    first.record(&stream).unwrap();
    assert_eq!(program.caller.elapsed_seconds(start, end), Err(Error::InvalidHandle));
    let closed = gate(&stream);
    second.record(&stream).unwrap();
    assert_eq!(program.caller.elapsed_seconds(start, end), Err(Error::NotReady));
    drop(closed);
    stream.synchronize().unwrap();
    assert!(program.caller.elapsed_seconds(start, end).unwrap() > 0.0);
}

#[test]
fn a_stream_waits_for_a_value_that_another_writes() {
    let program = Program::new();
    let [waiting, writing] = [NonBlocking; 2].map(|kind| program.stream(kind));
    waiting.wait_for_value(program.word, 4, Comparison::AtLeast, 5, u64::MAX).unwrap();
    program.append(1).submit(&waiting).unwrap();
    writing.write_value(program.word, &4u32.to_le_bytes()).unwrap();
    writing.synchronize().unwrap();
    assert_eq!(waiting.query(), Err(Error::NotReady));
    program.append(7).submit(&writing).unwrap();
    assert_eq!(program.digits(), 471);
}

#[test]
fn a_callback_cannot_use_the_device() {
    let (program, (sender, receiver)) = (Program::new(), mpsc::channel());
    let caller = program.caller;
    program.legacy_stream().add_callback(move |status| sender.send((status, caller.synchronize())).unwrap()).unwrap();
    assert_eq!(receiver.recv(), Ok((Ok(()), Err(Error::NotPermitted))));
}
