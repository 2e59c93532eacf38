//! The public API, with hand-written PTX.

use std::num::NonZeroUsize;
use std::sync::mpsc;

use softwarp::{Config, Device, Error, FaultKind, Kernel, Launch, MemoryKind, Region, Stream, StreamKind};

/// `append` shifts a digit into a word.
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

fn setup(config: Config) -> (Device, Kernel, u64) {
    let device = Device::new(config);
    let kernel = device.load_ptx(PTX).unwrap().kernel("append").unwrap();
    let word = device.allocate(4, MemoryKind::Device).unwrap();
    (device, kernel, word)
}

fn append(stream: &Stream, kernel: &Kernel, word: u64, digit: u32) -> Result<(), Error> {
    stream.launch(kernel, Launch::new([1; 3], [1; 3]), &[&word.to_le_bytes(), &digit.to_le_bytes()])
}

fn read(stream: &Stream, word: u64) -> u32 {
    let mut bytes = [0; 4];
    stream.read(Region::linear(word, 4), &mut bytes).unwrap();
    u32::from_le_bytes(bytes)
}

/// Holds up a stream until the result is dropped.
fn gate(stream: &Stream) -> mpsc::Sender<()> {
    let (sender, receiver) = mpsc::channel();
    stream.call(move |_| _ = receiver.recv()).unwrap();
    sender
}

#[test]
fn the_default_stream_takes_turns_with_blocking_streams_only() {
    let (device, kernel, word) = setup(Config::new());
    let [first, second] = [StreamKind::Blocking; 2].map(|kind| device.create_stream(kind));
    let (default, independent) = (device.default_stream(), device.create_stream(StreamKind::NonBlocking));
    let closed = gate(&first);
    for (stream, digit) in [(&first, 2), (&default, 3), (&second, 4), (&independent, 1)] {
        append(stream, &kernel, word, digit).unwrap();
    }
    assert_eq!(read(&independent, word), 1);
    assert_eq!(second.is_idle(), Ok(false));
    drop(closed);
    assert_eq!(read(&second, word), 1234);
}

#[test]
fn an_event_orders_two_streams_and_a_write_does_not_wait() {
    let (device, kernel, word) = setup(Config::new().threads(NonZeroUsize::MIN));
    let [first, second] = [StreamKind::NonBlocking; 2].map(|kind| device.create_stream(kind));
    let closed = gate(&first);
    first.write(Region::linear(word, 4), &7u32.to_le_bytes()).unwrap();
    let event = first.record();
    second.wait_for(&event).unwrap();
    append(&second, &kernel, word, 8).unwrap();
    assert_eq!((event.is_complete(), event.time()), (Ok(false), None));
    drop(closed);
    assert_eq!(read(&second, word), 78);
    assert!(event.time().unwrap() <= second.record().time().unwrap());
}

#[test]
fn many_host_threads_submit_more_than_a_queue_holds() {
    let (device, kernel, _) = setup(Config::new());
    std::thread::scope(|scope| {
        for digit in 1..5 {
            let (device, kernel) = (&device, &kernel);
            scope.spawn(move || {
                let (stream, word) =
                    (device.create_stream(StreamKind::Blocking), device.allocate(4, MemoryKind::Device).unwrap());
                (0..6000).for_each(|index| append(&stream, kernel, word, digit * index).unwrap());
                assert_eq!(
                    read(&stream, word),
                    (0..6000).fold(0u32, |value, index| value.wrapping_mul(10).wrapping_add(digit * index))
                );
            });
        }
    });
}

#[test]
fn a_fault_is_sticky_and_ends_the_work_behind_it() {
    let (device, kernel, word) = setup(Config::new());
    let (stream, (sender, receiver)) = (device.default_stream(), mpsc::channel());
    let closed = gate(&stream);
    append(&stream, &kernel, word + 4096, 1).unwrap();
    stream.call(move |status| sender.send(status).unwrap()).unwrap();
    drop(closed);
    for result in [device.synchronize(), receiver.recv().unwrap(), append(&stream, &kernel, word, 1)] {
        assert!(matches!(result, Err(Error::Fault(FaultKind::IllegalAddress, _))), "{result:?}");
    }
}

#[test]
fn launches_and_regions_are_validated() {
    let (device, kernel, word) = setup(Config::new());
    let stream = device.default_stream();
    let launch = |launch| stream.launch(&kernel, launch, &[&word.to_le_bytes(), &[0; 4]]);
    for (grid, block) in [([0, 1, 1], [1; 3]), ([1, 65536, 1], [1; 3]), ([1; 3], [1, 1, 65]), ([1; 3], [33, 32, 1])] {
        assert!(matches!(launch(Launch::new(grid, block)), Err(Error::InvalidLaunch(_))));
    }
    let large = Launch::new([1; 3], [1; 3]).shared_bytes(100 << 10);
    assert!(matches!(launch(large), Err(Error::InvalidValue(_))));
    kernel.set_max_dynamic_shared_bytes(100 << 10).unwrap();
    assert_eq!(launch(large), Ok(()));
    let blocks = |count| Launch::new([count, 1, 1], [1; 3]);
    assert_eq!([launch(blocks(4).cluster([2, 1, 1])), launch(blocks(4).cooperative(true))], [Ok(()), Ok(())]);
    assert!(matches!(launch(blocks(3).cluster([2, 1, 1])), Err(Error::InvalidCluster(_))));
    assert!(matches!(launch(blocks(1 << 20).cooperative(true)), Err(Error::TooLargeToCooperate(_))));

    for result in [
        stream.launch(&kernel, Launch::new([1; 3], [1; 3]), &[&word.to_le_bytes()]),
        append(&Device::new(Config::new()).default_stream(), &kernel, word, 1),
        stream.wait_for(&Device::new(Config::new()).default_stream().record()),
        stream.fill(Region::linear(word + 1, 4), 0),
        stream.fill(Region::pitched(word, [2, 2, 1], [1, 4]), 0),
        stream.fill(Region::pitched(word, [1, 3, 1], [1 << 63, 0]), 0),
        stream.read(Region::linear(word, 4), &mut [0; 3]),
        device.free(word + 1),
    ] {
        assert!(matches!(result, Err(Error::InvalidValue(_))), "{result:?}");
    }
    assert_eq!(device.synchronize(), Ok(()));
}

#[test]
fn memory_is_limited_and_comes_back() {
    let device = Device::new(Config::new().memory_limit(1 << 20));
    let most = device.allocate(1 << 20, MemoryKind::Device).unwrap();
    assert_eq!(device.allocate(1, MemoryKind::Device), Err(Error::OutOfMemory));
    device.free(most).unwrap();
    assert_eq!(device.free_memory(), 1 << 20);
    assert_eq!(device.allocate(u64::MAX, MemoryKind::Managed), Err(Error::OutOfMemory));

    // Enough to go round the reserved addresses several times.
    let device = Device::new(Config::new());
    let kept = device.allocate(1 << 30, MemoryKind::Device).unwrap();
    for _ in 0..50 {
        let address = device.allocate(64 << 30, MemoryKind::Device).unwrap();
        assert!(address + (64 << 30) <= kept || address >= kept + (1 << 30));
        device.free(address).unwrap();
    }
}
