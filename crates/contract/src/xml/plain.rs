//! The text and names that are surely well-formed, and mean just what they spell.

/// The text up to the next tag, unless it may hold a reference, a line end to normalise or something forbidden.
pub(super) fn text(rest: &str) -> Option<&str> {
    let text = &rest[..memchr::memchr(b'<', rest.as_bytes())?];
    // `]` may begin `]]>`, and 0xEF may begin U+FFFE or U+FFFF. A loop with no early exit is vectorised.
    let is_special = |byte| matches!(byte, b'&' | b']' | 0xEF) | ((byte < b' ') & (byte != b'\n') & (byte != b'\t'));
    (!text.bytes().fold(false, |any, byte| any | is_special(byte))).then_some(text)
}

/// The ASCII name that `rest` begins with: whole, its prefix, and its local part.
pub(super) fn name(rest: &str) -> Option<(&str, &str, &str)> {
    let first = word(rest)?;
    let Some(after) = rest[first.len()..].strip_prefix(':') else { return Some((first, "", first)) };
    let local = word(after)?;
    Some((&rest[..first.len() + 1 + local.len()], first, local))
}

fn word(rest: &str) -> Option<&str> {
    const IN_NAME: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0u8);
        while byte.is_ascii() {
            table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.');
            byte += 1;
        }
        table
    };
    rest.bytes().next().filter(|&first| first.is_ascii_alphabetic() || first == b'_')?;
    Some(&rest[..rest.bytes().position(|byte| !IN_NAME[usize::from(byte)])?])
}
