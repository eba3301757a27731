//! The demo's story. Every line after a step's heading reports something that has just happened.

use super::Urls;
use super::agency::Agency;
use super::cast::{self, Arrival, Cast, Station, Warning};
use crate::failure::{Failure, Outcome};
use crate::{commands::subscriber, input, limits, output::Output};
use soapbox_contract::{Bundle, Contract, Interface, Limits, Source};
use soapbox_protocol::broker::{AddPublisher, AddSubscriber, CreateTopic, Format, ListSubscribers, Subscriber};
use soapbox_protocol::{Client, ErrorCode, Name};
use soapbox_provider_sdk::Provider;
use std::io::{self, IsTerminal};
use std::{path::Path, time::Duration};
use tokio::time::{sleep, timeout};

const TOPIC: &str = "tsunami";
/// Short, so that the subscriber that fails is soon called again.
const RETRY_DELAY: Duration = Duration::from_millis(100);

pub(super) struct Tour<'a> {
    pub(super) out: Output,
    urls: &'a Urls,
    folder: &'a Path,
    pub(super) admin: Client,
    topic: Name,
    contract: Contract,
    interface: Interface,
    cast: Cast,
    pub(super) agency: Agency,
    steps: u32,
}

/// How the tour ended, for `--json`.
#[derive(serde::Serialize)]
pub(super) struct Summary {
    http: String,
    nats_url: String,
    /// Why the invalid message was refused.
    refusal: String,
    subscribers: Vec<Subscriber>,
    /// What stands in the books of the travel providers.
    bookings: Vec<String>,
}

