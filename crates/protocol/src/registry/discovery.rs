use super::Service;
use crate::Name;
use std::{collections::BTreeMap, fmt};

operation! {
    /// Finds the services of a task by their scores. A feature that is not named may have any score.
    registry."find" for User -> Found,
    GET "/tasks/{task}/services";
    Find {
        /// The task.
        task: Name,
    }
    optional {
        /// Where to look: by default, in every group that the caller may read.
        groups: Vec<Name>,
        /// Features that must have exactly these scores.
        scores: BTreeMap<Name, u8>,
        /// Features that must have these scores or better.
        at_least: BTreeMap<Name, u8>,
        /// The most services to give: 25 by default, 1,000 at most.
        limit: Option<usize>,
    }
}

record! {
    /// The answer to [`Find`].
    Found {
        /// Best first: by total score, and then by name.
        services: Vec<Service>,
    }
    optional {
        /// When the task has services and none fits, the one that comes closest.
        nearest: Option<Nearest>,
    }
}

record! {
    /// The service whose scores are the fewest points from those wanted. It displays as a sentence.
    Nearest {
        /// Its name.
        name: Name,
        /// Its group.
        group: Name,
        /// The features that rule it out.
        misses: Vec<Miss>,
    }
}

record! {
    /// A score that is not what was wanted.
    Miss {
        /// The feature.
        feature: Name,
        /// The score that the service has.
        score: u8,
        /// The nearest that would have done.
        wanted: u8,
    }
}

impl fmt::Display for Nearest {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let miss = |miss: &Miss| format!("{} on {}, not {}", miss.score, miss.feature, miss.wanted);
        let misses: Vec<_> = self.misses.iter().map(miss).collect();
        write!(formatter, "the nearest is {}, which scores {}", self.name, misses.join(", and "))
    }
}
