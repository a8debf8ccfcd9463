//! The patterns of `connect`.

use crate::support::{check, check_pattern, policy, rules};

#[test]
fn a_destination_matches_what_it_says() {
    let loopback = ["127.9.9.9:80", "[::1]:80", "0.0.0.0:80", "[::]:80", "[::ffff:127.0.0.1]:80"];
    let cases: &[(&str, &[&str], &[&str])] = &[
        ("*", &["192.0.2.1:1", "[2001:db8::1]:1"], &["/run/a.sock", "@a"]),
        ("*:{80,443}", &["192.0.2.1:443"], &["192.0.2.1:22"]),
        ("localhost:80", &loopback, &["127.0.0.1:81", "192.0.2.1:80"]),
        ("192.0.2.1", &["192.0.2.1:9", "[::ffff:192.0.2.1]:9"], &["192.0.2.2:9"]),
        ("10.0.0.0/8:5432", &["10.1.2.3:5432"], &["11.0.0.0:5432", "10.0.0.1:1"]),
        ("0.0.0.0/0:*", &["192.0.2.1:9"], &["[2001:db8::1]:9"]),
        ("::1", &["[::1]:9"], &["127.0.0.1:9"]),
        ("[::1]:22", &["[::1]:22"], &["[::1]:23"]),
        ("fd00::/8", &["[fd12::1]:9"], &["[fe00::1]:9"]),
        ("[fd00::]/8:22", &["[fd12::1]:22"], &["[fd12::1]:9"]),
        ("[fd00::/8]:22", &["[fd12::1]:22"], &["[fd12::1]:9"]),
        ("[::ffff:10.0.0.0]/104", &["10.1.1.1:9"], &["11.1.1.1:9"]),
        ("Example.COM.:443", &["example.com:443"], &["example.com:80", "myexample.com:443"]),
        ("*.example.com", &["a.example.com:1", "a.b.example.com:1"], &["example.com:1"]),
        (
            "{a,b[0-9]}.test",
            &["a.test=192.0.2.1:1", "b1.test:1"],
            &["a.test=0.0.0.0:1", "192.0.2.1:1"],
        ),
        ("unix:/var/run/*.sock", &["/run/a.sock"], &["/run/a", "@/run/a.sock"]),
        ("unix:@/tmp/.X11-unix/*", &["@/tmp/.X11-unix/X0"], &["/tmp/.X11-unix/X0"]),
    ];
    for (pattern, hits, misses) in cases {
        check_pattern("allow", "connect", pattern, hits, misses);
    }
}

#[test]
fn a_name_may_be_looked_up_if_some_port_is_open() {
    let policy = policy(&rules(&[
        "id: web, action: allow, connect: '*.test:443', except: own.example",
        "id: half, action: deny, connect: ['a.test:80', 'b.test:443']",
    ]));
    check(
        &policy,
        &[
            ("lookup a.test", "allow web"),
            ("lookup b.test", "deny half"),
            ("lookup c", "deny default"),
        ],
    );
    assert_eq!(
        ["a.test", "own.example", "test"].map(|name| policy.names(name)),
        [true, true, false]
    );
    assert_eq!(policy.address_entries().len(), 1);
}
