//! Words whose values come from the machine.

use std::path::PathBuf;

use guard_policy::{Context, Machine, Policy, Variable};

use crate::support::{check, check_pattern, context, load, rules};

struct Fixed;

impl Machine for Fixed {
    fn paths(&self, variable: &Variable) -> Vec<PathBuf> {
        match variable {
            Variable::Path => vec!["/bin".into(), "/opt/*".into()],
            _ => Vec::new(),
        }
    }

    fn hosts(&self, _: &Variable) -> Vec<String> {
        ["a.test:443", "*.b.test:443", "0.0.0.0/0:443"].map(String::from).to_vec()
    }
}

#[test]
fn values_are_literal_and_an_empty_variable_matches_nothing() {
    let text = rules(&[
        "id: files, action: allow, read: ['${path}/x*', '${env:UNSET}', '${env:UNSET}/etc']",
        "id: hosts, action: allow, connect: '${registries}'",
    ]);
    let context = Context { machine: &Fixed, ..context() };
    check(
        &Policy::compile(&load(text).unwrap(), &context).unwrap(),
        &[
            ("read /usr/bin/xz", "allow files"),
            ("read /opt/*/xz", "allow files"),
            ("read /opt/a/xz", "deny default"),
            ("read /etc", "deny default"),
            ("connect a.test:443", "allow hosts"),
            ("connect a.test:80", "deny default"),
            ("connect x.b.test:443", "deny default"),
            ("connect 192.0.2.1:443", "deny default"),
        ],
    );
}

#[test]
fn a_misspelt_variable_gets_a_suggestion() {
    let error = load(rules(&["id: a, action: deny, write: '${git_hook}'"])).unwrap_err();
    assert!(error.to_string().contains("git_hooks"), "{error}");
}

#[test]
fn a_final_dot_is_the_folder_alone() {
    check_pattern("allow", "read", "/data/.", &["/data/"], &["/data", "/data/a", "/data/a/"]);
}

#[test]
fn a_subcommand_follows_only_flags_and_their_values() {
    let hits = ["git push", "git -C dir push", "git --no-pager push origin"];
    check_pattern("ask", "exec", "git ^push", &hits, &["git stash push", "git log push"]);
}

#[test]
fn a_vital_folder_is_known_by_where_it_leads() {
    let hits = ["rm /", "rm /home/", "rm /home/dev", "rm a /home/dev/app", "rm .git"];
    let misses = ["rm build", "rm /home/dev/notes", "rm /home/de", "rm .git/index"];
    check_pattern("ask", "exec", "rm ${vital_folder}", &hits, &misses);
}
