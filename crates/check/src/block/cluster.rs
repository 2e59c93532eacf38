//! What the blocks of a cluster have in common.

use rustc_hash::FxHashMap;

use super::BlockStorage;
use super::tensor_memory::TensorShadow;
use crate::clock::{Clock, Tick};
use crate::history::Actor;
use crate::shadow::RegionId;

#[derive(Default)]
pub struct Cluster {
    /// The shared memory of each block that is running, by rank.
    shared: FxHashMap<u64, RegionId>,
    pub tensor_memory: FxHashMap<u32, TensorShadow>,
    /// What the arrivals at its barrier knew. A thread can be one round ahead of another.
    pub arrived: [Clock; 2],
}

#[derive(Default)]
pub struct Clusters(FxHashMap<(Tick, u64), Cluster>);

/// With the block's rank.
fn key(actor: &Actor, storage: &BlockStorage) -> ((Tick, u64), u64) {
    let blocks = u64::from(storage.shape.cluster_blocks());
    ((actor.command.start, actor.block / blocks), actor.block % blocks)
}

impl Clusters {
    pub(super) fn of(&mut self, actor: &Actor, storage: &BlockStorage) -> &mut Cluster {
        self.0.entry(key(actor, storage).0).or_default()
    }

    pub(super) fn join(&mut self, actor: &Actor, storage: &BlockStorage) {
        if storage.shape.cluster_blocks() > 1 {
            self.of(actor, storage).shared.insert(key(actor, storage).1, storage.shared);
        }
    }

    pub(super) fn leave(&mut self, actor: &Actor, storage: &BlockStorage) {
        let (key, rank) = key(actor, storage);
        if let Some(cluster) = self.0.get_mut(&key) {
            cluster.shared.remove(&rank);
            if cluster.shared.is_empty() {
                self.0.remove(&key);
            }
        }
    }

    pub(super) fn shared_of(&self, actor: &Actor, storage: &BlockStorage, rank: u64) -> Option<RegionId> {
        self.0.get(&key(actor, storage).0)?.shared.get(&rank).copied()
    }
}
