//! Why a kernel may not use an address.

use std::ops::Range;

use crate::{Allocation, Memory, Permission, is_device_address, is_reserved_address};

/// What lies at or near an address that an access may not use.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Vicinity {
    Freed(Range<u64>),
    Live(Range<u64>),
    /// In the memory of this other device, to which peer access is not enabled.
    Foreign(u32),
    /// In a pool's or a mapping's memory, to which the device has been given no access.
    NoAccess,
    ReadOnly,
    /// In a reserved range, where no memory is mapped.
    Unmapped,
    Nothing,
}

impl Memory {
    pub fn vicinity(&self, address: u64, needed: Permission) -> Vicinity {
        const NEAR: u64 = 1 << 30;
        let holder = self.at_or_before(address).filter(|allocation| allocation.holds(address, 1));
        if let Some(denial) = holder.and_then(|allocation| self.denial(&allocation, address, needed)) {
            return denial;
        }
        let table = self.table.read();
        let neighbours = table.live.range(..=address).next_back().into_iter().chain(table.live.range(address..).next());
        let distance = |range: &Range<u64>| range.start.saturating_sub(address).max(address.saturating_sub(range.end));
        let nearest = neighbours.map(|(_, allocation)| allocation.address..allocation.end()).min_by_key(distance);
        let freed = table.freed.iter().find(|range| range.contains(&address));
        let arena = |address| (is_reserved_address(address), is_device_address(address));
        match (nearest, freed) {
            (Some(live), _) if live.contains(&address) => Vicinity::Live(live),
            (_, Some(freed)) => Vicinity::Freed(freed.clone()),
            (Some(live), _) if distance(&live) < NEAR && arena(live.start) == arena(address) => Vicinity::Live(live),
            _ => Vicinity::Nothing,
        }
    }

    fn denial(&self, allocation: &Allocation, address: u64, needed: Permission) -> Option<Vicinity> {
        match self.permission_in(allocation, address) {
            None => Some(Vicinity::Unmapped),
            Some((_, permission)) if permission >= needed => None,
            Some((_, Permission::Read)) => Some(Vicinity::ReadOnly),
            Some(_) if allocation.policy.permissions.is_some() => Some(Vicinity::NoAccess),
            Some(_) => Some(Vicinity::Foreign(allocation.device)),
        }
    }
}
