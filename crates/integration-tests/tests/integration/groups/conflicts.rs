use super::*;

#[tokio::test]
async fn edits_made_apart_have_one_winner_and_the_losers_can_be_had_back() {
    let mut partners = Partners::of(2).await;
    for line in ["task create quote", "service register edited", "service register removed"] {
        partners.sites[0].shared(line).await;
    }
    partners.hold(&["edited", "removed"]).await;
    partners.link.kill().await;
    let (files, [one, two]) = (Files::new(), [&partners.sites[0], &partners.sites[1]]);
    let notes = files.write("notes.txt", "only the loser has this");
    one.shared(&format!("service register edited --endpoint http://one.example/ --attach {notes}")).await;
    two.shared("service register edited --endpoint http://two.example/").await;
    one.shared("service remove removed").await;
    two.shared("service register removed --endpoint http://late.example/").await;
    for (site, threshold) in [(one, 4), (two, 9)] {
        site.shared(&format!("task update quote --feature speed=1,2,3,{threshold}:lower")).await;
        site.shared("task create same --feature speed=1,2,3,4:lower").await;
    }
    partners.link.restart().await;
    partners.hold(&["edited"]).await;

    let conflicts = async |site: &Node, count: usize| {
        let list = async || site.run("group conflicts partners").await;
        until("the conflicts are these", list, |it| it.as_array().unwrap().len() == count).await
    };
    assert_eq!(conflicts(one, 3).await, conflicts(two, 3).await);
    let shown = one.command(&["group", "conflicts", "partners"]).text().await;
    assert_mentions(&shown, &["service resolve edited", "http://one.example/", "removed", "speed=1,2,3,9:lower"]);
    let edited = two.shared("service show edited").await;
    assert_eq!(
        [&edited["endpoint"], &edited["conflicts"][0]["endpoint"]],
        ["http://two.example/", "http://one.example/"]
    );

    // An edit by somebody who has not looked leaves the conflict standing.
    assert_eq!(two.shared("service register edited").await["conflicts"].as_array().unwrap().len(), 1);
    assert_mentions(&two.refuses("service resolve edited --keep site7 --group partners").await, &["site0-", "site1-"]);
    two.shared("service resolve edited --keep site0").await;
    two.shared("task resolve quote").await;
    let late = conflicts(one, 1).await[0]["versions"][1]["id"].clone();
    one.shared(&format!("service resolve removed --keep {}", late.as_str().unwrap())).await;
    partners.hold(&["edited", "removed"]).await;
    assert_eq!(conflicts(two, 0).await, json!([]));
    let attachment = two.command(&["service", "attachment", "edited", "notes.txt", "--group", "partners"]);
    assert_eq!(attachment.text().await, "only the loser has this");
    assert_mentions(&two.refuses("service resolve edited --group partners").await, &["no conflict"]);
}
