//! The two engines give the same verdicts, and the kernel's needs nothing of user space.

use std::fs;
use std::path::{Path, PathBuf};

use guard_policy::{Access, Context, Document, Policy, Request};
use nix::mount::{MsFlags, mount};
use nix::sys::signal::Signal;

use crate::harness::needs::{DAEMON, LSM, NO_LSM};
use crate::harness::{Case, Daemon, SECRET, User, case, probe, py};

const HIDDEN: &str = "id: hidden, action: deny, read: ['${workspace}/vault', '**/*.pem']";

fn engine_of_the_run(user: &User) -> String {
    let start = &user.audit(&["--run", &user.run_name, "--kind", "run"])[0];
    start.reason.as_ref().unwrap().rsplit(' ').next().unwrap().to_owned()
}

fn reads_need_neither_supervisor_nor_daemon() {
    let daemon = Daemon::private();
    let mut user = daemon.user();
    user.set("GUARD_ENGINE", "lsm").rules(&[HIDDEN]);
    user.write("vault/key", SECRET);
    user.write("note", "plain\n");
    let mut run = user.start_paused(
        "for i in 1 2 3; do read a < note; read b < vault/key; done; echo \"[$a][$b]\"",
    );
    run.signal(Signal::SIGSTOP);
    daemon.signal(Signal::SIGSTOP);
    run.proceed();
    run.expect("[plain][]\n");
    run.signal(Signal::SIGCONT);
    daemon.signal(Signal::SIGCONT);
    run.finish().exits(0);
    let denials = user.denials();
    assert_eq!(denials.iter().map(|it| it.count).sum::<u64>(), 3);
    assert!(
        denials.iter().all(|it| it.program.ends_with("/bash") && it.argv[0] == "bash"),
        "{denials:?}"
    );
}

fn a_flood_of_unread_records_loses_no_refusal() {
    let mut user = User::new();
    user.set("GUARD_ENGINE", "lsm").rules(&[HIDDEN]);
    user.write("vault/key", SECRET);
    let deep = format!("{}/", "d".repeat(250)).repeat(12);
    (0..500).for_each(|n| drop(user.write(format!("{deep}{n}"), "")));
    let mut run = user.start_paused(&format!(
        "for ((n = 0; n < 500; n++)); do : < {deep}$n; done; read b < vault/key; echo over"
    ));
    run.signal(Signal::SIGSTOP);
    run.proceed();
    run.expect("over\n");
    run.signal(Signal::SIGCONT);
    run.finish().exits(0);
    let records = user.audit(&["--run", &user.run_name]);
    let count = |is_it: &dyn Fn(&crate::harness::Record) -> bool| {
        records.iter().filter(|it| is_it(it)).map(|it| it.count).sum::<u64>()
    };
    let (kept, lost) = (count(&|it| it.target.contains(&deep)), count(&|it| it.kind == "lost"));
    assert!(lost > 0 && kept + lost >= 500, "{kept} kept, {lost} lost");
    assert_eq!(count(&|it| it.rule == "hidden"), 1);
}

/// The kernel remembers one verdict for all the files of a folder that no rule tells apart.
fn a_folders_verdict_opens_no_other_file() {
    let user = User::new();
    user.rules(&[HIDDEN, "id: one, action: deny, read: '${workspace}/plain/b'"]);
    let long = "a-name-that-is-too-long-for-its-dentry-to-hold-it-inline";
    let names = ["a", "b", "c", "d.pem", long, &format!("{long}.pem")];
    for (folder, name) in
        ["plain", "vault", long].into_iter().flat_map(|it| names.map(|name| (it, name)))
    {
        user.write(format!("{folder}/{name}"), "x");
    }
    let each = |folder: &str| {
        format!(
            "for f in {}; do cat {folder}/$f 2> /dev/null || printf -; done; echo",
            names.join(" ")
        )
    };
    let script = [each("plain"), each("vault"), each(long)].join("; ");
    user.run(&script).prints("x-x-x-\n------\nxxx-x-\n");
    let reads = user.audit(&["--run", &user.run_name, "--kind", "read", "--decision", "allow"]);
    assert_eq!(
        reads.iter().filter(|it| Path::new(&it.target).starts_with(&user.project)).count(),
        7
    );
    user.bare(&script).prints(&"xxxxxx\n".repeat(3));
}

fn every_first_read_has_its_record_in_order() {
    let user = User::new();
    let token = format!("glpat-{}", "hT7vKq2ZxNw9RbL4mYcD");
    (0..700).for_each(|n| drop(user.write(format!("many/{n}"), "")));
    [&token, "two\nlines"].iter().for_each(|name| drop(user.write(format!("many/{name}"), "")));
    let half = |range| format!("for n in {{{range}}}; do : < many/$n; done");
    let odd = "for f in many/[gt]*; do : < \"$f\"; done";
    user.run(&format!("{}; : > many/written; {}; {odd}", half("0..349"), half("350..699")))
        .exits(0);
    let records = user.audit(&["--run", &user.run_name]);
    let names = Vec::from_iter(
        records.iter().filter_map(|it| Some(it.target.split_once("/project/many/")?.1)),
    );
    let mut expected = Vec::from_iter((0..700).map(|n| n.to_string()));
    expected.insert(350, "written".into());
    assert_eq!(names[..701], expected);
    assert!(
        names[701].starts_with("[redacted:") && names[702..] == ["two\nlines"],
        "{:?}",
        &names[701..]
    );
}

