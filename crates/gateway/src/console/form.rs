//! What a user has typed, and what was wrong with it.

use crate::{body::Bodies, limits, publish};
use axum::body::Body;
use axum::http::{Method, header, request::Parts};
use bytes::Bytes;
use bytesize::ByteSize;
use soapbox_protocol::{Error, ErrorCode, registry::File};
use std::collections::HashMap;
use std::sync::{OnceLock, atomic::AtomicBool};
use std::{convert::Infallible, fmt::Display, str::FromStr, time::Duration};

/// The fields of a request's query and of its body.
#[derive(Default)]
pub(super) struct Form {
    /// The link that it is sent to.
    pub(super) target: String,
    /// Whether it came by POST. Otherwise nothing may be changed.
    pub(super) is_sent: bool,
    pub(super) flaw: OnceLock<Flaw>,
    /// Whether a field has shown the flaw.
    pub(super) is_flaw_shown: AtomicBool,
    texts: HashMap<String, Vec<String>>,
    files: HashMap<String, Vec<File>>,
    count: usize,
    /// Holds the room that the fields take.
    _body: Bytes,
}

/// Why a form was refused, and the field to blame if that is known.
pub(super) struct Flaw {
    pub(super) field: Option<String>,
    pub(super) error: Error,
}

impl Flaw {
    pub(super) fn new(field: &str, text: impl Display) -> Self {
        Self { field: Some(field.to_owned()), error: Error::new(ErrorCode::BadRequest, text) }
    }
}

impl From<Error> for Flaw {
    fn from(error: Error) -> Self {
        Self { field: None, error }
    }
}

impl From<Flaw> for Error {
    fn from(flaw: Flaw) -> Self {
        Self::new(flaw.error.code, flaw.field.map_or(String::new(), |field| field + ": ") + &flaw.error.message)
    }
}

pub(super) trait Beside<T> {
    /// Blames a field for a refusal, unless the node or the user's rights are at fault.
    fn beside(self, field: &str) -> Result<T, Flaw>;
}

impl<T> Beside<T> for Result<T, Error> {
    fn beside(self, field: &str) -> Result<T, Flaw> {
        self.map_err(|error| Flaw { field: is_about_input(&error).then(|| field.to_owned()), error })
    }
}

fn is_about_input(error: &Error) -> bool {
    !matches!(error.code.status(), 403 | 429 | 500..)
}

impl Form {
    pub(super) fn blank(target: &str) -> Self {
        Self { target: target.to_owned(), ..Self::default() }
    }

    pub(super) async fn read(head: &Parts, body: Body, bodies: Bodies, limit: usize) -> Result<Self, Error> {
        let mut form = Self::blank(head.uri.path().trim_start_matches('/'));
        if head.method != Method::POST {
            form.read_pairs(head.uri.query().unwrap_or_default().as_bytes())?;
            return Ok(form);
        }
        let body = bodies.read(&head.headers, body).await.map_err(|error| match error.code {
            ErrorCode::TooLarge => Error::new(error.code, format!("a form may have {}", ByteSize(limit as u64))),
            _ => error,
        })?;
        match multer::parse_boundary(publish::text(&head.headers, header::CONTENT_TYPE.as_str()).unwrap_or_default()) {
            Ok(boundary) => form.read_parts(body.clone(), boundary).await?,
            Err(_) => form.read_pairs(&body)?,
        }
        Ok(Self { is_sent: true, _body: body, ..form })
    }

    fn read_pairs(&mut self, pairs: &[u8]) -> Result<(), Error> {
        form_urlencoded::parse(pairs).try_for_each(|(name, text)| self.add_text(&name, &text))
    }

    async fn read_parts(&mut self, body: Bytes, boundary: String) -> Result<(), Error> {
        let broken = |cause| Error::new(ErrorCode::BadRequest, format!("the form cannot be read: {cause}"));
        let mut parts = multer::Multipart::new(futures_util::stream::iter([Ok::<_, Infallible>(body)]), boundary);
        while let Some(part) = parts.next_field().await.map_err(broken)? {
            let (field, file) = (part.name().unwrap_or_default().to_owned(), part.file_name().map(str::to_owned));
            let content = part.bytes().await.map_err(broken)?;
            match file {
                None => self.add_text(&field, &String::from_utf8_lossy(&content))?,
                Some(name) => {
                    self.count_field()?;
                    // A browser sends a file with no name when none was chosen.
                    self.files.entry(field).or_default().extend((!name.is_empty()).then(|| File::new(name, content)));
                }
            }
        }
        Ok(())
    }

