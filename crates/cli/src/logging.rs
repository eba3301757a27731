//! The log, which goes to standard error.

use tracing::{Level, level_filters::LevelFilter};
use tracing_subscriber::{filter::Targets, filter::filter_fn, prelude::*};

/// Shows Soapbox's own events from `level` up and its libraries' warnings, unless `SOAPBOX_LOG` asks for others.
pub(crate) fn start(level: Level, as_json: bool) {
    let usual = || {
        let targets = Targets::new().with_target("soapbox", level).with_default(level.min(Level::WARN));
        // Soapbox reports in its own words whatever this library would.
        let targets = targets.with_target("async_nats", LevelFilter::OFF);
        // Nobody should wait for a download without being told.
        targets.with_target("soapbox_node::nats::install", Level::INFO)
    };
    let asked = std::env::var("SOAPBOX_LOG").ok().filter(|text| !text.is_empty()).map(|text| read(&text));
    let filter = asked.as_ref().and_then(|asked| asked.as_ref().ok()).cloned().unwrap_or_else(usual);
    // A closed standard error must not end a node.
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).log_internal_errors(false);
    let lines = if as_json {
        lines.json().flatten_event(true).with_span_list(false).boxed()
    } else {
        lines.with_target(false).boxed()
    };
    // Below this level the library quotes URLs and whole messages, with the passwords and tokens in them.
    let discreet = filter_fn(|event| *event.level() <= Level::INFO || !event.target().starts_with("async_nats"));
    tracing_subscriber::registry().with(lines).with(discreet).with(filter).init();
    if let Some(Err(cause)) = asked {
        tracing::warn!("ignoring SOAPBOX_LOG, which should look like `debug` or `warn,soapbox_broker=debug`: {cause}");
    }
}

/// The library takes a misspelt level for the name of a module, and would then log nothing at all.
fn read(text: &str) -> Result<Targets, String> {
    let is_slip =
        |part: &&str| !part.contains('=') && !part.starts_with("soapbox") && part.parse::<LevelFilter>().is_err();
    match text.split(',').find(is_slip) {
        Some(word) => Err(format!("{word:?} is not a level")),
        None => text.parse().map_err(|cause| format!("{cause}")),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_misspelt_level_is_named() {
        assert_eq!(super::read("warning,soapbox=info").unwrap_err(), "\"warning\" is not a level");
        assert!(super::read("WARN,soapbox_broker,hyper=debug").is_ok());
    }
}
