//! Shadow memory: the definedness and the latest accesses of each allocation, and of each block's shared memory.

mod definedness;
mod displaced;
mod mirror;
pub mod parts;
mod plane;

use std::collections::{BTreeMap, VecDeque};
use std::ops::{Index, IndexMut, Range};

use rustc_hash::FxHashMap;

pub use definedness::Definedness;
pub use displaced::{DisplacedLists, DisplacedRing};
pub use plane::Plane;

use crate::clock::{Clock, Tick};
use crate::findings::bytes;
use crate::history::Stamp;
use crate::order::LEVELS;
use crate::races::{Class, RunList};
use crate::sites::{SiteId, Sites};
use crate::taint::{Cause, Taint};

pub const PAGE_SHIFT: u8 = 12;
pub const PAGE: u64 = 1 << PAGE_SHIFT;
const REMEMBERED_FREES: usize = 1 << 16;
/// Planes are frozen once they have grown by this much, and by so many times the memory that has been touched.
const SLACK_BYTES: usize = 32 << 20;
const SLACK_FACTOR: usize = 4;
/// A region may have so many flags, and one more for each `FLAG_BYTES` of its own, which is about what one takes.
const FIRST_FLAGS: u64 = 1 << 15;
const FLAG_BYTES: u64 = 512;
/// The offset of the one flag that stands for all further words.
pub const COMMON_FLAG: u64 = u64::MAX;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct RegionId(u32);

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum RegionKind {
    #[default]
    Device,
    /// A module's constant bank.
    Constant,
    /// Pinned, managed or registered memory, which the host accesses too.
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
    pub is_managed: bool,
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
    /// No flag that was last changed by then is left.
    flags_floor: Tick,
    pub parts: parts::Parts,
    /// It stands for an allocation in a [mirror](Shadow::mirror).
    pub is_mirrored: bool,
}

#[derive(Clone)]
pub struct Page {
    pub bytes: u16,
    pub definedness: Definedness,
    /// Two for each [`Class`].
    pub planes: [[Plane; 2]; 4],
    pub displaced: Option<Box<[DisplacedLists; 4]>>,
    /// No stamp in the planes is later.
    pub newest: Tick,
    /// For each plain [`Class`].
    pub runs: [RunList; 2],
}

impl Page {
    #[cold]
    fn new(bytes: u16, is_defined: bool, filled: Stamp) -> Box<Self> {
        let (mut planes, runs, definedness) =
            (<[[Plane; 2]; 4]>::default(), Default::default(), Definedness::new(bytes, is_defined));
        planes[Class::Write as usize][0] = Plane::uniform(filled);
        Box::new(Self { bytes, definedness, planes, displaced: None, newest: filled.tick(), runs })
    }
}

/// What all pages share.
#[derive(Default)]
pub struct Commons {
    /// The bytes that planes have taken since they were last frozen.
    pub grown: usize,
    pub displaced: DisplacedRing,
}

/// What has been released through an address: within a block, a cluster and everywhere, each with whose it is.
#[derive(Default)]
pub struct Flag {
    pub released: [(u64, Clock); LEVELS],
    pub tick: Tick,
    /// It has been written as a signal that the host can acquire: after a system's fence, or as a stream's value.
    pub is_signal: bool,
    /// The last two times that it was taken as a lock, the latest first.
    pub holders: [Stamp; 2],
    /// A holder's write that no fence has ordered after its taking, with the widest level that one has.
    pub unfenced: Option<(Stamp, Option<usize>)>,
}

#[derive(Default)]
pub struct Mbarrier {
    pub arriving: Clock,
    pub completed: Clock,
    pub phase: bool,
    pub is_initialised: bool,
}

impl ShadowRegion {
    pub fn new(extent: Extent, starts_defined: bool) -> Self {
        let pages = vec![None; (extent.range.end - extent.range.start).div_ceil(PAGE) as usize];
        Self { extent, starts_defined, pages, ..Self::default() }
    }

    pub fn has_no_pages(&self) -> bool {
        self.pages.iter().all(Option::is_none)
    }

    /// The addresses that an access derived from this pointer may have.
    pub fn valid_from(&self, pointer: u64) -> Range<u64> {
        let whole = &self.extent.range;
        if self.parts.is_empty() { whole.clone() } else { parts::valid_around(&self.parts, whole, pointer) }
    }

    fn flag_at(&self, offset: u64) -> Option<&Flag> {
        self.flags.get(&offset).or_else(|| self.flags.get(&COMMON_FLAG))
    }

    /// What has been released through a word, to the whole system.
    pub fn released_at(&self, offset: u64) -> Option<&Clock> {
        self.flag_at(offset).map(|flag| &flag.released[LEVELS - 1].1)
    }

    /// The same, if the host can acquire it.
    pub fn signal_at(&self, offset: u64) -> Option<&Clock> {
        self.flag_at(offset).filter(|flag| flag.is_signal).and(self.released_at(offset))
    }

    pub fn has_room_for_flag(&mut self, offset: u64, floor: Tick) -> bool {
        let most = (FIRST_FLAGS + self.bytes() / FLAG_BYTES) as usize;
        if self.flags.len() >= most && floor > self.flags_floor {
            self.flags.retain(|_, flag| flag.tick > floor);
            self.flags_floor = floor;
        }
        self.flags.len() < most || self.flags.contains_key(&offset)
    }