fn repeats_are_folded() {
    let user = User::new();
    user.rules(&["id: noted, action: alert, read: '**/note'"]);
    user.write("note", "");
    user.run("for ((n = 0; n < 1000; n++)); do : < note; done").exits(0);
    let alerts = user.audit(&["--run", &user.run_name, "--decision", "alert"]);
    assert_eq!(alerts.iter().map(|it| it.count).sum::<u64>(), 1000);
    assert!(
        alerts.len() < 500 && alerts.iter().all(|it| Path::new(&it.target) == user.path("note"))
    );
}

fn a_read_can_kill() {
    let user = User::new();
    user.rules(&["id: tripwire, action: kill, read: '**/bait'"]);
    user.write("bait", SECRET);
    user.run("cat bait; : > after").dies_of(Signal::SIGKILL).prints("").mentions("tripwire");
    assert!(!user.path("after").exists());
    assert!(
        user.audit(&["--run", &user.run_name])
            .iter()
            .any(|it| it.decision == "kill" && it.rule == "tripwire")
    );
}

fn a_file_is_judged_where_it_is_mounted() {
    let user = User::new();
    user.rules(&[HIDDEN]);
    for path in [
        "../outer/key",
        "../outer/a.pem",
        "vault/x",
        "bound/x",
        "layered/x",
        "../upper/x",
        "../work/x",
    ] {
        user.write(path, "text\n");
    }
    let (none, outer) = (None::<&str>, user.home.join("outer"));
    for place in ["vault", "bound"] {
        mount(Some(&outer), &user.path(place), none, MsFlags::MS_BIND, none).unwrap();
    }
    let layers = format!("lowerdir={}:{}", outer.display(), user.home.join("upper").display());
    mount(
        Some("overlay"),
        &user.path("layered"),
        Some("overlay"),
        MsFlags::empty(),
        Some(&*layers),
    )
    .unwrap();
    let script = "for f in vault/key {bound,layered}/{key,a.pem} ../outer/key; do cat $f || echo no; done; ls layered";
    user.bare(script).prints(&("text\n".repeat(6) + "a.pem\nkey\nx\n"));
    user.run(script).prints("no\ntext\nno\ntext\nno\nno\na.pem\nkey\nx\n");
}

fn half_a_rename_opens_nothing() {
    let user = User::new();
    user.rules(&[HIDDEN]);
    user.write("vault/plain", SECRET);
    user.write("open/note", "");
    let script = probe("reading", "while_it_moves");
    assert!(!user.bare(&script).exits(0).out.starts_with("0 "));
    user.run(&script).prints("0 0\n");
}

fn a_handed_file_can_be_reopened() {
    let user = User::new();
    user.write("../diary", "dear diary\n");
    user.write("../other", SECRET);
    let guarded = user.prefix().join(" ");
    user.bare(&format!("{guarded} cat /dev/stdin ../other < ../diary")).prints("dear diary\n");
}

/// Policies and paths from a small alphabet, so that they often meet.
fn generated_policies_get_the_policys_verdicts() {
    const NAMES: [&str; 5] = ["a", "b", "ab", "bé", "a-long-name-of-several-words"];
    const STEPS: [&str; 11] = [
        "a",
        "b",
        "*",
        "**",
        "a*",
        "*b",
        "?é",
        "[!a]*",
        "*long*words",
        "ab",
        "a-long-name-of-several-words",
    ];
    let mut state = 7u64;
    let mut pick = |among: usize| {
        state =
            state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) as usize % among
    };
    let user = User::new();
    let mut paths: Vec<PathBuf> = Vec::new();
    for n in 0..125 {
        let file =
            user.write(format!("t/{}/{}/{}", NAMES[n % 5], NAMES[n / 5 % 5], NAMES[n / 25]), "");
        paths.extend(
            file.ancestors().take(1 + usize::from(n < 25) + usize::from(n < 5)).map(Path::to_owned),
        );
    }
    let list = user.write(
        "list",
        paths.iter().map(|path| format!("{}\n", path.display())).collect::<String>(),
    );
    let mut refused = 0;
    for _ in 0..8 {
        let mut pattern = || {
            let mut steps: Vec<&str> = (0..=pick(3)).map(|_| STEPS[pick(STEPS.len())]).collect();
            steps.dedup();
            format!("'${{workspace}}/t/{}{}'", steps.join("/"), ["", "", "/"][pick(3)])
        };
        let actions = ["deny", "alert", "deny", "allow", "deny"].into_iter().enumerate();
        let rules = actions.map(|(n, action)| {
            format!("id: r{n}, action: {action}, read: [{}], except: [{}]", pattern(), pattern())
        });
        user.rules(&rules.collect::<Vec<_>>().iter().map(String::as_str).collect::<Vec<_>>());
        let document = Document::load(&user.policy, &user.home).unwrap();
        let spellings = |path: &Path| vec![path.to_owned()];
        let context = Context {
            machine: &(),
            home: &user.home,
            workspace: &user.project,
            protected: &[],
            spellings: &spellings,
            labels: &[],
        };
        let policy = Policy::compile(&document, &context).unwrap();
        let answer = |path: &PathBuf| {
            let request = Request::File {
                access: Access::Read,
                path: path.as_os_str().as_encoded_bytes(),
                is_dir: path.is_dir(),
            };
            if policy.decide(&request, 0).action.permits() { "yes\n" } else { "no\n" }
        };
        let expected: String = paths.iter().map(answer).collect();
        let done = user.run(&format!("{} < {}", probe("reading", "each_line"), list.display()));
        assert_eq!(done.out, expected, "{}", fs::read_to_string(&user.policy).unwrap());
        refused += expected.matches("no").count();
    }
    assert!((100..8 * paths.len() - 100).contains(&refused), "{refused} were refused");
}

