//! Stream capture.

use super::Program;
use crate::device::MemoryKind;
use crate::device::StreamKind::{Blocking, NonBlocking};
use crate::platform::Error;
use crate::platform::graph::CaptureMode::{Global, Relaxed, ThreadLocal};
use crate::platform::graph::{EdgeKind, GraphFlags};

#[test]
fn events_become_edges_and_nothing_runs_until_the_launch() {
    let program = Program::new();
    let (platform, [main, side]) = (program.caller.platform, [NonBlocking; 2].map(|kind| program.stream(kind)));
    let (_, event) = program.event();
    main.begin_capture(None, Global).unwrap();
    for (digit, from, to) in [(1, &main, &side), (2, &side, &main)] {
        program.append(digit).submit(from).unwrap();
        event.record(from).unwrap();
        event.hold(to).unwrap();
    }
    program.append(3).submit(&main).unwrap();
    let graph = main.end_capture().unwrap();
    assert_eq!(program.digits(), 0);

    let nodes = Vec::from_iter(platform.graphs().unwrap().nodes_of(graph).unwrap().map(|(node, _)| node));
    let edges = [(0, 1), (0, 2), (1, 2)].map(|(from, to)| (nodes[from], nodes[to], EdgeKind::Full));
    assert_eq!(platform.graphs().unwrap().edges(graph).unwrap(), edges);
    let executable = platform.executable(platform.instantiate(graph, GraphFlags::default()).unwrap()).unwrap();
    for stream in [&main, &side] {
        executable.launch(stream).unwrap();
    }
    assert_eq!(program.digits(), 123_123);
}

#[test]
fn a_capture_ends_where_it_began_with_every_stream_joined() {
    let program = Program::new();
    let ([main, side], (_, event)) = ([NonBlocking; 2].map(|kind| program.stream(kind)), program.event());
    let fork = || {
        main.begin_capture(None, Global).unwrap();
        event.record(&main).unwrap();
        event.hold(&side).unwrap();
        program.append(1).submit(&side).unwrap();
    };
    fork();
    assert_eq!(main.end_capture(), Err(Error::CaptureUnjoined));
    fork();
    assert_eq!(side.end_capture(), Err(Error::CaptureUnmatched));
    assert_eq!(main.end_capture(), Err(Error::CaptureInvalidated));
    assert_eq!(main.end_capture(), Err(Error::IllegalState));
}

#[test]
fn what_a_capture_cannot_record_invalidates_it() {
    let program = Program::new();
    let (stream, other, (_, event)) = (program.stream(Blocking), program.stream(NonBlocking), program.event());
    event.record(&other).unwrap();
    let refused = |call: &dyn Fn() -> Result<(), Error>| {
        stream.begin_capture(None, Global).unwrap();
        let error = call().unwrap_err();
        assert_eq!(program.append(1).submit(&stream), Err(Error::CaptureInvalidated));
        assert_eq!(stream.end_capture(), Err(Error::CaptureInvalidated));
        error
    };
    assert_eq!(refused(&|| stream.synchronize()), Error::CaptureUnsupported);
    assert_eq!(refused(&|| program.caller.synchronize()), Error::CaptureUnsupported);
    assert_eq!(refused(&|| program.append(1).submit(&program.legacy_stream())), Error::CaptureImplicit);
    assert_eq!(refused(&|| event.hold(&stream)), Error::CaptureIsolation);
    assert_eq!(program.digits(), 0);
}

#[test]
fn the_mode_says_which_threads_may_allocate() {
    let program = Program::new();
    let (caller, stream) = (program.caller, program.stream(NonBlocking));
    let may_allocate = move || caller.allocate(4, MemoryKind::Device).is_ok();
    let allowed = [Global, ThreadLocal, Relaxed].map(|mode| {
        stream.begin_capture(None, mode).unwrap();
        let allowed = (std::thread::spawn(may_allocate).join().unwrap(), may_allocate());
        assert_eq!(stream.end_capture().is_ok(), allowed.1);
        allowed
    });
    assert_eq!(allowed, [(false, false), (true, false), (true, true)]);
}
