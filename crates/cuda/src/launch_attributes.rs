//! `cudaLaunchAttributeID`: where each attribute may be set, and to what.

use softwarp_arch::Gpu;
use softwarp_capi::abi::numbered;
use softwarp_capi::calls::{NO_CARVEOUT, read_carveout};
use softwarp_runtime::platform::code::Portability::{Required, Waived};
use softwarp_runtime::platform::code::{KernelLaunch, Portability};
use softwarp_runtime::platform::{Error, Result, Scheduling, ensure, unsupported};

use crate::attributes::Attribute::{MaxAccessPolicyWindowSize, MemSyncDomainCount};

const IGNORE: u32 = 0;
const ACCESS_POLICY_WINDOW: u32 = 1;
const COOPERATIVE: u32 = 2;
const SYNCHRONIZATION_POLICY: u32 = 3;
const CLUSTER_DIMENSION: u32 = 4;
const CLUSTER_SCHEDULING: u32 = 5;
const PROGRAMMATIC_SERIALIZATION: u32 = 6;
pub const PROGRAMMATIC_EVENT: u32 = 7;
pub const PRIORITY: u32 = 8;
const SYNC_DOMAIN_MAP: u32 = 9;
const SYNC_DOMAIN: u32 = 10;
const PREFERRED_CLUSTER_DIMENSION: u32 = 11;
pub const LAUNCH_COMPLETION_EVENT: u32 = 12;
pub const DEVICE_UPDATABLE: u32 = 13;
const PREFERRED_CARVEOUT: u32 = 14;
const NVLINK_SCHEDULING: u32 = 16;
const PORTABLE_CLUSTER_SIZE: u32 = 17;
const SHARED_MEMORY_MODE: u32 = 18;

const CLUSTER_MODES: [Option<Portability>; 3] = [None, Some(Required), Some(Waived)];
/// The last two also allow oversized shared memory, of which no GPU here has any.
pub const SHARED_MEMORY_MODES: [Option<Portability>; 5] =
    [None, Some(Required), Some(Waived), Some(Waived), Some(Waived)];

const POLICY_AUTO: u32 = 1;
const POLICY_BLOCKING: u32 = 4;
const ACCESS_STREAMING: u32 = 1;
const ACCESS_PERSISTING: u32 = 2;
pub const LAST_CLUSTER_POLICY: u32 = 3;

/// The value of a launch's or a stream's attribute: a union of 64 bytes.
#[repr(C, align(8))]
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct AttributeValue(pub [u32; 16]);

impl AttributeValue {
    pub fn word(value: u32) -> Self {
        Self(std::array::from_fn(|index| if index == 0 { value } else { 0 }))
    }

    /// One of its 64-bit fields.
    pub fn long(self, index: usize) -> u64 {
        u64::from(self.0[2 * index]) | u64::from(self.0[2 * index + 1]) << 32
    }
}

pub fn is_for_streams(id: u32) -> bool {
    matches!(
        id,
        ACCESS_POLICY_WINDOW | SYNCHRONIZATION_POLICY | PRIORITY | SYNC_DOMAIN_MAP | SYNC_DOMAIN | NVLINK_SCHEDULING
    )
}

pub fn is_for_nodes(id: u32) -> bool {
    matches!(
        id,
        ACCESS_POLICY_WINDOW
            | COOPERATIVE
            | CLUSTER_DIMENSION
            | CLUSTER_SCHEDULING
            | PRIORITY..=PREFERRED_CLUSTER_DIMENSION
            | DEVICE_UPDATABLE
            | PREFERRED_CARVEOUT
            | NVLINK_SCHEDULING..=SHARED_MEMORY_MODE
    )
}

pub fn get_attribute(launch: &KernelLaunch, id: u32) -> AttributeValue {
    match id {
        COOPERATIVE => AttributeValue::word(launch.attributes.is_cooperative.into()),
        _ => get_scheduling(&launch.attributes.scheduling, id, launch.function.kernel.device().description()),
    }
}

