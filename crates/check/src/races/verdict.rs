//! Whether two accesses that the vector clocks leave unordered are a bug, and of what kind.

use softwarp_ir::{Action, Scope};
use softwarp_report::Severity;

use super::{Class, Conflict};
use crate::State;
use crate::history::{Actor, Stamp};
use crate::sites::{AccessMode, Idiom};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Race,
    /// Two plain stores agree where they overlap.
    SameValue,
    /// One is volatile, the other is volatile or atomic, and nothing polls the word.
    Volatile,
    /// A thread stores what it has computed from a volatile read of the same word.
    LostUpdate,
    /// It only decides by that read whether to store, so nothing is lost if both store the same.
    MaybeLostUpdate,
    /// A read meets an atomic, and may be atomic itself.
    MaybeAtomic,
    /// The rest are ordered, but not for the way that the later one goes to memory.
    ReadOnlyLoad,
    AsyncProxy,
    TensorMapProxy,
}

impl Verdict {
    pub fn severity(self) -> Severity {
        match self {
            Self::SameValue | Self::Volatile | Self::MaybeAtomic => Severity::Warning,
            Self::Race | Self::LostUpdate | Self::MaybeLostUpdate => Severity::Error,
            Self::ReadOnlyLoad | Self::AsyncProxy | Self::TensorMapProxy => Severity::Error,
        }
    }
}

impl State {
    /// `None` if it is no bug. `knows` says whether the later one is ordered after an access, and `has_seen` whether it
    /// would be after a fence.
    pub(crate) fn weigh(
        &self,
        conflict: Conflict,
        actor: &Actor,
        mut knows: impl FnMut(Stamp) -> bool,
        has_seen: impl FnOnce(Stamp) -> bool,
    ) -> Option<Verdict> {
        let Conflict { earlier, later, .. } = conflict;
        let (modes, (other, _)) =
            ([earlier, later].map(|stamp| self.sites.mode(stamp.site())), self.history.turn_at(earlier.tick())?);
        let has = |idiom| modes.iter().any(|mode| mode.idiom == idiom);
        let is_strong = are_morally_strong(modes, [other, actor]);
        if is_strong && (!has(Idiom::Volatile) || has(Idiom::Seed))
            || modes[0].action == Action::Read && other.read_before_trigger(earlier, &actor.command)
            || Class::of(modes[0]) == Class::StrongWrite && self.is_observed(conflict, [other, actor], &mut knows)
        {
            return None;
        }
        if has(Idiom::HostCode) || has(Idiom::SmallCopy) {
            return self.weigh_signal(conflict, modes, other);
        }
        // An atomic or a volatile access goes past the caches that the reader's missing fence would have emptied.
        if modes[1].scope.is_some() && has_seen(earlier) {
            return None;
        }
        let own_read = |stamp: Stamp, writer: &Actor| {
            let is_own = |read: &Stamp| {
                read.thread() == stamp.thread()
                    && read.tick() < stamp.tick()
                    && self.history.turn_at(read.tick()).is_some_and(|(reader, _)| reader.start == writer.start)
            };
            let read =
                self.shadow[conflict.region].stamps_at(conflict.offset, Class::StrongRead).into_iter().find(is_own);
            read.filter(|_| self.sites.mode(stamp.site()).action == Action::Write)
                .map(|read| self.sites.value_use(read.site()))
        };
        let are_writes = modes.iter().all(|mode| mode.action != Action::Read);
        let updates =
            || [own_read(earlier, other), own_read(later, actor)].into_iter().flatten().filter(|it| !it.polls);
        if are_writes && updates().any(|read| read.is_stored) {
            Some(Verdict::LostUpdate)
        } else if !is_strong {
            let meets_atomic = modes.iter().any(|mode| mode.action == Action::Atomic);
            Some(if has(Idiom::MaybeAtomic) && meets_atomic { Verdict::MaybeAtomic } else { Verdict::Race })
        } else if self.strong_accesses(conflict).any(|stamp| self.sites.value_use(stamp.site()).is_of_polled_word) {
            None
        } else if are_writes && updates().any(|read| read.decides) {
            Some(Verdict::MaybeLostUpdate)
        } else {
            Some(Verdict::Volatile)
        }
    }

    /// The two, and the strong accesses that their word remembers.
    fn strong_accesses(
        &self,
        Conflict { region, offset, earlier, later, .. }: Conflict,
    ) -> impl Iterator<Item = Stamp> {
        let remembered =
            [Class::StrongRead, Class::StrongWrite].map(|class| self.shadow[region].stamps_at(offset, class));
        [earlier, later].into_iter().chain(remembered.into_iter().flatten())
    }

    /// PTX's observation order: a strong write precedes all that follows a strong read of its value, or of a value that
    /// atomics have made from that.
    fn is_observed(
        &self,
        conflict: Conflict,
        [writer, actor]: [&Actor; 2],
        knows: &mut impl FnMut(Stamp) -> bool,
    ) -> bool {
        let (write, written) = (conflict.earlier, self.sites.mode(conflict.earlier.site()));
        self.strong_accesses(conflict).skip(2).any(|read| {
            let mode = self.sites.mode(read.site());
            // The lanes of one atomic go in order.
            let is_later = read.tick() > write.tick()
                || read.tick() == write.tick() && (mode.action == Action::Read || read.thread() > write.thread());
            is_later
                && read != conflict.later
                && self.sites.value_use(read.site()).observes
                && are_morally_strong([written, mode], [writer, actor])
                && knows(read)
        })
    }

    /// One of the two is the host's own access or a small copy, which are how the host and a running kernel talk.
    fn weigh_signal(&self, conflict: Conflict, modes: [AccessMode; 2], other: &Actor) -> Option<Verdict> {
        let is_hosts = |mode: &AccessMode| matches!(mode.idiom, Idiom::HostCode | Idiom::SmallCopy);
        let [host, device] = if is_hosts(&modes[1]) { [modes[1], modes[0]] } else { modes };
        if is_hosts(&device) {
            return Some(Verdict::Race);
        }
        let is_strong = device.scope.is_some();
        let is_polled = || self.strong_accesses(conflict).any(|stamp| self.sites.value_use(stamp.site()).decides);
        let is_released =
            device.action != Action::Read && self.shadow[conflict.region].signal_at(conflict.offset).is_some();
        let is_signal = match (host.action, host.idiom) {
            _ if is_released => true,
            (_, Idiom::HostCode) if device.scope == Some(Scope::System) => true,
            (Action::Atomic, _) => is_strong,
            (Action::Write, _) => is_strong && is_polled(),
            // The kernel waits for something, so this is how the host learns of its progress.
            (Action::Read, _) => is_strong && is_hosts(&modes[1]) && self.streams.is_running(&other.command),
        };
        let is_volatile = device.scope == Some(Scope::System);
        (!is_signal).then_some(if is_volatile { Verdict::Volatile } else { Verdict::Race })
    }
}

/// Whether both accesses are strong, and each one's scope includes the other.
fn are_morally_strong(modes: [AccessMode; 2], [a, b]: [&Actor; 2]) -> bool {
    let cluster = |actor: &Actor| {
        (actor.command.start, actor.block / actor.command.shape.get().map_or(1, |shape| shape.cluster_blocks().into()))
    };
    modes.into_iter().all(|mode| match mode.scope {
        None => false,
        Some(Scope::Block) => a.start == b.start,
        Some(Scope::Cluster) => cluster(a) == cluster(b),
        Some(Scope::Device | Scope::System) => true,
    })
}
