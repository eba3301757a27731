//! The log, which goes to standard error.

use tracing::{Level, level_filters::LevelFilter};
use tracing_subscriber::{filter::Targets, filter::filter_fn, prelude::*};

/// Shows Soapbox's own events from `level` up and its libraries' warnings, unless `SOAPBOX_LOG` asks for others.
pub(crate) fn start(level: Level) {
    let usual = || {
        let targets = Targets::new().with_target("soapbox", level).with_default(level.min(Level::WARN));
        // Soapbox reports in its own words whatever this library would.
        let targets = targets.with_target("async_nats", LevelFilter::OFF);
        // Nobody should wait for a download without being told.
        targets.with_target("soapbox_node::nats::install", Level::INFO)
    };
    let asked = std::env::var("SOAPBOX_LOG").ok().filter(|text| !text.is_empty()).map(|text| text.parse::<Targets>());
    let filter = asked.as_ref().and_then(|asked| asked.as_ref().ok()).cloned().unwrap_or_else(usual);
    let lines = tracing_subscriber::fmt::layer().with_target(false).with_writer(std::io::stderr);
    // Below this level the library quotes URLs and whole messages, with the passwords and tokens in them.
    let discreet = filter_fn(|event| *event.level() <= Level::INFO || !event.target().starts_with("async_nats"));
    // A closed standard error must not end a node.
    tracing_subscriber::registry().with(lines.log_internal_errors(false)).with(discreet).with(filter).init();
    if let Some(Err(cause)) = asked {
        tracing::warn!("ignoring SOAPBOX_LOG, which should look like `debug` or `warn,soapbox_broker=debug`: {cause}");
    }
}
