//! Shadow memory: the definedness and the latest accesses of each allocation, and of each block's shared memory.

mod definedness;
mod plane;

use std::collections::{BTreeMap, VecDeque};
use std::ops::{Index, IndexMut, Range};

use rustc_hash::FxHashMap;

pub use definedness::Definedness;
pub use plane::Plane;

use crate::clock::{Clock, Tick};
use crate::findings::bytes;
use crate::history::Stamp;
use crate::order::LEVELS;
use crate::races::Class;
use crate::sites::{SiteId, Sites};

pub const PAGE_SHIFT: u8 = 12;
pub const PAGE: u64 = 1 << PAGE_SHIFT;
const REMEMBERED_FREES: usize = 1 << 16;
/// Planes are frozen once they have grown by this much, and by so many times the memory that has been touched.
const SLACK_BYTES: usize = 32 << 20;
const SLACK_FACTOR: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct RegionId(u32);

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum RegionKind {
    #[default]
    Device,
    /// A module's constant bank.
    Constant,
    /// Pinned, managed or registered memory, whose accesses by the host are not seen.
    Mapped,
    Shared,
    /// AMD's device library talks to the host there, by rules of its own.
    HostCall,
    /// That library's heap.
    Slab,
}

#[derive(Clone, Default)]
pub struct Extent {
    pub range: Range<u64>,
    pub kind: RegionKind,
    pub context: u32,
    pub outlives_reset: bool,
    /// Present if the program asked for it, and so should free it.
    pub allocated_by: Option<SiteId>,
    /// It is no leak if it is never freed.
    pub may_stay: bool,
}

impl Extent {
    pub fn describe(&self, sites: &Sites) -> String {
        let source = self.allocated_by.filter(|site| site.0 != 0).map(|site| format!(", from {}", sites.mention(site)));
        format!("{} at {:#x}{}", bytes(self.range.end - self.range.start), self.range.start, source.unwrap_or_default())
    }
}

#[derive(Default)]
pub struct ShadowRegion {
    pub extent: Extent,
    /// Both apply to the pages whose shadow has not been made yet.
    pub starts_defined: bool,
    pub filled: Stamp,
    /// Accesses from before this tick were an earlier block's.
    pub born: Tick,
    pub pages: Vec<Option<Box<Page>>>,
    /// Both by offset.
    pub flags: FxHashMap<u64, Flag>,
    pub barriers: FxHashMap<u64, Mbarrier>,
}

#[derive(Clone)]
pub struct Page {
    pub bytes: u16,
    pub definedness: Definedness,
    /// Two for each [`Class`].
    pub planes: [[Plane; 2]; 4],
}

/// What has been released through an address: within a block, a cluster and everywhere, each with whose it is.
#[derive(Default)]
pub struct Flag {
    pub released: [(u64, Clock); LEVELS],
    pub tick: Tick,
}

#[derive(Default)]
pub struct Mbarrier {
    pub arriving: Clock,
    pub completed: Clock,
    pub phase: bool,
}

impl ShadowRegion {
    pub fn new(extent: Extent, starts_defined: bool) -> Self {
        let pages = vec![None; (extent.range.end - extent.range.start).div_ceil(PAGE) as usize];
        Self { extent, starts_defined, pages, ..Self::default() }
    }

    pub fn is_untouched(&self) -> bool {
        self.filled == Stamp::default() && self.pages.iter().all(Option::is_none)
    }

    pub fn bytes(&self) -> u64 {
        self.extent.range.end - self.extent.range.start
    }

    /// For the next block.
    pub fn renew(&mut self, now: Tick) {
        self.born = now;
        self.flags.clear();
        self.barriers.clear();
        self.pages.iter_mut().flatten().for_each(|page| page.definedness = Definedness::new(page.bytes, false));
    }
}

#[derive(Default)]
pub struct Shadow {
    regions: Vec<ShadowRegion>,
    vacant: Vec<RegionId>,
    by_address: BTreeMap<u64, RegionId>,
    /// With what freed them, the latest first.
    freed: VecDeque<(Extent, SiteId)>,
    touched: usize,
    /// Both since planes were last frozen.
    grown: usize,
    accesses: usize,
}

impl Index<RegionId> for Shadow {
    type Output = ShadowRegion;

