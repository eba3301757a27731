//! Text to the terms that a search compares.

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use crate::limits::TERM_CHARS;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Class {
    Upper,
    Lower,
    /// A letter of a script that has no case.
    Caseless,
    /// A letter of a script that does not part its words with spaces.
    Unspaced,
    Digit,
    Other,
}

/// Gives `each` the terms of `text`, in order and with repeats.
///
/// Text is split at punctuation, digits and changes of case, and case is then folded: `AWSProductData2` gives `aws`,
/// `product`, `data` and `2`. Chinese, Japanese, Korean, Thai and their like give each letter and each pair of
/// neighbours, so a word is found inside a sentence with no dictionary.
pub fn terms(text: &str, mut each: impl FnMut(&str)) {
    if text.is_ascii() { split(text, &mut each) } else { split(&text.nfkc().collect::<String>(), &mut each) }
}

fn split(text: &str, each: &mut impl FnMut(&str)) {
    let mut folded = String::new();
    let mut give = |term: &str| {
        fold(term, &mut folded);
        each(&folded);
    };
    // A mark belongs to the letter before it.
    let letters = text.char_indices().filter(|&(_, c)| c.is_ascii() || !is_combining_mark(c));
    let mut letters = letters.map(|(at, c)| (at, class(c))).chain([(text.len(), Class::Other)]).peekable();
    let (mut start, mut last) = (0, Class::Other);
    while let Some((at, this)) = letters.next() {
        let next = letters.peek().copied().unwrap_or((text.len(), Class::Other));
        let goes_on = match (last, this) {
            (Class::Upper, Class::Upper) => next.1 != Class::Lower,
            (Class::Upper, Class::Lower) => true,
            (Class::Unspaced, _) => false,
            _ => last == this,
        };
        if !goes_on {
            if last != Class::Other {
                give(&text[start..at]);
            }
            if (last, this) == (Class::Unspaced, Class::Unspaced) {
                give(&text[start..next.0]);
            }
            start = at;
        }
        last = this;
    }
}

fn class(c: char) -> Class {
    match c {
        _ if c.is_numeric() => Class::Digit,
        _ if c.is_uppercase() => Class::Upper,
        _ if c.is_lowercase() => Class::Lower,
        _ if !c.is_alphabetic() => Class::Other,
        '\u{0E00}'..='\u{0FFF}' // Thai, Lao, Tibetan
        | '\u{1000}'..='\u{109F}' // Myanmar
        | '\u{1780}'..='\u{17FF}' // Khmer
        | '\u{3005}'..='\u{9FFF}' // kana and Han
        | '\u{AC00}'..='\u{D7AF}' // Hangul, whose particles join the word before
        | '\u{20000}'..='\u{3FFFF}' => Class::Unspaced,
        _ => Class::Caseless,
    }
}

/// By way of capitals, so that `ß` meets `SS`, and `ς` meets `Σ`.
fn fold(term: &str, folded: &mut String) {
    folded.clear();
    for c in term.chars().take(TERM_CHARS) {
        match c {
            _ if c.is_ascii() => folded.push(c.to_ascii_lowercase()),
            // Its lower case would keep the dot as a mark of its own.
            'İ' => folded.push('i'),
            _ => folded.extend(c.to_uppercase().flat_map(char::to_lowercase)),
        }
    }
}

#[cfg(test)]
mod tests {
    fn terms(text: &str) -> String {
        let mut all = Vec::new();
        super::terms(text, |term| all.push(term.to_owned()));
        all.join(" ")
    }

    #[test]
    fn names_split_at_case_digits_and_punctuation() {
        for (text, expected) in [
            ("StockQuoteService", "stock quote service"),
            ("getHTTPStatus_v12b", "get http status v 12 b"),
            ("http://tides-beta.example/soap?Service=UKHOData", "http tides beta example soap service ukho data"),
            ("TSUNAMI", "tsunami"),
            ("", ""),
            (" -_. ", ""),
        ] {
            assert_eq!(terms(text), expected, "{text}");
        }
    }

    #[test]
    fn any_script_is_split() {
        for (text, expected) in [
            ("HämtaVårdkontakt", "hämta vårdkontakt"),
            ("ПолучитьКурс", "получить курс"),
            ("मौसम पूर्वानुमान", "मौसम पूर्वानुमान"),
            ("حالة الطقس", "حالة الطقس"),
            ("get天气预报。城", "get 天 天气 气 气预 预 预报 报 城"),
        ] {
            assert_eq!(terms(text), expected, "{text}");
        }
    }

    #[test]
    fn a_word_is_the_same_however_it_is_written() {
        let alike = [
            ("Straße", "STRASSE"),
            ("οδος", "ΟΔΟΣ"),
            ("Ha\u{308}mta", "hämta"),
            ("Ｑｕｏｔｅ", "quote"),
            ("İZMİR", "izmir"),
        ];
        for (one, other) in alike {
            assert_eq!(terms(one), terms(other));
        }
    }
}