    /// For a change at `now`. What it held up to `floor` is known to all.
    pub fn flag(&mut self, offset: u64, floor: Tick, now: Tick) -> &mut Flag {
        let flag = self.flags.entry(offset).or_default();
        if flag.tick <= floor {
            *flag = Flag::default();
        }
        flag.tick = now;
        flag
    }

    /// The accesses of one class that a byte's two epochs hold.
    pub fn stamps_at(&self, offset: u64, class: Class) -> [Stamp; 2] {
        let page = self.pages[(offset / PAGE) as usize].as_ref();
        page.map_or_else(Default::default, |page| {
            page.planes[class as usize].each_ref().map(|plane| plane.at((offset % PAGE) as u16))
        })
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
    commons: Commons,
    /// Since planes were last frozen.
    accesses: usize,
    /// Counts the changes to what addresses are valid.
    pub generation: u64,
    /// Present in a mirror.
    mirror: Option<mirror::Mirror>,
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
            self.generation += 1;
        }
        self[id] = region;
        id
    }

    /// Forgets all that has been done to a region.
    pub fn clear(&mut self, id: RegionId) {
        let pages = self.regions[id.0 as usize].pages.iter_mut().filter(|page| page.is_some()).filter_map(Option::take);
        self.touched -= pages.map(|page| usize::from(page.bytes)).sum::<usize>();
    }

    pub fn remove(&mut self, id: RegionId, freed_by: SiteId) {
        self.clear(id);
        let region = std::mem::take(&mut self[id]);
        self.vacant.push(id);
        if region.extent.kind != RegionKind::Shared {
            self.by_address.remove(&region.extent.range.start);
            self.generation += 1;
            self.freed.truncate(REMEMBERED_FREES);
            self.freed.push_front((region.extent, freed_by));
        }
    }

    pub fn parts_mut(&mut self, id: RegionId) -> &mut parts::Parts {
        self.generation += 1;
        &mut self[id].parts
    }

    pub fn region_count(&self) -> u32 {
        self.regions.len() as u32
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

    /// With the address's offset in it.
    pub fn locate(&self, address: u64) -> Option<(RegionId, u64)> {
        self.holding(address).map(|region| (region, address - self[region].extent.range.start))
    }

    pub fn starting_at(&self, address: u64) -> Option<RegionId> {
        self.by_address.get(&address).copied()
    }

    /// Whether an allocation starts there, or a piece of a pool.
    pub fn is_start(&self, address: u64) -> bool {
        self.holding(address).is_some_and(|region| match self[region].parts.get(&address) {
            Some(parts::Part::Piece(range)) => range.start == address,
            Some(_) => false,
            None => self[region].extent.range.start == address,
        })
    }

    pub fn is_defined(&mut self, region: RegionId, offsets: Range<u64>) -> bool {
        by_page(offsets).all(|(page, offset, bytes)| self.page(region, page).0.definedness.is_defined(offset, bytes))
    }

    pub fn byte(&mut self, region: RegionId, offset: u64) -> Taint {
        self.page(region, (offset / PAGE) as u32).0.definedness.byte((offset % PAGE) as usize)
    }

    /// With no cause, the bytes are defined.
    pub fn set_definedness(&mut self, region: RegionId, offsets: Range<u64>, cause: Option<Cause>) {
        for (page, offset, bytes) in by_page(offsets) {
            let (known, range) =
                (&mut self.page(region, page).0.definedness, offset.into()..usize::from(offset + bytes));
            match cause {
                None => known.define(range),
                Some(cause) => range.for_each(|at| known.set_byte(at, Taint::whole(cause))),
            }
        }
    }

    /// Makes them as if nothing had written them.
    pub fn forget_values(&mut self, region: RegionId, offsets: Range<u64>) {
        for (page, offset, bytes) in by_page(offsets) {
            match self.page(region, page).0 {
                page if page.bytes == bytes => page.definedness = Definedness::new(bytes, false),
                page => (offset..offset + bytes)
                    .for_each(|at| page.definedness.set_byte(at.into(), Taint::whole(Cause::NEVER_WRITTEN))),
            }
        }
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

    #[inline(always)]
    pub fn page(&mut self, id: RegionId, number: u32) -> (&mut Page, &mut Commons) {
        let region = &mut self.regions[id.0 as usize];
        if let Some(mirror) = self.mirror.as_mut().filter(|_| region.is_mirrored) {
            return (mirror.page(id, region, number), &mut self.commons);
        }
        let (size, is_defined, filled) = (region.bytes(), region.starts_defined, region.filled);
        let page = region.pages[number as usize].get_or_insert_with(|| {
            let bytes = (size - u64::from(number) * PAGE).min(PAGE) as u16;
            self.touched += usize::from(bytes);
            Page::new(bytes, is_defined, filled)
        });
        (page, &mut self.commons)
    }

    /// Keeps the planes within their budget, unless too few accesses have come to pay for the work.
    pub fn count_accesses(&mut self, count: usize) {
        self.accesses += count;
        let Commons { grown, displaced } = &mut self.commons;
        displaced.count_accesses(count);
        if *grown > SLACK_BYTES + SLACK_FACTOR * self.touched && self.accesses > *grown / 32 {
            for page in self.regions.iter_mut().flat_map(|region| region.pages.iter_mut().flatten()) {
                page.planes.as_flattened_mut().iter_mut().for_each(Plane::freeze);
                page.displaced.iter_mut().flat_map(|lists| lists.iter_mut()).for_each(|lists| lists.trim(displaced));
            }
            (*grown, self.accesses) = (0, 0);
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
