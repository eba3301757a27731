//! A requirement: what one user wants done about failures. The paper calls it the failure recovery requirement.

use crate::source::{Lines, admitted, nearest, quoted, refusal};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use soapbox_contract::Element;
use soapbox_protocol::Error;

/// A requirement as written. Whether its activities exist is known once it meets a process, in a plan.
///
/// The default asks for nothing, so that any failure cancels everything.
#[derive(Debug, Clone, Default)]
pub struct Requirement {
    name: Option<String>,
    pub(crate) best_try: Vec<Mention>,
    pub(crate) ignore_failure: Vec<Mention>,
    pub(crate) dependencies: Vec<Dependency>,
}

/// An activity's name, and where it stands.
#[derive(Debug, Clone)]
pub(crate) struct Mention {
    pub activity: String,
    pub line: usize,
}

#[derive(Debug, Clone)]
pub(crate) struct Dependency {
    pub if_fail: Mention,
    pub then_cancel: Mention,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Json<'a> {
    name: Option<String>,
    #[serde(default, borrow, rename = "bestTry", alias = "best_try")]
    best_try: Option<&'a RawValue>,
    #[serde(default, borrow, rename = "ignoreFailure", alias = "ignore_failure")]
    ignore_failure: Option<&'a RawValue>,
    #[serde(default, borrow, alias = "dependencies")]
    dependency: Option<Vec<JsonDependency<'a>>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct JsonDependency<'a> {
    #[serde(rename = "name")]
    _name: Option<String>,
    #[serde(borrow, rename = "if-fail", alias = "if_fail")]
    if_fail: &'a RawValue,
    #[serde(borrow, rename = "then-cancel", alias = "then_cancel")]
    then_cancel: &'a RawValue,
}

impl Requirement {
    /// Reads the paper's XML, or JSON with the same names.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let text = admitted(text, "requirement")?;
        match text.trim_start().chars().next() {
            Some('<') => Self::from_xml(text, &Lines::of(text)),
            Some('{') => Self::from_json(text, &Lines::of(text)),
            _ => Err(refusal("line 1: a requirement is XML that starts with <FRR>, or a JSON object")),
        }
    }

    /// Reads what a request carries: a requirement's text, its JSON, or nothing.
    pub fn from_value(value: Option<&Value>) -> Result<Self, Error> {
        match value {
            None | Some(Value::Null) => Ok(Self::default()),
            Some(Value::String(text)) => Self::parse(text),
            Some(json) => Self::parse(&json.to_string()),
        }
    }

    /// What its author calls it.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    fn from_json(text: &str, lines: &Lines) -> Result<Self, Error> {
        let json: Json<'_> = serde_json::from_str(text).map_err(|error| {
            let message = error.to_string();
            refusal(format!("line {}: {}", error.line(), message.rsplit_once(" at line ").map_or(&*message, |it| it.0)))
        })?;
        let mention = |raw: &RawValue| {
            // A raw value is a slice of the text, which is how its line is known.
            let offset = raw.get().as_ptr().addr() - text.as_ptr().addr();
            let wrong =
                |_| lines.refuse(offset, format!("{} must be an activity's name, in quotes", quoted(raw.get())));
            Ok::<_, Error>(Mention {
                activity: serde_json::from_str(raw.get()).map_err(wrong)?,
                line: lines.line(offset),
            })
        };
        // One name, or a list of them.
        let mentions = |raw: Option<&RawValue>| {
            let names = raw.map(|raw| serde_json::from_str::<Vec<&RawValue>>(raw.get()).unwrap_or_else(|_| vec![raw]));
            names.into_iter().flatten().map(mention).collect::<Result<Vec<_>, _>>()
        };
        let mut dependencies = Vec::new();
        for json in json.dependency.into_iter().flatten() {
            let (if_fail, cancelled) = (mention(json.if_fail)?, mentions(Some(json.then_cancel))?);
            if cancelled.is_empty() {
                return Err(refusal(format!("line {}: a dependency needs at least one then-cancel", if_fail.line)));
            }
            dependencies
                .extend(cancelled.into_iter().map(|then_cancel| Dependency { if_fail: if_fail.clone(), then_cancel }));
        }
        let (best_try, ignore_failure) = (mentions(json.best_try)?, mentions(json.ignore_failure)?);
        Ok(Self { name: json.name, best_try, ignore_failure, dependencies })
    }

    fn from_xml(text: &str, lines: &Lines) -> Result<Self, Error> {
        let root = Element::parse(text).map_err(refusal)?;
        kind(&root, &["FRR"], lines)?;
        let mut requirement = Self { name: only_attribute(&root, "name", lines)?, ..Self::default() };
        for item in &root.children {
            match kind(item, &["bestTry", "ignoreFailure", "dependency"], lines)? {
                "bestTry" => requirement.best_try.push(activity(item, lines)?),
                "ignoreFailure" => requirement.ignore_failure.push(activity(item, lines)?),
                _ => requirement.dependencies.extend(dependencies(item, lines)?),
            }
        }
        Ok(requirement)
    }
}

