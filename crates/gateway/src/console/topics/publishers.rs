//! Who may publish to a topic.

use super::{find, tab};
use crate::console::Visit;
use crate::console::answer::{Answer, Outcome};
use crate::console::form::Beside;
use crate::console::widgets::{button, cell, empty, pager, table};
use crate::limits;
use maud::html;
use soapbox_protocol::Name;
use soapbox_protocol::broker::{AddPublisher, ListPublishers, RemovePublisher};
use std::sync::Arc;

pub(super) async fn list(visit: Arc<Visit>) -> Outcome {
    let (form, topic) = (&visit.form, find(&visit).await?);
    let add = async {
        visit.client.call(&AddPublisher::new(topic.name.clone(), form.required("name")?)).await.beside("name")
    };
    if let Some(added) = form.attempt(add, &[]).await {
        return Ok(Answer::done(&form.target, format!("{} may publish to {}.", added.name, added.topic)));
    }
    let mut wanted = ListPublishers::new(topic.name.clone());
    (wanted.after, wanted.limit) = (visit.after()?, Some(limits::ROWS));
    let found = visit.client.call(&wanted).await?;
    let rows = found.items.iter().map(|publisher| {
        let remove = button(format!("{}/remove", form.target), "Remove", &[("name", &publisher.name)]);
        [cell(publisher.name.as_str()), html! { div.actions { (remove) } }]
    });
    let field = form.field("name", "Add a publisher").hint("The user name that it signs in with.").required().text();
    let body = html! {
        div.halves {
            @if found.items.is_empty() { (empty("Nobody may publish to this topic. Add a publisher.", html! {})) }
            @else { div.stack { (table(["Publisher", ""], rows)) (pager(form, &[], found.next.as_ref())) } }
            (form.around(field, "Add"))
        }
    };
    tab(&visit, &topic, "/publishers", body).await?.answer()
}

pub(super) async fn remove(visit: Arc<Visit>) -> Outcome {
    let topic = visit.segment::<Name>("topic")?;
    let removed = visit.client.call(&RemovePublisher::new(topic.clone(), visit.form.required("name")?)).await?;
    Ok(Answer::done(format!("{}/publishers", super::link(&topic)), format!("{} may no longer publish.", removed.name)))
}
