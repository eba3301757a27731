//! What earlier releases stored, in `tests/kept`, must open whole. A folder there is never changed or removed.

use super::furniture::{FLAGS, find_everything, furnish};
use super::*;
use std::path::Path;

const KEPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/kept");
/// The stored group names its link. No other test takes a port this low.
const LINK_PORT: &str = "9422";

#[tokio::test]
async fn the_data_folder_and_the_backup_of_each_release_open_whole() {
    let _link = bare_nats(LINK_PORT, &[]).await;
    let releases = Vec::from_iter(std::fs::read_dir(KEPT).unwrap().map(|entry| entry.unwrap().path()));
    assert!(!releases.is_empty());
    for release in releases {
        let file = |name| release.join(name).display().to_string();
        let (data, files) = (TempDir::new().unwrap(), Files::new());
        command("tar", &["-xzf", &file("data.tar.gz"), "-C", data.path().to_str().unwrap()]).text().await;
        let token = std::fs::read_to_string(file("coast.token")).unwrap();
        find_everything(&Node::open(data, &FLAGS).await, &token).await;

        let backup = files.write("site.tar", gunzip_bytes(&std::fs::read(file("backup.tar.gz")).unwrap()));
        find_everything(&Node::open(restored(&backup).await, &FLAGS).await, &token).await;
    }
}

#[tokio::test]
#[ignore = "adds a folder to tests/kept: run it when a release stores something new, on the oldest nats-server"]
async fn keep_what_this_release_stores() {
    let (_link, files) = (bare_nats(LINK_PORT, &[]).await, Files::new());
    let release = Path::new(KEPT).join(env!("CARGO_PKG_VERSION"));
    std::fs::create_dir(&release).unwrap();
    let (mut node, token) = furnish(Node::start_with(&FLAGS).await, &format!("nats://127.0.0.1:{LINK_PORT}")).await;
    node.command(&["backup", &files.path("site.tar")]).json().await;
    assert!(node.terminate().await.success());

    let data = release.join("data.tar.gz").display().to_string();
    command("tar", &["-czf", &data, "--numeric-owner", "-C", node.data_dir(), "nats/jetstream"]).text().await;
    std::fs::write(release.join("backup.tar.gz"), gzip(std::fs::read(files.path("site.tar")).unwrap())).unwrap();
    std::fs::write(release.join("coast.token"), token).unwrap();
}
