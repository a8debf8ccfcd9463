//! The policy named `default`.

use crate::support::{check, judge, policy};

const DEFAULT: &str = "version: 1\nextends: default\n";

#[test]
fn everyday_work_is_allowed() {
    check(
        &policy(DEFAULT),
        &[
            ("read /usr/include/stdio.h", "allow system"),
            ("read /proc/7/status", "allow system"),
            ("read /", "allow list-folders"),
            ("read /home/", "allow list-folders"),
            ("read /home/dev/", "allow list-folders"),
            ("read /home/dev/.cargo/bin/cargo", "allow toolchains"),
            ("read /home/dev/dotfiles/bashrc", "redact shell-secrets"),
            ("write /home/dev/app/src/main.rs", "allow workspace"),
            ("write /home/dev/app/.env.example", "allow workspace"),
            ("write /home/dev/app/.env.local.sample", "allow workspace"),
            ("write /home/dev/app/.env/bin/python", "allow workspace"),
            ("write /tmp/x", "allow temporary-files"),
            ("write /home/dev/.cargo/registry/x", "allow caches"),
            ("write /dev/pts/3", "allow devices"),
            ("exec git status", "allow programs"),
            ("connect [::1]:3000", "allow localhost"),
        ],
    );
}

#[test]
fn secrets_and_the_rest_of_the_machine_are_refused() {
    let policy = policy(DEFAULT);
    let cases = [
        ("read /home/dev/app/.env", "redact env-files"),
        ("read /tmp/a/.env.production", "redact env-files"),
        ("read /home/dev/.ssh/id_ed25519", "deny keys"),
        ("read /home/dev/.local/share/keyrings/login.keyring", "deny keys"),
        ("read /home/dev/.aws/credentials", "deny cloud-credentials"),
        ("read /home/dev/.cargo/credentials.toml", "redact logins"),
        ("write /home/dev/.config/git/credentials", "deny tokens"),
        ("read /etc/shadow-", "deny passwords"),
        ("read /home/dev/.bash_history", "deny histories"),
        ("read /home/dev/Documents/", "deny default"),
        ("read /home/other/", "deny default"),
        ("read /root/", "deny default"),
        ("read /dev/sda", "deny default"),
        ("write /home/dev/dotfiles/bashrc", "deny start-up-files"),
        ("write /home/dev/.cargo/bin/cargo", "deny programs-on-path"),
        ("write /etc/hosts", "deny default"),
        ("connect 192.0.2.1:443", "ask default"),
        ("connect /run/docker.sock", "deny container-engines"),
    ];
    check(&policy, &cases);
    for (request, _) in cases {
        let verdict = judge(&policy, request);
        assert_eq!(verdict.reason.is_some(), verdict.rule != "default", "{request}");
    }
}

#[test]
fn ordinary_folders_move_freely() {
    let policy = policy(DEFAULT);
    for (from, to) in [("/home/dev/app/a", "/home/dev/app/b/c/d"), ("/tmp/a", "/tmp/b/c")] {
        let (from, to) = (policy.place(from.as_bytes()), policy.place(to.as_bytes()));
        assert!(from.same_beneath(&to));
        assert_eq!((from.pinned(), to.pinned()), (None, None));
    }
}
