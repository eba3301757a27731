//! Numbers, times and sentences, as pages show them.

use bytesize::ByteSize;
use maud::{Markup, html};
use std::time::{Duration, SystemTime};

/// With commas between the thousands.
pub(super) fn number(number: u64) -> String {
    match number {
        ..1_000 => number.to_string(),
        _ => format!("{},{:03}", self::number(number / 1_000), number % 1_000),
    }
}

/// "1 message", or "2 messages".
pub(super) fn count(count: u64, thing: &str) -> String {
    format!("{} {thing}{}", number(count), if count == 1 { "" } else { "s" })
}

pub(super) fn rate(per_second: f64) -> String {
    if per_second > 0. && per_second < 100. { format!("{per_second:.1}") } else { number(per_second.round() as u64) }
}

pub(super) fn size(bytes: u64) -> String {
    ByteSize(bytes).to_string()
}

/// The same for a form, where a rounded size would be another as soon as it was saved.
pub(super) fn exact_size(bytes: u64) -> String {
    Some(size(bytes)).filter(|text| text.parse() == Ok(ByteSize(bytes))).unwrap_or_else(|| format!("{bytes} B"))
}

/// To the millisecond, and as a form takes it.
pub(super) fn duration(span: Duration) -> String {
    humantime::format_duration(Duration::new(span.as_secs(), span.subsec_millis() * 1_000_000)).to_string()
}

/// How long ago, with the time itself for whoever points at it.
pub(super) fn ago(time: SystemTime) -> Markup {
    let words = match time.elapsed().unwrap_or_default().as_secs() {
        0 => "just now".to_owned(),
        seconds @ ..60 => format!("{seconds} s ago"),
        seconds @ ..3_600 => format!("{} min ago", seconds / 60),
        seconds @ ..86_400 => format!("{} h ago", seconds / 3_600),
        seconds => format!("{} ago", count(seconds / 86_400, "day")),
    };
    html! { time datetime=(stamp(time)) title=(stamp(time)) { (words) } }
}

pub(super) fn stamp(time: SystemTime) -> String {
    humantime::format_rfc3339_seconds(time).to_string()
}

pub(super) fn clipped(text: &str, chars: usize) -> String {
    text.char_indices().nth(chars).map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}

pub(super) fn listed(items: impl IntoIterator<Item = impl ToString>) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(", ")
}

/// A service's message with a capital, unless it may begin with a name, whose case counts.
pub(super) fn sentence(text: &str) -> String {
    const OPENINGS: &str = "a an cannot choose fill it line no only the there this two use write";
    match text.split_once(' ') {
        Some((first, _)) if OPENINGS.split(' ').any(|word| word == first) => text[..1].to_uppercase() + &text[1..],
        _ => text.to_owned(),
    }
}

/// `retry_delay` as "Retry delay".
pub(super) fn label(name: &str) -> String {
    let mut letters = name.chars().map(|letter| if letter == '_' { ' ' } else { letter });
    letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters).collect()
}

/// Text in which commands stand between backticks.
pub(super) fn prose(text: &str) -> Markup {
    html! {
        @if text.matches('`').count().is_multiple_of(2) {
            @for (index, part) in text.split('`').enumerate() { @if index % 2 == 1 { code { (part) } } @else { (part) } }
        } @else { (text) }
    }
}

/// `path` with those of `pairs` that have a value.
pub(super) fn link(path: &str, pairs: &[(&str, &str)]) -> String {
    let given = pairs.iter().filter(|(_, value)| !value.is_empty());
    match form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish() {
        query if query.is_empty() => path.to_owned(),
        query => format!("{path}?{query}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_have_commas_and_text_is_cut_between_characters() {
        assert_eq!([999, 1_000, 12_005_040].map(number), ["999", "1,000", "12,005,040"]);
        assert_eq!([clipped("Tōhoku", 2), clipped("Tō", 2)], ["Tō…", "Tō"]);
    }

    #[test]
    fn prose_and_links_keep_text_as_text() {
        assert_eq!(prose("run `<a>` & see").into_string(), "run <code>&lt;a&gt;</code> &amp; see");
        assert_eq!(prose("one ` <b>").into_string(), "one ` &lt;b&gt;");
        assert_eq!(link("file", &[("name", "a&b #1"), ("after", "")]), "file?name=a%26b+%231");
    }
}
