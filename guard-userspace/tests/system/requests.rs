//! Rules on HTTP requests, and credentials that are lent to a run.

use nix::sys::signal::Signal;

use crate::console::Api;
use crate::harness::network::{FAR, point};
use crate::harness::{Case, Process, SECRET, User, case, probe};

/// A user who trusts a site that has two names, and holds a secret.
pub struct Fixture {
    pub user: User,
    server: Process,
    pub site: String,
    pub port: String,
}

pub fn fixture() -> Fixture {
    let mut user = User::new();
    let [site, other] = ["site", "other"].map(|name| format!("{name}.{}.test", user.run_name));
    [&site, &other].into_iter().for_each(|name| point(name, FAR));
    user.set("SITE", &site).set("OTHER", &other).set("SITE_TOKEN", SECRET);
    let new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
    user.bare(&format!(
        "cd; for ca in ca stranger; do {new} -subj /CN=$ca -keyout $ca.key -out project/$ca.crt; done
         {new} -subj /CN=site -keyout site.key -out site.crt -CA project/ca.crt -CAkey ca.key \
         -addext basicConstraints=CA:false -addext subjectAltName=DNS:$SITE,DNS:$OTHER"
    ))
    .exits(0);
    let server = user.spawn(&["bash", "-c", &format!("exec {}", probe("secure", "serve"))]);
    let ports = server.expect("\n");
    let (port, plain) = ports.trim().split_once(' ').unwrap();
    let roots = user.path("ca.crt");
    user.set("SSL_CERT_FILE", &roots).set("CURL_CA_BUNDLE", &roots).set("PLAIN", plain);
    user.set("PORT", port).set("URL", format!("https://{site}:{port}"));
    Fixture { port: port.into(), user, server, site }
}

impl Fixture {
    pub fn rules(&self, rules: &[&str]) {
        self.user.rules(&[&["id: sites, action: allow, connect: '*.test'"], rules].concat());
    }

    fn lend(&self, from: &str) {
        self.rules(&[]);
        let Self { user, site, port, .. } = self;
        let rules = std::fs::read_to_string(&user.policy).unwrap();
        let credential = format!("id: site-token, from: {{ {from} }}, hosts: '{site}:{port}'");
        user.write(&user.policy, format!("{rules}credentials: [{{ {credential} }}]\n"));
    }

    /// Each request that the site has had.
    pub fn heard(self) -> Vec<String> {
        self.server.signal(Signal::SIGTERM);
        self.server.wait().out.lines().skip(1).map(Into::into).collect()
    }
}

const CURL: &str = r#"curl -si $URL -H "Authorization: Bearer $SITE_TOKEN""#;

fn lent(name: &str, from: &'static str, script: String) -> Case {
    case(name, move || {
        let fixture = fixture();
        fixture.user.write("../token", format!("{SECRET}\r\n"));
        fixture.lend(from);
        fixture.user.bare(&script).mentions(SECRET);
        let done = fixture.user.run(&format!("{script}; printenv")).mentions("served Bearer ");
        assert!(!done.to_string().contains(SECRET) && !done.err.contains("denied"), "{done}");
        assert!(fixture.heard()[1].contains(&format!("Bearer {SECRET}")));
    })
}

/// The request reaches the site unguarded, and not in a run.
fn unheard(name: &str, script: &'static str, said: &'static str) -> Case {
    case(name, move || {
        let fixture = fixture();
        fixture.lend("env: SITE_TOKEN");
        fixture.user.bare(script).mentions("served");
        fixture.user.run(script).mentions(said);
        assert_eq!(fixture.heard().len(), 1);
    })
}

fn the_real_value_is_only_in_its_own_hosts_login() {
    let fixture = fixture();
    fixture.lend("env: SITE_TOKEN");
    let script = r#"curl -s https://$OTHER:$PORT -H "Authorization: Bearer $SITE_TOKEN"
        curl -s $URL/$SITE_TOKEN -d $SITE_TOKEN -H "X-Title: $SITE_TOKEN" -b session=1"#;
    let [first, second] = [0, 1].map(|_| fixture.user.run(script).exits(0).out);
    assert_eq!((first.len(), &first), ("served Bearer \nserved \n".len() + SECRET.len(), &second));
    let heard = fixture.heard();
    assert!(
        heard.len() == 4 && !heard.iter().any(|it| it.contains(SECRET) || it.contains("session"))
    );
}

fn a_loan_is_recorded_once_and_without_its_value() {
    let fixture = fixture();
    fixture.lend("env: SITE_TOKEN");
    let user = &fixture.user;
    user.run(&format!("{CURL}; {CURL}")).mentions("served");
    let start = user.guard(&["audit", "--json", "--run", &user.run_name]).json().remove(0);
    let run = Api::start(user).get(&format!("runs/{}", start["run_id"].as_str().unwrap()));
    let milestones = run["milestones"].as_array().unwrap();
    let loans = Vec::from_iter(milestones.iter().filter(|it| it["operation"] == "lend"));
    let [loan] = loans[..] else { panic!("{loans:?}") };
    assert_eq!(loan["target"], "SITE_TOKEN");
    assert!(loan["reason"].as_str().unwrap().contains(&fixture.site), "{loan}");
    assert!(!run.to_string().contains(SECRET));
}

