//! What users are told of a subscriber.

use crate::delivery::{Pause, Post, Progress, Route};
use crate::limits;
use soapbox_protocol::broker::{Health, Subscriber, Target};
use soapbox_protocol::{Name, wire::Time};
use std::time::Duration;

/// `last` is the topic's last sequence.
pub(super) fn describe(topic: &Name, Post { settings, cursor, .. }: &Post, last: u64) -> Subscriber {
    let target = match settings.route {
        Route::Sdk => Target::Sdk,
        Route::Nats(_) => Target::Nats,
        Route::Http(_) => Target::Http,
    };
    let (mut it, progress) = (Subscriber::new(topic.clone(), settings.name.clone(), target), cursor.progress());
    (it.settings, it.secrets) = settings.shown();
    (it.cursor, it.pending) = (progress.position.sequence, last.saturating_sub(progress.position.sequence));
    (it.acknowledged, it.skipped, it.dead_letters) = (progress.acknowledged, progress.skipped, cursor.count_letters());
    (it.state, it.failures, it.last_error) = (health(&progress), progress.failures, progress.last_error.clone());
    (it.last_error_at, it.last_acknowledged_at) = (progress.failed_at.known(), progress.acknowledged_at.known());
    it.last_received_at = progress.position.time.known();
    it.next_try_at =
        Some(cursor.next_try()).filter(|at| it.state == Health::Failing && *at > Time::now()).and_then(Time::known);
    it.status = in_words(&it, &progress);
    it
}

pub(super) fn health(progress: &Progress) -> Health {
    match progress {
        Progress { paused: Some(_), .. } => Health::Paused,
        Progress { failures: 1.., .. } => Health::Failing,
        _ => Health::Ok,
    }
}

fn in_words(it: &Subscriber, progress: &Progress) -> String {
    let (error, next) = (it.last_error.as_deref().unwrap_or_default().trim_end_matches('.'), it.cursor + 1);
    let command = |verb| format!("`soapbox subscriber {verb} {} {}`", it.topic, it.name);
    let next_try = match it.next_try_at.map(|at| at.duration_since(std::time::SystemTime::now()).unwrap_or_default()) {
        Some(wait) => {
            format!(". The next try is in {}", humantime::format_duration(Duration::from_secs(wait.as_secs() + 1)))
        }
        None if it.pending > 0 => ". It is being tried again".to_owned(),
        None => String::new(),
    };
    match (&progress.paused, it.state) {
        (Some(Pause { by: Some(user), .. }), _) => format!("paused by {user}, until {}", command("resume")),
        (Some(_), _) => format!("paused because it answered 410 Gone, until {}", command("resume")),
        (None, Health::Failing) if progress.is_excused => {
            let why = match it.dead_letters >= limits::DEAD_LETTERS as u64 {
                true => "it has all the dead letters that it may".to_owned(),
                false => format!("{} calls in a row have ended in dead letters", limits::DEAD_LETTERS_IN_A_ROW),
            };
            format!(
                "refuses message {next}, which is kept because {why}: {error}{next_try}. To pass over it, run {}",
                command("skip")
            )
        }
        (None, Health::Failing) if progress.refusals > 0 => {
            let (refusals, most) = (progress.refusals, it.settings.max_attempts.unwrap_or_default());
            format!("has refused message {next} in {refusals} of {most} attempts: {error}{next_try}")
        }
        (None, Health::Failing) if it.pending > 0 => format!("cannot take message {next}: {error}{next_try}"),
        (None, Health::Failing) => format!("has nothing pending, but its last call failed: {error}{next_try}"),
        _ if !progress.redrive.is_empty() => "is being sent its dead letters".to_owned(),
        _ if it.pending == 0 => "up to date".to_owned(),
        _ => it
            .settings
            .rate
            .map_or("catching up".to_owned(), |rate| format!("catching up, at {rate} calls a second at most")),
    }
}
