//! Stream-ordered allocation.

use softwarp_memory::Permission;

use super::{Program, gate};
use crate::device::{MemoryKind, StreamKind};
use crate::platform::graph::{CaptureMode, GraphFlags};
use crate::platform::memory::{Access, FreeWaits, MemoryLocation, PoolKind, PoolProperties};
use crate::platform::{Error, Handle};

const MIB: u64 = 1 << 20;

impl Program {
    fn default_pool(&self) -> Handle {
        self.caller.chosen_pools(PoolKind::of_device(0), None).unwrap().default
    }
}

#[test]
fn memory_goes_at_its_turn_and_the_pool_keeps_its_threshold() {
    let program = Program::new();
    let (caller, stream, handle) = (program.caller, program.legacy_stream(), program.default_pool());
    let (context, pool) = (caller.active().unwrap(), caller.platform.pools.get(handle).unwrap());
    let used_and_reserved = || {
        let accounts = pool.accounts.lock();
        [accounts.used.current, accounts.reserved.current].map(|bytes| bytes / MIB)
    };
    pool.accounts.lock().threshold = MIB;
    let address = caller.allocate_in_stream(handle, 40 * MIB, &stream).unwrap();
    assert_eq!(used_and_reserved(), [40, 64]);

    let closed = gate(&stream);
    caller.free_in_stream(address, Handle::NULL).unwrap();
    assert_eq!(caller.free_in_stream(address, Handle::NULL), Err(Error::InvalidFree));
    pool.accounts.lock().trim_to(0);
    assert_eq!((used_and_reserved(), context.allocation_at(address).is_ok()), ([0, 64], true));
    drop(closed);
    stream.synchronize().unwrap();
    assert_eq!((used_and_reserved(), context.allocation_at(address).is_ok()), ([0, 32], false));
}

#[test]
fn a_pool_has_a_size_and_gives_way_to_the_default_one() {
    let program = Program::new();
    let (caller, stream, kind) = (program.caller, program.legacy_stream(), PoolKind::of_device(0));
    let pool = caller.create_pool(PoolProperties { max_bytes: Some(MIB), ..kind.into() }).unwrap();
    // The size is rounded up.
    let address = caller.allocate_in_stream(pool, 32 * MIB, &stream).unwrap();
    assert_eq!(caller.allocate_in_stream(pool, 1, &stream), Err(Error::OutOfMemory));

    assert_eq!(caller.chosen_pools(PoolKind::of_device(1), Some(pool)).err(), Some(Error::InvalidValue));
    assert_eq!(caller.chosen_pools(kind, Some(pool)).unwrap().current, pool);
    caller.platform.pools.destroy(pool).unwrap();
    assert_eq!(caller.chosen_pools(kind, None).unwrap().current, program.default_pool());
    assert_eq!(caller.platform.pools.destroy(program.default_pool()), Err(Error::InvalidValue));

    // Its memory outlasts it, and is freed without a wait for the stream.
    let _closed = gate(&stream);
    assert_eq!(caller.free(address, &[MemoryKind::Device], FreeWaits::UnlessStreamOrdered), Ok(()));
}

#[test]
fn only_a_grant_opens_a_pool_to_another_device() {
    let program = Program::new();
    let (caller, handle) = (program.caller, program.default_pool());
    let (peer, pool) = (caller.primary(1).unwrap(), caller.platform.pools.get(handle).unwrap());
    let address = caller.allocate_in_stream(handle, 4, &program.legacy_stream()).unwrap();
    let set = |device, permission| pool.set_access(&[Access { location: MemoryLocation::Device(device), permission }]);
    peer.enable_peer_access(0).unwrap();
    assert_eq!([program.word, address].map(|at| peer.device.can_access(at)), [true, false]);
    set(1, Permission::Read).unwrap();
    assert_eq!(peer.device.memory().permission_at(address), Permission::Read);
    assert_eq!(set(0, Permission::None), Err(Error::InvalidDevice));
}

#[test]
fn a_captured_allocation_is_made_by_each_launch() {
    let program = Program::new();
    let (caller, platform, stream) = (program.caller, program.caller.platform, program.stream(StreamKind::Blocking));
    stream.begin_capture(None, CaptureMode::Global).unwrap();
    let address = caller.allocate_in_stream(program.default_pool(), MIB, &stream).unwrap();
    let graph = stream.end_capture().unwrap();
    let executable = platform.executable(platform.instantiate(graph, GraphFlags::default()).unwrap()).unwrap();
    let used = || platform.graph_memory.with_accounts(0, |accounts| accounts.used.current);
    assert_eq!(used(), 0);
    for waits in [FreeWaits::Always, FreeWaits::UnlessStreamOrdered] {
        executable.launch(&stream).unwrap();
        assert_eq!((used(), executable.launch(&stream)), (MIB, Err(Error::InvalidValue)));
        caller.free(address, &[MemoryKind::Device], waits).unwrap();
        assert_eq!(used(), 0);
    }
}
