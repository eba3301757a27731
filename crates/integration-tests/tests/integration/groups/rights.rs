use super::*;
use soapbox_protocol::ErrorCode;
use soapbox_protocol::registry::{RegisterService, ShowService};

/// Waits until `coast` of this site may do just that with the service `seawatch`.
async fn comes_to_have(site: &Node, [read, write]: [bool; 2]) {
    let (coast, mut show) = (site.client("coast").await, ShowService::new(name("seawatch")));
    let mut register = RegisterService::new(name("seawatch"));
    (show.group, register.group) = (Some(name("partners")), Some(name("partners")));
    let is_let_in = |refusal: Option<soapbox_protocol::Error>| refusal.is_none_or(|it| it.code != ErrorCode::Forbidden);
    let look = async || [coast.call(&show).await.err(), coast.call(&register).await.err()].map(is_let_in);
    until("coast has these rights", look, |has| *has == [read, write]).await;
}

#[tokio::test]
async fn a_right_replicates_and_is_for_one_user_of_one_site() {
    let mut partners = Partners::with(2, &["--auth"]).await;
    let [one, two] = [&partners.sites[0], &partners.sites[1]];
    let grants = async |site: &Node, expected: Value| {
        let list = async || {
            json!(Vec::from_iter(
                site.run("group grants partners")
                    .await
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|it| [it["site"].clone(), it["right"].clone()])
            ))
        };
        until("the rights are these", list, |listed| *listed == expected).await;
    };
    tokio::join!(one.add_user("coast"), two.add_user("coast"));
    one.run("group grant partners coast write").await;
    grants(two, json!([["site0", "write"]])).await;
    comes_to_have(one, [true, true]).await;
    comes_to_have(two, [false, false]).await;
    assert_mentions(&one.refuses("group grant partners coast@site9 read").await, &["no site site9"]);
    assert_mentions(&one.refuses("group grant partners nobody read").await, &["no user nobody"]);

    one.run("group grant partners coast@site1 read").await;
    comes_to_have(two, [true, false]).await;
    two.run("group revoke partners coast@site0").await;
    comes_to_have(one, [false, false]).await;

    // Of two rights that are granted apart, the lesser holds.
    partners.link.kill().await;
    one.run("group grant partners coast@site1 read").await;
    two.run("group grant partners coast admin").await;
    partners.link.restart().await;
    comes_to_have(two, [true, false]).await;
    assert_eq!(two.run("group conflicts partners").await[0]["kind"], "right");

    // A later user of the same name inherits nothing.
    two.run("user remove coast").await;
    two.add_user("coast").await;
    grants(one, json!([])).await;
    comes_to_have(two, [false, false]).await;
}

#[tokio::test]
async fn a_site_whose_name_has_gone_to_another_gives_its_users_no_right() {
    let mut partners = Partners::with(2, &["--auth"]).await;
    let mut old = partners.sites.pop().unwrap();
    old.add_user("coast").await;
    old.run("group grant partners coast read").await;
    old.status_when("the right has been passed on", |status| status["handed_over"] == true).await;
    old.terminate().await;
    partners.sites[0].run("group forget partners site1").await;
    let new = site("site1", &["--auth"]).await;
    new.add_user("coast").await;
    new.run(&format!("group join {}", partners.invite)).await;
    new.run("group grant partners coast write").await;

    old.restart().await;
    old.status_when("it knows", |status| status["trouble"].as_str().is_some_and(|it| it.contains("taken the name")))
        .await;
    comes_to_have(&old, [false, false]).await;
    comes_to_have(&new, [true, true]).await;
}

#[tokio::test]
async fn a_process_calls_another_sites_endpoint_and_never_a_namesake_of_its_owner() {
    let (partners, files) = (Partners::of(2).await, Files::new());
    let ([one, two], endpoint) = ([&partners.sites[0], &partners.sites[1]], Endpoint::start().await);
    two.shared("task create tell --feature speed=2,3,4,5:higher").await;
    two.shared("service register over-nats --task tell --feature speed=5 --as keeper").await;
    let wsdl = example("tsunami.wsdl");
    two.shared(&format!(
        "service register over-http --task tell --feature speed=1 --wsdl {wsdl} --endpoint {}",
        endpoint.url
    ))
    .await;
    partners.hold(&["over-http", "over-nats"]).await;

    let process = files.write("relay.toml", "name = 'relay'\ngroups = ['partners']\n[activity.tell]\ntask = 'tell'\n");
    let input = files.write("input.json", json!({"bulletin": 1, "coast": "Andaman", "magnitude": 7}).to_string());
    one.run(&format!("process deploy {process}")).await;
    let told = &one.run(&format!("process run relay --input {input}")).await["activities"]["tell"];
    assert_eq!((&told["service"], &told["tries"], endpoint.calls().len()), (&json!("over-http"), &json!(1), 1));
}
