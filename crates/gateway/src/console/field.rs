//! A form's fields. Each shows what was typed in it, and the error that is about it.

use super::{form::Form, widgets::alert, wording::prose, wording::sentence};
use maud::{Markup, html};
use std::sync::atomic::Ordering;

#[must_use]
pub(super) struct Field<'a> {
    form: &'a Form,
    name: &'a str,
    label: &'a str,
    hint: Option<&'a str>,
    initial: String,
    is_required: bool,
    autocomplete: &'a str,
}

impl Form {
    pub(super) fn field<'a>(&'a self, name: &'a str, label: &'a str) -> Field<'a> {
        Field { form: self, name, label, hint: None, initial: String::new(), is_required: false, autocomplete: "off" }
    }

    /// The whole form, with its button.
    pub(super) fn around(&self, fields: Markup, verb: &str) -> Markup {
        html! {
            form.card.fields method="post" action=(self.target) enctype="multipart/form-data" {
                (self.other_error()) (fields) div.actions { button.primary { (verb) } }
            }
        }
    }

    /// The error that no field has shown. The fields must have been rendered already.
    pub(super) fn other_error(&self) -> Markup {
        html! { @if let Some(error) = self.error().filter(|_| !self.is_flaw_shown.load(Ordering::Relaxed)) {
            (alert(&error.message))
        } }
    }

    /// Fields that few need. They are folded away until the form comes back, as the error may be among them.
    pub(super) fn more(&self, title: &str, fields: Markup) -> Markup {
        html! { details.more open[self.error().is_some()] { summary { (title) } div.fields { (fields) } } }
    }
}

impl<'a> Field<'a> {
    pub(super) fn hint(self, hint: &'a str) -> Self {
        Self { hint: Some(hint).filter(|hint| !hint.is_empty()), ..self }
    }

    /// What it holds until something is typed.
    pub(super) fn initial(self, initial: Option<impl ToString>) -> Self {
        Self { initial: initial.map(|it| it.to_string()).unwrap_or_default(), ..self }
    }

    pub(super) fn required(self) -> Self {
        Self { is_required: true, ..self }
    }

    pub(super) fn autocomplete(self, autocomplete: &'a str) -> Self {
        Self { autocomplete, ..self }
    }

    /// It has one line, unless it holds several, which a browser would join.
    pub(super) fn text(self) -> Markup {
        if self.value().contains('\n') {
            return self.lines(3);
        }
        self.input("text", Some(self.value()), false)
    }

    /// It is never sent back.
    pub(super) fn secret(self) -> Markup {
        self.input("password", None, false)
    }

    pub(super) fn file(self) -> Markup {
        self.input("file", None, false)
    }

    pub(super) fn files(self) -> Markup {
        self.input("file", None, true)
    }

    pub(super) fn lines(self, rows: u8) -> Markup {
        self.labelled(html! {
            // A browser drops the first line end, which must not be the user's: errors count lines.
            textarea id=(self.id()) name=(self.name) rows=(rows) required[self.is_required] spellcheck="false"
                autofocus[self.is_wrong()] aria-invalid=(self.is_wrong()) aria-describedby=(self.notes_id()) {
                "\n" (self.value())
            }
        })
    }

    /// One of `options`, each a value and its words.
    pub(super) fn choice<V: AsRef<str>, W: AsRef<str>>(self, options: impl IntoIterator<Item = (V, W)>) -> Markup {
        self.labelled(html! {
            select id=(self.id()) name=(self.name) required[self.is_required] autofocus[self.is_wrong()]
                aria-invalid=(self.is_wrong()) aria-describedby=(self.notes_id()) {
                @for (value, words) in options {
                    option value=(value.as_ref()) selected[value.as_ref() == self.value()] { (words.as_ref()) }
                }
            }
        })
    }

    pub(super) fn tick(self, is_ticked_at_first: bool) -> Markup {
        let is_ticked = if self.form.is_sent { self.form.has(self.name) } else { is_ticked_at_first };
        html! {
            div.field {
                label.tick {
                    input type="checkbox" name=(self.name) checked[is_ticked] aria-describedby=(self.notes_id());
                    (self.label)
                }
                (self.notes())
            }
        }
    }

    fn input(&self, kind: &str, value: Option<&str>, is_multiple: bool) -> Markup {
        self.labelled(html! {
            input type=(kind) id=(self.id()) name=(self.name) value=[value] multiple[is_multiple]
                required[self.is_required] autocomplete=(self.autocomplete) autocapitalize="off" spellcheck="false"
                autofocus[self.is_wrong()] aria-invalid=(self.is_wrong()) aria-describedby=(self.notes_id());
        })
    }

    fn labelled(&self, control: Markup) -> Markup {
        html! { div.field { label for=(self.id()) { (self.label) } (control) (self.notes()) } }
    }

    fn notes(&self) -> Markup {
        let error = self.form.error().filter(|_| self.is_wrong());
        self.form.is_flaw_shown.fetch_or(error.is_some(), Ordering::Relaxed);
        html! {
            div id=(self.notes_id()) {
                @if let Some(error) = error { p.error role="alert" { (prose(&self.reworded(&error.message))) } }
                @if let Some(hint) = self.hint { p.hint { (prose(hint)) } }
            }
        }
    }

    /// The services call a setting by its flag, and a field is named after that.
    fn reworded(&self, message: &str) -> String {
        // What is missing from a contract is chosen here, and not named by a flag.
        if let Some((cause, _)) = message.split_once("supply it with --location") {
            return sentence(&format!("{cause}choose it together with the WSDL"));
        }
        sentence(&message.replace(&format!("--{}", self.name), &format!("“{}”", self.label)))
    }

    fn value(&self) -> &str {
        self.form.typed(self.name).unwrap_or(&self.initial)
    }

    fn is_wrong(&self) -> bool {
        self.form.flaw.get().is_some_and(|flaw| flaw.field.as_deref() == Some(self.name))
    }

    fn id(&self) -> String {
        format!("field-{}", self.name)
    }

    fn notes_id(&self) -> String {
        format!("notes-{}", self.name)
    }
}
