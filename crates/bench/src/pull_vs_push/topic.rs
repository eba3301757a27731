//! An arm's topic on the real broker, which is also the arm's clock.

use super::ledger::Ledger;
use super::limits;
use anyhow::{Context, Result, ensure};
use soapbox_contract::Bundle;
use soapbox_protocol::broker::{CreateTopic, ListMessages, ListSubscribers, Mode, RemoveTopic};
use soapbox_protocol::{Client, Name, wire};
use std::time::{Duration, Instant, SystemTime};
use tokio::time::{sleep, timeout};

/// What the names of the benchmark's topics begin with.
pub(super) const PREFIX: &str = "bench-pull-vs-push-";

pub(super) struct Topic {
    admin: Client,
    pub(super) name: Name,
    /// The last sequence of the last round.
    sequence: u64,
}

impl Topic {
    pub(super) async fn create(admin: &Client, contract: &Bundle, operation: Option<&str>, mode: Mode) -> Result<Self> {
        let name: Name = format!("{PREFIX}{}", wire::unique_number()).parse()?;
        let mut request = CreateTopic::new(name.clone(), serde_json::to_value(contract)?);
        (request.operation, request.mode) = (operation.map(str::to_owned), mode);
        admin.call(&request).await?;
        Ok(Self { admin: admin.clone(), name, sequence: 0 })
    }

    /// Waits until all have acknowledged the `count` messages just published, and gives back how long that took.
    pub(super) async fn time_round(&mut self, count: usize, ledger: &Ledger, link_delay: Duration) -> Result<Duration> {
        let (after, began) = (self.sequence, Instant::now());
        self.sequence += count as u64;
        let last_acknowledgement = loop {
            // The broker is left alone while it is being timed.
            let _ = timeout(limits::INQUIRY_INTERVAL, ledger.complete()).await;
            sleep(limits::SETTLING + link_delay).await;
            let subscribers = self.admin.list(ListSubscribers::new(self.name.clone())).await?;
            let Some(behind) = subscribers.iter().find(|subscriber| subscriber.cursor < self.sequence) else {
                break subscribers.iter().filter_map(|subscriber| subscriber.last_acknowledged_at).max();
            };
            let why = behind.last_error.as_deref().unwrap_or("it reports no error");
            ensure!(began.elapsed() < limits::PATIENCE, "a subscriber does not acknowledge: {why}");
        };
        let first_receipt = self.first_receipt(after).await?;
        let taken = last_acknowledgement.context("nobody has acknowledged")?.duration_since(first_receipt);
        taken.context("the clock was set back during the run")
    }

    async fn first_receipt(&self, mut after: u64) -> Result<SystemTime> {
        let mut receipts = Vec::new();
        while after < self.sequence {
            let page = self.admin.call(&ListMessages::new(self.name.clone(), after)).await?;
            ensure!(page.next > after, "message {} is not in the topic's log", after + 1);
            receipts.extend(page.items.iter().map(|message| message.received));
            after = page.next;
        }
        receipts.into_iter().min().context("the topic's log has lost its messages")
    }

    pub(super) async fn remove(self) -> Result<()> {
        self.admin.call(&RemoveTopic::new(self.name)).await?;
        Ok(())
    }
}
