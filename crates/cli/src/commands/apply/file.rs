//! What a file says that there should be.

use crate::commands::{subscriber, topic};
use crate::failure::Outcome;
use crate::settings_file::SettingsFile;
use soapbox_contract::XPath;
use soapbox_protocol::Name;
use soapbox_protocol::broker::{AddSubscriber, CreateTopic, EVENTS_TOPIC, Mode, Start, UpdateTopic};
use std::collections::BTreeSet;
use toml::{Table, Value};

pub(super) struct Wanted {
    /// Where it stands in the file.
    pub(super) place: String,
    /// The topic of events is never made.
    pub(super) create: Option<CreateTopic>,
    pub(super) update: UpdateTopic,
    pub(super) publishers: BTreeSet<Name>,
    pub(super) subscribers: Vec<AddSubscriber>,
}

#[derive(clap::Args)]
struct TopicKeys {
    #[command(flatten)]
    definition: topic::Definition,
    #[arg(long, default_value_t)]
    mode: Mode,
}

#[derive(clap::Args)]
struct SubscriberKeys {
    #[command(flatten)]
    flags: subscriber::Flags,
    #[arg(long)]
    from: Option<Start>,
}

pub(super) fn read(file: &SettingsFile, mut top: Table) -> Outcome<Vec<Wanted>> {
    let topics = sections(file, "topics", top.remove("topics"))?;
    if let Some(key) = top.keys().next() {
        return Err(file.error(key, "there is no such key. All goes under [topics.NAME]"));
    }
    topics.into_iter().map(|(name, table)| topic(file, name, table)).collect()
}

fn topic(file: &SettingsFile, name: Name, mut table: Table) -> Outcome<Wanted> {
    let place = format!("topics.{name}");
    let within = |key: &str| format!("{place}.{key}");
    let subscribers = sections(file, &within("subscribers"), table.remove("subscribers"))?;
    let publishers = match table.remove("publishers") {
        None => Vec::new(),
        Some(Value::Array(names)) => names,
        Some(_) => return Err(file.error(&within("publishers"), "write a list, such as [\"buoy\"]")),
    };
    let publisher = |value| {
        file.text(&within("publishers"), value)?.parse().map_err(|cause| file.error(&within("publishers"), cause))
    };
    let wsdl = table.remove("wsdl").map(|value| file.text(&within("wsdl"), &value)).transpose()?;
    let positional = [name.to_string()].into_iter().chain(wsdl.map(|wsdl| file.path(&wsdl))).collect();
    let TopicKeys { definition, mode } = file.parse(&place, &table, positional, topic::contract_is_optional)?;
    let mut update = definition.update(false).map_err(|cause| file.locate(&place, cause))?;
    update.reset = *name != *EVENTS_TOPIC;
    let create = match &update.contract {
        _ if !update.reset => None,
        Some(_) => Some(topic::creation(update.clone(), mode)),
        None => return Err(file.error(&place, "name its contract, with wsdl, or with xsd and element")),
    };
    let subscriber = |(user, table): (Name, Table)| {
        let place = within(&format!("subscribers.{user}"));
        let SubscriberKeys { flags, from } = file.parse(&place, &table, Vec::new(), |command| command)?;
        let mut request = AddSubscriber::new(name.clone(), user);
        (request.from, request.keep_old_secret) = (from, flags.keep_old_secret);
        request.settings = flags.settings().map_err(|cause| file.locate(&place, cause))?;
        // The node checks these too, but can do so only once the topic is there.
        let settings = &request.settings;
        for path in settings.filter.iter().chain(&settings.ack_when).chain(settings.set.iter().map(|it| &it.path)) {
            XPath::new(path, settings.namespaces.clone())
                .check()
                .map_err(|cause| file.error(&place, format!("{path:?}: {cause}")))?;
        }
        Ok(request)
    };
    let publishers = publishers.iter().map(publisher).collect::<Outcome<_>>()?;
    let subscribers = subscribers.into_iter().map(subscriber).collect::<Outcome<_>>()?;
    Ok(Wanted { place, create, update, publishers, subscribers })
}

/// The tables within the one at `place`, each with its name.
fn sections(file: &SettingsFile, place: &str, value: Option<Value>) -> Outcome<Vec<(Name, Table)>> {
    let misshapen = || file.error(place, format!("write each as [{place}.NAME], with its keys below"));
    let Value::Table(all) = value.unwrap_or(Table::new().into()) else { return Err(misshapen()) };
    let section = |(name, value): (String, Value)| match value {
        Value::Table(table) => Ok((name.parse().map_err(|cause| file.error(place, cause))?, table)),
        _ => Err(misshapen()),
    };
    all.into_iter().map(section).collect()
}