pub fn set_attribute(launch: &mut KernelLaunch, id: u32, value: AttributeValue) -> Result<()> {
    let (attributes, [word, y, z, ..]) = (&mut launch.attributes, value.0);
    set_scheduling(&mut attributes.scheduling, id, value, launch.function.kernel.device().description())?;
    let size = Some([word, y, z]).filter(|size| *size != [0; 3]);
    match id {
        COOPERATIVE => attributes.is_cooperative = word != 0,
        PROGRAMMATIC_SERIALIZATION => attributes.may_overlap = word != 0,
        CLUSTER_DIMENSION => attributes.cluster = size,
        PREFERRED_CLUSTER_DIMENSION => attributes.preferred_cluster = size,
        PORTABLE_CLUSTER_SIZE => attributes.cluster_portability = numbered(&CLUSTER_MODES, word)?,
        SHARED_MEMORY_MODE => attributes.shared_portability = numbered(&SHARED_MEMORY_MODES, word)?,
        PREFERRED_CARVEOUT => attributes.carveout = read_carveout(word as i32)?,
        _ => {}
    }
    Ok(())
}

pub fn get_scheduling(scheduling: &Scheduling, id: u32, gpu: &Gpu) -> AttributeValue {
    match id {
        PRIORITY => AttributeValue::word(scheduling.priority.unwrap_or(0) as u32),
        _ => scheduling.hints.get(&id).copied().map_or_else(|| default(id, gpu), AttributeValue),
    }
}

/// Checks any attribute, and keeps it for queries.
pub fn set_scheduling(scheduling: &mut Scheduling, id: u32, value: AttributeValue, gpu: &Gpu) -> Result<()> {
    check(id, value, gpu)?;
    match id {
        PRIORITY => scheduling.priority = Some(value.0[0] as i32),
        _ => _ = scheduling.hints.insert(id, value.0),
    }
    Ok(())
}

fn default(id: u32, gpu: &Gpu) -> AttributeValue {
    AttributeValue::word(match id {
        SYNCHRONIZATION_POLICY => POLICY_AUTO,
        // Two bytes: the default domain is 0, and the remote one is 1 where there are several.
        SYNC_DOMAIN_MAP => u32::from(MemSyncDomainCount.of(gpu) > 1) << 8,
        PREFERRED_CARVEOUT => NO_CARVEOUT as u32,
        _ => 0,
    })
}

/// For any attribute but the two that carry an event.
fn check(id: u32, value: AttributeValue, gpu: &Gpu) -> Result<()> {
    let word = value.0[0];
    match id {
        ACCESS_POLICY_WINDOW => check_window(value, gpu),
        SYNCHRONIZATION_POLICY => ensure((POLICY_AUTO..=POLICY_BLOCKING).contains(&word)),
        CLUSTER_SCHEDULING => ensure(word <= LAST_CLUSTER_POLICY),
        SYNC_DOMAIN_MAP => {
            // A GPU with one domain takes any map, so that programs are portable.
            let count = MemSyncDomainCount.of(gpu);
            ensure(count == 1 || word.to_le_bytes()[..2].iter().all(|domain| i32::from(*domain) < count))
        }
        DEVICE_UPDATABLE if word == 1 => Err(unsupported("a node that the device can update")),
        SYNC_DOMAIN | NVLINK_SCHEDULING | DEVICE_UPDATABLE => ensure(word <= 1),
        PREFERRED_CARVEOUT => read_carveout(word as i32).map(drop),
        PORTABLE_CLUSTER_SIZE => numbered(&CLUSTER_MODES, word).map(drop),
        SHARED_MEMORY_MODE => numbered(&SHARED_MEMORY_MODES, word).map(drop),
        IGNORE | COOPERATIVE | PRIORITY | PROGRAMMATIC_SERIALIZATION => Ok(()),
        // These two depend on the grid, so the launch checks them.
        CLUSTER_DIMENSION | PREFERRED_CLUSTER_DIMENSION => Ok(()),
        _ => Err(Error::InvalidValue),
    }
}

/// A `cudaAccessPolicyWindow`. A GPU with no persisting cache takes any size.
fn check_window(value: AttributeValue, gpu: &Gpu) -> Result<()> {
    let [_, _, _, _, hit_ratio, on_hit, on_miss, ..] = value.0;
    let most = MaxAccessPolicyWindowSize.of(gpu) as u64;
    ensure(most == 0 || value.long(1) <= most)?;
    ensure(
        (0.0..=1.0).contains(&f32::from_bits(hit_ratio)) && on_hit <= ACCESS_PERSISTING && on_miss <= ACCESS_STREAMING,
    )
}