impl<'a> Tour<'a> {
    pub(super) async fn prepare(out: Output, urls: &'a Urls, folder: &'a Path) -> Outcome<Self> {
        let read = |source: Source<'_>| match source {
            Source::File(path) => std::fs::read(path),
            Source::Url(_) => Err(io::Error::other("the demo fetches nothing")),
        };
        let bundle = Bundle::gather(&folder.join("tsunami.wsdl").to_string_lossy(), &[], Limits::default(), read)?;
        let contract = Contract::read(bundle, Limits::default())?;
        let (admin, interface) = (Client::connect(&urls.nats, "admin".parse()?).await?, contract.interface(None)?);
        let (topic, agency) = (TOPIC.parse()?, Agency::open(&admin).await?);
        Ok(Self { out, urls, folder, admin, topic, contract, interface, cast: Cast::new(), agency, steps: 0 })
    }

    pub(super) async fn tell(&mut self) -> Outcome<Summary> {
        self.out.line(format!(
            "A Soapbox node is running, with HTTP at {} and NATS at {}.",
            self.urls.http, self.urls.nats
        ))?;

        self.step("A topic is one operation of a WSDL.").await?;
        let topic =
            self.admin.call(&CreateTopic::new(self.topic.clone(), serde_json::json!(self.contract.bundle()))).await?;
        self.say(format!("{TOPIC} takes {}, and serves {}/soap/{TOPIC}?wsdl", topic.operation, self.urls.http))?;

        self.step("Two providers and three subscribers join it. None of them knows of the others.").await?;
        let buoy = Provider::connect(&self.urls.nats, "buoy", TOPIC).await?;
        self.say("buoy         publishes with the provider SDK")?;
        self.admin.call(&AddPublisher::new(self.topic.clone(), "seismograph".parse()?)).await?;
        self.say("seismograph  publishes with SOAP")?;
        self.cast.add_sdk(&self.urls.nats, "harbour", TOPIC).await?;
        self.say("harbour      subscribes with the subscriber SDK, in JSON")?;
        self.add_station("coastguard", Format::Soap11, "SOAP 1.1").await?;
        let radio = self.add_station("radio", Format::Soap12, "SOAP 1.2").await?;

        self.step("The buoy publishes once, and every subscriber is called.").await?;
        self.stored("buoy", buoy.publish_json(&warning(1, "Andaman", 8.6)).await?.sequence)?;
        self.show_arrivals(3).await?;

        self.step("The radio station loses power. Two more warnings come, and the others get them at once.").await?;
        radio.set_power(false);
        let second = self.interface.to_xml(&serde_json::json!(warning(2, "Sanriku", 7.4)).to_string())?;
        self.stored("seismograph", self.post_soap(&second).await?.map_err(off_script)?)?;
        self.show_arrivals(2).await?;
        self.stored("buoy", buoy.publish_json(&warning(3, "Valparaíso", 8.1)).await?.sequence)?;
        self.show_arrivals(2).await?;
        let is_told = |one: &Subscriber| if &*one.name == "radio" { one.failures > 0 } else { one.pending == 0 };
        self.show_subscribers_once(is_told).await?;

        self.step("The power comes back, and the radio station catches up, in order.").await?;
        radio.set_power(true);
        self.show_arrivals(2).await?;

        self.step("The seismograph sends a warning that breaks the contract. It is refused, and nobody is called.")
            .await?;
        let invalid = self.read("invalid.xml")?;
        let refusal = self.post_soap(&invalid).await?.err().ok_or_else(|| off_script("it was accepted"))?;
        self.say(format!("SOAP Fault: {refusal}"))?;
        let subscribers = self.show_subscribers_once(|one| one.pending == 0).await?;
        self.discover().await?;
        self.search().await?;
        self.travel().await?;
        let bookings = self.agency.books.standing();
        Ok(Summary { http: self.urls.http.clone(), nats_url: self.urls.nats.clone(), refusal, subscribers, bookings })
    }

    /// Shows whatever the subscribers get and the providers do, for ever.
    pub(super) async fn keep_listening(&mut self) -> Outcome {
        loop {
            tokio::select! {
                arrival = self.cast.arrival() => self.show(&arrival?)?,
                Some(news) = self.agency.news.recv() => self.say(news)?,
            }
        }
    }

    /// One of the demo's files.
    pub(super) fn read(&self, file: &str) -> Outcome<String> {
        input::read_text(&self.folder.join(file), limits::MESSAGE_BYTES_MOST)
    }

    async fn add_station(&mut self, name: &'static str, format: Format, version: &str) -> Outcome<Station> {
        let station = self.cast.add_soap(name, self.interface.clone()).await?;
        let mut request = AddSubscriber::new(self.topic.clone(), name.parse()?);
        (request.settings.url, request.settings.format) = (Some(station.url.clone()), Some(format));
        request.settings.retry_delay = Some(RETRY_DELAY);
        self.admin.call(&request).await?;
        self.say(format!("{name:<12} is a {version} service at {}", station.url))?;
        Ok(station)
    }

    async fn post_soap(&self, body: &str) -> Outcome<Result<u64, String>> {
        let url = format!("{}/soap/{TOPIC}", self.urls.http.replacen("//", "//seismograph:any@", 1));
        cast::post_soap(url, &self.interface, body).await
    }

    pub(super) async fn step(&mut self, heading: &str) -> Outcome {
        if io::stdout().is_terminal() && !self.out.is_json() {
            sleep(limits::DEMO_PAUSE).await;
        }
        self.steps += 1;
        self.out.line("")?;
        self.out.line(format!("{}. {heading}", self.steps))
    }

    pub(super) fn say(&self, text: impl std::fmt::Display) -> Outcome {
        self.out.line(format!("   {text}"))
    }

    fn stored(&self, publisher: &str, sequence: u64) -> Outcome {
        self.say(format!("{publisher:<12} published: checked, and stored at sequence {sequence}"))
    }

    fn show(&self, Arrival { subscriber, publisher, warning }: &Arrival) -> Outcome {
        let Warning { bulletin, coast, magnitude } = warning;
        self.say(format!(
            "{subscriber:<12} got bulletin {bulletin} from {publisher}: magnitude {magnitude} off {coast}"
        ))
    }

    async fn show_arrivals(&mut self, count: usize) -> Outcome {
        for _ in 0..count {
            let arrival = timeout(limits::DEMO_STEP_TIMEOUT, self.cast.arrival()).await;
            self.show(&arrival.map_err(|_| off_script("a warning did not arrive"))??)?;
        }
        Ok(())
    }

    /// Acknowledgements reach the broker a moment after the arrivals are shown.
    async fn show_subscribers_once(&self, is_settled: impl Fn(&Subscriber) -> bool) -> Outcome<Vec<Subscriber>> {
        let settled = async {
            loop {
                let subscribers = self.admin.list(ListSubscribers::new(self.topic.clone())).await?;
                if subscribers.iter().all(&is_settled) {
                    return Outcome::Ok(subscribers);
                }
                sleep(RETRY_DELAY).await;
            }
        };
        let subscribers = timeout(limits::DEMO_STEP_TIMEOUT, settled).await;
        let subscribers = subscribers.map_err(|_| off_script("a subscriber did not acknowledge"))??;
        self.out.line("")?;
        subscriber::table(self.out, &subscribers)?;
        Ok(subscribers)
    }
}

fn warning(bulletin: i32, coast: &str, magnitude: f64) -> Warning {
    Warning { bulletin, coast: coast.to_owned(), magnitude: magnitude.into() }
}

pub(super) fn off_script(what: impl std::fmt::Display) -> Failure {
    Failure::new(ErrorCode::Internal, format!("the demo went wrong: {what}. Run it with SOAPBOX_LOG=debug to see why"))
}
