//! The part of the tour in which one process handles failure differently for two users.

use super::tour::{Tour, off_script};
use crate::{failure::Outcome, limits};
use serde_json::json;
use soapbox_protocol::adaff::{DeployProcess, RunStatus, StartRun};

/// A name, and the file of that traveller's requirement.
type Traveller = (&'static str, &'static str);

const ADA: Traveller = ("Ada", "must-fly.xml");
const BEN: Traveller = ("Ben", "has-a-tent.json");

impl Tour<'_> {
    pub(super) async fn travel(&mut self) -> Outcome {
        self.step("A process books a seat and a room side by side, then pays. It says nothing of failure.").await?;
        self.admin.call(&DeployProcess::new(self.read("travel.toml")?)).await?;
        self.trip(ADA, "Lisbon", RunStatus::Completed).await?;

        self.step("Each traveller does. Ada must fly: when one airline is down, the next best is called.").await?;
        self.trip(ADA, "Bergen", RunStatus::Completed).await?;

        self.step("With no seat anywhere she has no use for her room, so it is given up.").await?;
        self.trip(ADA, "Svalbard", RunStatus::Failed).await?;

        self.step("Ben has a tent: with no room he flies all the same, and pays only for that.").await?;
        self.trip(BEN, "Glastonbury", RunStatus::Partial).await
    }

    async fn trip(&mut self, (traveller, requirement): Traveller, destination: &str, ending: RunStatus) -> Outcome {
        let input = json!({"traveller": traveller, "destination": destination, "nights": 3});
        let mut request = StartRun::new("travel".parse()?, input);
        (request.requirement, request.max_retry) = (Some(self.read(requirement)?.into()), Some(1));
        request.wait = Some(limits::DEMO_STEP_TIMEOUT);
        let run = self.admin.call(&request).await?;
        while let Ok(news) = self.agency.news.try_recv() {
            self.say(news)?;
        }
        if run.status != ending {
            let reason = run.reason.unwrap_or_default();
            return Err(off_script(format!("the trip to {destination} is {}, not {ending} ({reason})", run.status)));
        }
        let activities = Vec::from_iter(run.activities.iter().map(|(name, it)| format!("{name} {}", it.status)));
        self.say(format!("{traveller}'s run ends as {}: {}", run.status, activities.join(", ")))
    }
}
