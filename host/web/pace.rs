//! Spaces out the requests to each host, over all guests together.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

const INTERVAL: Duration = Duration::from_millis(200);
/// How many requests may go at once after a quiet spell.
const BURST: u32 = 10;
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// For each host, when its requests so far will have been paid off.
#[derive(Default)]
pub(super) struct Pace(Mutex<HashMap<String, Instant>>);

/// The time between requests, and how many may go at once.
fn terms(host: &str) -> (Duration, u32) {
    match host {
        // Its terms of use ask for this.
        "export.arxiv.org" => (Duration::from_secs(3), 1),
        _ => (INTERVAL, BURST),
    }
}

impl Pace {
    /// Holds the next request back for `wait`, or for as long as any request waits.
    pub(super) fn defer(&self, host: &str, now: Instant, wait: Duration) {
        let (interval, burst) = terms(host);
        let until = now + wait.min(LONGEST_WAIT) + interval * (burst - 1);
        let mut hosts = self.0.lock();
        let paid_off = hosts.entry(host.into()).or_insert(until);
        *paid_off = until.max(*paid_off);
    }

    /// Books a request and says how long it must wait, unless the queue is too long to join.
    pub(super) fn book(&self, host: &str, now: Instant) -> Option<Duration> {
        let (interval, burst) = terms(host);
        let mut hosts = self.0.lock();
        let paid_off = hosts.entry(host.into()).or_insert(now);
        let owed = paid_off.saturating_duration_since(now);
        let wait = owed.saturating_sub(interval * (burst - 1));
        (wait <= LONGEST_WAIT).then(|| {
            *paid_off = now + owed + interval;
            wait
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_goes_at_once_then_requests_queue_and_then_are_refused() {
        let (pace, now) = (Pace::default(), Instant::now());
        let waits: Vec<_> = (0..1000).map_while(|_| pace.book("a.example", now)).collect();
        assert_eq!(waits[..10], [Duration::ZERO; 10]);
        assert_eq!(waits[10..12], [INTERVAL, INTERVAL * 2]);
        assert_eq!(waits.last(), Some(&LONGEST_WAIT));
        assert_eq!(pace.book("b.example", now), Some(Duration::ZERO));
        assert_eq!(pace.book("a.example", now + LONGEST_WAIT + INTERVAL), Some(Duration::ZERO));
    }

    #[test]
    fn a_server_that_asks_for_a_pause_gets_it() {
        let (pace, now, pause) = (Pace::default(), Instant::now(), Duration::from_secs(7));
        pace.defer("a.example", now, pause);
        pace.defer("b.example", now, Duration::MAX);
        assert_eq!(pace.book("a.example", now), Some(pause));
        assert_eq!(pace.book("b.example", now), Some(LONGEST_WAIT));
    }

    #[test]
    fn arxiv_gets_a_request_every_three_seconds() {
        let (pace, now) = (Pace::default(), Instant::now());
        let waits = [(); 3].map(|()| pace.book("export.arxiv.org", now).unwrap().as_secs());
        assert_eq!(waits, [0, 3, 6]);
    }
}
