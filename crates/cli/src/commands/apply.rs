mod file;

use crate::failure::Outcome;
use crate::{connection::Connection, output::Output, settings_file::SettingsFile};
use file::Wanted;
use serde::Serialize;
use soapbox_protocol::broker::{
    AddPublisher, ListPublishers, ListSubscribers, ListTopics, RemovePublisher, RemoveSubscriber, RemoveTopic, Topic,
};
use soapbox_protocol::{Client, Name, Operation};
use std::{collections::BTreeSet, path::PathBuf};

/// Bring topics, publishers and subscribers in line with a TOML file
///
/// The file has [topics.NAME] and [topics.NAME.subscribers.USER], whose keys are the flags of `topic create` and
/// `subscriber add`. ${NAME} in a value is taken from the environment.
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The file. Paths in it are relative to its folder
    file: PathBuf,
    /// Say what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Remove the topics, publishers and subscribers that the file does not have, with their messages
    #[arg(long)]
    prune: bool,
    /// Go ahead even if a new contract breaks publishers or subscribers
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Debug, Serialize)]
struct Change {
    /// `add`, `change` or `remove`; or `keep`, for what only --prune would remove.
    action: &'static str,
    kind: &'static str,
    topic: Name,
    name: Name,
    settings: Vec<String>,
}

/// One pass over the file.
struct Pass<'a> {
    args: &'a Args,
    client: &'a Client,
    file: &'a SettingsFile,
    dry_run: bool,
    changes: Vec<Change>,
    warnings: Vec<String>,
}

impl Args {
    pub(crate) async fn run(self, out: Output) -> Outcome {
        let (file, table) = SettingsFile::read(&self.file)?;
        // A failed export leaves an empty file, which is not a wish to lose every message.
        if self.prune && table.is_empty() {
            return Err(file.error("line 1", "it is empty, so --prune would remove all. To mean that, write [topics]"));
        }
        let (wanted, client) = (file::read(&file, table)?, self.connection.client().await?);
        let begin = |dry_run| Pass {
            args: &self,
            client: &client,
            file: &file,
            dry_run,
            changes: Vec::new(),
            warnings: Vec::new(),
        };
        // All is tried before anything is changed.
        let mut pass = begin(true);
        let mut outcome = Ok(());
        pass.all(&wanted).await?;
        if !self.dry_run {
            pass = begin(false);
            outcome = pass.make_topics(&wanted).await;
            if outcome.is_ok() {
                outcome = pass.all(&wanted).await;
            }
        }
        pass.warnings.iter().for_each(|warning| out.warn(warning));
        for Change { action, kind, topic, name, settings } in &pass.changes {
            let of = if *kind == "topic" { String::new() } else { format!(" of {topic}") };
            let detail = if *action == "keep" {
                "not in the file; --prune would remove it".to_owned()
            } else {
                settings.join(", ")
            };
            out.line(format!("{action} {kind} {name}{of}: {detail}").trim_end_matches(": "))?;
        }
        outcome?;
        let count = pass.changes.iter().filter(|change| change.action != "keep").count();
        out.result(&serde_json::json!({"dry_run": self.dry_run, "changes": pass.changes}), |_| match count {
            0 => out.line("nothing to change"),
            _ if self.dry_run => out.line(format!("changes that would be made: {count}")),
            _ => out.line(format!("changes made: {count}")),
        })
    }
}

