//! Races of what has no threads: a copy, a library call, a free, or the host's own code.

use std::ops::Range;

use super::{Class, Conflict, Conflicts, Hit, Trace, Visit, Witness};
use crate::State;
use crate::clock::Tick;
use crate::history::{Actor, History, Stamp};
use crate::shadow::{RegionId, by_page};
use crate::sites::{SiteId, Sites};

struct CommandWitness<'a> {
    actor: &'a Actor,
    history: &'a History,
    sites: &'a Sites,
}

impl Witness for CommandWitness<'_> {
    fn floor(&self) -> Tick {
        self.actor.command.floor
    }

    fn history(&self) -> &History {
        self.history
    }

    fn knows_step(&mut self, stamp: Stamp, _: bool) -> bool {
        let known = &self.actor.command.known;
        self.history
            .turn_at(stamp.tick())
            .is_none_or(|(other, _)| other.start == self.actor.start || stamp.tick() <= other.finished_for(known))
    }

    fn knows(&mut self, _: u16, stamp: Stamp) -> bool {
        let is_covered = |(other, _): (&Actor, _)| other.is_covered(&self.actor.command.known, stamp, self.sites);
        self.knows_step(stamp, false) || self.history.turn_at(stamp.tick()).is_some_and(is_covered)
    }
}

impl State {
    pub(crate) fn command_knows(&self, actor: &Actor, stamp: Stamp) -> bool {
        stamp.tick() <= actor.command.floor
            || CommandWitness { actor, history: &self.history, sites: &self.sites }.knows(0, stamp)
    }

    /// Records a stream's access to some offsets of a region, and reports its races.
    pub(crate) fn visit_range(&mut self, actor: &Actor, site: SiteId, (region, offsets): (RegionId, Range<u64>)) {
        self.touch(actor.command.stream, region, offsets.clone(), self.sites.mode(site).action);
        let conflicts = self.conflicts_in(actor, site, (region, offsets), false);
        self.races_among(conflicts, actor).into_iter().for_each(|race| self.report_race(race, actor));
    }

    /// One for each page and earlier site.
    pub(crate) fn conflicts_in(
        &mut self,
        actor: &Actor,
        site: SiteId,
        (region, offsets): (RegionId, Range<u64>),
        leaves_no_trace: bool,
    ) -> Vec<Conflict> {
        let (class, stamp) = (Class::of(self.sites.mode(site)), Stamp::new(self.history.now, site, false));
        let trace = if leaves_no_trace { Trace::None } else { Trace::Recorded };
        let (visit, mut list) = (Visit { stamp, class, is_contestable: false, trace }, Vec::new());
        let witness = &mut CommandWitness { actor, history: &self.history, sites: &self.sites };
        for (number, offset, bytes) in by_page(offsets) {
            let ((page, commons), mut own) = (self.shadow.page(region, number), Vec::new());
            let found = &mut Conflicts { list: &mut own, region, page: number, skipped: 0 };
            page.visit(visit, (&[Hit::new(offset, 0)], bytes), witness, commons, found);
            own.sort_by_key(|conflict| conflict.earlier.site());
            own.dedup_by_key(|conflict| conflict.earlier.site());
            list.append(&mut own);
            self.shadow.count_accesses(usize::from(bytes) / 4);
        }
        list
    }

    pub(crate) fn races_among(&self, conflicts: Vec<Conflict>, actor: &Actor) -> Vec<Conflict> {
        let weigh = |conflict| {
            let verdict = self.weigh(conflict, actor, |stamp| self.command_knows(actor, stamp), |_| false)?;
            Some(Conflict { verdict, ..conflict })
        };
        conflicts.into_iter().filter_map(weigh).collect()
    }
}
