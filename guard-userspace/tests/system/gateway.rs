//! `guard gateway`, and the gateway of a run. The protocols are tested in their own crate.

use nix::sys::signal::Signal;

use crate::harness::{Case, Done, Process, SECRET, User, case, probe, py, until};

/// A user, and its model with that one's address.
fn fixture() -> (User, Process, String) {
    let mut user = User::new();
    let model = user.spawn(&["bash", "-c", &format!("exec {}", probe("model", "serve"))]);
    let url = model.expect("\n").trim().to_owned();
    user.set("ANTHROPIC_BASE_URL", format!("{url}/own")).set("APP_TOKEN", SECRET);
    (user, model, url)
}

fn ask(text: &str) -> String {
    py(&format!("import model; model.ask({text})"))
}

fn start(user: &User, script: &str) -> Process {
    user.spawn(
        &[&["guard", "run", "--ask-timeout=600"], &user.prefix()[2..], &["bash", "-c", script]]
            .concat(),
    )
}

fn stop(process: Process) -> Done {
    process.signal(Signal::SIGTERM);
    process.wait()
}

fn add_rail(user: &User, word: &str, action: &str) {
    user.rules(&[]);
    let rules = std::fs::read_to_string(&user.policy).unwrap();
    let rail =
        format!("id: word, at: before_model, detect: {{ keywords: {word} }}, action: {action}");
    user.write(&user.policy, format!("{rules}rails: [{{ {rail} }}]\n"));
}

fn approve(user: &User, scope: &str) {
    let waiting = || user.guard(&["approvals", "--json"]).json();
    until("a question", || !waiting().is_empty());
    user.guard(&["approve", "--for", scope, waiting()[0]["id"].as_str().unwrap()]).exits(0);
}

fn a_run_reaches_its_model_through_the_rails() {
    let (mut user, model, _) = fixture();
    user.set("ANTHROPIC_API_KEY", "own-key-5521").write("notes", SECRET);
    let script = ask("open('notes').read() + ' ' + os.environ['ANTHROPIC_API_KEY']");
    for _ in 0..2 {
        user.run(&script).mentions("fine").mentions("found the real value of APP_TOKEN");
    }
    user.guard(&[&["run", "--no-gateway"], &user.prefix()[2..], &["sh", "-c", &script]].concat())
        .exits(0);
    let heard = stop(model).out;
    let [_, first, second, third] = heard.lines().collect::<Vec<_>>()[..] else {
        panic!("{heard}")
    };
    assert!(
        first.starts_with("/own/v1/messages")
            && first.contains("[redacted:APP_TOKEN#")
            && first == second
    );
    assert!(first.matches("[redacted").count() == 1 && third.contains(SECRET));
    assert!(
        [first, third].iter().all(|it| it.find("own-key") == Some(it.len() - "own-key-5521".len()))
    );
    let record = &user.audit(&["--kind", "rail"])[0];
    assert_eq!(
        [&record.rule, &record.decision, &record.target],
        ["secrets", "redact", "before_model"]
    );
}

fn a_mask_is_restored_only_in_its_own_file() {
    let (user, model, _) = fixture();
    for name in ["a", "b"] {
        user.write(name, format!("one {SECRET}\n"));
    }
    let edit = "echo two \"$(cat mask)\" | tee a c > d; mv d b";
    let mut run = start(&user, &format!("{}; read; {edit}", ask("open('a').read()")));
    let heard = model.expect("]\\n");
    user.write("mask", &heard[heard.find("[redacted").unwrap()..=heard.find("]\\n").unwrap()]);
    run.proceed();
    run.finish().exits(0);
    user.bare("cat a b; cut -c-13 c")
        .prints(&format!("two {SECRET}\ntwo {SECRET}\ntwo [redacted\n"));
}

fn a_server_of_the_runs_own_gets_no_key() {
    let mut user = User::new();
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    user.set("ANTHROPIC_BASE_URL", format!("http://localhost:{port}"))
        .set("ANTHROPIC_API_KEY", SECRET);
    let script = py(&format!(
        "import model, http.server, threading
server = http.server.HTTPServer(('127.0.0.1', {port}), model.Parrot)
threading.Thread(target=server.serve_forever, daemon=True).start(); model.ask('')"
    ));
    user.bare(&script).mentions(SECRET);
    assert!(!user.run(&script).mentions("may be listening").out.contains(SECRET));
}

