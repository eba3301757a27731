//! NATS servers as an operator would set them up: from a file of settings, alone or in a cluster.

use super::{Files, Running, bare_nats, free_port, until};
use async_nats::jetstream::{self, stream::Config};
use rustix::process::Signal;
use serde_json::json;

/// A NATS server with settings of its own.
pub(crate) struct Operators {
    pub(crate) url: String,
    server: Running,
    port: String,
    files: Files,
}

impl Operators {
    /// `jetstream` goes inside that block, and `rest` after it.
    pub(crate) async fn start(jetstream: &str, rest: &str) -> Self {
        let (files, port) = (Files::new(), free_port().to_string());
        let text = format!("jetstream {{store_dir: {:?}\n{jetstream}\n}}\n{rest}\n", files.path("store"));
        let server = bare_nats(&port, &["--config", &files.write("nats.conf", text)]).await;
        Self { url: format!("nats://127.0.0.1:{port}"), server, port, files }
    }

    /// Three in a cluster, named `n0` to `n2`, once that can place a stream on all of them.
    pub(crate) async fn three(jetstream: &str, rest: &str) -> Vec<Self> {
        let routes = [(); 3].map(|()| format!("127.0.0.1:{}", free_port()));
        let urls = json!(routes.clone().map(|route| format!("nats://{route}")));
        let mut servers = Vec::new();
        for (number, route) in routes.iter().enumerate() {
            let rest =
                format!("server_name: n{number}\ncluster {{name: c, listen: {route:?}, routes: {urls}}}\n{rest}");
            servers.push(Self::start(jetstream, &rest).await);
        }
        let mut jetstream = self::jetstream(&servers[0].url).await;
        jetstream.set_timeout(std::time::Duration::from_secs(2));
        let probe = Config { name: "probe".into(), num_replicas: 3, ..Default::default() };
        until("the cluster is whole", async || jetstream.create_stream(probe.clone()).await, Result::is_ok)
            .await
            .unwrap();
        servers
    }

    pub(crate) async fn end_with(&mut self, signal: Signal) {
        self.server.end_with(signal).await;
    }

    /// Takes effect at the next restart.
    pub(crate) fn drop_setting(&self, setting: &str) {
        let text = std::fs::read_to_string(self.files.path("nats.conf")).unwrap();
        self.files.write("nats.conf", text.replace(setting, ""));
    }

    /// Starts it again, with the same store and ports.
    pub(crate) async fn restart(&mut self) {
        self.server = bare_nats(&self.port, &["--config", &self.files.path("nats.conf")]).await;
    }
}

pub(crate) async fn jetstream(url: &str) -> jetstream::Context {
    jetstream::new(async_nats::connect(url).await.unwrap())
}
