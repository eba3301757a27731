use super::*;

#[tokio::test]
async fn tasks_services_and_files_go_both_ways_and_are_found_like_local_ones() {
    let partners = Partners::of(3).await;
    let [one, two, three] = &partners.sites[..] else { unreachable!() };
    let (files, chart) = (Files::new(), Vec::from_iter((0..700_000).map(|at| b'a' + (at % 23) as u8)));
    let (wsdl, attachment) = (files.write("tides.wsdl", TIDES), files.write("chart.txt", &chart));
    one.shared("task create quote --feature speed=2,3,4,5:higher").await;
    one.run("service register private").await;
    until("the task has come", async || three.shared("task list").await, |tasks| tasks[0]["name"] == "quote").await;
    three
        .shared(&format!(
            "service register seawatch --task quote --feature speed=4 --wsdl {wsdl} --attach {attachment}"
        ))
        .await;
    partners.hold(&["seawatch"]).await;

    for site in [one, two] {
        let found = site.run("service find quote --at-least speed=4").await;
        assert_eq!([&found[0]["name"], &found[0]["site"], &found[0]["group"]], ["seawatch", "site2", "partners"]);
        assert_eq!(site.run("service search seawatch").await[0]["group"], "partners");
        let print = async |args: &[&str]| site.command(args).args(&["--group", "partners"]).text().await;
        assert_eq!(print(&["service", "attachment", "seawatch", "chart.txt"]).await.as_bytes(), chart);
        assert_eq!(print(&["service", "contract", "seawatch"]).await.trim(), TIDES.trim());
    }
    assert_eq!(two.run("service list").await, json!([]));
    two.shared("service remove seawatch").await;
    partners.hold(&[]).await;
    assert_eq!(three.run("service search seawatch").await, json!([]));
}

#[tokio::test]
async fn a_site_that_is_cut_off_goes_on_and_catches_up_when_it_is_healed() {
    let (link, sites) = (Nats::start().await, [site("a", &[]).await, site("b", &[]).await, site("c", &[]).await]);
    let (cable, [a, b, c]) = (Cable::to(&link).await, &sites);
    let invite = invite(a, &format!("group create partners --link {}", link.url)).await;
    b.run(&format!("group join {invite}")).await;
    c.run(&format!("group join {invite} --link {}", cable.url)).await;
    a.shared("service register before").await;
    c.holds(&["before"]).await;

    cable.is_cut.send_replace(true);
    let status = c.status_when("it knows that it is cut off", |status| status["connected"] == false).await;
    assert_mentions(status["trouble"].as_str().unwrap(), &[&cable.url]);
    c.shared("service register island").await;
    b.shared("service register mainland").await;
    b.shared("service remove before").await;
    a.holds(&["mainland"]).await;
    c.holds(&["before", "island"]).await;
    a.status_when("the others miss it", |status| status["absent"] == json!(["c"])).await;

    cable.is_cut.send_replace(false);
    for site in &sites {
        site.holds(&["island", "mainland"]).await;
        site.status_when("none lags", |status| status["lag"] == json!({"a": 0, "b": 0, "c": 0})).await;
    }
}

