//! The platform as an API would use it, with hand-written PTX.

mod capture;
mod contexts;
mod executables;
mod pools;
mod streams;
mod virtual_memory;

use std::sync::{Arc, mpsc};

use crate::device::{ApiNames, Device, DeviceError, MemoryKind, Module, Region, StreamKind};
use crate::platform::code::{CodeImage, Dimensions, KernelLaunch};
use crate::platform::{
    Address, Caller, ContextRule, DefaultStream, Event, EventKind, Handle, Interface, Platform, Result, Stream,
};
use crate::process::{self, AtExit};

/// `append` shifts a decimal digit into a word, so the word tells in which order its launches ran.
const PTX: &str = "
    .version 8.0
    .target sm_90
    .address_size 64
    .entry append(.param .u64 word, .param .u32 digit) {
        .reg .b32 %value, %digit;
        .reg .b64 %word;
        ld.param.u64 %word, [word];
        ld.param.u32 %digit, [digit];
        ld.global.u32 %value, [%word];
        mad.lo.u32 %value, %value, 10, %digit;
        st.global.u32 [%word], %value;
        ret;
    }";

struct Ptx;

impl CodeImage for Ptx {
    fn load(&self, device: &Device) -> Result<Module> {
        Ok(device.load_ptx(PTX)?)
    }
}

/// A platform of its own with two GPUs, which no other test shares.
fn open(rule: ContextRule) -> Caller {
    let platform = Platform::new(Interface {
        names: ApiNames::default(),
        visible_devices: || vec![0, 1],
        gpu: |_| Ok(process::gpu(|| None)?),
        launch_blocking_variable: "SOFTWARP_TEST_LAUNCH_BLOCKING",
        exit: AtExit::Abandons,
        stages_uploads: true,
        on_first_use: |_| (),
    });
    Caller::new(Box::leak(Box::new(platform)), rule, DefaultStream::Legacy)
}

/// A platform with the kernel loaded, and a word of device memory for it.
struct Program {
    caller: Caller,
    kernel: Address,
    word: Address,
}

impl Program {
    fn new() -> Self {
        let caller = open(ContextRule::Implicit);
        let kernel = caller.find_kernel(caller.load_image(Ptx).unwrap(), c"append").unwrap();
        Self { caller, kernel, word: caller.allocate(4, MemoryKind::Device).unwrap() }
    }

    fn stream(&self, kind: StreamKind) -> Arc<Stream> {
        self.caller.stream(self.caller.active().unwrap().create_stream(kind, None)).unwrap()
    }

    fn legacy_stream(&self) -> Arc<Stream> {
        self.caller.stream(Handle::NULL).unwrap()
    }

    fn event(&self) -> (Handle, Arc<Event>) {
        let handle = self.caller.active().unwrap().create_event(EventKind::Timed);
        (handle, self.caller.platform.events.get(handle).unwrap())
    }

    fn append_at(&self, word: Address, digit: u32) -> KernelLaunch {
        let dimensions = Dimensions { grid: [1; 3], block: [1; 3], shared_bytes: 0 };
        let launch = KernelLaunch::new(&self.caller.context().unwrap(), self.kernel, dimensions).unwrap();
        launch.with_packed_arguments(&[&word.to_le_bytes()[..], &digit.to_le_bytes()].concat()).unwrap()
    }

    fn append(&self, digit: u32) -> KernelLaunch {
        self.append_at(self.word, digit)
    }

    /// It waits for no stream.
    fn peek(&self, word: Address) -> Result<u32, DeviceError> {
        let (queue, mut bytes) = (self.caller.context().unwrap().device.create_queue(StreamKind::NonBlocking), [0; 4]);
        queue.read(Region::linear(word, 4), &mut bytes).map(|()| u32::from_le_bytes(bytes))
    }

    /// The word, once all work has ended.
    fn digits(&self) -> u32 {
        self.caller.synchronize().unwrap();
        self.peek(self.word).unwrap()
    }
}

/// Holds up a stream until the result is dropped.
fn gate(stream: &Stream) -> mpsc::Sender<()> {
    let (sender, receiver) = mpsc::channel();
    stream.add_callback(move |_| _ = receiver.recv()).unwrap();
    sender
}
