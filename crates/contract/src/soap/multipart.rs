//! The envelope in a `multipart/related` reply. A stack with MTOM on sends one even when nothing is attached.

use memchr::memmem;

/// One part of a reply.
#[derive(Debug)]
pub struct MimePart<'a> {
    /// Its own `Content-Type`.
    pub content_type: Option<&'a str>,
    id: Option<&'a str>,
    /// Its content.
    pub body: &'a [u8],
}

/// The part that `start` names, or else the first. `None` if the reply is not in parts.
pub fn root_part<'a>(content_type: &str, reply: &'a [u8]) -> Option<MimePart<'a>> {
    let parameter = |wanted: &str| {
        let mut parameters = content_type.split(';').filter_map(|parameter| parameter.split_once('='));
        parameters.find(|(name, _)| name.trim().eq_ignore_ascii_case(wanted)).map(|(_, value)| bare(value))
    };
    let (delimiter, start) = (format!("--{}", parameter("boundary")?), parameter("start"));
    let edges = memmem::find_iter(reply, &delimiter).filter(|&at| at == 0 || reply[at - 1] == b'\n');
    let mut from = None;
    let mut parts = edges.filter_map(|at| part(&reply[from.replace(at)?..at]));
    parts.find(|part| start.is_none() || part.id == start)
}

/// `text` runs from one delimiter to the next, whose line break is no part of the body.
fn part(text: &[u8]) -> Option<MimePart<'_>> {
    let text = text.strip_suffix(b"\r\n").or(text.strip_suffix(b"\n"))?;
    let blank = text.split_inclusive(|&byte| byte == b'\n').position(|line| line.trim_ascii().is_empty())?;
    let length = text.split_inclusive(|&byte| byte == b'\n').take(blank + 1).map(<[u8]>::len).sum();
    let (head, body) = text.split_at(length);
    let header = |wanted: &str| {
        let mut headers = str::from_utf8(head).ok()?.lines().filter_map(|line| line.split_once(':'));
        headers.find(|(name, _)| name.eq_ignore_ascii_case(wanted)).map(|(_, value)| value.trim())
    };
    Some(MimePart { content_type: header("content-type"), id: header("content-id").map(bare), body })
}

fn bare(value: &str) -> &str {
    value.trim().trim_matches(['"', '<', '>'])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_root_is_the_part_that_start_names_or_the_first() {
        let reply = "--b=1\r\nContent-ID: <file>\r\n\r\nx --b=1\r\n--b=1\r\ncontent-id:<root@a>\r\n\
                     Content-Type: text/xml\r\n\r\n<a/>\r\n--b=1--";
        for reply in [reply.to_owned(), format!("\r\n{reply}\r\n"), reply.replace("\r\n", "\n")] {
            let body = |content_type| root_part(content_type, reply.as_bytes()).map(|root| root.body);
            assert_eq!(body("multipart/related; Boundary=\"b=1\"; start=\"<root@a>\""), Some(&b"<a/>"[..]));
            assert_eq!(body("multipart/related; boundary=b=1"), Some(&b"x --b=1"[..]));
            assert_eq!((body("text/xml"), body("multipart/related; boundary=other")), (None, None));
        }
    }
}
