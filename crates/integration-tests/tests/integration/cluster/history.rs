//! What the users of a site saw, and the check that it is what Soapbox promises.

use crate::lab::first_arrivals;
use soapbox_protocol::adaff::RunStatus;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Debug, Default, Clone)]
pub(super) struct History {
    /// The messages that have a receipt, in the order in which they were sent.
    pub(super) accepted: Vec<u64>,
    /// What each subscriber was given, repeats included.
    pub(super) arrivals: BTreeMap<&'static str, Vec<u64>>,
    /// The services whose registration was answered.
    pub(super) registered: Vec<String>,
    /// The services that the catalog has at the end.
    pub(super) catalog: BTreeSet<String>,
    /// How the run for each order stands at the end.
    pub(super) runs: BTreeMap<u64, RunStatus>,
    /// The order of each entry that stands in each provider's book.
    pub(super) books: BTreeMap<&'static str, Vec<u64>>,
}

impl History {
    /// Each promise that was broken, in words.
    pub(super) fn breaches(&self) -> Vec<String> {
        let deliveries = self.arrivals.iter().filter_map(|(subscriber, arrivals)| self.delivery(subscriber, arrivals));
        let missing = self.registered.iter().filter(|service| !self.catalog.contains(*service));
        let unended = self.runs.iter().filter(|(_, status)| matches!(status, RunStatus::Running | RunStatus::Parked));
        deliveries
            .chain(missing.map(|service| format!("the catalog has lost {service}")))
            .chain(unended.map(|(order, status)| format!("the run for order {order} is still {status}")))
            .chain(self.books.iter().flat_map(|(provider, book)| self.book(provider, book)))
            .collect()
    }

    fn delivery(&self, subscriber: &str, arrivals: &[u64]) -> Option<String> {
        let first = first_arrivals(arrivals.to_vec());
        let place = (0..first.len().max(self.accepted.len())).find(|&at| first.get(at) != self.accepted.get(at))?;
        Some(match (self.accepted.get(place), first.get(place)) {
            (_, Some(came)) if !self.accepted.contains(came) => format!("{subscriber} got {came}, which nobody sent"),
            (Some(due), Some(came)) if first.contains(due) => format!("{subscriber} got {came} before {due}"),
            (due, _) => format!("{subscriber} never got {}", due?),
        })
    }

    /// A completed run leaves one entry with each provider, and any other leaves none.
    fn book(&self, provider: &str, book: &[u64]) -> Vec<String> {
        let orders = BTreeSet::from_iter(book.iter().chain(self.runs.keys()));
        let wrong = orders.into_iter().filter_map(|order| {
            let entries = book.iter().filter(|entry| *entry == order).count();
            let due = usize::from(self.runs.get(order) == Some(&RunStatus::Completed));
            (entries != due).then(|| format!("{provider} has {entries} entries for order {order}, not {due}"))
        });
        wrong.collect()
    }
}

fn sound() -> History {
    History {
        accepted: vec![1, 2, 3],
        arrivals: [("coast", vec![1, 2, 1, 2, 3, 3]), ("radio", vec![1, 2, 3])].into(),
        registered: vec!["pilots".to_owned()],
        // A write that got no answer may have been made all the same.
        catalog: ["pilots", "tugs"].map(String::from).into(),
        runs: [(1, RunStatus::Completed), (2, RunStatus::Failed)].into(),
        books: [("bank", vec![1]), ("depot", vec![1])].into(),
    }
}

#[test]
fn repeats_and_failed_runs_break_no_promise() {
    assert_eq!(sound().breaches(), [""; 0]);
}

#[test]
fn each_kind_of_bad_history_is_found() {
    let breaches = |spoil: &dyn Fn(&mut History)| {
        let mut history = sound();
        spoil(&mut history);
        history.breaches().join("; ")
    };
    for (arrivals, breach) in [
        (vec![1, 3], "radio never got 2"),
        (vec![1, 2, 2], "radio never got 3"),
        (vec![], "radio never got 1"),
        (vec![1, 3, 2, 3], "radio got 3 before 2"),
        (vec![1, 2, 3, 4], "radio got 4, which nobody sent"),
    ] {
        assert_eq!(breaches(&|history| history.arrivals.extend([("radio", arrivals.clone())])), breach);
    }
    for (book, breach) in [
        (vec![], "bank has 0 entries for order 1, not 1"),
        (vec![1, 1], "bank has 2 entries for order 1, not 1"),
        (vec![1, 2], "bank has 1 entries for order 2, not 0"),
        (vec![1, 9], "bank has 1 entries for order 9, not 0"),
    ] {
        assert_eq!(breaches(&|history| history.books.extend([("bank", book.clone())])), breach);
    }
    for status in [RunStatus::Running, RunStatus::Parked] {
        let breach = format!("the run for order 2 is still {status}");
        assert_eq!(breaches(&|history| history.runs.extend([(2, status)])), breach);
    }
    assert_eq!(breaches(&|history| history.catalog.clear()), "the catalog has lost pilots");
}
