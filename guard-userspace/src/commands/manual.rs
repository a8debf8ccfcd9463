//! Shell completions and man pages, made from the definition of the command line.

use std::fs;
use std::io::{
    Write, {self},
};
use std::path::Path;

use anyhow::{Context, Result};
use clap::{Command, CommandFactory};
use clap_complete::Shell;

use crate::cli::Arguments;

/// `guard completions`.
pub fn completions(shell: Shell) -> Result<()> {
    // The generator would offer hidden commands too, and panics if it cannot write.
    let (all, mut script) = (Arguments::command(), Vec::new());
    let mut shown = Command::new("guard")
        .version(env!("CARGO_PKG_VERSION"))
        .args(all.get_arguments())
        .subcommands(all.get_subcommands().filter(|command| !command.is_hide_set()));
    clap_complete::generate(shell, &mut shown, "guard", &mut script);
    Ok(io::stdout().write_all(&script)?)
}

/// `guard man-pages`: one page for guard, and one for each command.
pub fn pages(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(Arguments::command(), folder))
        .with_context(|| format!("cannot write the man pages into {}", folder.display()))
}
