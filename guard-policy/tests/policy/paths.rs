//! Path patterns, exceptions, protected paths and places.

use std::cell::RefCell;
use std::path::Path;

use guard_policy::{Access, Action, Context, Policy, Protected};

use crate::support::{check, check_pattern, context, load, policy, rules};

#[test]
fn a_pattern_matches_what_it_says() {
    let cases: &[(&str, &[&str], &[&str])] = &[
        ("/", &["/", "/a/b"], &[]),
        ("/srv", &["/srv", "/srv/a/b"], &["/", "/srvx", "/a/srv"]),
        ("/srv/**", &["/srv/", "/srv/a/b"], &["/srv2"]),
        ("/srv/*", &["/srv/.hidden", "/srv/a/b", "/srv/a\nb"], &["/srv/"]),
        ("/srv/", &["/srv/", "/srv/a"], &["/srv"]),
        ("/a/**/z", &["/a/z", "/a/b/c/z", "/a/z/y"], &["/z", "/a/bz"]),
        ("**/*.pem", &["/k.pem", "/a/.pem", "/a/b.pem/c"], &["/a/k.pem2", "/a/k.PEM"]),
        ("**/*secret*", &["/a/secret", "/my-secrets"], &["/sec/ret"]),
        ("/a?c", &["/abc", "/aéc"], &["/ac", "/a/c", "/abbc"]),
        ("/[a-cé]x", &["/bx", "/éx"], &["/dx", "/èx"]),
        ("/[!a]", &["/b"], &["/a"]),
        ("/{a,b{1,2}}.{x,}", &["/a.x", "/b2."], &["/b.x"]),
        (r"/\*\{a,b\}/{c}", &["/*{a,b}/{c}"], &["/xa/c"]),
        ("/My Files/A$B", &["/My Files/A$B"], &["/My"]),
        ("~/.ssh", &["/home/dev/.ssh/id"], &["/root/.ssh"]),
        ("${workspace}/a", &["/home/dev/app/a"], &["/home/dev/a"]),
        ("~/.bashrc", &["/home/dev/.bashrc", "/home/dev/dotfiles/bashrc"], &["/home/dev/dotfiles"]),
        ("/bin/*sh", &["/bin/sh", "/usr/bin/bash"], &["/usr/bin/ls"]),
        ("/proc/self/environ", &["/proc/42/environ"], &["/proc/sys/environ"]),
    ];
    for (pattern, hits, misses) in cases {
        check_pattern("deny", "read", pattern, hits, misses);
    }
}

#[test]
fn a_name_need_not_be_utf8() {
    let policy = policy(&rules(&["id: it, action: deny, read: '/a?[!x]*.key'"]));
    assert_eq!(policy.place(b"/a\xff\xc3\xfe.key").decide(Access::Read, false, 0).rule, "it");
}

#[test]
fn many_wildcards_take_no_exponential_time() {
    let pattern = format!("{}/{}b", "/**/a*".repeat(40), "*a".repeat(40));
    let path = format!("/{}", "a".repeat(200)).repeat(100);
    check_pattern("deny", "read", &pattern, &[&format!("{path}b")], &[&path]);
    check_pattern("deny", "exec", &pattern, &[&format!("{path}b")], &[&path]);
}

#[test]
fn an_exception_belongs_to_its_own_rule() {
    let policy = policy(&rules(&[
        "id: all, action: allow, read: /",
        "id: pem, action: deny, read: '**/*.pem', except: /srv/tests/",
        "id: live, action: ask, read: '**/live.*'",
        "id: key, action: ask, read: '**/*.key', except: /srv/tests/",
    ]));
    check(
        &policy,
        &[
            ("read /srv/a.pem", "deny pem"),
            ("read /srv/tests/deep/a.pem", "allow all"),
            ("read /srv/tests/live.pem", "ask live"),
            ("read /srv/a.key", "ask key"),
            ("read /srv/tests/a.key", "allow all"),
            ("write /srv/tests/a.pem", "deny default"),
        ],
    );
}

