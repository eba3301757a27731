//! The travel example, as the benchmark runs it.

use super::providers;
use crate::site::Site;
use anyhow::Result;
use serde_json::json;
use soapbox_protocol::adaff::{DeployProcess, StartRun};
use std::time::Duration;

pub(super) const PROCESS: &str = include_str!("../../../../examples/travel/travel.toml");
pub(super) const WSDL: &str = include_str!("../../../../examples/travel/reservations.wsdl");
pub(super) const MUST_FLY: &str = include_str!("../../../../examples/travel/must-fly.xml");
pub(super) const HAS_A_TENT: &str = include_str!("../../../../examples/travel/has-a-tent.json");

/// What any seat or room costs.
pub(super) const PRICE: u32 = 350;

pub(super) async fn deploy(site: &Site) -> Result<()> {
    providers::create_tasks(site, ["flight", "hotel", "payment"]).await?;
    // A machine that stalls for three seconds should cost a round, not the whole benchmark.
    site.admin.call(&DeployProcess::new(PROCESS.replace("\"3s\"", "\"15s\""))).await?;
    Ok(())
}

/// A request that is answered when its run ends. With no nights, the hotel is skipped.
pub(super) fn trip(nights: u32, requirement: Option<&str>) -> Result<StartRun> {
    let input = json!({"traveller": "Ada", "destination": "Lisbon", "nights": nights});
    let mut request = StartRun::new("travel".parse()?, input);
    (request.requirement, request.wait) = (requirement.map(Into::into), Some(Duration::from_secs(20)));
    Ok(request)
}
