//! Who replicates with whom. Every site computes this from the live ones, so there is nothing to elect or negotiate.

use crate::limits::{SUBGROUP_NEIGHBOURS, SUBGROUP_SITES};

/// How sites arrange themselves.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Shape {
    /// The fewest subgroups, in as shallow a tree as can be.
    #[default]
    Balanced,
    /// One site after another, which only a benchmark wants.
    Chain,
}

/// The tree over a number of sites, each known by its place in their order. Subgroup `n` is led by site `n`.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Tree {
    shape: Shape,
    sites: usize,
    subgroups: usize,
}

impl Tree {
    pub(crate) fn new(shape: Shape, sites: usize) -> Self {
        let subgroups = if shape == Shape::Chain { sites } else { sites.div_ceil(SUBGROUP_SITES) };
        Self { shape, sites, subgroups }
    }

    pub(crate) fn leaders(self) -> impl Iterator<Item = usize> {
        0..self.subgroups
    }

    /// The leader first. Sites are dealt out like cards, so subgroups differ in size by one at most.
    pub(crate) fn members(self, leader: usize) -> impl Iterator<Item = usize> {
        (leader..self.sites).step_by(self.subgroups)
    }

    /// The leaders of the adjacent subgroups.
    pub(crate) fn neighbours(self, leader: usize) -> impl Iterator<Item = usize> {
        self.leaders().filter(move |&other| self.parent(other) == Some(leader) || self.parent(leader) == Some(other))
    }

    /// Level by level: the root has all its neighbours as children, and every other subgroup all but one.
    fn parent(self, leader: usize) -> Option<usize> {
        match self.shape {
            _ if leader == 0 => None,
            Shape::Chain => Some(leader - 1),
            Shape::Balanced => Some(leader.saturating_sub(2) / (SUBGROUP_NEIGHBOURS - 1)),
        }
    }

    /// The sites that `site` exchanges changes with.
    pub(crate) fn edges(self, site: usize) -> Vec<usize> {
        if site < self.subgroups {
            self.members(site).skip(1).chain(self.neighbours(site)).collect()
        } else {
            vec![site % self.subgroups]
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many edges lie between `start` and each site.
    fn distances(tree: Tree, start: usize) -> Vec<usize> {
        let (mut distances, mut reached) = (vec![None; tree.sites], vec![(start, 0)]);
        while let Some((site, distance)) = reached.pop() {
            if distances[site].is_none() {
                distances[site] = Some(distance);
                reached.extend(tree.edges(site).into_iter().map(|next| (next, distance + 1)));
            }
        }
        distances.into_iter().map(|distance| distance.expect("every site is reached")).collect()
    }

    #[test]
    fn any_number_of_sites_make_the_fewest_subgroups_in_the_shallowest_tree() {
        for sites in 1..=200 {
            let tree = Tree::new(Shape::Balanced, sites);
            let mut members = Vec::from_iter(tree.leaders().flat_map(|leader| tree.members(leader)));
            members.sort_unstable();
            assert_eq!(members, Vec::from_iter(0..sites));
            assert!(tree.leaders().all(|it| tree.members(it).count() <= 5 && tree.neighbours(it).count() <= 3));
            assert!((tree.subgroups - 1) * 5 < sites);
            assert!((0..sites).all(|site| tree.edges(site).iter().all(|&next| tree.edges(next).contains(&site))));
            assert_eq!((0..sites).map(|site| tree.edges(site).len()).sum::<usize>(), 2 * (sites - 1));

            let depth = distances(tree, 0).into_iter().take(tree.subgroups).max().unwrap();
            let room = [1, 4, 10, 22, 46];
            assert_eq!(depth, room.iter().position(|&room| tree.subgroups <= room).unwrap());
        }
    }

    #[test]
    fn the_papers_sites_are_five_hops_across_and_as_a_chain_twenty_two() {
        let across = |shape| (0..23).flat_map(|site| distances(Tree::new(shape, 23), site)).max();
        assert_eq!([Shape::Balanced, Shape::Chain].map(across), [Some(5), Some(22)]);
    }
}
