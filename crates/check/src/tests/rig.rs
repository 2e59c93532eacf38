//! A checked device without a runtime: it runs hand-typed PTX and copies, each to its end, in the stream that is named.

use std::sync::Arc;

use parking_lot::Mutex;
use softwarp_exec::{Environment, Fault, GpuLimits, Grid, Program, Shape, Stop, VectorUnit};
use softwarp_ir::{ChannelKind, Image, Texture};
use softwarp_memory::event::{AccessEvent, AccessRange};
use softwarp_memory::{AddressSpace, Memory, Owner, Storage};
use softwarp_ptx::{Module, Placement};
use softwarp_report::channel::{Checking, Record};
use softwarp_report::{Finding, Location};

use crate::{CheckedKernel, Checker, CommandKind, CopyKind, Host, HostCall, PageGuard, StreamId};

pub const CONSTANT_BYTES: u64 = 16;
const THREADS: u32 = 64;

#[derive(Default)]
struct Log(Mutex<Vec<Finding>>);

impl Host for Log {
    fn call(&self) -> Option<HostCall> {
        Some(HostCall { name: "malloc".into(), caller: crate::CallSite::Native(Vec::new()), is_allocators: false })
    }

    fn locate(&self, _: &HostCall) -> Vec<Location> {
        Vec::new()
    }

    fn page_guard(&self) -> Option<&'static dyn PageGuard> {
        None
    }

    fn as_device_thread(&self, life: Box<dyn FnOnce()>) {
        life();
    }

    fn send(&self, record: Record) {
        let Record::Finding(finding) = record else { panic!("the checker sends only findings") };
        self.0.lock().push(finding);
    }
}

pub struct Rig {
    checker: Arc<Checker>,
    environment: Arc<Environment>,
    log: &'static Log,
    /// The address of the constant array `table`.
    pub table: u64,
    pub keeps_going: bool,
}

impl Rig {
    pub fn new() -> Self {
        let (log, space) = (&*Box::leak(Box::<Log>::default()), AddressSpace::default());
        let checker = Arc::new(Checker::new(Checking { seed: None, first_nan: false }, 1, log));
        space.watch(checker.clone());
        let memory = Memory::in_space(1 << 30, &space, 0);
        let table = memory.allocate(CONSTANT_BYTES, Storage::Device, Owner::Constants).unwrap().address;
        Self { checker, environment: Arc::new(Environment::new(memory)), log, table, keeps_going: false }
    }

    pub fn uninitialised(&self, bytes: u64) -> u64 {
        self.environment.memory.allocate(bytes, Storage::Device, Owner::Program).unwrap().address
    }

    pub fn zeroed(&self, bytes: u64) -> u64 {
        let address = self.uninitialised(bytes);
        self.copy(0, Some(address), None, bytes);
        self.synchronize();
        address
    }

    pub fn free(&self, address: u64) {
        assert!(self.environment.memory.free(address, Owner::Program));
    }

    /// The handle of a texture of words.
    pub fn texture(&self, address: u64, texels: u32) -> u64 {
        let (size, kind) = ([texels, 0, 0], ChannelKind::Unsigned);
        let image = Image { address, size, levels: 1, channels: 1, channel_bytes: 4, kind, ..Image::default() };
        let descriptor =
            self.environment.memory.allocate(Texture::BYTES as u64, Storage::Device, Owner::Module).unwrap();
        descriptor.write(descriptor.address, &Texture { image, ..Texture::default() }.encode());
        descriptor.address
    }

    pub fn synchronize(&self) {
        self.checker.learn_of_context(0);
    }

    fn in_stream<T>(&self, number: u64, command: impl FnOnce(StreamId) -> T) -> T {
        let stream = StreamId { context: 0, number, is_blocking: false };
        self.checker.begin(stream, self.checker.submit(), None, CommandKind::Transfer);
        let result = command(stream);
        self.checker.end(stream);
        result
    }

