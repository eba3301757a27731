//! Published contracts, and messages whose verdicts two other validators agree on.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use soapbox_contract::{Bundle, Contract, Limits, Source, decode};

use crate::fixtures::exercise;

#[derive(Deserialize)]
struct Published {
    id: String,
    entry: PathBuf,
    locations: BTreeMap<String, PathBuf>,
    operations: BTreeSet<String>,
    schemas_compile: bool,
}

#[derive(Deserialize)]
struct Verdict {
    contract: String,
    operation: String,
    file: PathBuf,
    valid: bool,
}

struct Corpus(PathBuf);

impl Corpus {
    /// A corpus that `SOAPBOX_CORPUS` names must be there.
    #[expect(clippy::explicit_write, reason = "`eprintln!` is captured, and a skipped test must not pass in silence")]
    fn find(test: &str) -> Option<Self> {
        let beside = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/corpus");
        let folder = std::env::var_os("SOAPBOX_CORPUS").map(PathBuf::from).or(beside.exists().then_some(beside));
        if folder.is_none() {
            writeln!(std::io::stderr(), "skipped {test}: there is no corpus; set SOAPBOX_CORPUS").unwrap();
        }
        folder.map(Self)
    }

    fn rows<T: serde::de::DeserializeOwned>(&self, file: &str) -> Vec<T> {
        let text =
            std::fs::read_to_string(self.0.join(file)).unwrap_or_else(|why| panic!("the corpus's {file}: {why}"));
        let rows: Vec<_> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        assert!(!rows.is_empty());
        rows
    }

    fn contracts(&self) -> impl Iterator<Item = (Published, Contract)> {
        self.rows::<Published>("contracts.jsonl").into_iter().map(|row| {
            let locations: Vec<_> = row.locations.iter().map(|(url, file)| (url.clone(), self.0.join(file))).collect();
            let read = |source: Source<'_>| match source {
                Source::File(path) => std::fs::read(path),
                Source::Url(_) => Err(std::io::Error::other("tests fetch nothing")),
            };
            let bundle = Bundle::gather(self.0.join(&row.entry).to_str().unwrap(), &locations, Limits::default(), read);
            let contract = bundle.and_then(|bundle| Contract::read(bundle, Limits::default()));
            let contract = contract.unwrap_or_else(|error| panic!("{}: {error}", row.id));
            (row, contract)
        })
    }
}

#[test]
fn every_verdict_agrees_and_every_message_survives_json() {
    let Some(corpus) = Corpus::find("the verdicts") else { return };
    let verdicts: Vec<Verdict> = corpus.rows("messages.jsonl");
    let (mut wrong, mut judged) = (Vec::new(), 0);
    for (row, contract) in corpus.contracts() {
        let names: BTreeSet<_> = contract.operations().iter().map(|operation| operation.name.clone()).collect();
        assert_eq!(names, row.operations, "{}", row.id);
        let mut schemas = BTreeMap::new();
        for verdict in verdicts.iter().filter(|verdict| verdict.contract == row.id) {
            let compile = || contract.interface(Some(&verdict.operation)).and_then(|interface| interface.compile());
            let schema = schemas.entry(&verdict.operation).or_insert_with(|| compile().unwrap());
            let bytes = std::fs::read(corpus.0.join(&verdict.file)).unwrap();
            let checked = schema.check(&decode(&bytes, None).unwrap(), &[]).unwrap();
            let json = schema.to_json(&checked.message.body).unwrap();
            judged += 1;
            let again = match schema.check(&json, &[]) {
                // An `xsi:type` with an undeclared prefix has no XML form to go back to.
                Err(_) if !verdict.valid && !checked.problems.is_empty() => continue,
                again => again.unwrap(),
            };
            if checked.problems.is_empty() != verdict.valid || (verdict.valid && !again.problems.is_empty()) {
                wrong.push(format!(
                    "{}: {:?}, from JSON {:?}",
                    verdict.file.display(),
                    checked.problems,
                    again.problems
                ));
            }
            assert_eq!(schema.to_json(&again.message.body).unwrap(), json, "{}", verdict.file.display());
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert_eq!(judged, verdicts.len());
}

#[test]
fn operations_of_every_contract_compile_and_round_trip() {
    let Some(corpus) = Corpus::find("the contracts") else { return };
    let mut failures = Vec::new();
    for (row, contract) in corpus.contracts() {
        // Two of each keep this quick. The `sweep` example tries them all.
        for operation in contract.operations().iter().step_by(contract.operations().len().div_ceil(2)) {
            let interface = contract.interface(Some(&operation.selector)).unwrap();
            match exercise(&interface, 1) {
                Err(error) if !row.schemas_compile && error.contains("is not defined") => {}
                Err(error) => failures.push(format!("{} {}: {error}", row.id, operation.name)),
                Ok(()) => {}
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
