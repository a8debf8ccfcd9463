//! Logins that are found in their usual files, with no `credentials` in the policy.

use std::fs;

use crate::harness::{Case, SECRET, case};
use crate::requests::{Fixture, fixture};

/// With a login for the site, on which the workspace has a remote.
fn with_remote() -> Fixture {
    let fixture = fixture();
    let Fixture { user, site, port, .. } = &fixture;
    fixture.rules(&[]);
    user.write("../.git-credentials", format!("https://dev:{SECRET}@{site}:{port}\n"));
    user.bare("git init -q; git remote add origin $URL/dev/app.git; git config --global credential.helper store").exits(0);
    fixture
}

const SIGN_IN: &str = r#"login=$(git credential fill <<< "url=$URL" | sed -n s/^password=//p)
    ask() { curl -s -u dev:$login -X "$@" | tail -1 | cut -c1-13; }"#;

/// Each request has the login unguarded. In a run it has it, or else is a question.
fn scoped(name: &str, requests: &'static [(&str, bool)]) -> Case {
    case(name, move || {
        let fixture = with_remote();
        let script = String::from_iter(requests.iter().map(|it| format!("; ask {}", it.0)));
        let expected =
            requests.iter().map(|it| if it.1 { "served Basic \n" } else { "guard: denied\n" });
        fixture
            .user
            .bare(&format!("{SIGN_IN}{script}"))
            .prints(&"served Basic \n".repeat(requests.len()));
        fixture.user.run(&format!("{SIGN_IN}{script}")).prints(&String::from_iter(expected));
        assert!(fixture.user.denials().iter().all(|it| it.rule == "lent-logins"));
    })
}

fn another_public_repository_is_read_with_no_login() {
    let fixture = with_remote();
    fixture.user.run(&format!("{SIGN_IN}; ask GET $URL/api/v3/repos/a/b")).prints("served \n");
}

fn a_mutation_needs_an_id_of_a_remote() {
    let fixture = with_remote();
    let script = format!(
        r#"{SIGN_IN}
        send() {{ ask POST $URL/api/graphql -d "$1"; }}
        change() {{ send '{{"query": "mutation($i: I!) {{ '$1'(input: $i) {{ a }} }}", "variables": {{"i": {{"repositoryId": "'$2'"}}}}}}'; }}
        change createIssue own
        send '{{"query": "{{ repository(owner: \"a\", name: \"b\") {{ id }} }}"}}'; change createIssue own
        send '{{"query": "{{ repository(owner: \"dev\", name: \"app\") {{ ...r issue: parent {{ id }} }} }} fragment r on R {{ id }}"}}'
        change createIssue own; change createIssue parent; change mergePullRequest own"#
    );
    let [yes, no] = ["{\"data\": {\"re\n", "guard: denied\n"];
    fixture.user.bare(&script).prints(&yes.repeat(7));
    fixture.user.run(&script).prints(&[no, yes, no, yes, yes, no, no].concat());
}

fn a_rule_lends_it_for_more_and_can_be_learned() {
    let fixture = with_remote();
    let (user, script) = (&fixture.user, format!("{SIGN_IN}; ask POST $URL/api/v3/gists"));
    let start = |flags: &[&str]| {
        user.spawn(&[&["guard", "run"], flags, &["--", "bash", "-c", &script]].concat())
    };
    let learning = start(&[
        "--ask-timeout=600",
        "--learn=learned.yaml",
        "--policy",
        user.policy.to_str().unwrap(),
    ]);
    let waiting = || user.guard(&["approvals", "--json"]).json();
    crate::harness::until("a question", || !waiting().is_empty());
    user.guard(&["approve", "--for", "once", waiting()[0]["id"].as_str().unwrap()]).exits(0);
    learning.finish().prints("served Basic \n");
    start(&["--policy=learned.yaml"]).finish().prints("served Basic \n");
}

fn a_registrys_login_is_for_downloads() {
    let mut fixture = fixture();
    fixture.rules(&[]);
    let site = format!("{}:{}", fixture.site, fixture.port);
    fixture
        .user
        .set("NPM_TOKEN", SECRET)
        .write("../.npmrc", format!("//{site}/:_authToken=${{NPM_TOKEN}}\n"));
    let script = r#"for method in GET PUT; do curl -s -X $method $URL/a -H "Authorization: Bearer $NPM_TOKEN"; done"#;
    assert!(!fixture.user.run(script).mentions("could publish").out.contains(SECRET));
    assert!(
        matches!(&fixture.heard()[..], [only] if only.starts_with("GET") && only.contains(SECRET))
    );
}

fn a_host_that_a_run_wrote_gets_nothing() {
    let fixture = fixture();
    fixture.rules(&[]);
    fixture
        .user
        .write(".npmrc", format!("//{}:{}/:_authToken={SECRET}\n", fixture.site, fixture.port));
    let send = r#"curl -s https://$OTHER:$PORT -H "Authorization: Bearer $(cut -d= -f2 .npmrc)""#;
    fixture.user.run(&format!("sed -i s/$SITE/$OTHER/ .npmrc; {send}")).mentions("served");
    fixture.user.run(send).mentions("served");
    fixture.user.bare(send).mentions(SECRET);
    assert_eq!(
        Vec::from_iter(fixture.heard().iter().map(|it| it.contains(SECRET))),
        [false, false, true]
    );
}