/// Which of the `allowed` elements this is. Skipping an unknown one would silently drop what its author wanted.
fn kind(element: &Element, allowed: &[&'static str], lines: &Lines) -> Result<&'static str, Error> {
    allowed.iter().copied().find(|name| name.eq_ignore_ascii_case(&element.name)).ok_or_else(|| {
        let hint = nearest(&element.name, allowed.iter().copied());
        lines.refuse(element.offset, format!("the element {} does not belong here{hint}", quoted(&element.name)))
    })
}

/// The one attribute that an element may have. It may have no text.
fn only_attribute(element: &Element, wanted: &str, lines: &Lines) -> Result<Option<String>, Error> {
    let other = element.attributes.iter().map(|(name, _)| &**name).find(|name| !name.eq_ignore_ascii_case(wanted));
    if let Some(stray) = other.or(Some(element.text.trim()).filter(|text| !text.is_empty())) {
        let message = format!("<{}> takes {wanted}=\"...\", not {}", element.name, quoted(stray));
        return Err(lines.refuse(element.offset, message));
    }
    Ok(element.attributes.first().map(|(_, value)| value.trim().to_owned()))
}

fn activity(element: &Element, lines: &Lines) -> Result<Mention, Error> {
    let name = only_attribute(element, "activity", lines)?.filter(|_| element.children.is_empty());
    let wrong = || lines.refuse(element.offset, format!("write it as <{} activity=\"NAME\"/>", element.name));
    Ok(Mention { activity: name.ok_or_else(wrong)?, line: lines.line(element.offset) })
}

fn dependencies(element: &Element, lines: &Lines) -> Result<Vec<Dependency>, Error> {
    only_attribute(element, "name", lines)?;
    let (mut failing, mut cancelled) = (Vec::new(), Vec::new());
    for part in &element.children {
        let is_cause = kind(part, &["if-fail", "then-cancel"], lines)? == "if-fail";
        if !part.children.is_empty() || !part.attributes.is_empty() {
            return Err(lines.refuse(part.offset, format!("write it as <{0}>NAME</{0}>", part.name)));
        }
        let mention = Mention { activity: part.text.trim().to_owned(), line: lines.line(part.offset) };
        if is_cause { &mut failing } else { &mut cancelled }.push(mention);
    }
    // Two causes could mean "either" or "both".
    let ([if_fail], false) = (&failing[..], cancelled.is_empty()) else {
        return Err(lines.refuse(element.offset, "a <dependency> needs one <if-fail>, and at least one <then-cancel>"));
    };
    Ok(cancelled.into_iter().map(|then_cancel| Dependency { if_fail: if_fail.clone(), then_cancel }).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn xml_and_json_say_the_same() {
        let xml = "\u{feff}<r:frr xmlns:r='urn:r' name='mine'>\r\n<r:BestTry activity=' a '/>\r\n\
                   <ignoreFailure activity='b'/>\r\n<dependency><if-fail> a </if-fail>\r\n\
                   <then-cancel>b</then-cancel></dependency></r:frr>";
        let json = "{\"name\": \"mine\",\n\"bestTry\": [\"a\"],\n\"ignore_failure\": [\"b\"],\n\
                    \"dependency\": [{\"if-fail\": \"a\",\n\"then-cancel\": \"b\"}]}";
        let [xml, json] = [xml, json].map(|text| Requirement::parse(text).unwrap());
        assert_eq!(format!("{xml:?}"), format!("{json:?}"));
        assert_eq!((xml.name(), xml.dependencies[0].then_cancel.line), (Some("mine"), 5));
    }

    #[test]
    fn in_json_one_name_is_a_list_of_one_and_null_is_none() {
        let [short, long] = [
            r#"{"bestTry": "a", "ignoreFailure": null, "dependency": [{"if-fail": "a", "then-cancel": ["b", "c"]}]}"#,
            r#"{"bestTry": ["a"], "dependency": [{"if-fail": "a", "then-cancel": "b"}, {"if-fail": "a", "then-cancel": "c"}]}"#,
        ]
        .map(|text| Requirement::parse(text).unwrap());
        assert_eq!((format!("{short:?}"), short.dependencies.len()), (format!("{long:?}"), 2));
    }

    #[test]
    fn nothing_that_was_written_is_passed_over() {
        let cases = [
            (
                "<FRR>\n<bestTyr activity='a'/></FRR>",
                "line 2: the element \"bestTyr\" does not belong here; the nearest is \"bestTry\"",
            ),
            ("<FRR>\n<bestTry activty='a'/></FRR>", "line 2: <bestTry> takes activity=\"...\", not \"activty\""),
            ("<FRR>\n<bestTry>a</bestTry></FRR>", "line 2: <bestTry> takes activity="),
            ("<FRR>\n<bestTry/></FRR>", "line 2: write it as <bestTry activity="),
            ("<FRR>\n<dependency><if-fail>a</if-fail></dependency></FRR>", "line 2: a <dependency> needs"),
            ("<FRR>\n<bestTry activity='a'></FRR>", "line 2:"),
            ("<!DOCTYPE FRR><FRR/>", "DOCTYPE"),
            ("<process/>", "the nearest is \"FRR\""),
            ("{\n\"besttyr\": []}", "line 2: unknown field `besttyr`"),
            ("{\n\"bestTry\": [7]}", "line 2: \"7\" must be an activity's name"),
            ("", "a requirement is XML"),
        ];
        for (text, expected) in cases {
            let message = Requirement::parse(text).unwrap_err().message;
            assert!(message.contains(expected), "{text}: {message}");
        }
        assert!(Requirement::parse(&"<FRR>".repeat(50_000)).is_err());
        assert!(Requirement::parse(&format!("{{\"bestTry\": {}", "[".repeat(100_000))).is_err());
    }
}
