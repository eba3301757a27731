//! Making a contract, or a text, of the files that a user has chosen.

use super::form::{Beside, Flaw, Form};
use super::{Visit, widgets::hidden, wording::listed};
use crate::{imports::Imports, limits};
use maud::{Markup, html};
use soapbox_contract::{Bundle, Contract, Limits};
use soapbox_protocol::{Error, ErrorCode, registry::File};

const FIELD: &str = "wsdl";
/// No page can fill a field for files, so a form that is shown again carries the contract in this one.
const KEPT: &str = "kept-contract";

/// A contract that a user has uploaded.
pub(super) struct Chosen {
    pub(super) bundle: Bundle,
    /// None if it cannot be read whole, which the service that gets it may mind or not.
    operations: Vec<String>,
}

impl Chosen {
    pub(super) fn has(&self, operation: &str) -> bool {
        self.operations.iter().any(|known| known == operation)
    }

    /// The one that was picked, which it must be if there are several.
    pub(super) fn operation(&self, form: &Form) -> Result<Option<String>, Flaw> {
        let picked = Some(form.text("operation").to_owned()).filter(|picked| self.has(picked));
        match (picked, self.operations.len()) {
            (None, several @ 2..) => Err(Flaw::new("operation", format!("choose one of its {several} operations"))),
            (picked, _) => Ok(picked),
        }
    }
}

/// The contract in the files that were chosen just now, or else earlier. If they make none, the form has a flaw.
pub(super) async fn chosen(visit: &Visit) -> Option<Chosen> {
    let (form, limits) = (&visit.form, visit.context.limits);
    let (files, kept) = (form.files(FIELD).to_vec(), form.text(KEPT).to_owned());
    if files.is_empty() && kept.is_empty() {
        return None;
    }
    let read = move |_: &mut _| {
        let bundle = match files.is_empty() {
            true => {
                serde_json::from_str(&kept).map_err(|_| Error::new(ErrorCode::BadRequest, "choose the files again"))?
            }
            false => gather(&files, limits)?,
        };
        let contract = Contract::read(Bundle::clone(&bundle), limits);
        let operations = contract.iter().flat_map(Contract::operations).map(|it| it.selector.clone()).collect();
        Ok(Chosen { bundle, operations })
    };
    form.attempt(async { visit.context.platform.workers().run(read).await.beside(FIELD) }, &[]).await
}

/// The field for the files, and once they are known to have several operations, the choice among them.
pub(super) fn fields(form: &Form, chosen: Option<&Chosen>, hint: &str) -> Markup {
    let options = chosen.into_iter().flat_map(|chosen| &chosen.operations).map(|it| (it.as_str(), it.as_str()));
    html! {
        (files_field(form, chosen, hint))
        @if chosen.is_some_and(|chosen| chosen.operations.len() > 1) {
            (form.field("operation", "Operation").choice([("", "Choose…")].into_iter().chain(options)))
        }
    }
}

pub(super) fn files_field(form: &Form, chosen: Option<&Chosen>, hint: &str) -> Markup {
    let Some(Chosen { bundle, .. }) = chosen else { return form.field(FIELD, "Contract").hint(hint).files() };
    let hint = format!("You have chosen {}. Choose again only to replace that.", listed(bundle.files()));
    html! { (form.field(FIELD, "Contract").hint(&hint).files()) (hidden(&[(KEPT, &serde_json::json!(bundle).to_string())])) }
}

/// The text of the file chosen in a field, if one was, in whatever encoding it declares.
pub(super) fn text(form: &Form, field: &str) -> Result<Option<String>, Flaw> {
    let decode = |file: &File| match soapbox_contract::decode(&file.content, None) {
        Ok(text) => Ok(text.into_owned()),
        Err(cause) => Err(Flaw::new(field, format!("{}: {cause}", file.name))),
    };
    form.files(field).first().map(decode).transpose()
}

/// The WSDL is the one file that is no schema, and that no other imports.
fn gather(files: &[File], limits: Limits) -> Result<Bundle, Error> {
    let refuse = |text: String| Err(Error::new(ErrorCode::InvalidContract, text));
    if files.len() > limits::CONTRACT_FILES {
        return refuse(format!("choose at most {} files, or use the command line", limits::CONTRACT_FILES));
    }
    let mut found: Vec<(&str, Result<Bundle, Error>)> = Vec::new();
    let (named, mut imported) =
        (files.iter().map(|file| (file.name.clone(), file.content.clone())).collect(), Vec::new());
    for file in files.iter().filter(|file| !file.name.to_lowercase().ends_with(".xsd")) {
        if !imported.contains(&&*file.name) {
            let mut imports = Imports::among(&named);
            let bundle = Bundle::gather(&file.name, &[], limits, |source| imports.read(source));
            imported.extend(imports.taken.into_iter().filter(|name| *name != file.name));
            found.push((&file.name, bundle.map_err(|cause| Error::new(ErrorCode::InvalidContract, cause))));
        }
    }
    found.retain(|(name, _)| !imported.contains(name));
    match <[_; 1]>::try_from(found) {
        Ok([(_, bundle)]) => bundle,
        Err(found) if found.is_empty() => refuse("choose the WSDL together with its schemas".to_owned()),
        Err(found) => refuse(format!(
            "choose one WSDL with what it imports. None of these imports another: {}",
            listed(found.iter().map(|(name, _)| name))
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gathered(files: &[(&str, &[&str])]) -> Result<String, String> {
        let file = |(name, imports): &(&str, &[&str])| {
            let imports = String::from_iter(imports.iter().map(|it| format!("<import location='{it}'/>")));
            File::new((*name).to_owned(), format!("<definitions>{imports}</definitions>").into())
        };
        gather(&Vec::from_iter(files.iter().map(file)), Limits::default())
            .map(|it| listed(it.files()))
            .map_err(|error| error.message)
    }

    #[test]
    fn the_wsdl_is_found_in_any_order_and_its_imports_by_their_names() {
        let files: [(_, &[_]); 3] =
            [("port.wsdl", &["https://a.example/x/t.xsd"]), ("t.xsd", &[]), ("main.wsdl", &["parts/port.wsdl"])];
        assert_eq!(gathered(&files).unwrap(), "main.wsdl, parts/port.wsdl, https://a.example/x/t.xsd");
        assert!(gathered(&[("a.wsdl", &[]), ("b.wsdl", &[])]).unwrap_err().ends_with("a.wsdl, b.wsdl"));
    }

    #[test]
    fn one_file_does_not_stand_for_two_imports_and_none_is_read_from_the_disk() {
        let files: [(_, &[_]); 2] = [("a.wsdl", &["one/t.xsd", "two/t.xsd", "Cargo.toml"]), ("t.xsd", &[])];
        assert_eq!(gathered(&files).unwrap(), "a.wsdl, one/t.xsd");
    }
}
