//! Arrays and sets of registers whose copies share what they have in common.
//!
//! An analysis has one for each basic block, and those of neighbours hardly differ. So its memory grows with the size of
//! the function, and not with the product of its blocks and its registers.

use std::sync::Arc;

use softwarp_ir::Reg;

const WIDTH: usize = 8;

/// A radix tree. Elements that were never set have their default. Two that are combined must have the same length.
#[derive(Clone)]
pub struct PersistentArray<T> {
    root: Link<T>,
    /// The elements below each of the root's children.
    span: usize,
}

type Link<T> = Option<Arc<TreeNode<T>>>;

#[derive(Clone)]
enum TreeNode<T> {
    Leaf([T; WIDTH]),
    Branch([Link<T>; WIDTH]),
}

fn is_shared<T>(a: &Link<T>, b: &Link<T>) -> bool {
    a.as_ref().map(Arc::as_ptr) == b.as_ref().map(Arc::as_ptr)
}

fn child<T>(link: &Link<T>, at: usize) -> &Link<T> {
    if let Some(TreeNode::Branch(children)) = link.as_deref() { &children[at] } else { &None }
}

fn elements<T: Copy + Default>(link: &Link<T>) -> [T; WIDTH] {
    if let Some(TreeNode::Leaf(elements)) = link.as_deref() { *elements } else { [T::default(); WIDTH] }
}

impl<T: Copy + Default + PartialEq> PersistentArray<T> {
    pub fn new(length: usize) -> Self {
        Self { root: None, span: WIDTH.pow(length.saturating_sub(1).checked_ilog(WIDTH).unwrap_or(0)) }
    }

    pub fn get(&self, index: usize) -> T {
        let (mut link, mut span) = (if index < self.span * WIDTH { &self.root } else { &None }, self.span);
        while span > 1 {
            (link, span) = (child(link, (index >> span.trailing_zeros()) % WIDTH), span / WIDTH);
        }
        if let Some(TreeNode::Leaf(elements)) = link.as_deref() { elements[index % WIDTH] } else { T::default() }
    }

    pub fn set(&mut self, index: usize, value: T) {
        assert!(index < self.span * WIDTH, "element {index} is past the array's end");
        let (mut link, mut span) = (&mut self.root, self.span);
        loop {
            let empty =
                || if span == 1 { TreeNode::Leaf(elements(&None)) } else { TreeNode::Branch(Default::default()) };
            let at = (index >> span.trailing_zeros()) % WIDTH;
            match Arc::make_mut(link.get_or_insert_with(|| empty().into())) {
                TreeNode::Leaf(elements) => return elements[at] = value,
                TreeNode::Branch(children) => (link, span) = (&mut children[at], span / WIDTH),
            }
        }
    }

    /// Visits the elements that differ in order, until `visit` says no. Says whether it never did.
    pub fn all_differences(&self, other: &Self, mut visit: impl FnMut(usize, T, T) -> bool) -> bool {
        fn walk<T: Copy + Default + PartialEq>(
            [a, b]: [&Link<T>; 2],
            (start, span): (usize, usize),
            visit: &mut impl FnMut(usize, T, T) -> bool,
        ) -> bool {
            if is_shared(a, b) {
                true
            } else if span == 1 {
                let [a, b] = [elements(a), elements(b)];
                a == b || (0..WIDTH).all(|at| a[at] == b[at] || visit(start + at, a[at], b[at]))
            } else {
                (0..WIDTH).all(|at| walk([child(a, at), child(b, at)], (start + at * span, span / WIDTH), visit))
            }
        }
        walk([&self.root, &other.root], (0, self.span), &mut visit)
    }

    /// Combines the elements that differ. Equal ones stay as they are.
    pub fn merge(&self, other: &Self, combine: impl Fn(T, T) -> T) -> Self {
        fn walk<T: Copy + Default + PartialEq>(
            sides @ [a, b]: [&Link<T>; 2],
            span: usize,
            combine: &impl Fn(T, T) -> T,
        ) -> Link<T> {
            if is_shared(a, b) {
                return a.clone();
            }
            let (node, equal) = if span == 1 {
                let [a, b] = sides.map(elements);
                let merged = std::array::from_fn(|at| if a[at] == b[at] { a[at] } else { combine(a[at], b[at]) });
                (TreeNode::Leaf(merged), [a, b].map(|side| side == merged))
            } else {
                let merged = std::array::from_fn(|at| walk([child(a, at), child(b, at)], span / WIDTH, combine));
                let equal = sides.map(|side| (0..WIDTH).all(|at| is_shared(child(side, at), &merged[at])));
                (TreeNode::Branch(merged), equal)
            };
            equal.iter().position(|equal| *equal).map_or_else(|| Some(node.into()), |side| sides[side].clone())
        }
        Self { root: walk([&self.root, &other.root], self.span, &combine), span: self.span }
    }
}

