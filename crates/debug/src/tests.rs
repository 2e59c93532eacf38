//! Hand-typed PTX under the debugger, with a thread in the command's place.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use softwarp_exec::{Environment, GpuLimits, Grid, Program, Shape, VectorUnit};
use softwarp_memory::event::{AccessEvent, AccessObserver, AccessRange};
use softwarp_memory::{Memory, Owner, Storage};
use softwarp_ptx::{Module, Placement};
use softwarp_report::debug::{Address, Breakpoint, DebugEvent, DebugRequest, Goal, Trigger};

use crate::{CommandLink, DebuggedKernel, DebuggedLaunch, Runtime};

/// The line of PTX that has a kernel's body.
const BODY_LINE: u32 = 5;
const STORE: &str = "st.global.u32 [%own], %t;";

/// Answers as the command does, continuing from every stop. Gives the reasons for the stops, without their instructions.
fn command(mut socket: UnixStream, breakpoint: Breakpoint) -> Vec<String> {
    let mut reasons = Vec::new();
    for line in BufReader::new(socket.try_clone().unwrap()).lines() {
        let breakpoints = vec![breakpoint.clone()];
        let request = match serde_json::from_str(&line.unwrap()).unwrap() {
            DebugEvent::Stopped { reason, .. } => {
                reasons.push(reason.split(" (").next().unwrap().to_owned());
                DebugRequest::Resume { breakpoints, goal: Goal::Continue }
            }
            _ => DebugRequest::Proceed { breakpoints, pause: false },
        };
        writeln!(socket, "{}", serde_json::to_string(&request).unwrap()).unwrap();
    }
    reasons
}

struct Session {
    environment: Arc<Environment>,
    link: Arc<CommandLink>,
    buffer: u64,
}

impl Session {
    /// One block of two warps. `%t` is the thread's number, `%a` the buffer, and `%own` the thread's word there.
    fn launch(&self, body: &str) {
        let text = format!(
            ".version 8.0 .target sm_90 .address_size 64
            .entry k(.param .u64 a) {{ .reg .pred %p; .reg .b32 %r, %t; .reg .b64 %a, %own;
            .shared .align 128 .b8 tile[256]; .shared .align 8 .b64 bar;
            ld.param.u64 %a, [a]; mov.u32 %t, %tid.x; mad.wide.u32 %own, %t, 4, %a; setp.eq.u32 %p, %t, 35;
            {body}
            ret; }}"
        );
        let placement = Placement { addresses: Vec::new(), constant_bank: 0..0, code_base: 0x100 };
        let kernel = Module::parse(&text).unwrap().lower("k", &placement).unwrap();
        let kernel = Arc::new(DebuggedKernel::new(&Program::compile(kernel, VectorUnit::available()[0]), &[], false));
        let limits = GpuLimits { sms: 1, warps_per_sm: 64, blocks_per_sm: 1, clock_mhz: 1000 };
        let shape = Shape { grid: [1; 3], block: [64, 1, 1], ..Shape::default() };
        let parameters = self.buffer.to_le_bytes().into();
        let grid = Arc::new(Grid::new(kernel.program.clone(), self.environment.clone(), limits, shape, parameters));
        let mut launch = DebuggedLaunch::new(grid.clone(), kernel, "k".into(), Vec::new(), self.link.clone());
        while !grid.is_over() {
            launch.work(
                None,
                &Runtime { explain: &|fault| format!("in thread {}", fault.thread), take_finding: &|| None },
            );
        }
    }
}

/// The stops of a program that has one breakpoint, which `trigger` makes from the buffer's address.
fn stops(trigger: impl FnOnce(u64) -> Trigger, thread: Option<u32>, program: impl FnOnce(&Session)) -> Vec<String> {
    let memory = Memory::new(1 << 20);
    let buffer = memory.allocate(256, Storage::Device, Owner::Program).unwrap().address;
    let (ours, theirs) = UnixStream::pair().unwrap();
    let breakpoint = Breakpoint { number: 1, trigger: trigger(buffer), block: None, thread, condition: None };
    let command = std::thread::spawn(|| command(theirs, breakpoint));
    program(&Session {
        environment: Arc::new(Environment::new(memory)),
        link: Arc::new(CommandLink::over(Some(ours))),
        buffer,
    });
    command.join().unwrap()
}

fn watch_word_10(buffer: u64) -> Trigger {
    Trigger::Write(Address::Global(buffer + 40), 4)
}

fn wrote(thread: u32) -> [String; 1] {
    [format!("breakpoint 1: thread {thread} wrote there")]
}

#[test]
fn a_breakpoint_stops_each_warp_or_only_that_of_its_thread() {
    for (thread, count) in [(None, 2), (Some(40), 1), (Some(64), 0)] {
        let reasons = stops(|_| Trigger::Instruction(BODY_LINE), thread, |session| session.launch(STORE));
        assert_eq!(reasons, vec!["breakpoint 1"; count]);
    }
}

#[test]
fn a_watchpoint_sees_each_kind_of_global_write_and_no_read() {
    let after = |body| stops(watch_word_10, None, |session| session.launch(body));
    assert_eq!(after(STORE), wrote(10));
    assert_eq!(after("@%p atom.add.u32 %r, [%a+40], 1;"), wrote(35));
    assert_eq!(after("@%p cp.async.bulk.global.shared::cta.bulk_group [%a+32], [tile], 16;"), wrote(35));
    let beside =
        after("ld.global.u32 %r, [%own]; @%p cp.async.bulk.global.shared::cta.bulk_group [%a+48], [tile], 16;");
    assert!(beside.is_empty(), "{beside:?}");
}

#[test]
fn a_watchpoint_sees_copies_into_shared_memory() {
    let after = |body| stops(|_| Trigger::Write(Address::Shared(20), 4), None, |session| session.launch(body));
    let bulk = "@%p cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [tile], [%a], 32, [bar];";
    assert_eq!(after(bulk), wrote(35));
    assert_eq!(after("@%p cp.async.cg.shared.global [tile+16], [%a], 16;"), wrote(35));
}

#[test]
fn a_copy_to_a_watched_word_stops_the_next_kernel() {
    for (pitch, count) in [(20, 1), (24, 0)] {
        let reasons = stops(watch_word_10, None, |session| {
            session.launch("");
            let rows = AccessRange::pitched(session.buffer, 0, [8, 4, 1], [pitch, 0]);
            session.link.observe(&AccessEvent::copy(Some(rows), Some(AccessRange { bytes: 64, ..rows })));
            session.launch("");
            session.launch("");
        });
        assert_eq!(reasons, vec!["breakpoint 1: a copy or a fill has written there"; count]);
    }
}

#[test]
fn a_fault_stops_the_launch_at_its_warp() {
    let reasons = stops(watch_word_10, None, |session| session.launch("@%p st.global.u32 [%a+256], %t;"));
    assert_eq!(reasons, ["fault: in thread 35"]);
}