#[test]
fn a_spared_folder_shelters_nothing() {
    let policy = policy(&rules(&[
        "id: all, action: allow, read: /",
        "id: env, action: deny, read: ['**/.env', /vault], except: '**/.env/'",
    ]));
    check(
        &policy,
        &[
            ("read /app/.env", "deny env"),
            ("read /app/.env/", "allow all"),
            ("read /app/.env/bin/activate", "allow all"),
            ("read /app/.env/.env", "deny env"),
            ("read /vault/.env/key", "deny env"),
        ],
    );
}

#[test]
fn folders_are_literal_even_with_glob_characters() {
    let text = rules(&["id: it, action: allow, read: '${workspace}/a', exec: 'rm ~/x'"]);
    let context =
        Context { home: Path::new("/h*"), workspace: Path::new("/w[1]{a,b}/"), ..context() };
    check(
        &Policy::compile(&load(text).unwrap(), &context).unwrap(),
        &[
            ("read /w[1]{a,b}/a", "allow it"),
            ("read /w1a/a", "deny default"),
            ("exec rm /h*/x", "allow it"),
            ("exec rm /home/x", "deny default"),
        ],
    );
}

#[test]
fn no_rule_lifts_a_protected_path() {
    let text = rules(&[
        "id: all, action: allow, files: /, connect: 'unix:/**'",
        "id: same, action: deny, write: /run/guard",
        "id: trap, action: kill, write: /run/guard/trap",
    ]);
    let kinds = &[Access::Write, Access::Connect];
    let protected = [Protected { kinds, path: "/var/run/guard".into(), reason: "Ours." }];
    let context = Context { protected: &protected, ..context() };
    check(
        &Policy::compile(&load(text).unwrap(), &context).unwrap(),
        &[
            ("write /run/guard/store", "deny builtin"),
            ("connect /run/guard/socket", "deny builtin"),
            ("read /run/guard/store", "allow all"),
            ("write /run/guard/trap", "kill trap"),
        ],
    );
}

#[test]
fn a_relative_workspace_is_refused() {
    let context = Context { workspace: Path::new("app"), ..context() };
    let error = Policy::compile(&load("version: 1").unwrap(), &context).unwrap_err();
    assert!(error.to_string().contains("the workspace `app` is not an absolute path"));
}

#[test]
fn each_leading_part_is_resolved_once() {
    let text = rules(&[
        "id: a, action: deny, files: ['/srv/*.a', '/srv/**/b', /srv]",
        "id: b, action: allow, read: /srv/, exec: '/srv/*'",
    ]);
    let asked = RefCell::new(Vec::new());
    let spellings = |path: &Path| {
        asked.borrow_mut().push(path.to_owned());
        vec![path.to_owned()]
    };
    Policy::compile(&load(text).unwrap(), &Context { spellings: &spellings, ..context() }).unwrap();
    assert_eq!(asked.into_inner(), [Path::new("/srv")]);
}

#[test]
fn links_are_pinned_only_where_they_would_move_a_rule() {
    let policy = policy(&rules(&[
        "id: work, action: allow, files: ['${workspace}', /tmp, '~/.bashrc']",
        "id: hooks, action: deny, write: ['**/.git/hooks/**', '/tmp/*/lock']",
        "id: env, action: deny, files: '**/.env.*', except: ['**/.env.example', /tmp/open/x]",
        "id: hidden, action: deny, read: '**/private/key'",
        "id: tool, action: allow, exec: '${workspace}/bin/tool'",
    ]));
    for (path, rule) in [
        ("/home/dev/app", Some("work")),
        ("/home/dev/dotfiles", Some("work")),
        ("/home/dev/app/bin", Some("tool")),
        ("/home/dev/app/sub/.git", Some("hooks")),
        ("/home/dev/app/.git/hooks", Some("hooks")),
        ("/tmp/open", Some("env")),
        ("/tmp/link", None),
        ("/home/dev/app/link", None),
        ("/home/dev/app/hooks", None),
        ("/home/dev/app/.git/link", None),
        ("/home/dev/app/.env.example", None),
        ("/home/dev/app/private", None),
    ] {
        let verdict = policy.place(path.as_bytes()).pinned();
        assert_eq!(verdict.map(|v| (v.action, v.rule)), rule.map(|r| (Action::Deny, r)), "{path}");
    }
}
