//! Orders and cycles in a directed graph, without recursion.

/// The nodes that node 0 reaches. Among equals, lower numbers come first.
pub fn reverse_postorder(successors: &[Vec<usize>]) -> Vec<usize> {
    let sorted = |node: usize| {
        let mut next = successors[node].clone();
        next.sort_unstable();
        (node, next)
    };
    let (mut seen, mut order, mut stack) = (vec![false; successors.len()], Vec::new(), vec![sorted(0)]);
    seen[0] = true;
    while let Some((node, pending)) = stack.last_mut() {
        match pending.pop() {
            Some(next) if !std::mem::replace(&mut seen[next], true) => stack.push(sorted(next)),
            Some(_) => {}
            None => {
                order.push(*node);
                stack.pop();
            }
        }
    }
    order.reverse();
    order
}

pub fn predecessors(successors: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut predecessors = vec![Vec::new(); successors.len()];
    for (node, next) in successors.iter().enumerate() {
        next.iter().for_each(|next| predecessors[*next].push(node));
    }
    predecessors
}

/// The strongly connected components among `nodes`, which are in reverse postorder. Edges go from
/// earlier components to later ones, and each keeps the order of `nodes`.
pub fn components(nodes: &[usize], predecessors: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut unassigned: rustc_hash::FxHashMap<usize, usize> = nodes.iter().copied().zip(0..).collect();
    let mut components = Vec::new();
    for &root in nodes {
        let (mut ranks, mut pending) = (Vec::new(), vec![root]);
        while let Some(node) = pending.pop() {
            if let Some(rank) = unassigned.remove(&node) {
                ranks.push(rank);
                pending.extend(&predecessors[node]);
            }
        }
        ranks.sort_unstable();
        components.extend((!ranks.is_empty()).then(|| ranks.into_iter().map(|rank| nodes[rank]).collect()));
    }
    components
}
