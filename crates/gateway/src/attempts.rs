//! Counting the wrong tokens that come from each address.

use crate::limits;
use quick_cache::unsync::Cache;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

/// For each address, when all of its failures will have been forgiven.
#[derive(Debug)]
pub(crate) struct Attempts(Mutex<Cache<IpAddr, Instant>>);

impl Attempts {
    pub(crate) fn new() -> Self {
        Self(Mutex::new(Cache::new(limits::FAILING_ADDRESSES)))
    }

    /// Counts a failure, or gives `false` if the address has used up its allowance.
    pub(crate) fn spend(&self, address: IpAddr, now: Instant) -> bool {
        let mut clear_at = self.lock();
        let next = clear_at.get(&party(address)).map_or(now, |time| now.max(*time)) + limits::FAILURE_PENALTY;
        let is_allowed = next <= now + limits::FAILURE_PENALTY * limits::FAILURES;
        if is_allowed {
            clear_at.insert(party(address), next);
        }
        is_allowed
    }

    /// Whether the address has used up its allowance.
    pub(crate) fn is_spent(&self, address: IpAddr, now: Instant) -> bool {
        self.lock()
            .get(&party(address))
            .is_some_and(|time| *time > now + limits::FAILURE_PENALTY * (limits::FAILURES - 1))
    }

    fn lock(&self) -> MutexGuard<'_, Cache<IpAddr, Instant>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Whoever has one IPv6 address has the 64 bits after its prefix to choose from.
fn party(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(six) => Ipv6Addr::from_bits(six.to_bits() >> 64 << 64).into(),
        four => four,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_gets_a_few_failures_and_then_one_at_a_time() {
        let (attempts, now) = (Attempts::new(), Instant::now());
        let [one, neighbour, other] = ["2001:db8::1", "2001:db8::2", "2001:db8:0:1::1"].map(|a| a.parse().unwrap());
        assert!((0..limits::FAILURES).all(|_| !attempts.is_spent(one, now) && attempts.spend(one, now)));
        assert!(attempts.is_spent(neighbour, now) && !attempts.spend(neighbour, now) && attempts.spend(other, now));
        let later = now + limits::FAILURE_PENALTY;
        assert_eq!([attempts.spend(one, later), attempts.spend(one, later)], [true, false]);
    }
}
