//! Every machine of a cluster is killed, paused, cut off and restarted under load. `SOAPBOX_SEED` chooses the order.

use super::containers::{Containers, Fault, has_docker};
use super::load::Load;
use super::*;
use futures_util::FutureExt;
use soapbox_node::NatsBinary;
use soapbox_protocol::adaff::RunStatus;
use std::panic::AssertUnwindSafe;

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn nothing_is_lost_while_each_container_suffers_each_fault() {
    if !has_docker().await {
        return skipped("the cluster in containers", "Docker is not running");
    }
    if nats_is_2_9().await {
        return skipped("the cluster in containers", "a replica on nats-server 2.9 can drop a message unnoticed");
    }
    let seed = std::env::var("SOAPBOX_SEED").map_or(1, |seed| seed.parse().unwrap());
    let site = Containers::start().await;
    if let Err(failure) = AssertUnwindSafe(endure(&site, seed)).catch_unwind().await {
        // The cause is said again, so that it stands after the logs.
        let (logs, nats) = (site.keep_logs().await, NatsBinary::find().await.unwrap());
        let cause = failure.downcast_ref::<String>().map_or("see above", String::as_str);
        panic!("with seed {seed} on nats-server {} (logs in {}): {cause}", nats.version(), logs.display());
    }
}

async fn endure(site: &Containers, seed: u64) {
    let admin = until("NATS listens", async || Client::connect(&site.url(), name("admin")).await, Result::is_ok);
    let admin = admin.await.unwrap();
    all_is_well(&admin, 3).await;
    let load = Load::start(&site.url(), Endpoint::on((site.host().await, 0).into()).await).await;

    let faults = [Fault::Kill, Fault::Pause, Fault::CutOff, Fault::Restart];
    let mut plan = Vec::from_iter(site.machines.iter().flat_map(|machine| faults.map(|fault| (machine, fault))));
    fastrand::Rng::with_seed(seed).shuffle(&mut plan);
    let began = std::time::Instant::now();
    for (machine, fault) in plan {
        eprintln!("at {:.0?}: {fault:?} {}", began.elapsed(), machine.name);
        machine.suffer(fault).await;
        all_is_well(&admin, 3).await;
        load.flows().await;
    }

    let history = load.finish().await;
    assert_eq!(history.breaches(), [""; 0]);
    let completed = history.runs.values().filter(|status| **status == RunStatus::Completed).count();
    let counts = [history.accepted.len(), history.registered.len(), completed, history.runs.len() - completed];
    eprintln!("messages, services, completed runs and failed ones: {counts:?}");
    assert!(counts.iter().all(|count| *count >= 24), "too little was done to show anything: {counts:?}");
}
