//! Vector clocks. They are persistent Patricia trees (Okasaki and Gill, 1998), so that threads with equal clocks share
//! storage, and a join costs time only where the two differ.

use std::sync::Arc;

use softwarp_ir::AsyncGroup;

/// The process has one count of time, which moves on at every store and synchronisation.
pub type Tick = u64;

/// What an entry of a clock stands for. A block is named by the tick at which it started.
#[derive(Clone, Copy)]
pub enum Component {
    Everyone,
    Stream(u64),
    Block(Tick),
    Warp(Tick, usize),
    Thread(Tick, usize),
    /// The asynchronous copies in one of a warp's two queues, and in one of a thread's.
    WarpCopies(Tick, usize, usize),
    ThreadCopies(Tick, usize, usize),
    /// The bulk copy that was issued then.
    Bulk(Tick),
    /// The `wgmma` instructions of a block's warpgroup.
    Warpgroup(Tick, usize),
    /// A warp's `tcgen05` instructions of one kind.
    Tensor(Tick, usize, AsyncGroup),
}

impl Component {
    fn key(self) -> u64 {
        let (owner, kind, index) = match self {
            Self::Everyone => (0, 0, 0),
            Self::Stream(stream) => (stream, 1, 0),
            Self::Block(block) => (block, 2, 0),
            Self::Warp(block, warp) => (block, 3, warp),
            Self::Thread(block, thread) => (block, 4, thread),
            Self::WarpCopies(block, warp, queue) => (block, 5 + queue, warp),
            Self::ThreadCopies(block, thread, queue) => (block, 7 + queue, thread),
            Self::Bulk(tick) => (tick, 9, 0),
            Self::Warpgroup(block, group) => (block, 10, group),
            Self::Tensor(block, warp, kind) => (block, 11 + kind as usize - AsyncGroup::TensorLoads as usize, warp),
        };
        owner << 14 | (kind << 10 | index) as u64
    }
}

/// For each component, the tick up to which all that it did is known to have happened.
#[derive(Clone, Default)]
pub struct Clock(Option<Arc<ClockNode>>);

struct ClockNode {
    /// A branch's is the bits that its keys share, and then a one where they differ.
    key: u64,
    content: Content,
}

enum Content {
    Leaf(Tick),
    Branch([Arc<ClockNode>; 2]),
}

impl ClockNode {
    /// The bit that tells a branch's sides apart, or 0.
    fn split(&self) -> u64 {
        if matches!(self.content, Content::Leaf(_)) { 0 } else { self.key & self.key.wrapping_neg() }
    }
}

impl Clock {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub(crate) fn get(&self, component: Component) -> Tick {
        let (key, Some(mut node)) = (component.key(), self.0.as_ref()) else { return 0 };
        loop {
            match &node.content {
                Content::Leaf(tick) => return if node.key == key { *tick } else { 0 },
                Content::Branch(sides) => node = &sides[usize::from(key & node.split() != 0)],
            }
        }
    }

    pub(crate) fn raise(&mut self, component: Component, tick: Tick) {
        if self.get(component) < tick {
            self.join(&Self(Some(Arc::new(ClockNode { key: component.key(), content: Content::Leaf(tick) }))));
        }
    }

    pub(crate) fn join(&mut self, other: &Self) {
        match (&self.0, &other.0) {
            (Some(a), Some(b)) if !Arc::ptr_eq(a, b) => self.0 = Some(merge(a, b)),
            (None, Some(b)) => self.0 = Some(b.clone()),
            _ => {}
        }
    }

    pub(crate) fn is_same(&self, other: &Self) -> bool {
        self.0.as_ref().map(Arc::as_ptr) == other.0.as_ref().map(Arc::as_ptr)
    }
}

/// Gives one of the two if that covers the other. Of equals it gives the same one in either order, so that they converge.
fn merge(a: &Arc<ClockNode>, b: &Arc<ClockNode>) -> Arc<ClockNode> {
    if Arc::ptr_eq(a, b) {
        return a.clone();
    }
    let (a, b) = if (a.split(), Arc::as_ptr(a)) > (b.split(), Arc::as_ptr(b)) { (a, b) } else { (b, a) };
    let (split, difference) = (a.split(), a.key ^ b.key);
    let sides = match (&a.content, &b.content) {
        (Content::Leaf(first), Content::Leaf(second)) if difference == 0 => {
            return if second > first { b } else { a }.clone();
        }
        (Content::Branch(first), Content::Branch(second)) if difference == 0 => {
            [merge(&first[0], &second[0]), merge(&first[1], &second[1])]
        }
        (Content::Branch([low, high]), _) if difference >> 1 < split && b.split() < split => match b.key & split {
            0 => [merge(low, b), high.clone()],
            _ => [low.clone(), merge(high, b)],
        },
        _ => {
            let split = 1 << difference.ilog2();
            let sides = if a.key & split == 0 { [a, b] } else { [b, a] }.map(Arc::clone);
            return Arc::new(ClockNode { key: a.key & !(split - 1) | split, content: Content::Branch(sides) });
        }
    };
    let has_them = |node: &&Arc<ClockNode>| matches!(&node.content, Content::Branch(own) if own.iter().zip(&sides).all(|(x, y)| Arc::ptr_eq(x, y)));
    [a, b]
        .into_iter()
        .find(has_them)
        .cloned()
        .unwrap_or_else(|| Arc::new(ClockNode { key: a.key, content: Content::Branch(sides) }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clocks_agree_with_plain_vectors() {
        let mut random = fastrand::Rng::with_seed(1);
        let components: Vec<_> = (0..60)
            .map(|index| Component::Thread(random.u64(..1 << (index / 2)), index))
            .chain([Component::Everyone])
            .collect();
        let mut clocks = vec![(Clock::default(), vec![0; components.len()]); 8];
        for tick in 1..4000 {
            let (other, plain_other) = clocks[random.usize(..8)].clone();
            let (clock, plain) = &mut clocks[random.usize(..8)];
            match random.u8(..8) {
                0 => (*clock, *plain) = (Clock::default(), vec![0; components.len()]),
                1 | 2 => {
                    clock.join(&other);
                    plain.iter_mut().zip(plain_other).for_each(|(own, other)| *own = other.max(*own));
                }
                _ => {
                    let (component, tick) = (random.usize(..components.len()), random.u64(..tick));
                    clock.raise(components[component], tick);
                    plain[component] = tick.max(plain[component]);
                }
            }
            assert_eq!(Vec::from_iter(components.iter().map(|component| clock.get(*component))), *plain);
        }
    }
}
