//! The arguments that name a contract, and gathering its files.

use crate::failure::{Failure, Outcome};
use crate::input;
use soapbox_contract::{Bundle, Contract, Interface, Limits, Source};
use std::io;
use std::path::PathBuf;

/// One contract. Before another positional argument, set `allow_missing_positional` so that `--xsd` can replace it.
#[derive(Debug, clap::Args)]
pub(crate) struct ContractArgs {
    /// The contract: a file, a URL, or - for standard input
    #[arg(required_unless_present = "xsd")]
    wsdl: Option<String>,
    /// In place of a WSDL, a schema: a file or a URL
    #[arg(long, value_name = "FILE", conflicts_with = "wsdl", requires = "element")]
    xsd: Option<String>,
    #[command(flatten)]
    pub(crate) options: ContractOptions,
}

/// How to read a contract, for a command that names its own.
#[derive(Debug, clap::Args)]
pub(crate) struct ContractOptions {
    /// The operation, if the contract has several
    #[arg(long, value_name = "NAME")]
    pub(crate) operation: Option<String>,
    /// The element that is sent, when the contract is a schema and not a WSDL
    #[arg(long, value_name = "NAME")]
    element: Option<String>,
    /// A local file to use for an import, named by its location or its namespace; may be repeated
    #[arg(long = "location", value_name = "URL=FILE", value_parser = location)]
    locations: Vec<(String, PathBuf)>,
    /// Fetch the URLs that a local file imports. Those of a contract given by URL are always fetched
    #[arg(long)]
    fetch_imports: bool,
}

impl ContractArgs {
    /// Its files, or `None` where a command has made the contract optional and none was named.
    pub(crate) fn bundle_if_named(&self) -> Outcome<Option<Bundle>> {
        match self.wsdl.as_ref().or(self.xsd.as_ref()) {
            Some(entry) => self.options.bundle(entry).map(Some),
            None if self.options.element.is_none() && self.options.locations.is_empty() => Ok(None),
            None => Err(Failure::usage("--element and --location say how to read a contract: name the contract too")),
        }
    }

    /// Its files.
    pub(crate) fn bundle(&self) -> Outcome<Bundle> {
        self.bundle_if_named()?.ok_or_else(|| Failure::usage("name a WSDL, or give --xsd and --element"))
    }

    /// The contract, read.
    pub(crate) fn contract(&self) -> Outcome<Contract> {
        Ok(Contract::read(self.bundle()?, Limits::default())?)
    }

    /// The operation that was asked for, or the only one.
    pub(crate) fn interface(&self) -> Outcome<Interface> {
        Ok(self.contract()?.interface(self.options.operation.as_deref())?)
    }
}

impl ContractOptions {
    /// Gathers the WSDL at `entry`, or with `--element` the schema, and all that it imports.
    pub(crate) fn bundle(&self, entry: &str) -> Outcome<Bundle> {
        let limits = Limits::default();
        let (mut is_entry, mut may_fetch) = (true, self.fetch_imports);
        let read = |source: Source<'_>| match (source, std::mem::take(&mut is_entry)) {
            (Source::File(_), true) if entry == input::STDIN => input::bounded(io::stdin(), limits.contract_bytes),
            (Source::File(path), _) => input::read_file(path, limits.contract_bytes),
            // Opening a file that somebody sent must not call the hosts that it names.
            (Source::Url(_), false) if !may_fetch => Err(io::Error::other("it is fetched only with --fetch-imports")),
            (Source::Url(url), _) => {
                may_fetch = true;
                input::fetch(url, limits.contract_bytes)
            }
        };
        Ok(match &self.element {
            Some(element) => Bundle::gather_schema(entry, element, &self.locations, limits, read)?,
            None => Bundle::gather(entry, &self.locations, limits, read)?,
        })
    }
}

/// Splits at the last `=`, as a URL often has one of its own.
fn location(text: &str) -> Result<(String, PathBuf), &'static str> {
    match text.rsplit_once('=') {
        Some((url, file)) if !url.is_empty() && !file.is_empty() => Ok((url.to_owned(), file.into())),
        _ => Err("write the import's location, then =, then the file to use for it"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_location_splits_at_its_last_equals_sign() {
        assert_eq!(
            location("http://a.example/s?xsd=1=one.xsd"),
            Ok(("http://a.example/s?xsd=1".into(), "one.xsd".into()))
        );
        assert!(["one.xsd", "=one.xsd", "url="].map(location).iter().all(Result::is_err));
    }
}
