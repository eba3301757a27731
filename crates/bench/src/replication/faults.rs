//! Seeded cuts, kills and concurrent edits, and whether the sites agree afterwards.

use super::sites::{POLL, Sites, group};
use anyhow::Result;
use serde_json::{Value, json};
use soapbox_protocol::registry::{ListConflicts, ListServices, RemoveService};
use soapbox_protocol::{Client, ErrorCode, Name};

const SEED: u64 = 2015;
/// Few, so that edits meet.
const NAMES: usize = 12;
const EDITS_A_ROUND: usize = 25;

pub(super) struct Aftermath {
    pub(super) edits: usize,
    pub(super) conflicts: usize,
    /// The sites whose services or conflicts are not those that most have, or that lack an entry which nobody contested.
    pub(super) diverged: usize,
}

pub(super) async fn run(sites: &mut Sites, rounds: usize) -> Result<Aftermath> {
    let (mut rng, mut edits) = (fastrand::Rng::with_seed(SEED), 0);
    let mut uncontested = Vec::new();
    for round in 0..rounds {
        let victim = rng.usize(..sites.sites.len());
        sites.sites[victim].kill();
        // Every other round the link is down, so all of its edits are concurrent.
        if round % 2 == 0 {
            sites.cut().await
        } else {
            sites.heal().await?
        }
        for _ in 0..EDITS_A_ROUND {
            let site = &sites.sites[rng.usize(..sites.sites.len())];
            let (name, is_removal): (Name, _) = (format!("contested{}", rng.usize(..NAMES)).parse()?, rng.u8(..4) == 0);
            let Ok(client) = site.client() else { continue };
            if is_removal {
                let mut request = RemoveService::new(name);
                request.group = Some(group());
                match client.call(&request).await {
                    Err(error) if error.code == ErrorCode::NotFound => continue,
                    outcome => drop(outcome?),
                }
            } else {
                site.register(&name, &format!("https://provider.example/{edits}")).await?;
            }
            uncontested.push(format!("own{edits}").parse()?);
            site.register(&uncontested[edits], "https://provider.example/").await?;
            edits += 1;
            tokio::time::sleep(POLL / 4).await;
        }
        sites.sites[victim].revive().await?;
    }
    sites.heal().await?;
    // Sites that never settle are what the count below is for.
    sites.settle().await?;

    let mut holdings = Vec::new();
    for site in &sites.sites {
        holdings.push(holding(site.client()?).await?);
    }
    let is_whole = |holding: &&Value| {
        let has =
            |name: &Name| holding["services"].as_array().is_some_and(|all| all.iter().any(|it| it["name"] == **name));
        uncontested.iter().all(has)
    };
    let agreeing =
        holdings.iter().filter(is_whole).map(|one| holdings.iter().filter(|other| one == *other).count()).max();
    let conflicts = holdings[0]["conflicts"].as_array().map_or(0, Vec::len);
    Ok(Aftermath { edits: 2 * edits, conflicts, diverged: holdings.len() - agreeing.unwrap_or_default() })
}

async fn holding(client: &Client) -> Result<Value> {
    let mut services = ListServices::new();
    services.group = Some(group());
    Ok(json!({"services": client.list(services).await?, "conflicts": client.list(ListConflicts::new(group())).await?}))
}
