use crate::{contract_args::ContractArgs, failure::Outcome, output::Output};
use serde::Serialize;
use soapbox_contract::{Operation, Style};

/// List a contract's operations, and what is wrong with it
#[derive(Debug, clap::Args)]
pub(super) struct Inspect {
    #[command(flatten)]
    contract: ContractArgs,
}

#[derive(Serialize)]
struct Report<'a> {
    operations: &'a [Operation],
    files: Vec<&'a str>,
    warnings: Vec<String>,
}

impl Inspect {
    pub(super) fn run(self, out: Output) -> Outcome {
        let contract = self.contract.contract()?;
        let chosen = self.contract.options.operation.map(|name| contract.interface(Some(&name))).transpose()?;
        let (operations, warnings) = match &chosen {
            Some(interface) => {
                let uncheckable = interface.compile().err().map(|why| why.to_string());
                let warnings = [uncheckable.as_slice(), contract.warnings(), interface.warnings()].concat();
                (std::slice::from_ref(interface.operation()), warnings)
            }
            None => (contract.operations(), contract.all_warnings()),
        };
        out.result(&Report { operations, files: contract.bundle().files().collect(), warnings }, |report| {
            out.table(["operation", "style", "soap", "reply", "action"], operations.iter().map(row))?;
            report.warnings.iter().for_each(|warning| out.warn(warning));
            Ok(())
        })
    }
}

fn row(operation: &Operation) -> [String; 5] {
    let style = if operation.style == Style::Rpc { "rpc" } else { "document" };
    [
        operation.selector.clone(),
        format!("{style}/{}", if operation.encoded { "encoded" } else { "literal" }),
        operation.soap_version.to_string(),
        if operation.one_way { "no" } else { "yes" }.to_owned(),
        operation.action.clone(),
    ]
}
