//! Command patterns.

use std::time::{Duration, Instant};

use crate::support::{check, check_pattern, exec, policy, rules};

type Cases<'a> = &'a [(&'a str, &'a [&'a str], &'a [&'a str])];

#[test]
fn a_restricting_pattern_matches_every_spelling() {
    let cases: Cases = &[
        ("deploy wipe", &["deploy wipe", "deploy -C dir wipe now"], &["deploy wiper", "x wipe"]),
        ("git stash drop", &["git stash -q drop"], &["git drop stash"]),
        (
            "git push --force",
            &["git push x --force", "git --force push", "git push --forc", "git push --force=1"],
            &["git push --force-with-lease", "git push -- --force", "git push --", "git push -f"],
        ),
        ("git push -f", &["git push -uf x"], &["git push docs-fix", "git push --follow-tags"]),
        ("git push {-f,--force}", &["git push -f", "git push --force"], &["git push"]),
        ("git push +*", &["git push x +refs/heads/main"], &["git push x main"]),
        ("rm -rf", &["rm -rf", "rm -fvr", "rm -r x -f"], &["rm -r", "rm -f --recursive"]),
        ("tf -auto-approve", &["tf -auto-approve=true", "tf --auto-approve"], &["tf -autoprve"]),
        ("find -delete", &["find . -delete"], &["find -depth -ls"]),
        ("k --env=prod*", &["k --env=prod1", "k --env prod", "k --en=prod"], &["k --env=x prod"]),
        ("git checkout -- -x", &["git checkout -- -x"], &["git checkout -x"]),
        ("rm ~ ${workspace}/*", &["rm /home/dev /home/dev/app/a/b"], &["rm ~ /home/dev/app/a"]),
        ("echo '*' \\? '~'", &["echo * ? ~"], &["echo a ? ~", "echo * a ~"]),
        ("find -exec {} ';'", &["find -exec ls {} ;"], &["find -exec ls ;"]),
        ("mkfs.*", &["mkfs.ext4"], &["mkfs"]),
        ("/bin/rm", &["rm", "/bin/rm"], &["/opt/rm", "/usr/bin/rm/x"]),
        ("/opt/", &["/opt/a", "/opt/a/b"], &["/opt"]),
        ("python3", &["python3"], &["python3.12"]),
    ];
    for (pattern, hits, misses) in cases {
        check_pattern("deny", "exec", pattern, hits, misses);
    }
}

#[test]
fn a_restricting_pattern_sees_behind_an_interpreter() {
    let hits = [
        "sh migrate reset",
        "bash -eo pipefail --norc -- ./migrate reset",
        "sh shortcut reset",
        "python3 -u -W ignore migrate reset",
        "python3 -m migrate reset",
        "python3 -Immigrate reset",
        "node --require x --inspect migrate reset",
        "perl -Mfeature -I lib migrate reset",
        "ruby3.1 -r json migrate reset",
        "deno run -A migrate reset",
        "/lib64/ld-linux-x86-64.so.2 --library-path /lib /usr/bin/busybox sh migrate reset",
    ];
    let misses = [
        "sh other migrate reset",
        "sh -c migrate reset",
        "python3 -c migrate reset",
        "cat migrate reset",
        "sha1sum migrate reset",
        "bash -o",
    ];
    check_pattern("deny", "exec", "migrate reset", &hits, &misses);
    check_pattern("deny", "exec", "${workspace}/migrate", &["sh migrate"], &["sh /opt/migrate"]);
}

#[test]
fn an_allow_matches_only_the_real_file_and_plain_flags() {
    let cases: Cases = &[
        ("migrate", &["/home/dev/app/shortcut"], &["sh migrate"]),
        ("python3", &[], &["python3"]),
        ("/bin/python3", &["python3", "python3.12"], &["/tmp/python3"]),
        ("make -n", &["make -n"], &["make -Cn"]),
        ("ls -la", &["ls -la", "ls -a -l"], &["ls -lRa"]),
        ("git --dry-run", &["git --dry-run"], &["git --dry"]),
    ];
    for (pattern, hits, misses) in cases {
        check_pattern("allow", "exec", pattern, hits, misses);
    }
}

#[test]
fn an_exception_is_read_as_narrowly_as_an_allow() {
    let policy = policy(&rules(&[
        "id: all, action: allow, exec: '*'",
        "id: push, action: deny, exec: '* push', except: ['git -n', 'git --dry-run']",
    ]));
    check(
        &policy,
        &[
            ("exec git push -n", "allow all"),
            ("exec git push -on", "deny push"),
            ("exec git push --dry", "deny push"),
            ("exec sh git push -n", "deny push"),
        ],
    );
}

#[test]
fn an_alert_grants_only_what_an_allow_would() {
    let text = rules(&[
        "id: watch, action: alert, exec: [migrate, 'make -n']",
        "id: shell, action: allow, exec: sh",
    ]);
    check(
        &policy(&text),
        &[
            ("exec migrate", "alert watch"),
            ("exec sh migrate", "alert watch"),
            ("exec perl migrate", "deny default"),
            ("exec make -Cn", "deny default"),
        ],
    );
    check(&policy(&(text + "default: {exec: allow}")), &[("exec perl migrate", "alert watch")]);
}

#[test]
fn quotes_keep_words_together() {
    let policy = policy(&rules(&[
        r#"id: quoted, action: deny, exec: 'git -m "a \"b\"" "${workspace}/c d"'"#,
        "id: sql, action: ask, exec: {regex: '(?i)^psql .*drop +table'}",
    ]));
    assert_eq!(exec(&policy, &["git", "-m", "a \"b\"", "/home/dev/app/c d"]).rule, "quoted");
    assert_eq!(exec(&policy, &["git", "-m", "a", "\"b\"", "/home/dev/app/c d"]).rule, "default");
    assert_eq!(exec(&policy, &["psql", "-c", "x;\nDROP", "TABLE y"]).rule, "sql");
}

#[test]
fn many_arguments_take_little_time() {
    let policy = policy(&rules(&["id: it, action: deny, exec: ['* a a a a b -rf', {regex: z$}]"]));
    for filler in ["a", "sh", "-r"] {
        let mut words = vec![filler; 100_000];
        words[0] = "sh";
        let start = Instant::now();
        assert_eq!(exec(&policy, &words).rule, "default");
        words.extend(["a", "a", "a", "a", "b", "-fr"]);
        assert_eq!(exec(&policy, &words).rule, "it");
        assert!(start.elapsed() < Duration::from_secs(10));
    }
}
