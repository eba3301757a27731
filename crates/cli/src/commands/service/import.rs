use crate::failure::{Failure, Outcome};
use crate::{limits, output::Output, wsdl_folder};
use futures_util::{StreamExt, stream};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;
use soapbox_protocol::registry::{ListGroups, ListServices, RegisterService};
use soapbox_protocol::wire::limits::NAME_BYTES;
use soapbox_protocol::{Client, Error, ErrorCode, Name};
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

/// The free field that says which file a service came from, so that importing again replaces it and no other.
const FIELD: &str = "file";

/// Register a service for each WSDL in a folder and its subfolders, named after its file
///
/// Imports that are on this machine are taken along, missing ones do no harm, and nothing is fetched. Importing the
/// folder again replaces its own services, and never one that came another way.
#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// The folder
    dir: PathBuf,
}

#[derive(Default, Serialize)]
struct Report {
    imported: usize,
    skipped: Vec<Skipped>,
}

#[derive(Serialize, PartialEq, Eq, PartialOrd, Ord)]
struct Skipped {
    file: String,
    reason: String,
}

impl Args {
    pub(super) async fn run(self, client: &Client, group: Option<Name>, out: Output) -> Outcome {
        let files = wsdl_folder::files(&self.dir)?;
        let folder = self.dir.canonicalize()?;
        let folder = Path::new(folder.file_name().unwrap_or_default());
        let shown = |file: &PathBuf| as_text(&folder.join(file.strip_prefix(&self.dir).unwrap_or(file)));
        let shown: Vec<_> = files.iter().map(shown).collect();

        let mut listing = ListServices::new();
        listing.group = group.clone();
        // Another site's folder may well have the same name.
        let groups = client.list(ListGroups::new()).await?;
        let here = groups.into_iter().find(|it| Some(&it.name) == group.as_ref()).and_then(|it| it.site);
        let existing = client.list(listing).await?.into_iter();
        let existing = existing.map(|mut it| (it.name, it.fields.remove(FIELD).filter(|_| it.site == here)));
        let names = names(&shown, existing)?;

        let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} files, {eta} left");
        let bar = ProgressBar::new(files.len() as u64).with_finish(ProgressFinish::AndClear);
        let bar = bar.with_style(style.map_err(|cause| Failure::new(ErrorCode::Internal, cause))?);
        let (mut report, total, group) = (Report::default(), files.len(), &group);
        let imports = files.into_iter().zip(shown).zip(names).map(|((path, file), name)| async move {
            let mut request = RegisterService::new(name);
            (request.group, request.fields) = (group.clone(), [(FIELD.to_owned(), file.clone())].into());
            (file, import(client, path, request).await)
        });
        let mut imports = stream::iter(imports).buffer_unordered(limits::IMPORTS_IN_FLIGHT);
        while let Some((file, outcome)) = imports.next().await {
            match outcome {
                Ok(()) => report.imported += 1,
                Err(error) if is_the_files_fault(&error) => {
                    report.skipped.push(Skipped { file, reason: error.message })
                }
                Err(error) => {
                    let done = report.imported;
                    let text =
                        format!("stopped with {done} of {total} files imported; it is safe to run again: {error}");
                    return Err(Failure::new(error.code, text));
                }
            }
            bar.inc(1);
        }
        drop(bar);

        report.skipped.sort();
        out.result(&report, |Report { imported, skipped }| {
            if !skipped.is_empty() {
                out.table(["skipped", "why"], skipped.iter().map(|it| [it.file.clone(), it.reason.clone()]))?;
            }
            out.line(format_args!("Imported {imported} of {total} files."))
        })?;
        if report.imported == 0 { Err(Failure::Reported) } else { Ok(()) }
    }
}

/// Two paths that differ stay different, even if they are not UTF-8.
fn as_text(path: &Path) -> String {
    path.to_str().map_or_else(|| path.as_os_str().as_encoded_bytes().escape_ascii().to_string(), str::to_owned)
}