#[tokio::test]
async fn a_site_that_is_restored_from_an_older_copy_loses_nothing_and_is_heard() {
    let mut partners = Partners::of(2).await;
    partners.sites[1].shared("service register old --endpoint http://first.example/").await;
    partners.sites[1].shared("service register removed").await;
    partners.hold(&["old", "removed"]).await;
    partners.sites[1].terminate().await;
    let (files, data) = (Files::new(), partners.sites[1].data_dir().to_owned());
    let backup = files.path("backup");
    let shell = async |script: &str| {
        let status = tokio::process::Command::new("sh").args(["-c", script, "sh", &data, &backup]).status().await;
        assert!(status.unwrap().success());
    };
    shell(r#"cp -a "$1/nats" "$2""#).await;
    partners.sites[1].restart().await;
    for line in ["register old --endpoint http://second.example/", "register newer", "remove removed"] {
        partners.sites[1].shared(&format!("service {line}")).await;
    }
    partners.hold(&["newer", "old"]).await;

    partners.link.kill().await;
    partners.sites[1].terminate().await;
    shell(r#"rm -r "$1/nats" && mv "$2" "$1/nats""#).await;
    partners.sites[1].restart().await;
    partners.sites[1].holds(&["old", "removed"]).await;
    partners.sites[1].shared("service register old --endpoint http://third.example/").await;
    partners.sites[1].shared("service register newest").await;
    partners.link.restart().await;
    partners.hold(&["newer", "newest", "old"]).await;
    for site in &partners.sites {
        let old = until(
            "both edits are there",
            async || site.shared("service show old").await,
            |it| it["conflicts"] != json!([]),
        )
        .await;
        let mut endpoints = [&old["endpoint"], &old["conflicts"][0]["endpoint"]].map(|it| it.as_str().unwrap());
        endpoints.sort_unstable();
        assert_eq!(endpoints, ["http://second.example/", "http://third.example/"]);
    }
}

#[tokio::test]
async fn only_its_home_site_expires_or_renews_a_service() {
    let mut partners = Partners::of(2).await;
    partners.sites[0].shared("service register lasting --ttl 1h").await;
    partners.hold(&["lasting"]).await;
    let copy = partners.sites[1].shared("service show lasting").await;
    assert_eq!((&copy["ttl"], &copy["expires"]), (&json!("1h"), &Value::Null));
    assert_mentions(&partners.sites[1].refuses("service renew lasting --group partners").await, &["site0"]);

    // A renewal is no edit, so it cannot conflict with one.
    partners.link.kill().await;
    partners.sites[0].shared("service renew lasting").await;
    partners.sites[1].shared(&format!("service attach lasting {}", example("warning.xml"))).await;
    partners.link.restart().await;
    let look = async || partners.sites[0].shared("service show lasting").await;
    let home = until("the attachment has come", look, |it| it["attachments"] != json!([])).await;
    assert!(home["expires"].is_string() && home["conflicts"] == json!([]), "{home}");

    partners.sites[0].shared("service register lasting --ttl 1s").await;
    partners.hold(&[]).await;
}

#[tokio::test]
async fn an_expiry_takes_nothing_that_another_site_has_registered_meanwhile() {
    let mut partners = Partners::of(2).await;
    partners.link.kill().await;
    partners.sites[0].shared("service register beacon").await;
    partners.sites[1].shared("service register beacon --ttl 1s").await;
    partners.sites[1].holds(&[]).await;
    partners.link.restart().await;
    partners.hold(&["beacon"]).await;
    for site in &partners.sites {
        site.status_when("no conflict is left", |status| status["handed_over"] == true && status["conflicts"] == 0)
            .await;
        assert_eq!(site.shared("service show beacon").await["site"], "site0");
    }
}

#[tokio::test]
async fn an_import_replaces_nothing_that_another_site_has_imported() {
    let (partners, files) = (Partners::of(2).await, Files::new());
    files.write("tides.wsdl", TIDES);
    for (site, names) in [(0, &["tides"][..]), (1, &["tides", "tides-2"]), (1, &["tides", "tides-2"])] {
        partners.sites[site].shared(&format!("service import {}", files.path(""))).await;
        partners.hold(names).await;
    }
}

#[tokio::test]
async fn another_node_of_the_site_takes_the_link_over() {
    let (partners, nats) = (Partners::of(1).await, Nats::start().await);
    let mut first = Node::on_with(&nats.url, &["--site", "pair"]).await;
    first.run(&format!("group join {}", partners.invite)).await;
    let second = Node::on(&nats.url).await;
    second.shared("service register before").await;
    partners.hold(&["before"]).await;
    first.kill().await;
    second.shared("service register after").await;
    partners.hold(&["after", "before"]).await;
    assert_eq!(second.run("group status partners").await["sites"], json!(["pair", "site0"]));
}

#[tokio::test]
async fn the_benchmark_ends_with_sites_that_agree() {
    let figures = &soapbox(&["bench", "replication", "--quick", "--sites", "3"]).json().await["figures"];
    let figure = |name: &str| figures[name].as_f64().unwrap();
    assert!((figure("farthest_vs_one_hop") - figure("balanced_ms") / figure("one_hop_ms")).abs() < 1e-9);
    assert!(figure("conflicts") > 0. && figure("diverged") == 0., "{figures}");
}