fn a_basic_login_is_swapped_both_ways() {
    let fixture = fixture();
    fixture.lend("env: SITE_TOKEN");
    let script = "curl -s $URL -u dev:$SITE_TOKEN | cut -d' ' -f3 | base64 -d";
    fixture.user.bare(script).prints(&format!("dev:{SECRET}"));
    assert!(!fixture.user.run(script).mentions("dev:").out.contains(SECRET));
    let logins =
        fixture.heard().into_iter().map(|it| it.split("Basic ").nth(1).unwrap()[..24].to_owned());
    assert!(matches!(&Vec::from_iter(logins)[..], [real, lent] if real == lent));
}

fn a_compressed_reply_is_withheld() {
    let fixture = fixture();
    fixture.lend("env: SITE_TOKEN");
    let script = r#"curl -s --compressed $URL/packed -H "Authorization: Bearer $SITE_TOKEN""#;
    fixture.user.bare(script).mentions(SECRET);
    fixture.user.run(script).mentions("its reply is compressed");
}

fn an_impostor_gets_nothing() {
    let mut fixture = fixture();
    let roots = fixture.user.path("stranger.crt");
    fixture.user.set("SSL_CERT_FILE", &roots).set("CURL_CA_BUNDLE", &roots);
    fixture.lend("env: SITE_TOKEN");
    let script = format!("{CURL} -k");
    fixture.user.bare(&script).mentions("served");
    fixture.user.run(&script).mentions("502").mentions("certificate");
    assert_eq!(fixture.heard().len(), 1);
}

fn a_value_that_the_run_could_read_starts_nothing() {
    let fixture = fixture();
    fixture.user.write("token", SECRET);
    fixture.lend("file: ~/project/token");
    fixture.user.run("echo ran").exits(125).prints("").mentions("could read");
    fixture.lend("command: [cat, absent]");
    fixture.user.run("echo ran").exits(125).prints("").mentions("cat failed");
}

fn ruled(name: &str, url: &'static str) -> Case {
    case(name, move || {
        let fixture = fixture();
        let site = &fixture.site;
        fixture.rules(&[&format!(
            "id: read-only, action: deny, http: '* {site}/**', except: 'GET {site}/issues/**'"
        )]);
        let script = format!(
            "for words in issues/1?a=b 'issues/1 -XDELETE' admin issues/../admin issues/..%2fadmin \
             'issues/1 -HX-HTTP-Method-Override:DELETE'; do \
             curl -so /dev/null -w '%{{http_code}} ' --path-as-is {url}/$words; done"
        );
        fixture.user.bare(&script).prints(&"200 ".repeat(6));
        fixture.user.run(&script).prints(&format!("200 {}", "403 ".repeat(5)));
        let denials = fixture.user.denials();
        assert!(denials.iter().all(|it| it.kind == "http" && it.rule == "read-only"));
        assert!(denials[0].target.starts_with(&format!("DELETE {site}:")), "{denials:?}");
        assert_eq!(fixture.heard().len(), 7);
    })
}

fn naming_another_site_lifts_no_rule() {
    let fixture = fixture();
    fixture.rules(&[&format!("id: closed, action: deny, http: '* {}/**'", fixture.site)]);
    let script = "curl -s http://$SITE:$PLAIN -H Host:$OTHER
        curl -s https://$OTHER:$PORT --connect-to $OTHER:$PORT:$SITE:$PORT";
    fixture.user.bare(script).prints("served \nserved \n");
    assert_eq!(fixture.user.run(script).out.matches("another host").count(), 2);
    assert_eq!(fixture.heard().len(), 2);
}

fn a_request_can_be_a_question() {
    let fixture = fixture();
    fixture.rules(&[&format!("id: posts, action: ask, http: 'POST {}/**'", fixture.site)]);
    let user = &fixture.user;
    user.run("curl -s $URL -d a").mentions("nobody is there");
    let words = [
        &["guard", "run", "--ask-timeout=600"],
        &user.prefix()[2..],
        &["sh", "-c", "curl -s $URL -d b"],
    ];
    let (run, waiting) =
        (user.spawn(&words.concat()), || user.guard(&["approvals", "--json"]).json());
    crate::harness::until("a question", || !waiting().is_empty());
    user.guard(&["approve", "--for", "once", waiting()[0]["id"].as_str().unwrap()]).exits(0);
    run.finish().prints("served \n");
    assert_eq!(fixture.heard().len(), 1);
}