    fn add_text(&mut self, name: &str, text: &str) -> Result<(), Error> {
        // A browser sends every line end as CRLF.
        self.texts.entry(name.to_owned()).or_default().push(text.replace("\r\n", "\n"));
        self.count_field()
    }

    fn count_field(&mut self) -> Result<(), Error> {
        self.count += 1;
        let too_many = || Error::new(ErrorCode::TooLarge, format!("a form may have {} fields", limits::FORM_FIELDS));
        (self.count <= limits::FORM_FIELDS).then_some(()).ok_or_else(too_many)
    }

    /// Every value of a field, as it was typed.
    pub(super) fn all(&self, name: &str) -> &[String] {
        self.texts.get(name).map_or(&[], Vec::as_slice)
    }

    pub(super) fn typed(&self, name: &str) -> Option<&str> {
        self.all(name).first().map(String::as_str)
    }

    /// Without the spaces around it, and empty if there is none.
    pub(super) fn text(&self, name: &str) -> &str {
        self.typed(name).unwrap_or_default().trim()
    }

    pub(super) fn has(&self, name: &str) -> bool {
        !self.text(name).is_empty()
    }

    pub(super) fn files(&self, name: &str) -> &[File] {
        self.files.get(name).map_or(&[], Vec::as_slice)
    }

    pub(super) fn optional<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>, Flaw> {
        self.has(name).then(|| self.text(name).parse().map_err(|cause| Flaw::new(name, cause))).transpose()
    }

    pub(super) fn required<T: FromStr<Err: Display>>(&self, name: &str) -> Result<T, Flaw> {
        self.optional(name)?.ok_or_else(|| Flaw::new(name, "fill this in"))
    }

    pub(super) fn whole<T: FromStr>(&self, name: &str) -> Result<Option<T>, Flaw> {
        self.read_as(name, "a whole number, such as 3", |text| text.parse().ok())
    }

    pub(super) fn number(&self, name: &str) -> Result<Option<f64>, Flaw> {
        self.read_as(name, "a number with no unit, such as 12.5", finite)
    }

    pub(super) fn duration(&self, name: &str) -> Result<Option<Duration>, Flaw> {
        self.read_as(name, "a duration with its unit, such as 200ms, 5s or 2h", soapbox_protocol::parse_duration)
    }

    pub(super) fn size(&self, name: &str) -> Result<Option<u64>, Flaw> {
        self.read_as(name, "a size such as 64MB or 2GiB", |text| text.parse().ok().map(|size: ByteSize| size.as_u64()))
    }

    /// A field that may be empty, and must otherwise be what is `wanted`.
    pub(super) fn read_as<T>(
        &self,
        name: &str,
        wanted: &str,
        read: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>, Flaw> {
        let wrong = || Flaw::new(name, format!("write {wanted}"));
        self.has(name).then(|| read(self.text(name)).ok_or_else(wrong)).transpose()
    }

    /// Does `work` if the form was sent, and keeps its flaw for the fields to show.
    ///
    /// A service's refusal names no field. It goes beside the first field of `clues` whose words it has.
    pub(super) async fn attempt<T>(
        &self,
        work: impl Future<Output = Result<T, Flaw>>,
        clues: &[(&str, &str)],
    ) -> Option<T> {
        if !self.is_sent {
            return None;
        }
        work.await.map_err(|flaw| self.refuse(flaw, clues)).ok()
    }

    pub(super) fn refuse(&self, mut flaw: Flaw, clues: &[(&str, &str)]) {
        if flaw.field.is_none() && is_about_input(&flaw.error) {
            let clue = clues.iter().find(|(_, words)| flaw.error.message.contains(words));
            flaw.field = clue.map(|(field, _)| (*field).to_owned());
        }
        self.flaw.get_or_init(|| flaw);
    }

    pub(super) fn error(&self) -> Option<&Error> {
        self.flaw.get().map(|flaw| &flaw.error)
    }
}

pub(super) fn finite(text: &str) -> Option<f64> {
    text.parse().ok().filter(|number: &f64| number.is_finite())
}
