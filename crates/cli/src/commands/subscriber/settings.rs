//! A subscriber's settings, as flags. `apply` reads the same from a file.

use crate::failure::{Failure, Outcome};
use crate::{input, limits, units};
use soapbox_protocol::broker::{Format, Login, Replacement, SubscriberSettings};
use soapbox_protocol::{ErrorCode, Token};
use std::{collections::BTreeMap, path::PathBuf, time::Duration};

// What holds a secret is taken as it is and checked later, as the parser quotes a value that it refuses.
#[derive(Debug, clap::Args)]
pub(crate) struct Flags {
    /// Where to POST each message
    #[arg(long)]
    url: Option<String>,
    /// The form of its messages. With --url, the contract's SOAP version by default
    #[arg(long, value_name = "soap11|soap12|xml|json")]
    format: Option<Format>,
    /// Send its messages with gzip
    #[arg(long)]
    gzip: bool,
    /// For the SDK: above this size send a notice, and the body only if the handler asks
    #[arg(long, value_name = "SIZE", value_parser = units::parse_size, conflicts_with_all = ["url", "format"])]
    pull_above: Option<u64>,

    /// How long a call may take [default: 15s]
    #[arg(long, value_name = "DURATION", value_parser = units::parse_duration, help_heading = "Pace")]
    timeout: Option<Duration>,
    /// The first wait after a failure, which then doubles [default: 1s]
    #[arg(long, value_name = "DURATION", value_parser = units::parse_duration, help_heading = "Pace")]
    retry_delay: Option<Duration>,
    /// How often a message may be refused before it becomes a dead letter [default: 8]
    #[arg(long, value_name = "N", help_heading = "Pace")]
    max_attempts: Option<u32>,
    /// The most calls: 20 a second, or 100/m, or 5/2h
    #[arg(long, value_name = "N[/DURATION]", value_parser = rate, help_heading = "Pace")]
    rate: Option<f64>,
    /// Skip the messages that are older than this
    #[arg(long, value_name = "DURATION", value_parser = units::parse_duration, help_heading = "Pace")]
    expire_after: Option<Duration>,
    /// Skip the oldest when more messages than this are pending
    #[arg(long, value_name = "N", help_heading = "Pace")]
    max_backlog: Option<u64>,

    /// Send only the messages of whose body this is true. A name without a prefix matches in any namespace
    #[arg(long, value_name = "XPATH", help_heading = "Content")]
    filter: Option<String>,
    /// Take a reply for a refusal unless this is true of it
    #[arg(long, value_name = "XPATH", help_heading = "Content")]
    ack_when: Option<String>,
    /// Put this value in the elements or attributes selected; may be repeated
    #[arg(long, value_name = "XPATH=VALUE", value_parser = replacement, help_heading = "Content")]
    set: Vec<Replacement>,
    /// A prefix for those XPaths; may be repeated
    #[arg(long, value_name = "PREFIX=URI", help_heading = "Content")]
    namespace: Vec<String>,
    /// A message to send while the feed is quiet. {now} in it stands for the time
    #[arg(long, value_name = "FILE", help_heading = "Content")]
    heartbeat: Option<PathBuf>,
    /// How long a quiet brings a heartbeat
    #[arg(long, value_name = "DURATION", value_parser = units::parse_duration, help_heading = "Content")]
    every: Option<Duration>,
    /// Whether to send WS-Addressing headers [default: as the WSDL says]
    #[arg(long, value_name = "true|false", num_args = 0..=1, default_missing_value = "true", help_heading = "Content")]
    #[arg(value_parser = clap::builder::BoolishValueParser::new(), hide_possible_values = true)]
    addressing: Option<bool>,

    /// Sign each call as Standard Webhooks says
    #[arg(long, value_name = "whsec_...", help_heading = "Credentials")]
    secret: Option<Token>,
    /// How long a secret that this replaces goes on signing beside it [default: 24h]
    #[arg(long, value_name = "DURATION", value_parser = units::parse_duration, help_heading = "Credentials")]
    pub(crate) keep_old_secret: Option<Duration>,
    /// Sign in with HTTP Basic
    #[arg(long, value_name = "USER:PASSWORD", help_heading = "Credentials")]
    basic: Option<Token>,
    /// Sign in with a bearer token
    #[arg(long, value_name = "TOKEN", help_heading = "Credentials")]
    bearer: Option<Token>,
    /// Sign in with a WS-Security UsernameToken
    #[arg(long, value_name = "USER:PASSWORD", help_heading = "Credentials")]
    username_token: Option<Token>,
    /// Send that token's password as a digest
    #[arg(long, help_heading = "Credentials")]
    password_digest: bool,
    /// A header for every call, whose value is kept as a secret; may be repeated
    #[arg(long, value_name = "NAME:VALUE", help_heading = "Credentials")]
    header: Vec<Token>,
    /// Trust the authorities in this PEM file in place of the system's
    #[arg(long, value_name = "FILE", help_heading = "Credentials")]
    ca: Option<PathBuf>,
    /// Show the certificate chain in this PEM file
    #[arg(long, value_name = "FILE", help_heading = "Credentials")]
    client_cert: Option<PathBuf>,
    /// That certificate's private key, in PEM
    #[arg(long, value_name = "FILE", help_heading = "Credentials")]
    client_key: Option<PathBuf>,
    /// Call through this HTTP proxy, as http://[USER:PASSWORD@]HOST:PORT
    #[arg(long, value_name = "URL", help_heading = "Credentials")]
    proxy: Option<Token>,
}

