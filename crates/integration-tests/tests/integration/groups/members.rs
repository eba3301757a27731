use super::*;

#[tokio::test]
async fn a_bad_invite_link_or_name_is_refused_with_nothing_half_joined() {
    let mut partners = Partners::of(2).await;
    let (invite, namesake) = (partners.invite.clone(), site("site1", &[]).await);
    let join = async |site: &Node, invite: &str| site.refuses(&format!("group join {invite}")).await;
    assert_mentions(&join(&namesake, "partners").await, &["not an invite"]);
    assert_mentions(&join(&namesake, &invite[..invite.len() - 3]).await, &["mistyped"]);
    partners.sites[1].terminate().await;
    assert_mentions(&join(&namesake, &invite).await, &["site1 already", "--site"]);
    assert_mentions(&namesake.refuses("service register a --group partners").await, &["no group partners"]);

    let (url, first) = (partners.link.url.clone(), &partners.sites[0]);
    assert_mentions(&first.refuses(&format!("group create partners --link {url}")).await, &["already"]);
    assert_mentions(&first.refuses("group create other --link http://[").await, &["NATS server's URL"]);
    assert_mentions(&first.refuses("group status default").await, &["never replicates"]);
    assert_mentions(&first.refuses("group forget partners site0").await, &["is live"]);
    partners.link.kill().await;
    assert_mentions(&join(&namesake, &invite).await, &[&url, "cannot be used"]);
    let secret = namesake.refuses(&format!("group create other --link {}", url.replace("//", "//me:hunter2@"))).await;
    assert!(secret.contains(&url) && !secret.contains("hunter2"), "{secret}");
    first.status_when("site1 is missed", |status| status["absent"] == json!(["site1"])).await;
    assert_mentions(&first.refuses("group forget partners site1").await, &["off the link"]);
    assert_eq!(namesake.run("group list").await.as_array().unwrap().len(), 1);

    partners.link.restart().await;
    first
        .status_when("site1 is missed", |status| status["absent"] == json!(["site1"]) && status["connected"] == true)
        .await;
    first.run("group forget partners site1").await;
    let pasted = format!("\u{feff}{}\r\n{}\r\n", &invite[..50], &invite[50..]);
    assert_eq!(
        namesake.command(&["group", "join", "-"]).stdin(pasted).json().await["sites"],
        json!(["site0", "site1"])
    );
}

#[tokio::test]
async fn leaving_hands_everything_over_and_the_last_site_must_confirm() {
    let mut partners = Partners::of(2).await;
    let [one, two] = [&partners.sites[0], &partners.sites[1]];
    two.run(&format!("group create others --link {}", partners.link.url)).await;
    two.run("service register elsewhere --group others").await;
    partners.link.kill().await;
    two.shared("service register parting").await;
    two.shared("service register passing --ttl 1h").await;
    assert_mentions(&two.refuses("group leave partners").await, &["no other site", "--confirm"]);
    two.shared("service register still-here").await;

    partners.link.restart().await;
    partners.hold(&["parting", "passing", "still-here"]).await;
    two.run("group leave partners").await;
    one.holds(&["parting", "still-here"]).await;
    assert_eq!(two.run("service search parting").await, json!([]));
    let later_node = Node::on(&two.nats_url).await;
    assert_eq!(later_node.run("service list --group others").await[0]["name"], "elsewhere");
    two.run(&format!("group join {}", partners.invite)).await;
    two.holds(&["parting", "still-here"]).await;
    two.run("group leave partners").await;

    one.status_when("it is alone", |status| status["sites"] == json!(["site0"]) && status["absent"] == json!([])).await;
    assert_mentions(&one.refuses("group leave partners").await, &["last site", "--confirm"]);
    one.run("group leave partners --confirm").await;
    let jetstream = async_nats::jetstream::new(async_nats::connect(&one.nats_url).await.unwrap());
    let stream = jetstream.get_stream("KV_soapbox_catalog_v1").await.unwrap();
    assert_eq!(stream.cached_info().state.messages, 1, "only the marker that it has left");
    one.run(&format!("group create partners --link {}", partners.link.url)).await;
    assert_eq!(one.shared("service list").await, json!([]));
}

#[tokio::test]
async fn an_edit_just_after_joining_again_is_not_taken_for_one_from_before_leaving() {
    let (partners, files) = (Partners::of(2).await, Files::new());
    let ([one, two], chart) = ([&partners.sites[0], &partners.sites[1]], files.write("chart", vec![7; 3 << 20]));
    two.shared(&format!("service register x --endpoint http://old.example/ --attach {chart}")).await;
    partners.hold(&["x"]).await;
    two.run("group leave partners").await;
    let register = async || {
        let line = ["service", "register", "x", "--group", "partners", "--endpoint", "http://new.example/"];
        two.command(&line).output().await.status == Some(0)
    };
    let join = format!("group join {}", partners.invite);
    tokio::join!(two.run(&join), eventually("it has joined", register));
    let look = async || one.shared("service show x").await.to_string();
    until("the other site has the edit", look, |shown| shown.contains("new.example")).await;
}

#[tokio::test]
async fn a_new_key_shuts_out_the_sites_that_are_not_given_it() {
    let partners = Partners::of(3).await;
    let [one, two, three] = &partners.sites[..] else { unreachable!() };
    let fresh = invite(one, "group rekey partners").await;
    two.shared("service register meanwhile").await;
    assert_eq!(two.run(&format!("group join {fresh}")).await["key_generation"], 2);
    assert_mentions(&two.refuses(&format!("group join {}", partners.invite)).await, &["outdated"]);
    three.shared("service register outcast").await;
    one.shared("service register secret").await;
    two.holds(&["meanwhile", "secret"]).await;
    three.status_when("it is alone", |status| status["sites"] == json!(["site2"])).await;
    one.holds(&["meanwhile", "secret"]).await;
    assert_mentions(&three.refuses("service show secret --group partners").await, &["no service"]);

    three.run("group leave partners --confirm").await;
    assert_mentions(
        &three.refuses(&format!("group join {}", partners.invite)).await,
        &["no site of partners", "outdated"],
    );
}

#[tokio::test]
async fn six_sites_make_two_subgroups_and_outlive_their_root() {
    let mut partners = Partners::of(6).await;
    let in_step = |count: usize| {
        move |status: &Value| status["lag"].as_object().unwrap().values().filter(|it| **it == 0).count() == count
    };
    partners.sites[3].status_when("all six are in step", in_step(6)).await;
    let drawn = partners.sites[3].command(&["group", "status", "partners"]).text().await;
    let tree = Vec::from_iter(drawn.lines().skip_while(|line| !line.starts_with("SITE")).skip(1));
    let expected = ["site0 ", "├─ site2 ", "├─ site4 ", "└─ site1 ", "   ├─ site3 (here) ", "   └─ site5 "];
    assert!(tree.len() == 6 && tree.iter().zip(expected).all(|(line, start)| line.starts_with(start)), "{drawn}");

    let mut root = partners.sites.remove(0);
    root.kill().await;
    partners.sites[1].shared("service register after").await;
    partners.hold(&["after"]).await;
    partners.sites[0]
        .status_when("site1 leads all", |status| status["subgroups"][0]["members"].as_array().unwrap().len() == 5)
        .await;
    root.restart().await;
    root.holds(&["after"]).await;
    root.status_when("it leads again", |status| status["subgroups"][1]["neighbours"] == json!(["site0"])).await;
}