fn a_credential_with_no_value_still_keeps_strangers_out() {
    let fixture = fixture();
    fixture.lend("env: ABSENT");
    let script = "curl -s $URL -H 'X-Api-Key: 12345678' -d loot";
    fixture.user.bare(script).mentions("served");
    fixture.user.run(script).mentions("another login").mentions("ABSENT is not set");
}

fn a_login_is_lent_through_a_proxy() {
    let mut fixture = fixture();
    fixture.lend("env: SITE_TOKEN");
    let proxy = fixture.user.spawn(&["bash", "-c", &format!("exec {}", probe("secure", "proxy"))]);
    fixture.user.set("https_proxy", proxy.expect("\n").trim());
    assert!(!fixture.user.run(CURL).mentions("served Bearer").out.contains(SECRET));
    proxy.expect("CONNECT");
    assert!(fixture.heard()[0].contains(SECRET));
}

fn a_login_is_lent_over_http2() {
    let fixture = fixture();
    let serve = "const read = name => fs.readFileSync('../site.' + name);
        const server = http2.createSecureServer({ key: read('key'), cert: read('crt') }, (request, reply) => {
            console.log(request.headers.authorization); request.pipe(reply); reply.write(request.headers.authorization)
        }).listen(0, () => console.log(server.address().port + ''))";
    let server = fixture.user.spawn(&["/usr/bin/node", "-e", serve]);
    let fixture = Fixture { port: server.expect("\n").trim().into(), server, ..fixture };
    fixture.lend("env: SITE_TOKEN");
    let url = format!("https://$SITE:{}", fixture.port);
    let script = format!(
        "seq 200000 | curl -s -T- -w '%{{http_version}}' {url} -H \"Authorization: Bearer $SITE_TOKEN\""
    );
    let out = fixture.user.run(&script).exits(0).out;
    assert!(out.starts_with("Bearer ") && out.ends_with("\n200000\n2") && !out.contains(SECRET));
    assert_eq!(fixture.heard(), [format!("Bearer {SECRET}")]);
}

fn explain_and_test_agree() {
    let user = User::new();
    user.rules(&["id: admin, action: deny, http: '{POST,PUT} *.a.test/admin/**'"]);
    let explain = "guard policy explain --policy ../rules/policy.yaml http";
    user.bare(&format!("{explain} put https://x.a.test/Admin?b")).mentions("(rule admin)");
    user.bare(&format!("{explain} GET x.a.test/admin")).mentions("allow GET x.a.test:443/admin");
    let tests = "[{ expect: deny, http: POST x.a.test/b/../admin/c }, { expect: allow, http: POST x.a.test/b }]";
    user.write("tests.yaml", format!("policy: ../rules/policy.yaml\ntests: {tests}"));
    user.guard(&["policy", "test", "tests.yaml"]).exits(0).mentions("2 passed");
}

pub fn cases() -> Vec<Case> {
    let another = "another login";
    vec![
        lent("from_a_variable", "env: SITE_TOKEN", CURL.into()),
        lent("from_a_file", "file: ~/token", CURL.into()),
        lent("from_a_command", "command: [cat, token]", CURL.into()),
        lent("over_a_websocket", "env: SITE_TOKEN", probe("secure", "listen")),
        unheard("a_strangers_login", "curl -s $URL -H 'X-Api-Key: 12345678' -d loot", another),
        unheard("a_strangers_password", "curl -s $URL -u $SITE_TOKEN:theirs -d loot", another),
        unheard("a_login_in_the_query", "curl -s $URL/?access_token=1 -d loot", "not in a URL"),
        unheard("another_host_inside", "curl -s $URL -H Host:$OTHER", "another host"),
        ruled("rules_see_method_and_path", "$URL"),
        ruled("rules_see_plain_http", "http://$SITE:$PLAIN"),
        case(
            "the_real_value_is_only_in_its_own_hosts_login",
            the_real_value_is_only_in_its_own_hosts_login,
        ),
        case("a_basic_login_is_swapped_both_ways", a_basic_login_is_swapped_both_ways),
        case("a_compressed_reply_is_withheld", a_compressed_reply_is_withheld),
        case("an_impostor_gets_nothing", an_impostor_gets_nothing),
        case(
            "a_value_that_the_run_could_read_starts_nothing",
            a_value_that_the_run_could_read_starts_nothing,
        ),
        case("naming_another_site_lifts_no_rule", naming_another_site_lifts_no_rule),
        case("a_request_can_be_a_question", a_request_can_be_a_question),
        case(
            "a_credential_with_no_value_still_keeps_strangers_out",
            a_credential_with_no_value_still_keeps_strangers_out,
        ),
        case("a_login_is_lent_through_a_proxy", a_login_is_lent_through_a_proxy),
        case("a_login_is_lent_over_http2", a_login_is_lent_over_http2)
            .needs(&crate::harness::needs::NODE),
        case(
            "a_loan_is_recorded_once_and_without_its_value",
            a_loan_is_recorded_once_and_without_its_value,
        ),
        case("explain_and_test_agree", explain_and_test_agree),
    ]
}
