//! Finding a task's services across groups.

use super::view::{Scales, View};
use super::{Catalog, Entry, Id};
use crate::discovery::{nearest_in, scale};
use crate::refusal::checked_limit;
use soapbox_protocol::registry::{Find, Found, Miss, Nearest, Service, default_group};
use soapbox_protocol::{Error, Name};
use std::cmp::Reverse;
use std::ops::RangeInclusive;

/// A task in one group, and the scores that will do there.
struct Field<'a> {
    group: &'a Name,
    scales: &'a Scales,
    wanted: Vec<RangeInclusive<u8>>,
}

impl Catalog {
    /// The best services of a task in `groups` (none means `default`).
    ///
    /// Only those that can be called from here: not another site's that has no endpoint, whose owner is no user of ours.
    pub fn best(&self, task: &Name, groups: &[Name], limit: usize) -> Vec<Service> {
        let (view, default) = (self.view(), [default_group()]);
        let field = |group| {
            let scales = view.tasks.get(&Id::new(group, task))?;
            Some(Field { group, scales, wanted: vec![scale::SCORES; scales.features.len()] })
        };
        let groups = if groups.is_empty() { &default } else { groups };
        let will_do = |it: &Entry| it.endpoint.is_some() || view.is_home_of(it);
        view.best(&Vec::from_iter(groups.iter().filter_map(field)), will_do, limit)
    }
}

impl View {
    /// Answers `request` from `groups`. It is refused only if none of them has the task with those features.
    pub(super) fn find(&self, request: &Find, groups: &[Name]) -> Result<Found, Error> {
        let limit = checked_limit(request.limit)?;
        let (mut fields, mut missing) = (Vec::new(), None);
        for group in groups {
            match self.task(&Id::new(group, &request.task)) {
                Ok(scales) => {
                    match scale::wanted(&request.task, &scales.features, &request.scores, &request.at_least) {
                        Ok(wanted) => fields.push(Field { group, scales, wanted }),
                        Err(error) => missing = Some(error),
                    }
                }
                Err(error) => missing = missing.or(Some(error)),
            }
        }
        if let Some(error) = missing.filter(|_| fields.is_empty()) {
            return Err(error);
        }
        let mut found = Found::new(self.best(&fields, |_| true, limit));
        if found.services.is_empty() {
            let nearest = fields.iter().filter_map(|field| self.nearest(field));
            found.nearest = nearest.min_by_key(|(distance, _)| *distance).map(|(_, nearest)| nearest);
        }
        Ok(found)
    }

    fn best(&self, fields: &[Field<'_>], will_do: impl Fn(&Entry) -> bool, limit: usize) -> Vec<Service> {
        let mut services = Vec::new();
        for Field { group, scales, wanted } in fields {
            let living = |name: &Name| self.living(&Id::new(group, name));
            let names = scales.ranking.best(wanted, limit, |name| living(name).is_some_and(|entry| will_do(entry)));
            services.extend(names.iter().filter_map(living).map(|entry| self.describe(entry)));
        }
        let total = |service: &Service| service.scores.values().sum::<u8>();
        services.sort_by_cached_key(|service| (Reverse(total(service)), service.name.clone(), service.group.clone()));
        services.dedup_by(|one, other| (&one.name, &one.group) == (&other.name, &other.group));
        services.truncate(limit);
        services
    }

    fn nearest(&self, Field { group, scales, wanted }: &Field<'_>) -> Option<(u8, Nearest)> {
        let living = |name: &Name| self.living(&Id::new(group, name));
        let (distance, name) = scales.ranking.nearest(wanted, |name| living(name).is_some())?;
        let scored = scales.features.iter().zip(scale::scores(&scales.features, &living(&name)?.values)).zip(wanted);
        let misses = scored.filter(|((_, score), wanted)| !wanted.contains(score));
        let misses =
            misses.map(|((feature, score), wanted)| Miss::new(feature.name.clone(), score, nearest_in(wanted, score)));
        Some((distance, Nearest::new(name, Name::clone(group), misses.collect())))
    }
}
