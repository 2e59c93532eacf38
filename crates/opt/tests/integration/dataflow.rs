//! The solver, on problems of its own.

use softwarp_opt::analysis::dataflow::{self, Lattice};

#[derive(Clone, Copy, Debug, PartialEq)]
struct Distance(u32);

impl Lattice for Distance {
    fn join(&mut self, other: &Self) -> bool {
        dataflow::raise(self, Self(self.0.min(other.0)))
    }
}

/// The shortest distances from node 0 along edges of given lengths, and the edges in the order of their visits.
fn distances(nodes: usize, edges: &[(usize, usize, u32)]) -> (Vec<Option<u32>>, Vec<usize>) {
    let (mut initial, mut visits) = (vec![None; nodes], Vec::new());
    initial[0] = Some(Distance(0));
    let solved = dataflow::solve(
        initial,
        edges.iter().enumerate(),
        |(_, (from, ..))| [*from],
        |(number, &(from, to, length)), facts| {
            visits.push(number);
            facts.join(to, &facts[from].map(|Distance(so_far)| Distance(so_far + length)));
        },
    );
    (solved.into_iter().map(|distance| Some(distance?.0)).collect(), visits)
}

#[test]
fn the_fixed_point_does_not_depend_on_the_order_of_the_steps() {
    let mut edges = [(0, 1, 10), (0, 2, 1), (1, 3, 1), (2, 1, 2), (3, 2, 1), (3, 3, 1), (4, 0, 1)];
    for _ in 0..edges.len() {
        edges.rotate_left(1);
        assert_eq!(distances(5, &edges).0, [Some(0), Some(3), Some(1), Some(4), None]);
    }
}

#[test]
fn steps_in_the_order_of_flow_are_visited_once() {
    assert_eq!(distances(4, &[(0, 1, 1), (1, 2, 1), (2, 3, 1), (3, 1, 1)]).1, [0, 1, 2, 3]);
}

#[test]
fn only_the_readers_of_a_changed_fact_are_visited_again() {
    assert_eq!(distances(5, &[(2, 3, 1), (0, 4, 1), (1, 2, 1), (0, 1, 1)]).1, [0, 1, 2, 3, 2, 0]);
}

#[test]
fn a_chain_against_the_order_takes_linear_work() {
    let edges: Vec<_> = (0..1000).rev().map(|node| (node, node + 1, 1)).collect();
    let (distances, visits) = distances(1001, &edges);
    assert_eq!((distances[1000], visits.len()), (Some(1000), 1999));
}