impl Flags {
    /// Reads the files that they name.
    pub(crate) fn settings(self) -> Outcome<SubscriberSettings> {
        let text =
            |file: Option<PathBuf>| file.map(|file| input::read_text(&file, limits::SETTING_FILE_BYTES)).transpose();
        let login = |flag, given: Option<Token>| {
            let login = |given: Token| {
                split(flag, given.reveal(), ':', "USER:PASSWORD")
                    .map(|(user, password)| Login::new(user, (&*password).into()))
            };
            given.map(login).transpose()
        };
        let mut it = SubscriberSettings::default();
        (it.url, it.format, it.gzip, it.pull_above) = (self.url, self.format, self.gzip, self.pull_above);
        (it.timeout, it.retry_delay, it.max_attempts) = (self.timeout, self.retry_delay, self.max_attempts);
        (it.rate, it.expire_after, it.max_backlog) = (self.rate, self.expire_after, self.max_backlog);
        (it.filter, it.ack_when, it.set, it.addressing) = (self.filter, self.ack_when, self.set, self.addressing);
        it.namespaces =
            self.namespace.iter().map(|pair| split("--namespace", pair, '=', "PREFIX=URI")).collect::<Outcome<_>>()?;
        (it.heartbeat, it.every) = (text(self.heartbeat)?, self.every);
        (it.secret, it.bearer, it.proxy, it.password_digest) =
            (self.secret, self.bearer, self.proxy, self.password_digest);
        (it.basic, it.username_token) =
            (login("--basic", self.basic)?, login("--username-token", self.username_token)?);
        (it.ca, it.client_cert, it.client_key) =
            (text(self.ca)?, text(self.client_cert)?, text(self.client_key)?.as_deref().map(Token::from));
        it.headers = BTreeMap::new();
        for header in &self.header {
            let (name, value) = split("--header", header.reveal(), ':', "NAME: VALUE")?;
            if it.headers.insert(name.clone(), (&*value).into()).is_some() {
                return Err(Failure::new(ErrorCode::BadRequest, format!("--header {name:?} is given twice")));
            }
        }
        Ok(it)
    }
}

fn split(flag: &str, text: &str, separator: char, form: &str) -> Outcome<(String, String)> {
    let (name, value) = text
        .split_once(separator)
        .ok_or_else(|| Failure::new(ErrorCode::BadRequest, format!("write {flag} as {form}")))?;
    Ok((name.trim().to_owned(), value.to_owned()))
}

/// Splits at the first `=` that is in no predicate, as both sides may have others.
fn replacement(text: &str) -> Result<Replacement, &'static str> {
    let (mut depth, mut quote) = (0, None);
    let ends_path = |c: char| {
        match (quote, c) {
            (Some(open), _) => quote = (c != open).then_some(open),
            (_, '"' | '\'') => quote = Some(c),
            (_, '[' | '(') => depth += 1,
            (_, ']' | ')') => depth -= 1,
            _ => return c == '=' && depth == 0,
        }
        false
    };
    let (path, value) = text.split_once(ends_path).ok_or("write an XPath, then =, then the value")?;
    Ok(Replacement::new(path.trim().to_owned(), value.to_owned()))
}

/// In calls a second.
fn rate(text: &str) -> Result<f64, &'static str> {
    let (count, period) = text.split_once('/').unwrap_or((text, "s"));
    let period = units::parse_duration(period).or_else(|_| units::parse_duration(&format!("1{}", period.trim()))).ok();
    let rate = count.trim().parse::<f64>().ok().zip(period).map(|(count, period)| count / period.as_secs_f64());
    rate.filter(|rate| rate.is_finite()).ok_or("write calls a second, such as 20, or in a time, such as 100/m")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replacement_splits_outside_its_predicates() {
        let Replacement { path, value, .. } = replacement("//Ref[@kind = 'a]=b'][b=1] =x=y").unwrap();
        assert_eq!((&*path, &*value), ("//Ref[@kind = 'a]=b'][b=1]", "x=y"));
        assert!(replacement("//Ref[a=1]").is_err());
    }

    #[test]
    fn a_rate_has_any_period() {
        assert_eq!(["20", "0.5", "120/m", "1/2s"].map(rate), [Ok(20.), Ok(0.5), Ok(2.), Ok(0.5)]);
        assert!(["fast", "NaN", "1/0s", "1/"].map(rate).iter().all(Result::is_err));
    }
}