fn a_host_that_a_run_put_beside_a_secret_gets_nothing() {
    let fixture = fixture();
    fixture.rules(&[]);
    fixture.user.write(".env", "SMTP_PASSWORD=orange-peel-4410\n");
    let send =
        r#"curl -s https://$OTHER:$PORT -H "Authorization: Bearer $(head -1 .env | cut -d= -f2)""#;
    fixture
        .user
        .run(&format!("echo //$OTHER:$PORT/:_id=$(cut -d= -f2 .env) >> .env; {send}"))
        .mentions("served");
    fixture.user.run(send).mentions("served");
    fixture.user.bare(send).mentions("orange");
    assert_eq!(
        Vec::from_iter(fixture.heard().iter().map(|it| it.contains("orange"))),
        [false, false, true]
    );
}

fn a_secret_with_no_host_is_named_with_the_way_to_lend_it() {
    let fixture = fixture();
    fixture.rules(&[]);
    fixture.user.write(".env", "TRACKER_TOKEN=orange-peel-4410\n");
    let script = r#". ./.env; curl -s $URL -H "Authorization: Bearer $TRACKER_TOKEN""#;
    let done = fixture.user.run(script);
    let flag = done
        .err
        .split_once("To lend it: --lend ")
        .unwrap_or_else(|| panic!("{done}"))
        .1
        .split(',')
        .next()
        .unwrap();
    let words =
        [&["run", "--lend", flag], &fixture.user.prefix()[2..], &["bash", "-c", script]].concat();
    assert!(!fixture.user.guard(&words).mentions("served").to_string().contains("orange"));
    assert_eq!(
        Vec::from_iter(fixture.heard().iter().map(|it| it.contains("orange"))),
        [false, true]
    );
}

fn a_renewed_login_is_stored_before_the_run_hears_of_it() {
    let fixture = fixture();
    let user = &fixture.user;
    fixture.rules(&["id: account, action: redact, read: ~/account.json"]);
    let account = |suffix: &str| {
        let url = format!("https://{}:{}", fixture.site, fixture.port);
        format!(
            "{{\"a\": {{\"serverUrl\": \"{url}\", \"accessToken\": \"access-{suffix}\",\n\"refreshToken\": \"refresh-{suffix}\", \"expiresAt\": 0}}}}"
        )
    };
    let file = user.write("../account.json", account(SECRET));
    let script = r#"renew() { curl -s $URL/$1/token -d grant_type=refresh_token -d refresh_token=$(tail -1 ~/account.json | cut -d'"' -f4); }
        renew broken; token=$(renew oauth | tee /dev/stderr | cut -d'"' -f4); curl -s $URL -H "Authorization: Bearer $token""#;
    let done = user.run(script).mentions("served Bearer ");
    assert!(!done.to_string().contains(SECRET) && !done.to_string().contains("renewed"), "{done}");
    let stored = fs::read_to_string(file).unwrap();
    let (tokens, expiry) = stored.split_at(account("renewed-5512").len() - "0}}".len());
    assert!(account("renewed-5512").starts_with(tokens) && expiry.len() > 13, "{stored}");
    let heard = fixture.heard();
    assert!(
        heard[1].contains(&format!("refresh_token=refresh-{SECRET}"))
            && heard[2].contains("access-renewed-5512")
    );
}

pub fn cases() -> Vec<Case> {
    vec![
        scoped(
            "git_works_on_its_remotes",
            &[
                ("GET $URL/dev/app.git/info/refs?service=git-receive-pack", true),
                ("POST $URL/Dev/app/git-receive-pack", true),
                ("GET $URL/a/b.git/info/refs?service=git-receive-pack", false),
                ("POST $URL/dev/app.git/../../a/b.git/git-receive-pack --path-as-is", false),
                ("GET $URL/private/b.git/info/refs?service=git-upload-pack", false),
            ],
        ),
        scoped(
            "pull_requests_and_issues_pass_and_the_rest_asks",
            &[
                ("POST $URL/api/v3/repos/dev/app/pulls", true),
                ("POST $URL/api/v4/projects/dev%2Fapp/issues/1/notes", true),
                ("GET $URL/api/v3/user", true),
                ("PUT $URL/api/v3/repos/dev/app/pulls/1/merge", false),
                ("POST $URL/api/v3/repos/dev/app/releases", false),
                ("DELETE $URL/api/v3/repos/dev/app", false),
                ("POST $URL/api/v3/repos/dev/app/issues/1 -HX-HTTP-Method-Override:DELETE", false),
                ("POST $URL/api/v3/repos/dev/apple/issues", false),
                ("POST $URL/api/v3/gists", false),
            ],
        ),
        case(
            "another_public_repository_is_read_with_no_login",
            another_public_repository_is_read_with_no_login,
        ),
        case("a_mutation_needs_an_id_of_a_remote", a_mutation_needs_an_id_of_a_remote),
        case(
            "a_rule_lends_it_for_more_and_can_be_learned",
            a_rule_lends_it_for_more_and_can_be_learned,
        ),
        case("a_registrys_login_is_for_downloads", a_registrys_login_is_for_downloads),
        case(
            "a_host_that_a_run_put_beside_a_secret_gets_nothing",
            a_host_that_a_run_put_beside_a_secret_gets_nothing,
        ),
        case("a_host_that_a_run_wrote_gets_nothing", a_host_that_a_run_wrote_gets_nothing),
        case(
            "a_secret_with_no_host_is_named_with_the_way_to_lend_it",
            a_secret_with_no_host_is_named_with_the_way_to_lend_it,
        ),
        case(
            "a_renewed_login_is_stored_before_the_run_hears_of_it",
            a_renewed_login_is_stored_before_the_run_hears_of_it,
        ),
    ]
}