    fn index(&self, id: RegionId) -> &ShadowRegion {
        &self.regions[id.0 as usize]
    }
}

impl IndexMut<RegionId> for Shadow {
    fn index_mut(&mut self, id: RegionId) -> &mut ShadowRegion {
        &mut self.regions[id.0 as usize]
    }
}

impl Shadow {
    pub fn add(&mut self, region: ShadowRegion) -> RegionId {
        let id = self.vacant.pop().unwrap_or_else(|| {
            self.regions.push(ShadowRegion::default());
            RegionId(self.regions.len() as u32 - 1)
        });
        if region.extent.kind != RegionKind::Shared {
            self.by_address.insert(region.extent.range.start, id);
        }
        self[id] = region;
        id
    }

    pub fn remove(&mut self, id: RegionId, freed_by: SiteId) {
        let region = std::mem::take(&mut self[id]);
        self.vacant.push(id);
        self.touched -= region.pages.iter().flatten().map(|page| usize::from(page.bytes)).sum::<usize>();
        if region.extent.kind != RegionKind::Shared {
            self.by_address.remove(&region.extent.range.start);
            self.freed.truncate(REMEMBERED_FREES);
            self.freed.push_front((region.extent, freed_by));
        }
    }

    pub fn allocations(&self) -> impl Iterator<Item = RegionId> {
        self.by_address.values().copied()
    }

    pub fn holding(&self, address: u64) -> Option<RegionId> {
        self.by_address
            .range(..=address)
            .next_back()
            .map(|(_, id)| *id)
            .filter(|id| address < self[*id].extent.range.end)
    }

    pub fn starting_at(&self, address: u64) -> Option<RegionId> {
        self.by_address.get(&address).copied()
    }

    pub fn nearest(&self, address: u64) -> Option<&Extent> {
        const NEAR: u64 = 1 << 30;
        let neighbours =
            self.by_address.range(..=address).next_back().into_iter().chain(self.by_address.range(address..).next());
        let distance =
            |Extent { range, .. }: &&Extent| range.start.saturating_sub(address).max(address.saturating_sub(range.end));
        neighbours.map(|(_, id)| &self[*id].extent).min_by_key(distance).filter(|extent| distance(extent) < NEAR)
    }

    pub fn freed_at(&self, address: u64) -> Option<&(Extent, SiteId)> {
        self.freed.iter().find(|(extent, _)| extent.range.contains(&address))
    }

    /// With the count that [`Plane::open`] takes.
    #[inline(always)]
    pub fn page(&mut self, id: RegionId, number: u32) -> (&mut Page, &mut usize) {
        let region = &mut self.regions[id.0 as usize];
        let (size, is_defined, filled) = (region.bytes(), region.starts_defined, region.filled);
        let page = region.pages[number as usize].get_or_insert_with(|| {
            let bytes = (size - u64::from(number) * PAGE).min(PAGE) as u16;
            self.touched += usize::from(bytes);
            let mut planes: [[Plane; 2]; 4] = Default::default();
            planes[Class::Write as usize][0] = Plane::uniform(filled);
            Box::new(Page { bytes, definedness: Definedness::new(bytes, is_defined), planes })
        });
        (page, &mut self.grown)
    }

    /// Keeps the planes within their budget, unless too few accesses have come to pay for the work.
    pub fn count_accesses(&mut self, count: usize) {
        self.accesses += count;
        if self.grown > SLACK_BYTES + SLACK_FACTOR * self.touched && self.accesses > self.grown / 32 {
            let pages = self.regions.iter_mut().flat_map(|region| region.pages.iter_mut().flatten());
            pages.flat_map(|page| page.planes.as_flattened_mut()).for_each(Plane::freeze);
            (self.grown, self.accesses) = (0, 0);
        }
    }
}

/// The parts of a range that lie in one page each: the page, the offset in it, and the bytes.
pub fn by_page(range: Range<u64>) -> impl Iterator<Item = (u32, u16, u16)> {
    (range.start / PAGE..range.end.div_ceil(PAGE)).map(move |page| {
        let (start, end) = (range.start.max(page * PAGE), range.end.min((page + 1) * PAGE));
        (page as u32, (start % PAGE) as u16, (end - start) as u16)
    })
}
