//! The sites of one group: each a whole node in this process, with a NATS server of its own. The link is one more.

use anyhow::{Context, Result, bail};
use futures_util::{StreamExt, TryStreamExt, stream};
use soapbox_node::{NatsBinary, NatsServer, Node, Settings};
use soapbox_protocol::registry::{CreateGroup, JoinGroup, RegisterService, ShowGroupStatus};
use soapbox_protocol::{Client, Name, Token};
use soapbox_registry::Shape;
use std::net::{SocketAddr, TcpListener};
use std::time::{Duration, Instant};
use tempfile::TempDir;

/// How long anything may take before the run is given up.
pub(super) const PATIENCE: Duration = Duration::from_secs(90);
pub(super) const POLL: Duration = Duration::from_millis(200);
const STARTS_IN_FLIGHT: usize = 4;

pub(super) fn group() -> Name {
    "partners".parse().expect("it is a legal name")
}

pub(super) struct Site {
    /// `None` while it is dead.
    running: Option<(Node, Client)>,
    settings: Settings,
    _data: TempDir,
}

impl Site {
    /// Sites stand in the tree in the order of their numbers.
    pub(super) async fn start(number: usize, shape: Shape) -> Result<Self> {
        let data = TempDir::with_prefix("soapbox-bench-")?;
        let mut settings = Settings::on_free_ports(data.path());
        (settings.site, settings.shape) = (Some(format!("site{number:03}").parse()?), shape);
        let mut site = Self { running: None, settings, _data: data };
        site.revive().await?;
        Ok(site)
    }

    pub(super) async fn revive(&mut self) -> Result<()> {
        if self.running.is_none() {
            let node = Node::start(self.settings.clone()).await?;
            let client = Client::connect(node.nats_url(), "admin".parse()?).await?;
            self.running = Some((node, client));
        }
        Ok(())
    }

    /// Says no goodbye, and gives up no lease.
    pub(super) fn kill(&mut self) {
        self.running = None;
    }

    pub(super) fn client(&self) -> Result<&Client> {
        self.running.as_ref().map(|(_, client)| client).context("the site is dead")
    }

    pub(super) async fn register(&self, name: &Name, endpoint: &str) -> Result<()> {
        let mut request = RegisterService::new(name.clone());
        (request.group, request.endpoint) = (Some(group()), Some(endpoint.to_owned()));
        self.client()?.call(&request).await?;
        Ok(())
    }

    pub(super) async fn join(&self, invite: &Token) -> Result<()> {
        self.client()?.call(&JoinGroup::new(invite.clone())).await?;
        Ok(())
    }

    /// When it had stored all these services, and could be asked for them. Waiting costs it no request.
    pub(super) async fn has(&self, names: &[Name]) -> Result<Instant> {
        let (catalog, group) = (self.running.as_ref().context("the site is dead")?.0.catalog(), group());
        let mut changes = catalog.changes();
        for name in names {
            while catalog.service(&group, name).is_none() {
                let changed = tokio::time::timeout(PATIENCE, changes.changed()).await;
                changed.with_context(|| format!("{name} never reached a site"))??;
            }
        }
        Ok(Instant::now())
    }

    pub(super) async fn stop(self) {
        if let Some((node, client)) = self.running {
            let _ = client.nats().drain().await;
            node.stop().await;
        }
    }
}

pub(super) struct Sites {
    pub(super) sites: Vec<Site>,
    pub(super) invite: Token,
    link: Option<NatsServer>,
    link_address: SocketAddr,
    link_store: TempDir,
}

impl Sites {
    /// Returns once every site knows every other.
    pub(super) async fn start(count: usize, shape: Shape) -> Result<Self> {
        let starts = stream::iter(0..count).map(|number| Site::start(number, shape));
        let sites: Vec<_> = starts.buffered(STARTS_IN_FLIGHT).try_collect().await?;
        let (link_address, link_store) =
            (TcpListener::bind("127.0.0.1:0")?.local_addr()?, TempDir::with_prefix("soapbox-bench-")?);
        let link = NatsServer::start(&NatsBinary::find().await?, link_address, link_store.path()).await?;
        let invite = sites[0].client()?.call(&CreateGroup::new(group(), link.url())).await?.invite;
        stream::iter(&sites[1..]).map(Ok).try_for_each_concurrent(None, |site| site.join(&invite)).await?;
        let sites = Self { sites, invite, link: Some(link), link_address, link_store };
        if !sites.settle().await? {
            bail!("the sites did not find each other within {PATIENCE:?}");
        }
        Ok(sites)
    }

    /// Waits until each site hears all, and says that none lags. `false` if that does not come about.
    pub(super) async fn settle(&self) -> Result<bool> {
        let began = Instant::now();
        while began.elapsed() < PATIENCE {
            let is_settled = |site: &'_ Site| {
                let client = site.client().cloned();
                async move {
                    let status = client?.call(&ShowGroupStatus::new(group())).await?;
                    let is_whole = status.connected && status.sites.len() == self.sites.len();
                    anyhow::Ok(is_whole && status.lag.values().all(|lag| *lag == 0))
                }
            };
            if stream::iter(&self.sites).then(is_settled).try_all(std::future::ready).await? {
                return Ok(true);
            }
            tokio::time::sleep(POLL).await;
        }
        Ok(false)
    }

    pub(super) async fn cut(&mut self) {
        if let Some(link) = self.link.take() {
            link.kill().await;
        }
    }

    pub(super) async fn heal(&mut self) -> Result<()> {
        if self.link.is_none() {
            let binary = NatsBinary::find().await?;
            self.link = Some(NatsServer::start(&binary, self.link_address, self.link_store.path()).await?);
        }
        Ok(())
    }

    pub(super) async fn stop(mut self) {
        stream::iter(self.sites.drain(..)).for_each_concurrent(None, Site::stop).await;
        self.cut().await;
    }
}
