//! What a run takes from its user's variables and settings.

use super::run;
use crate::harness::network::FAR;
use crate::harness::{Case, SECRET, User, case, machine};

fn secrets_stay_out_unless_kept() {
    let mut user = User::new();
    user.set("DEPLOY_TOKEN", SECRET).set("DATABASE_URL", format!("postgres://me:{SECRET}@db/app"));
    let script = "echo $DEPLOY_TOKEN $DATABASE_URL; false";
    user.bare(script).mentions(SECRET);
    let done = run(&user, &[], script).mentions(" postgres://me:").mentions("--keep-env");
    assert!(!done.out.contains(SECRET) && done.out.len() == 2 * SECRET.len() + 23, "{done}");
    run(&user, &["--keep-env", "DEPLOY_TOKEN"], "echo $DEPLOY_TOKEN")
        .prints(&format!("{SECRET}\n"));
}

fn a_profile_comes_from_the_name() {
    let user = User::new();
    let script = "#!/bin/sh\nmkdir ~/.claude ~/.codex\n";
    user.write("claude", script);
    user.bare("chmod +x claude; cp claude other").exits(0);
    let made = || [".claude", ".codex"].map(|name| user.home.join(name).exists());
    user.guard(&["run", "./other"]);
    assert_eq!(made(), [false, false]);
    user.guard(&["run", "./claude"]);
    assert_eq!(made(), [true, false]);
}

fn toolchains_are_readable_and_the_path_is_not_writable() {
    let mut user = User::new();
    user.write("../kit/lib/data", "found\n");
    user.write("../kit/bin/tool", "#!/bin/sh\ncat ~/kit/lib/data\n");
    let path =
        format!("{0}/kit/bin:{0}/project/bin:{1}", user.home.display(), machine::search_path());
    user.set("PATH", path).bare("chmod +x ../kit/bin/tool; mkdir bin").exits(0);
    user.bare("mkdir ../dots; mv ../kit/bin/tool ../dots; ln -s ../../dots/tool ../kit/bin")
        .exits(0);
    run(&user, &[], "tool").exits(0).prints("found\n");
    run(&user, &[], ": > bin/ls").fails().mentions("programs-on-path");
    user.bare(": > bin/ls").exits(0);
}

fn only_settings_out_of_reach_name_registries() {
    let user = User::new();
    user.write(
        "../.npmrc",
        format!("registry=http://{FAR}:81/\r\n//{FAR}:81/:_authToken={SECRET}\r\n"),
    );
    user.write(".npmrc", format!("registry=http://{FAR}:82/\n"));
    let verdict = |port: u16, flags: &[&str]| {
        let target = format!("{FAR}:{port}");
        let words = [&["policy", "explain", "--json"], flags, &["connect", &target]].concat();
        user.guard(&words).json()[0]["decision"].as_str().unwrap().to_owned()
    };
    assert_eq!([verdict(81, &[]), verdict(82, &[])], ["allow", "ask"]);
    let opened = ["--disable=tokens", "--disable=tool-settings", "--allow-write=~/.npmrc"];
    assert_eq!(verdict(81, &opened), "ask");
    assert!(!run(&user, &[], "cat ~/.npmrc").mentions("registry=http").out.contains(SECRET));
}

pub fn cases() -> Vec<Case> {
    vec![
        case("secrets_stay_out_unless_kept", secrets_stay_out_unless_kept),
        case("a_profile_comes_from_the_name", a_profile_comes_from_the_name),
        case(
            "toolchains_are_readable_and_the_path_is_not_writable",
            toolchains_are_readable_and_the_path_is_not_writable,
        ),
        case(
            "only_settings_out_of_reach_name_registries",
            only_settings_out_of_reach_name_registries,
        ),
    ]
}