impl Pass<'_> {
    async fn all(&mut self, wanted: &[Wanted]) -> Outcome {
        let topics = self.client.list(ListTopics::new()).await?;
        for topic in wanted {
            self.topic(topic, topics.iter().find(|it| it.name == topic.update.name)).await?;
        }
        for Topic { name, .. } in topics.iter().filter(|topic| !wanted.iter().any(|it| it.update.name == topic.name)) {
            self.remove("topic", name, name, RemoveTopic::new(name.clone())).await?;
        }
        Ok(())
    }

    /// Makes the new topics. Only now can the node try their subscribers, and if it refuses one they are removed again.
    async fn make_topics(&mut self, wanted: &[Wanted]) -> Outcome {
        let topics = self.client.list(ListTopics::new()).await?;
        let is_new = |it: &&Wanted| it.create.is_some() && !topics.iter().any(|topic| topic.name == it.update.name);
        let tried = async {
            for new in wanted.iter().filter(is_new) {
                self.create(new).await?;
                Pass { dry_run: true, changes: Vec::new(), warnings: Vec::new(), ..*self }.subscribers(new).await?;
            }
            Ok(())
        };
        let tried = tried.await;
        if tried.is_err() {
            for made in std::mem::take(&mut self.changes) {
                self.client.call(&RemoveTopic::new(made.topic)).await?;
            }
        }
        tried
    }

    async fn create(&mut self, wanted: &Wanted) -> Outcome {
        let Some(mut create) = wanted.create.clone() else { return Ok(()) };
        create.dry_run = self.dry_run;
        let made = self.client.call(&create).await.map_err(|cause| self.file.locate(&wanted.place, cause))?;
        self.note("topic", &made.name, &made.name, made.changed, made.warnings);
        Ok(())
    }

    async fn topic(&mut self, wanted: &Wanted, existing: Option<&Topic>) -> Outcome {
        let (name, place) = (&wanted.update.name, &wanted.place);
        match (&wanted.create, existing) {
            (Some(create), Some(topic)) if create.mode != topic.mode => {
                let why = format!("{name} is in {} mode, which only a new topic can change", topic.mode);
                return Err(self.file.error(place, why));
            }
            (Some(_), None) if self.dry_run => {
                self.create(wanted).await?;
                let publishers = wanted.publishers.iter().filter(|user| *user != self.client.user());
                let subscribers = wanted.subscribers.iter().map(|it| ("subscriber", &it.name));
                for (kind, user) in publishers.map(|user| ("publisher", user)).chain(subscribers) {
                    self.note(kind, name, user, vec![kind.to_owned()], Vec::new());
                }
                if self.args.dry_run && !wanted.subscribers.is_empty() {
                    self.warnings.push(format!("{name} is new, so the node has not checked its subscribers' settings"));
                }
                return Ok(());
            }
            _ => {}
        }
        let mut update = wanted.update.clone();
        (update.dry_run, update.force) = (self.dry_run, self.args.force);
        let updated = self.client.call(&update).await.map_err(|cause| self.file.locate(place, cause))?;
        self.note("topic", name, name, updated.changed, updated.warnings);
        self.publishers(wanted).await?;
        self.subscribers(wanted).await
    }

    async fn publishers(&mut self, wanted: &Wanted) -> Outcome {
        let topic = &wanted.update.name;
        let there: BTreeSet<_> =
            self.client.list(ListPublishers::new(topic.clone())).await?.into_iter().map(|it| it.name).collect();
        for user in wanted.publishers.difference(&there) {
            if !self.dry_run {
                let added = self.client.call(&AddPublisher::new(topic.clone(), user.clone())).await;
                added.map_err(|cause| self.file.locate(&wanted.place, cause))?;
            }
            self.note("publisher", topic, user, vec!["publisher".to_owned()], Vec::new());
        }
        // Whoever makes a topic is its publisher, whatever the file says.
        for user in there.difference(&wanted.publishers).filter(|user| *user != self.client.user()) {
            self.remove("publisher", topic, user, RemovePublisher::new(topic.clone(), user.clone())).await?;
        }
        Ok(())
    }

    async fn subscribers(&mut self, wanted: &Wanted) -> Outcome {
        let topic = &wanted.update.name;
        for mut request in wanted.subscribers.iter().cloned() {
            request.dry_run = self.dry_run;
            let place = format!("{}.subscribers.{}", wanted.place, request.name);
            let subscriber = self.client.call(&request).await.map_err(|cause| self.file.locate(&place, cause))?;
            self.note("subscriber", topic, &request.name, subscriber.changed, subscriber.warnings);
        }
        let named: BTreeSet<_> = wanted.subscribers.iter().map(|it| &it.name).collect();
        for other in
            self.client.list(ListSubscribers::new(topic.clone())).await?.iter().filter(|it| !named.contains(&it.name))
        {
            self.remove("subscriber", topic, &other.name, RemoveSubscriber::new(topic.clone(), other.name.clone()))
                .await?;
        }
        Ok(())
    }

    async fn remove(&mut self, kind: &'static str, topic: &Name, name: &Name, request: impl Operation) -> Outcome {
        if self.args.prune && !self.dry_run {
            self.client.call(&request).await?;
        }
        let action = if self.args.prune { "remove" } else { "keep" };
        self.changes.push(Change { action, kind, topic: topic.clone(), name: name.clone(), settings: Vec::new() });
        Ok(())
    }

    /// `changed` is the settings that differ, or the kind itself for something new.
    fn note(&mut self, kind: &'static str, topic: &Name, name: &Name, changed: Vec<String>, warnings: Vec<String>) {
        if changed.is_empty() {
            return;
        }
        let settings =
            Vec::from_iter(changed.iter().filter(|setting| *setting != kind).map(|setting| setting.replace('_', "-")));
        let action = if settings.is_empty() { "add" } else { "change" };
        self.warnings.extend(warnings.iter().map(|warning| format!("{kind} {name}: {warning}")));
        self.changes.push(Change { action, kind, topic: topic.clone(), name: name.clone(), settings });
    }
}