impl<T: Copy + Default + PartialEq> PartialEq for PersistentArray<T> {
    fn eq(&self, other: &Self) -> bool {
        self.all_differences(other, |_, _, _| false)
    }
}

#[derive(Clone, PartialEq)]
pub struct RegSet(PersistentArray<u64>);

/// The registers in the word of a set that has this index.
fn members(index: usize, mut bits: u64) -> impl Iterator<Item = Reg> {
    std::iter::from_fn(move || {
        let lowest = std::num::NonZeroU64::new(bits)?.trailing_zeros();
        bits &= bits - 1;
        Some(Reg(index as u32 * 64 + lowest))
    })
}

impl RegSet {
    /// For registers below this number.
    pub fn new(registers: usize) -> Self {
        Self(PersistentArray::new(registers.div_ceil(64)))
    }

    pub fn contains(&self, reg: Reg) -> bool {
        self.0.get(reg.index() / 64) >> (reg.0 % 64) & 1 != 0
    }

    pub fn insert(&mut self, reg: Reg) {
        self.assign(reg, true);
    }

    pub fn remove(&mut self, reg: Reg) {
        self.assign(reg, false);
    }

    fn assign(&mut self, reg: Reg, is_member: bool) {
        let (word, bit) = (self.0.get(reg.index() / 64), 1 << (reg.0 % 64));
        if (word & bit != 0) != is_member {
            self.0.set(reg.index() / 64, word ^ bit);
        }
    }

    pub fn union(&self, other: &Self) -> Self {
        Self(self.0.merge(&other.0, |a, b| a | b))
    }

    pub fn intersection(&self, other: &Self) -> Self {
        Self(self.0.merge(&other.0, |a, b| a & b))
    }

    /// In order.
    pub fn without(&self, other: &Self) -> Vec<Reg> {
        let mut regs = Vec::new();
        self.0.all_differences(&other.0, |index, own, other| {
            regs.extend(members(index, own & !other));
            true
        });
        regs
    }

    pub fn to_vec(&self) -> Vec<Reg> {
        self.without(&self.emptied())
    }

    pub fn emptied(&self) -> Self {
        Self(PersistentArray { root: None, span: self.0.span })
    }

    /// For each of some sets, the sum of its members' weights.
    pub fn weigh(sets: &[Self], weight: impl Fn(Reg) -> u32) -> Vec<u32> {
        fn walk(
            link: &Link<u64>,
            (start, span): (usize, usize),
            known: &mut rustc_hash::FxHashMap<*const TreeNode<u64>, u32>,
            weight: &impl Fn(Reg) -> u32,
        ) -> u32 {
            let Some(node) = link else { return 0 };
            known.get(&Arc::as_ptr(node)).copied().unwrap_or_else(|| {
                let part = |at: usize| match &**node {
                    TreeNode::Leaf(words) => members(start + at, words[at]).map(weight).sum(),
                    TreeNode::Branch(children) => walk(&children[at], (start + at * span, span / WIDTH), known, weight),
                };
                let sum = (0..WIDTH).map(part).sum();
                known.insert(Arc::as_ptr(node), sum);
                sum
            })
        }
        let mut known = Default::default();
        sets.iter().map(|Self(words)| walk(&words.root, (0, words.span), &mut known, &weight)).collect()
    }
}

impl Extend<Reg> for RegSet {
    fn extend<I: IntoIterator<Item = Reg>>(&mut self, regs: I) {
        regs.into_iter().for_each(|reg| self.insert(reg));
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn sets_agree_with_plain_ones() {
        let mut random = fastrand::Rng::with_seed(5);
        for registers in [1, 64, 512, 513, 5000, 40_000] {
            let mut sets = vec![(RegSet::new(registers), BTreeSet::new()); 4];
            for _ in 0..1500 {
                let ((other, plain_other), reg) =
                    (sets[random.usize(..4)].clone(), Reg(random.u32(..registers as u32)));
                let (set, plain) = &mut sets[random.usize(..4)];
                match random.u8(..12) {
                    0 => (*set, *plain) = (set.union(&other), &*plain | &plain_other),
                    1 => (*set, *plain) = (set.intersection(&other), &*plain & &plain_other),
                    2 => plain.pop_first().into_iter().for_each(|reg| set.remove(reg)),
                    _ => _ = (set.insert(reg), plain.insert(reg)),
                }
                assert_eq!(set.without(&other), Vec::from_iter(&*plain - &plain_other));
                assert_eq!((set.contains(reg), *set == other), (plain.contains(&reg), *plain == plain_other));
                let sums = [&*plain, &plain_other].map(|plain| plain.iter().map(|reg| reg.0 % 7).sum::<u32>());
                assert_eq!(RegSet::weigh(&[set.clone(), other], |reg| reg.0 % 7), sums);
            }
        }
    }
}
