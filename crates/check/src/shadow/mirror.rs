//! The shadow memory of speculative blocks. It has the bounds of all allocations, and takes all their bytes for defined.
//! It keeps the blocks' own accesses to an allocation only once that is *tracked*, as those are that they write.

use super::{PAGE, Page, RegionId, RegionKind, Shadow, ShadowRegion};
use crate::history::Stamp;

pub struct Mirror {
    /// Stands for each page of the allocations that are not tracked.
    blank: Box<Page>,
    /// The pages that the others have.
    made: Vec<(RegionId, u32)>,
}

fn empty_page() -> Box<Page> {
    Page::new(PAGE as u16, true, Stamp::default())
}

impl Mirror {
    #[inline]
    pub(super) fn page<'a>(&'a mut self, id: RegionId, region: &'a mut ShadowRegion, number: u32) -> &'a mut Page {
        let Some(page) = region.pages.get_mut(number as usize) else { return &mut self.blank };
        page.get_or_insert_with(|| {
            self.made.push((id, number));
            empty_page()
        })
    }
}

impl ShadowRegion {
    pub fn is_tracked(&self) -> bool {
        !self.pages.is_empty()
    }

    pub fn track(&mut self) {
        self.pages = vec![None; self.bytes().div_ceil(PAGE) as usize];
    }
}

impl Shadow {
    /// Each allocation keeps its number.
    pub fn mirror(&self) -> Self {
        let mirrored = |ShadowRegion { extent, parts, .. }: &ShadowRegion| ShadowRegion {
            extent: extent.clone(),
            parts: parts.clone(),
            is_mirrored: extent.kind != RegionKind::Shared,
            ..ShadowRegion::default()
        };
        Self {
            regions: self.regions.iter().map(mirrored).collect(),
            by_address: self.by_address.clone(),
            generation: self.generation,
            mirror: Some(Mirror { blank: empty_page(), made: Vec::new() }),
            ..Self::default()
        }
    }

    /// Forgets the accesses to a mirror's allocations.
    pub fn clear_mirror(&mut self) {
        let Some(Mirror { blank, made }) = &mut self.mirror else { return };
        made.drain(..).for_each(|(id, number)| self.regions[id.0 as usize].pages[number as usize] = None);
        *blank = empty_page();
    }
}
