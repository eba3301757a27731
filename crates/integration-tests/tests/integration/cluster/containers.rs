//! Three NATS servers and three nodes, each in a container, on a network of their own.

use super::*;
use soapbox_node::NatsBinary;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;
use testcontainers::{ContainerAsync, GenericImage, ImageExt, runners::AsyncRunner};

/// Longer than a lease, and than NATS waits before it holds an election.
const OUTAGE: Duration = Duration::from_secs(7);

#[derive(Debug, Clone, Copy)]
pub(super) enum Fault {
    Kill,
    Pause,
    CutOff,
    Restart,
}

pub(super) struct Containers {
    /// The servers, and then the nodes.
    pub(super) machines: Vec<Machine>,
    // Last, as an image that is in use cannot be removed.
    image: Image,
}

pub(super) struct Machine {
    pub(super) name: String,
    container: ContainerAsync<GenericImage>,
    address: IpAddr,
    network: String,
}

/// The two programs and the libraries that they link, so that nothing has to be pulled.
struct Image {
    /// Also that of the network, and what each container's begins with.
    name: String,
}

pub(super) async fn has_docker() -> bool {
    let info = tokio::process::Command::new("docker").arg("info").output().await;
    info.is_ok_and(|info| info.status.success())
}

async fn docker(args: &[&str]) -> String {
    command("docker", args).text().await
}

impl Image {
    async fn build(nats_server: &str) -> Self {
        let name = format!("soapbox-test-{:08x}", fastrand::u32(..));
        let script =
            r#"tar -ch "$1" "$2" $(ldd "$1" "$2" | grep -o '/[^ ]*\.so[^ ]*' | sort -u) | docker import - "$0""#;
        command("/bin/sh", &["-c", script, &name, PROGRAM, nats_server]).text().await;
        Self { name }
    }

    async fn run(&self, machine: String, words: Vec<&str>) -> Machine {
        let request = GenericImage::new(self.name.as_str(), "latest").with_cmd(words).with_network(&self.name);
        let request = request.with_container_name(format!("{}-{machine}", self.name)).with_hostname(&machine);
        let container = request.with_env_var(ONE_THREAD.0, ONE_THREAD.1).start().await.unwrap();
        let address = container.get_bridge_ip_address().await.unwrap();
        Machine { name: machine, container, address, network: self.name.clone() }
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        let _ = std::process::Command::new("docker").args(["rmi", "--force", &self.name]).output();
    }
}

impl Containers {
    pub(super) async fn start() -> Self {
        let binary = NatsBinary::find().await.unwrap().path().canonicalize().unwrap();
        let nats_server = binary.to_str().unwrap();
        let mut site = Self { machines: Vec::new(), image: Image::build(nats_server).await };
        let routes = [1, 2, 3].map(|number| format!("nats://{}-nats{number}:6222", site.image.name)).join(",");
        for name in [1, 2, 3].map(|number| format!("nats{number}")) {
            let cluster = ["--cluster_name", "test", "--cluster", "nats://0.0.0.0:6222", "--routes", &routes];
            let words = [&[nats_server, "--jetstream", "--store_dir", "/data", "--name", &name][..], &cluster].concat();
            site.machines.push(site.image.run(name.clone(), words).await);
        }
        let url = site.url();
        for name in [1, 2, 3].map(|number| format!("node{number}")) {
            site.machines
                .push(site.image.run(name, vec![PROGRAM, "serve", "--nats-url", &url, "--replicas", "3"]).await);
        }
        site
    }

    /// That of all three servers.
    pub(super) fn url(&self) -> String {
        Vec::from_iter(self.machines[..3].iter().map(|server| format!("nats://{}:4222", server.address))).join(",")
    }

    /// The address by which the containers reach the test.
    pub(super) async fn host(&self) -> IpAddr {
        let format = "{{(index .IPAM.Config 0).Gateway}}";
        docker(&["network", "inspect", "--format", format, &self.image.name]).await.trim().parse().unwrap()
    }

    /// Saves each machine's log in a folder that outlives the test, and prints how each ends.
    pub(super) async fn keep_logs(&self) -> PathBuf {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(&self.image.name);
        std::fs::create_dir_all(&folder).unwrap();
        for Machine { name, container, .. } in &self.machines {
            let log = String::from_utf8_lossy(&container.stderr_to_vec().await.unwrap()).into_owned();
            let lines = Vec::from_iter(log.lines());
            eprintln!("--- the end of the log of {name} ---\n{}", lines[lines.len().saturating_sub(20)..].join("\n"));
            std::fs::write(folder.join(name).with_extension("log"), log).unwrap();
        }
        folder
    }
}

impl Machine {
    /// Returns once the machine is back.
    pub(super) async fn suffer(&self, fault: Fault) {
        let id = self.container.id();
        match fault {
            Fault::Kill => {
                docker(&["kill", id]).await;
                tokio::time::sleep(OUTAGE).await;
                self.container.start().await.unwrap();
            }
            Fault::Pause => {
                self.container.pause().await.unwrap();
                tokio::time::sleep(OUTAGE).await;
                self.container.unpause().await.unwrap();
            }
            Fault::CutOff => {
                docker(&["network", "disconnect", &self.network, id]).await;
                tokio::time::sleep(OUTAGE).await;
                docker(&["network", "connect", &self.network, id]).await;
            }
            Fault::Restart => {
                self.container.stop_with_timeout(Some(20)).await.unwrap();
                self.container.start().await.unwrap();
            }
        }
        // Docker gives out the lowest free address, and only one machine is ever away.
        assert_eq!(self.container.get_bridge_ip_address().await.unwrap(), self.address);
    }
}
