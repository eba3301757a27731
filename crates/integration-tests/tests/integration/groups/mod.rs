//! Sites that share a group over a link.

mod conflicts;
mod link;
mod members;
mod replication;
mod rights;

use crate::lab::*;
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

/// A link, and sites `site0`, `site1`... in the group `partners`.
struct Partners {
    link: Nats,
    invite: String,
    sites: Vec<Node>,
}

impl Partners {
    async fn of(count: usize) -> Self {
        Self::with(count, &[]).await
    }

    async fn with(count: usize, flags: &[&str]) -> Self {
        let (link, first) = (Nats::start().await, site("site0", flags).await);
        let invite = invite(&first, &format!("group create partners --link {}", link.url)).await;
        let mut sites = vec![first];
        for number in 1..count {
            sites.push(site(&format!("site{number}"), flags).await);
            sites[number].run(&format!("group join {invite}")).await;
        }
        Self { link, invite, sites }
    }

    /// Waits until every site has just these services.
    async fn hold(&self, names: &[&str]) {
        for site in &self.sites {
            site.holds(names).await;
        }
    }
}

async fn site(name: &str, flags: &[&str]) -> Node {
    Node::start_with(&[&["--site", name], flags].concat()).await
}

async fn invite(site: &Node, command: &str) -> String {
    site.run(command).await["invite"].as_str().unwrap().to_owned()
}

impl Node {
    /// A command about the group.
    async fn shared(&self, line: &str) -> Value {
        self.run(&format!("{line} --group partners")).await
    }

    async fn refuses(&self, line: &str) -> String {
        self.command(&Vec::from_iter(line.split(' '))).error().await.message
    }

    async fn holds(&self, names: &[&str]) {
        let listed = async || {
            Vec::from_iter(self.shared("service list").await.as_array().unwrap().iter().map(|it| it["name"].clone()))
        };
        until("a site has these services", listed, |listed| json!(listed) == json!(names)).await;
    }

    async fn status_when(&self, what: &str, fits: impl Fn(&Value) -> bool) -> Value {
        until(what, async || self.run("group status partners").await, fits).await
    }
}

/// The way to a link, which can be cut for the sites that use it.
struct Cable {
    url: String,
    is_cut: watch::Sender<bool>,
    _task: AbortOnDropHandle<()>,
}

impl Cable {
    async fn to(link: &Nats) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (url, far) = (format!("nats://{}", listener.local_addr().unwrap()), link.url.replace("nats://", ""));
        let (is_cut, watcher) = watch::channel(false);
        let task = tokio::spawn(async move {
            let mut pipes = tokio::task::JoinSet::new();
            while let Ok((mut near, _)) = listener.accept().await {
                let (mut far, mut watcher) = (TcpStream::connect(&far).await.unwrap(), watcher.clone());
                pipes.spawn(async move {
                    tokio::select! {
                        biased;
                        _ = watcher.wait_for(|is_cut| *is_cut) => {}
                        _ = tokio::io::copy_bidirectional(&mut near, &mut far) => {}
                    }
                });
            }
        });
        Self { url, is_cut, _task: AbortOnDropHandle::new(task) }
    }
}