    /// It moves no data, and only tells the checker.
    pub fn copy(&self, stream: u64, to: Option<u64>, from: Option<u64>, bytes: u64) {
        let [to, from] =
            [to, from].map(|side| side.map(|address| AccessRange::pitched(address, 0, [bytes, 1, 1], [0; 2])));
        self.copy_ranges(stream, to, from);
    }

    pub fn copy_ranges(&self, stream: u64, to: Option<AccessRange>, from: Option<AccessRange>) {
        self.in_stream(stream, |stream| {
            self.checker.copy_observer(stream, CopyKind::Plain).observe(&AccessEvent::copy(to, from))
        });
    }

    /// Launches one block of two warps, and gives the fault that the program would hear of. The body starts with its
    /// arguments in `%a` and `%b`, its thread's number in `%t`, and the addresses of the thread's own word of `%a` and of
    /// the shared array `tile` in `%own` and `%slot`.
    pub fn launch(&self, stream: u64, arguments: [u64; 2], body: &str) -> Option<Fault> {
        let text = format!(
            ".version 8.0 .target sm_90a .address_size 64
            .const .align 4 .b8 table[{CONSTANT_BYTES}];
            .entry k(.param .u64 a, .param .u64 b) {{
            .reg .pred %p; .reg .b32 %r<9>, %t, %slot; .reg .f32 %f<4>; .reg .b64 %l<4>, %a, %b, %own;
            .shared .align 128 .b8 tile[256]; .shared .align 8 .b64 bar;
            ld.param.u64 %a, [a]; ld.param.u64 %b, [b]; mov.u32 %t, %tid.x; mad.wide.u32 %own, %t, 4, %a;
            mov.u32 %slot, tile; mad.lo.u32 %slot, %t, 4, %slot;
            {body}
            ret; }}"
        );
        let constant_bank = self.table..self.table + CONSTANT_BYTES;
        let placement = Placement { addresses: vec![self.table], constant_bank, code_base: 0x100 };
        let kernel = Module::parse(&text).unwrap().lower("k", &placement).unwrap();
        let program = Arc::new(Program::compile_observed(kernel, VectorUnit::available()[0]));
        let checked = Arc::new(CheckedKernel::new("k".into(), program.clone(), str::to_owned, Vec::new()));
        let limits = GpuLimits { sms: 1, warps_per_sm: 64, blocks_per_sm: 1, clock_mhz: 1000 };
        let shape = Shape { grid: [1; 3], block: [THREADS, 1, 1], ..Shape::default() };
        let parameters = arguments.map(u64::to_le_bytes).concat();
        let mut grid = Grid::new(program, self.environment.clone(), limits, shape, parameters);
        self.in_stream(stream, |stream| {
            let check = self.checker.watch(&checked, &mut grid, stream, self.keeps_going);
            while !grid.is_over() {
                grid.work();
            }
            let stop = grid.finish().1;
            assert!(matches!(stop, None | Some(Stop::Deadlock)), "{stop:?}");
            check.finish(&grid, stop.is_some())
        })
    }

    /// Takes the findings so far: the first line of each, and how often it happened.
    pub fn findings(&self) -> Vec<(String, u64)> {
        let mut all: Vec<(String, u64)> = Vec::new();
        for finding in self.log.0.lock().drain(..) {
            let (headline, count) = (finding.message.lines().next().unwrap(), finding.detail.as_ref().unwrap().count);
            match all.iter_mut().find(|(known, _)| known == headline) {
                Some((_, total)) => *total += count,
                None => all.push((headline.to_owned(), count)),
            }
        }
        all
    }

    /// Takes the findings so far, which must have exactly these first lines.
    #[track_caller]
    pub fn expect(&self, headlines: &[&str]) {
        assert_eq!(Vec::from_iter(self.findings().into_iter().map(|(headline, _)| headline)), headlines);
    }
}
