//! The built-in policies, and the flags and files that adjust them.

pub mod adjusting;
pub mod checkouts;
pub mod environment;
pub mod leftovers;
pub mod tools;
pub mod work;

use crate::harness::{Done, User};

/// A user whose project is a repository with one commit.
pub fn developer() -> User {
    let user = User::new();
    let settings = "[user]\nname = Dev\nemail = dev@example.test\n[init]\ndefaultBranch = main\n";
    user.write("../.gitconfig", settings);
    user.bare("git init -q && echo one > file && git add file && git commit -qm first").exits(0);
    user
}

/// Runs a script with these flags, and no policy unless they name one.
#[track_caller]
pub fn run(user: &User, flags: &[&str], script: &str) -> Done {
    user.guard(&[&["run", "--name", &user.run_name], flags, &["--", "bash", "-c", script]].concat())
}