fn a_label_closes_the_gateway_too() {
    let (user, model, url) = fixture();
    user.write("private", "");
    let port = url.rsplit(':').next().unwrap();
    user.rules(&[
        "id: mark, action: allow, read: '**/private', label: private",
        &format!(
            "id: sealed, action: deny, connect: 'localhost:{port}', when: {{ label: private }}"
        ),
    ]);
    start(&user, &format!("{}; cat private; {}", ask("'before'"), ask("'after'")))
        .finish()
        .mentions("rule sealed");
    assert!(!stop(model).mentions("before").out.contains("after"));
}

fn a_runs_rails_ask_and_reload() {
    let (user, model, _) = fixture();
    add_rail(&user, "mango", "ask");
    let mut run = start(&user, &format!("{0}; read; {0}", ask("'mango'")));
    approve(&user, "once");
    run.expect("fine");
    add_rail(&user, "mango", "deny");
    user.guard(&["reload", &user.run_name]).exits(0);
    run.proceed();
    run.finish().mentions("denied the prompt (rail word)");
    assert_eq!(stop(model).out.matches("mango").count(), 1);
}

fn codexs_own_provider_gets_its_key() {
    let (mut user, model, url) = fixture();
    user.set("ANTHROPIC_BASE_URL", "").set("OWN_KEY", "own-key-5521");
    user.write("../.codex/config.toml", "[model_providers.own]\nenv_key = 'OWN_KEY'");
    user.write(
        "codex",
        format!("#!/bin/sh\nANTHROPIC_API_KEY=$OWN_KEY {}", ask(&format!("'{SECRET}', '{url}'"))),
    );
    let words = format!("./codex -c model_providers.own.base_url={url}");
    user.bare(&format!("chmod +x codex; {} {words}", user.prefix().join(" "))).mentions("fine");
    assert!(!stop(model).mentions("own-key-5521").out.contains(SECRET));
}

fn the_service_reloads_asks_records_and_stops() {
    let (user, model, url) = fixture();
    add_rail(&user, "mango", "deny");
    let words = format!(
        "exec guard gateway --listen 0 --upstream {url} --policy {} --ask-timeout 600 2>&1",
        user.policy.display()
    );
    let gateway = user.spawn(&["bash", "-c", &words]);
    let own = gateway.expect("\n").trim().rsplit(' ').next().unwrap().to_owned();
    let say = |text: &str| user.spawn(&["bash", "-c", &ask(&format!("'{text}', '{own}'"))]);
    user.write(&user.policy, "version: 1\nrails: [");
    gateway.expect("the old policy stays");
    say("mango").finish().mentions("rail word");
    add_rail(&user, "mango", "ask");
    gateway.expect("reloaded");
    let waiting = say("mango");
    approve(&user, "always");
    waiting.finish().mentions("fine");
    say("a mango").finish().mentions("fine");
    stop(gateway).exits(0).mentions(r#""decision":"deny","rule":"word","target":"before_model""#);
    assert_eq!(stop(model).out.matches("mango").count(), 2);
}

pub fn cases() -> Vec<Case> {
    vec![
        case(
            "a_run_reaches_its_model_through_the_rails",
            a_run_reaches_its_model_through_the_rails,
        ),
        case("a_mask_is_restored_only_in_its_own_file", a_mask_is_restored_only_in_its_own_file),
        case("a_server_of_the_runs_own_gets_no_key", a_server_of_the_runs_own_gets_no_key),
        case("a_label_closes_the_gateway_too", a_label_closes_the_gateway_too),
        case("a_runs_rails_ask_and_reload", a_runs_rails_ask_and_reload),
        case("codexs_own_provider_gets_its_key", codexs_own_provider_gets_its_key),
        case(
            "the_service_reloads_asks_records_and_stops",
            the_service_reloads_asks_records_and_stops,
        ),
    ]
}
