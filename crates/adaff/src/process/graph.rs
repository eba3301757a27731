//! The order that `after` puts activities in.

/// Activities are known here by their places.
#[derive(Debug)]
pub(crate) struct Graph {
    /// Each activity after all that it waits for.
    pub order: Vec<usize>,
    /// For each activity, those that wait for it.
    pub followers: Vec<Vec<usize>>,
    /// For each activity, a bit for each that is before it by any path.
    before: Vec<Vec<u64>>,
}

impl Graph {
    /// The graph in which each activity waits for its `after`; or a cycle, in which each waits for the next.
    pub(super) fn new(after: &[&[usize]]) -> Result<Self, Vec<usize>> {
        let count = after.len();
        let mut followers = vec![Vec::new(); count];
        for (place, earlier) in after.iter().enumerate() {
            earlier.iter().for_each(|&earlier| followers[earlier].push(place));
        }
        let mut waiting: Vec<_> = after.iter().map(|earlier| earlier.len()).collect();
        let mut order: Vec<_> = (0..count).filter(|&place| waiting[place] == 0).collect();
        let mut before = vec![vec![0_u64; count.div_ceil(64)]; count];
        let mut done = 0;
        while let Some(&place) = order.get(done) {
            let mut bits = before[place].clone();
            bits[place / 64] |= 1 << (place % 64);
            for &follower in &followers[place] {
                before[follower].iter_mut().zip(&bits).for_each(|(word, more)| *word |= more);
                waiting[follower] -= 1;
                order.extend((waiting[follower] == 0).then_some(follower));
            }
            done += 1;
        }
        if done == count { Ok(Self { order, followers, before }) } else { Err(cycle(after, &waiting)) }
    }

    pub(crate) fn is_before(&self, earlier: usize, later: usize) -> bool {
        self.before[later][earlier / 64] & (1 << (earlier % 64)) != 0
    }
}

/// Whatever still waits does so for another that still waits, so following them must come round.
fn cycle(after: &[&[usize]], waiting: &[usize]) -> Vec<usize> {
    let mut path = Vec::new();
    let mut next = waiting.iter().position(|&count| count > 0);
    while let Some(place) = next {
        if let Some(start) = path.iter().position(|&seen| seen == place) {
            return path.split_off(start);
        }
        path.push(place);
        next = after[place].iter().copied().find(|&earlier| waiting[earlier] > 0);
    }
    path
}