async fn import(client: &Client, path: PathBuf, mut request: RegisterService) -> Result<(), Error> {
    let bundle = tokio::task::spawn_blocking(move || wsdl_folder::bundle(&path)).await;
    request.contract = Some(serde_json::json!(bundle.map_err(|cause| Error::new(ErrorCode::Internal, cause))??));
    client.call(&request).await.map(drop)
}

fn is_the_files_fault(error: &Error) -> bool {
    matches!(error.code, ErrorCode::InvalidContract | ErrorCode::TooLarge | ErrorCode::BadRequest)
}

/// A name for each file: the one that it was imported under before, or else its stem, made legal and unique.
fn names(files: &[String], existing: impl Iterator<Item = (Name, Option<String>)>) -> Result<Vec<Name>, Error> {
    let (mut taken, mut earlier) = (HashSet::new(), HashMap::new());
    for (name, file) in existing {
        taken.insert(name.to_string());
        earlier.extend(file.map(|file| (file, name.to_string())));
    }
    let mut names: Vec<_> = files.iter().map(|file| earlier.remove(file)).collect();
    let stems: Vec<_> = files.iter().map(|file| legal_stem(Path::new(file))).collect();

    // Numbers are given out last, so that they take no other file's stem; and `a.md` does not take that of `a.wsdl`.
    for only_wsdls in [true, false] {
        for ((name, stem), file) in names.iter_mut().zip(&stems).zip(files) {
            let is_due = name.is_none() && (!only_wsdls || wsdl_folder::has_extension(Path::new(file), "wsdl"));
            if is_due && taken.insert(stem.clone()) {
                *name = Some(stem.clone());
            }
        }
    }
    let mut numbers = HashMap::new();
    let mut numbered = |stem: String| loop {
        let number = numbers.entry(stem.clone()).and_modify(|number| *number += 1).or_insert(2);
        let suffix = format!("-{number}");
        let name = format!("{}{suffix}", &stem[..stem.len().min(NAME_BYTES - suffix.len())]);
        if taken.insert(name.clone()) {
            return name;
        }
    };
    names.into_iter().zip(stems).map(|(name, stem)| name.unwrap_or_else(|| numbered(stem)).parse()).collect()
}

fn legal_stem(file: &Path) -> String {
    let stem = file.file_stem().unwrap_or_default().to_string_lossy();
    let parts = stem.split(|c: char| !c.is_ascii_alphanumeric() && !matches!(c, '_' | '-'));
    let joined = parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("-");
    // A name that began with a dash would be taken for a flag.
    match joined.trim_start_matches('-') {
        "" => "service".to_owned(),
        name => name[..name.len().min(NAME_BYTES)].to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn named(files: &[&str], existing: &[(&str, Option<&str>)]) -> Vec<String> {
        let files: Vec<_> = files.iter().map(|&file| file.to_owned()).collect();
        let existing = existing.iter().map(|(name, file)| (name.parse().unwrap(), file.map(str::to_owned)));
        names(&files, existing).unwrap().iter().map(Name::to_string).collect()
    }

    #[test]
    fn stems_are_made_legal_and_unique() {
        let files = ["a.md", "a.wsdl", "sub/a.WSDL", "a-2.wsdl", "Rates v1.2 (old).wsdl", "天气.wsdl", "--x.wsdl"];
        assert_eq!(named(&files, &[]), ["a-3", "a", "a-4", "a-2", "Rates-v1-2-old", "service", "x"]);
        let long = "n".repeat(70);
        let names = named(&[&format!("{long}1.wsdl"), &format!("{long}2.wsdl")], &[]);
        assert_eq!(names, ["n".repeat(64), format!("{}-2", "n".repeat(62))]);
    }

    #[test]
    fn a_file_keeps_its_name_and_takes_nobody_elses() {
        let existing = [("a", None), ("b-2", Some("in/b.wsdl")), ("c", Some("elsewhere/c.wsdl"))];
        assert_eq!(named(&["in/a.wsdl", "in/b.wsdl", "in/c.wsdl"], &existing), ["a-2", "b-2", "c-2"]);
    }
}
