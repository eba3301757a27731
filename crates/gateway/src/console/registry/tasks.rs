//! A task: its scales, and its services found by their scores.

use super::{below, catalog_link, services};
use crate::console::Visit;
use crate::console::answer::{Answer, Outcome};
use crate::console::form::{Beside, Flaw, Form, finite};
use crate::console::widgets::{cell, empty, guarded_button, main_offer, section, table};
use crate::console::wording::sentence;
use crate::limits;
use maud::{Markup, html};
use soapbox_protocol::Name;
use soapbox_protocol::access::GroupRight;
use soapbox_protocol::registry::{Better, CreateTask, Feature, Find, RemoveTask, ShowTask};
use std::sync::Arc;

pub(super) fn link(group: &Name, task: &Name) -> String {
    format!("groups/{group}/tasks/{task}")
}

pub(super) async fn show(visit: Arc<Visit>) -> Outcome {
    let (form, group) = (&visit.form, visit.segment::<Name>("group")?);
    let mut show = ShowTask::new(visit.segment("task")?);
    show.group = Some(group.clone());
    let task = visit.client.call(&show).await?;
    let field_of = |feature: &Feature| format!("least-{}", feature.name);
    let mut wanted = Find::new(task.name.clone());
    (wanted.groups, wanted.limit) = (vec![group.clone()], Some(limits::ROWS));
    for feature in &task.features {
        wanted.at_least.extend(form.whole(&field_of(feature))?.map(|score| (feature.name.clone(), score)));
    }
    let found = visit.client.call(&wanted).await?;

    let scores = [("", "Any"), ("2", "2 or better"), ("3", "3 or better"), ("4", "4 or better"), ("5", "5")];
    let register = html! { @if visit.may(GroupRight::Write, &group) {
        (main_offer(format!("groups/{group}/new-service?task={}", task.name), "Register a service"))
    } };
    let none = match &found.nearest {
        Some(nearest) => format!("No service fits. {}.", sentence(&nearest.to_string())),
        None => "No service performs this task yet. Register one, with a value for each feature.".to_owned(),
    };
    let body = html! {
        @if !task.features.is_empty() {
            form.card.inline.narrow action=(form.target) {
                @for feature in &task.features { (form.field(&field_of(feature), &feature.name).choice(scores)) }
                button.primary { "Find" }
            }
        }
        (section("Services, best first", html! {}, match found.services.is_empty() {
            true => empty(&none, html! {}),
            false => services::list(&found.services),
        }))
        @if !task.features.is_empty() { (section("Scales", html! {}, scales(&task.features))) }
        @if task.services == 0 && visit.may(GroupRight::Admin, &group) {
            div.actions { (guarded_button(format!("{}/remove", form.target), "Remove the task", "Its scales are forgotten.", &[])) }
        }
    };
    below(&group, &task.name, body).actions(register).answer()
}

fn scales(features: &[Feature]) -> Markup {
    let rows = features.iter().map(|feature| {
        let [a, b, c, d] = feature.thresholds;
        let scores = match feature.better {
            Better::Lower => [("≤", a), ("≤", b), ("≤", c), ("≤", d), (">", d)],
            _ => [("≥", d), ("≥", c), ("≥", b), ("≥", a), ("<", a)],
        };
        let [five, four, three, two, one] = scores.map(|(sign, bound)| cell(format!("{sign} {bound}")));
        [cell(feature.name.as_str()), five, four, three, two, one]
    });
    table(["Feature", "#Scores 5", "#Scores 4", "#Scores 3", "#Scores 2", "#Scores 1"], rows)
}

fn feature_fields(row: usize) -> [String; 3] {
    ["feature", "thresholds", "better"].map(|part| format!("{part}-{row}"))
}

fn read_feature(form: &Form, row: usize) -> Result<Option<Feature>, Flaw> {
    let [name, thresholds, better] = &feature_fields(row);
    if !form.has(name) && !form.has(thresholds) {
        return Ok(None);
    }
    let name = form.required(name)?;
    let numbers: Option<Vec<_>> =
        form.text(thresholds).split([',', ' ']).filter(|it| !it.is_empty()).map(finite).collect();
    let four = numbers.and_then(|numbers| <[f64; 4]>::try_from(numbers).ok()).filter(|it| it.is_sorted());
    let four = four.ok_or_else(|| Flaw::new(thresholds, "write four numbers, from the lowest up"))?;
    Ok(Some(Feature::new(name, four, form.required(better)?)))
}

pub(super) async fn create(visit: Arc<Visit>) -> Outcome {
    let (form, group) = (&visit.form, visit.segment::<Name>("group")?);
    let create = async {
        let mut request = CreateTask::new(form.required("name")?);
        request.group = Some(group.clone());
        request.features = (0..limits::FEATURE_ROWS)
            .filter_map(|row| read_feature(form, row).transpose())
            .collect::<Result<_, _>>()?;
        visit.client.call(&request).await.beside("name")
    };
    if let Some(task) = form.attempt(create, &[]).await {
        return Ok(Answer::done(link(&group, &task.name), format!("Created {}.", task.name)));
    }
    let row = |row| {
        let [name, thresholds, better] = &feature_fields(row);
        let hint = |hint| if row == 0 { hint } else { "" };
        html! { div.row {
            (form.field(name, &format!("Feature {}", row + 1)).hint(hint("Such as `response_time`.")).text())
            (form.field(thresholds, "Thresholds").hint(hint("Such as `10, 20, 40, 80`.")).text())
            (form.field(better, "Better is").choice([("lower", "Lower"), ("higher", "Higher")]))
        } }
    };
    let fields = html! {
        (form.field("name", "Name").hint("What its services do. Each feature scores them from 1 to 5.").required().text())
        @for number in 0..2 { (row(number)) }
        (form.more("More features", html! { @for number in 2..limits::FEATURE_ROWS { (row(number)) } }))
    };
    below(&group, "Create a task", form.around(fields, "Create the task")).answer()
}

pub(super) async fn remove(visit: Arc<Visit>) -> Outcome {
    let group = visit.segment::<Name>("group")?;
    let mut request = RemoveTask::new(visit.segment("task")?);
    request.group = Some(group.clone());
    Ok(Answer::done(catalog_link(&group), format!("Removed {}.", visit.client.call(&request).await?.name)))
}