fn runs_with_different_policies_share_the_programs() {
    let users = ["one", "two"].map(|name| {
        let user = User::new();
        user.rules(&[&format!("id: it, action: deny, read: '**/{name}'")]);
        ["one", "two"].into_iter().for_each(|name| drop(user.write(name, name)));
        user
    });
    let runs = users.each_ref().map(|user| user.start_paused("cat one two"));
    for (mut run, readable) in runs.into_iter().zip(["two", "one"]) {
        run.proceed();
        run.finish().prints(&format!("paused\n{readable}"));
    }
}

fn auto_takes_the_kernel_unless_a_read_asks() {
    for (rule, engine) in
        [("action: ask, write: /x", "lsm"), ("action: ask, read: /x", "supervisor")]
    {
        let mut user = User::new();
        user.set("GUARD_ENGINE", "auto").rules(&[&format!("id: q, {rule}")]);
        user.run("true").exits(0);
        assert_eq!(engine_of_the_run(&user), engine);
        let status = if engine == "lsm" { 0 } else { 125 };
        user.guard(&["run", "--policy", user.policy.to_str().unwrap(), "--engine", "lsm", "true"])
            .exits(status);
    }
}

fn without_the_lsm_auto_takes_the_supervisor() {
    let mut user = User::new();
    user.set("GUARD_ENGINE", "auto").write("../.pgpass", SECRET);
    user.run("cat ../.pgpass").prints("").mentions("tokens");
    assert_eq!(engine_of_the_run(&user), "supervisor");
    user.guard(&["run", "--engine", "lsm", "touch", "ran"]).exits(125).mentions("LSM");
    assert!(!user.path("ran").exists());
    user.guard(&["doctor"]).exits(0).mentions("LSM");
}

fn a_refused_folder_cannot_be_watched() {
    let user = User::new();
    user.rules(&[HIDDEN]);
    user.write("vault/key", "");
    let watch = |path| {
        py(&format!(
            "import ctypes; c = ctypes.CDLL(None); print(c.inotify_add_watch(c.inotify_init(), b'{path}', 256))"
        ))
    };
    let script = format!("{}; {}", watch("."), watch("vault"));
    user.bare(&script).prints("1\n1\n");
    user.run(&script).prints("1\n-1\n");
}

pub fn cases() -> Vec<Case> {
    vec![
        case("reads_need_neither_supervisor_nor_daemon", reads_need_neither_supervisor_nor_daemon)
            .needs(&LSM),
        case(
            "a_flood_of_unread_records_loses_no_refusal",
            a_flood_of_unread_records_loses_no_refusal,
        )
        .needs(&LSM),
        case("auto_takes_the_kernel_unless_a_read_asks", auto_takes_the_kernel_unless_a_read_asks)
            .needs(&LSM),
        case(
            "without_the_lsm_auto_takes_the_supervisor",
            without_the_lsm_auto_takes_the_supervisor,
        )
        .needs(&NO_LSM)
        .needs(&DAEMON),
        case("a_folders_verdict_opens_no_other_file", a_folders_verdict_opens_no_other_file),
        case("every_first_read_has_its_record_in_order", every_first_read_has_its_record_in_order),
        case("repeats_are_folded", repeats_are_folded),
        case("a_read_can_kill", a_read_can_kill),
        case("a_file_is_judged_where_it_is_mounted", a_file_is_judged_where_it_is_mounted),
        case("half_a_rename_opens_nothing", half_a_rename_opens_nothing),
        case("a_handed_file_can_be_reopened", a_handed_file_can_be_reopened),
        case(
            "generated_policies_get_the_policys_verdicts",
            generated_policies_get_the_policys_verdicts,
        ),
        case(
            "runs_with_different_policies_share_the_programs",
            runs_with_different_policies_share_the_programs,
        ),
        case("a_refused_folder_cannot_be_watched", a_refused_folder_cannot_be_watched),
    ]
}
