//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::PossibleValuesParser;
use clap::{Args, Parser, Subcommand, ValueEnum};
use guard_audit::{Decision, Kind};
use guard_protocol::Answer;
use guard_undo::Step;

/// Runs an AI agent, or any command, under a policy for files, commands and connections.
#[derive(Parser)]
#[command(name = "guard", version)]
#[command(after_help = "GUARD_DIR moves the daemon's socket, store and pins under one folder.")]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Cli,
    /// Use no daemon, and your own store, even where a daemon is set up [env: GUARD_STANDALONE=1]
    #[arg(long, global = true)]
    pub standalone: bool,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Cli {
    /// Run a command under a policy
    #[command(
        after_help = "Ends as the command ended. 125: guard failed. 126: refused. 127: not found."
    )]
    Run(RunOptions),
    /// Serve runs and keep the audit store, as root and in the foreground
    Daemon {
        /// Keep the audit store under this size from now on, such as 2GiB [at first: 1GiB]
        #[arg(long, value_name = "SIZE", value_parser = size)]
        audit_size: Option<u64>,
        /// Where alerts, records and metrics go [default: /etc/guard/daemon.yaml, if it exists]
        #[arg(long, value_name = "FILE")]
        config: Option<PathBuf>,
        /// Only check the config
        #[arg(long, conflicts_with = "audit_size")]
        check: bool,
        /// Only send a test message to each of the config's receivers
        #[arg(long, conflicts_with_all = ["audit_size", "check"])]
        test: bool,
    },
    /// Send alerts, records and metrics for the daemon that is on standard input
    #[command(hide = true)]
    Exporter,
    /// Read the audit stream
    Audit(Audit),
    /// See runs, answer questions and edit the policy in a browser
    Console(Console),
    /// Check, print or question a policy
    #[command(subcommand)]
    Policy(Policy),
    /// Check that a run could start, and say how to fix what is missing
    Doctor {
        /// Print one JSON object
        #[arg(long)]
        json: bool,
    },
    /// List live runs
    Ps {
        /// Print one JSON object a line
        #[arg(long)]
        json: bool,
    },
    /// Kill every process of a run
    Stop {
        /// The run's name or id
        run: String,
    },
    /// Have a live run read its policy again; a bad file changes nothing
    Reload {
        /// The run's name or id
        run: String,
    },
    /// List the questions that wait for an answer
    Approvals {
        /// Show questions as they come, and at a terminal take the answers
        #[arg(long, short)]
        watch: bool,
        /// List the answers that hold for always instead
        #[arg(long, conflicts_with = "watch")]
        remembered: bool,
        /// Print one JSON object a line
        #[arg(long)]
        json: bool,
    },
    /// Say yes to a question
    Approve {
        /// The question's id
        id: String,
        /// How long the answer holds
        #[arg(long = "for", default_value = "once", ignore_case = true)]
        scope: Scope,
    },
    /// Say no to a question
    Reject {
        /// The question's id
        id: String,
    },
    /// Remove a remembered answer
    Forget {
        /// Its id in `guard approvals --remembered`
        #[arg(required_unless_present = "all")]
        id: Option<String>,
        /// Remove all of yours
        #[arg(long, conflicts_with = "id")]
        all: bool,
    },
    /// Allow something from now on, in this workspace
    #[command(after_help = "Exits 1 if a stricter rule would still win.")]
    Allow(Allow),
    /// Show the latest refusals and their reasons; inside a run, that run's
    Why,
    /// Tell what a run did, step by step
    Log(Log),
    /// Show what a run changed
    Diff(Diff),
    /// Put back what a run changed, or some of its steps
    Undo(Undo),
    /// Find secrets in files, folders or standard input
    #[command(
        after_help = "Exits 1 on a finding, and 2 on an error. It never prints what it finds."
    )]
    Scan(Scan),
    /// Put the policy's rails on traffic to OpenAI's, Anthropic's or Gemini's API
    #[command(
        after_help = "Records go to standard output. Gateways with one GUARD_MASK_KEY make the same masks."
    )]
    Gateway(Gateway),
    /// Apply the policy inside Claude Code or Codex, with no daemon and no root
    #[command(subcommand, after_help = "Hooks judge text. Only `guard run` is a boundary.")]
    Hook(Hook),
    /// Print the script that completes guard's commands in a shell
    Completions {
        /// The shell that will read it
        shell: clap_complete::Shell,
    },
    /// Write the man pages into a folder
    #[command(hide = true)]
    ManPages { folder: PathBuf },
}

#[derive(Args)]
pub struct RunOptions {
    #[command(flatten)]
    pub rules: Rules,
    /// A name for the run [default: the command's]
    #[arg(long, value_parser = guard_protocol::run_name)]
    pub name: Option<String>,
    /// What judges reads [default: GUARD_ENGINE, or auto]
    #[arg(long, ignore_case = true)]
    pub engine: Option<Engine>,
    /// Let questions wait this long, even with nobody there [default: 120, if somebody is]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub ask_timeout: Option<Duration>,
    /// Keep no originals of what the run changes, and ask before git discards work
    #[arg(long)]
    pub no_undo: bool,
    /// Let through what no rule matches, then write a policy that allows it to this file
    #[arg(long, value_name = "FILE")]
    pub learn: Option<PathBuf>,
    /// Leave the agent's traffic with its model as it is, with no rails
    #[arg(long)]
    pub no_gateway: bool,
    /// Allow the model hosts that your base URLs name, and Anthropic's and OpenAI's, though no rule does
    #[arg(long, conflicts_with = "no_gateway")]
    pub gateway: bool,
    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    pub command: Vec<OsString>,
}

// What settles the rules of a run. clap would take a doc comment for the command's description.
#[derive(Args, Clone, Default)]
pub struct Rules {
    /// A policy file, or a built-in policy's name
    /// [default: ~/.config/guard/policy.yaml, /etc/guard/policy.yaml, or `default`]
    #[arg(long, global = true)]
    pub policy: Option<PathBuf>,
    /// The folder that `${workspace}` means [default: the current one]
    #[arg(long, global = true, value_name = "DIR")]
    pub workspace: Option<PathBuf>,
    /// The agent whose needs are added to `default` [default: by the command's name]
    #[arg(long, global = true, value_name = "NAME", value_parser = profiles())]
    pub profile: Option<String>,
    /// Allow reading this path or pattern too
    #[arg(long, global = true, value_name = "PATH")]
    pub allow_read: Vec<String>,
    /// Allow reading and writing this path or pattern too
    #[arg(long, global = true, value_name = "PATH")]
    pub allow_write: Vec<String>,
    /// Allow this HOST[:PORT], range or unix:PATH too
    #[arg(long, global = true, value_name = "DESTINATION")]
    pub allow_connect: Vec<String>,
    /// Drop the rule with this id
    #[arg(long, global = true, value_name = "RULE")]
    pub disable: Vec<String>,
    /// Have one rule leave this pattern to the others
    #[arg(long, global = true, value_name = "RULE=PATTERN")]
    pub except: Vec<String>,
    /// Give the run the real value of the secret with this name, in variables and files
    #[arg(long, global = true, value_name = "NAME")]
    pub keep_env: Vec<String>,
    /// Lend the secret with this name to this host, while the run has only a placeholder
    #[arg(long, global = true, value_name = "NAME=HOST")]
    pub lend: Vec<String>,
}

fn profiles() -> PossibleValuesParser {
    PossibleValuesParser::new(guard_policy::profiles().chain(["none"]))
}

impl From<Rules> for guard_host::Rules {
    fn from(flags: Rules) -> Self {
        let Rules {
            policy,
            workspace,
            profile,
            allow_read,
            allow_write,
            allow_connect,
            disable,
            except,
            keep_env,
            lend,
        } = flags;
        Self {
            policy,
            workspace,
            profile,
            allow_read,
            allow_write,
            allow_connect,
            disable,
            except,
            keep_env,
            lend,
        }
    }
}

#[derive(Args)]
pub struct Allow {
    /// What is to be allowed
    #[arg(required_unless_present = "list", requires = "target", ignore_case = true)]
    pub kind: Option<Use>,
    /// A path, a destination, a command, or a method and HOST/PATH
    pub target: Vec<String>,
    /// In every workspace
    #[arg(long, conflicts_with = "workspace")]
    pub everywhere: bool,
    /// Although this stricter rule refuses it or asks
    #[arg(long, value_name = "RULE")]
    pub except: Vec<String>,
    /// Take the allowance back
    #[arg(long)]
    pub remove: bool,
    /// List all your allowances
    #[arg(long, conflicts_with = "kind")]
    pub list: bool,
    /// List them as one JSON object a line
    #[arg(long, requires = "list")]
    pub json: bool,
    /// In this workspace [default: the current folder]
    #[arg(long, value_name = "DIR")]
    pub workspace: Option<PathBuf>,
    /// The policy to try it with [default: the one that a run would use]
    #[arg(long)]
    pub policy: Option<PathBuf>,
    /// The agent's profile to try it with
    #[arg(long, value_name = "NAME", value_parser = profiles())]
    pub profile: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Use {
    /// Reading a path or a pattern
    Read,
    /// Reading and writing it
    Write,
    /// Reaching HOST[:PORT], a range or unix:PATH
    Connect,
    /// Starting a command
    Exec,
    /// An HTTP request
    Http,
}

impl From<Use> for guard_policy::Use {
    fn from(kind: Use) -> Self {
        [Self::Read, Self::Write, Self::Connect, Self::Exec, Self::Http][kind as usize]
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Scope {
    /// This once
    Once,
    /// Until this run ends
    Run,
    /// In every run in this workspace
    Always,
}

impl From<Scope> for Answer {
    fn from(scope: Scope) -> Self {
        [Answer::Once, Answer::Run, Answer::Always][scope as usize]
    }
}

// Which run is meant.
#[derive(Args)]
pub struct Which {
    /// A run's id, or the name of one in this workspace [default: the latest here]
    pub run: Option<PathBuf>,
    /// Look for the run in this workspace [default: the one that holds the current folder]
    #[arg(long, value_name = "DIR")]
    pub workspace: Option<PathBuf>,
}

#[derive(Args)]
pub struct Log {
    #[command(flatten)]
    pub which: Which,
    /// List this workspace's runs instead
    #[arg(long, conflicts_with = "all")]
    pub runs: bool,
    /// Show every step, even if that takes more than a screen
    #[arg(long, short)]
    pub all: bool,
    /// Print one JSON object a line
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Diff {
    #[command(flatten)]
    pub which: Which,
    /// Only these files and folders
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Only what this step changed
    #[arg(long, value_name = "N")]
    pub step: Option<Step>,
    /// Show the changed lines too
    #[arg(long, short)]
    pub patch: bool,
}

#[derive(Args)]
#[command(after_help = "Exits 1 if anything was left alone.")]
pub struct Undo {
    #[command(flatten)]
    pub which: Which,
    /// Only these files and folders
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Take back this step alone
    #[arg(long, value_name = "N")]
    pub step: Option<Step>,
    /// Take back this step and all after it
    #[arg(long, value_name = "N", conflicts_with = "step")]
    pub to: Option<Step>,
    /// Change nothing, and say what would happen
    #[arg(long, short = 'n')]
    pub dry_run: bool,
    /// Replace later edits too; they are kept in the journal
    #[arg(long)]
    pub force: bool,
}

#[derive(Args)]
pub struct Gateway {
    /// HOST:PORT, or a port on loopback
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8484")]
    pub listen: String,
    /// The URL to which each request's path is appended, such as https://api.anthropic.com
    #[arg(long, value_name = "URL")]
    pub upstream: String,
    /// A policy file, or a built-in policy's name [default: the one that a run would use]
    #[arg(long)]
    pub policy: Option<PathBuf>,
    /// The largest body, once decoded [default: 64MiB]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    pub max_body: Option<u64>,
    /// The memory for all bodies together. Further requests wait, or are told to try again [default: 512MiB]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    pub max_memory: Option<u64>,
    /// How long the upstream may be silent [default: 600]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub upstream_timeout: Option<Duration>,
    /// Let questions wait this long, even with nobody there [default: 120, if somebody is]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub ask_timeout: Option<Duration>,
    /// One more tool that only writes local files, and so gets real values for masks
    #[arg(long, value_name = "NAME")]
    pub file_tool: Vec<String>,
    /// Require a JWT, verified with this JWK set, public key or secret
    #[arg(long, value_name = "FILE")]
    pub jwt_key: Option<PathBuf>,
    /// The header that has it
    #[arg(long, value_name = "NAME", default_value = "x-guard-token", requires = "jwt_key")]
    pub jwt_header: String,
    /// The issuer that it must have
    #[arg(long, value_name = "ISS", requires = "jwt_key")]
    pub jwt_issuer: Option<String>,
    /// The audience that it must have
    #[arg(long, value_name = "AUD", requires = "jwt_key")]
    pub jwt_audience: Option<String>,
    /// Its claim with the user's roles, such as realm_access.roles
    #[arg(long, value_name = "CLAIM", default_value = "roles", requires = "jwt_key")]
    pub jwt_roles: String,
}

#[derive(Args)]
pub struct Console {
    /// A port, or an address on loopback [default: any free port]
    #[arg(long, value_name = "ADDR", default_value = "0", hide_default_value = true)]
    pub listen: String,
    /// Only print the link
    #[arg(long)]
    pub no_open: bool,
    /// The policy file to edit [default: ~/.config/guard/policy.yaml]
    #[arg(long, value_name = "FILE")]
    pub policy: Option<PathBuf>,
}

#[derive(Subcommand)]
pub enum Hook {
    /// Add the hook to an agent's settings
    Install {
        #[command(flatten)]
        place: HookPlace,
        /// A policy file, or a built-in policy's name [default: the one that a run would use]
        #[arg(long)]
        policy: Option<PathBuf>,
    },
    /// Take it out again
    Uninstall(HookPlace),
    /// Judge one event of Claude Code's, from standard input
    ClaudeCode(Rules),
    /// Judge one event of Codex's, from standard input
    Codex(Rules),
}

#[derive(Args)]
pub struct HookPlace {
    /// Whose settings
    #[arg(ignore_case = true)]
    pub agent: HookAgent,
    /// Those of the project in this folder, and not your own
    #[arg(long)]
    pub project: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum HookAgent {
    #[value(alias = "claude")]
    ClaudeCode,
    Codex,
}

impl From<HookPlace> for guard_hook::install::Place {
    fn from(HookPlace { agent, project }: HookPlace) -> Self {
        Self {
            agent: [guard_hook::Agent::ClaudeCode, guard_hook::Agent::Codex][agent as usize],
            project,
        }
    }
}

#[derive(Args)]
pub struct Scan {
    /// Print one JSON object a line
    #[arg(long)]
    pub json: bool,
    /// Print the input with masks in place of the findings
    #[arg(long, conflicts_with_all = ["json", "allow", "accept"])]
    pub redact: bool,
    /// Look for what this policy's rails detect, instead of secrets
    #[arg(long)]
    pub policy: Option<PathBuf>,
    /// The list of known findings, and of paths to leave out [default: .guard-allow]
    #[arg(long, value_name = "FILE")]
    pub allow: Option<PathBuf>,
    /// Add the findings to that list
    #[arg(long)]
    pub accept: bool,
    /// Files, folders, or - for standard input [default: - if that is piped, else .]
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Engine {
    /// The kernel where that works, and else the supervisor
    Auto,
    /// A BPF LSM program in the kernel
    Lsm,
    /// The `guard run` process
    Supervisor,
}

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Audit {
    #[command(subcommand)]
    pub command: Option<AuditCommand>,
    /// Show the latest records, then new ones as they come
    #[arg(long, short)]
    pub follow: bool,
    /// Only the runs with this name or id
    #[arg(long, value_name = "NAME|ID")]
    pub run: Option<String>,
    /// Only this decision: allow, alert, redact, deny or kill
    #[arg(long)]
    pub decision: Option<Decision>,
    /// Only this kind: run, exec, read, write, connect, dns, rail, syscall or lost
    #[arg(long)]
    pub kind: Option<Kind>,
    /// Only from this time on, such as 10m, 2h or 2026-12-31
    #[arg(long, value_name = "TIME", value_parser = |text: &str| guard_audit::parse_since(text, jiff::Timestamp::now()))]
    pub since: Option<i64>,
    /// Print one JSON object a line
    #[arg(long)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum AuditCommand {
    /// Check that no record was edited, removed or cut off (with the daemon, it needs root)
    Verify,
}

#[derive(Subcommand)]
pub enum Policy {
    /// Validate a policy, and name its rules that replace inherited ones or can never take effect
    Check {
        /// A file, or a built-in policy's name [default: the one that a run would use]
        policy: Option<PathBuf>,
    },
    /// Print a policy with all that it extends
    Show {
        /// A file, or a built-in policy's name [default: the one that a run would use]
        policy: Option<PathBuf>,
    },
    /// Say what would happen to a request, and why
    Explain {
        #[command(flatten)]
        rules: Rules,
        /// Print one JSON object
        #[arg(long, global = true)]
        json: bool,
        /// As if this program asked
        #[arg(long, global = true, value_name = "PATH")]
        program: Option<PathBuf>,
        /// As if the run had this label
        #[arg(long, global = true, value_name = "NAME")]
        label: Vec<String>,
        /// As if undo were off, as it is for hooks
        #[arg(long, global = true)]
        no_undo: bool,
        #[command(subcommand)]
        question: Question,
    },
    /// Check requests against the verdicts that a file expects
    #[command(after_help = "Exits 1 if a verdict differs.")]
    Test {
        #[command(flatten)]
        rules: Rules,
        /// Files of tests
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
    },
    /// Print the JSON Schema of policy files
    Schema,
}

#[derive(Subcommand)]
pub enum Question {
    /// Opening a file or listing a folder
    Read { path: PathBuf },
    /// Any change to a file or folder
    Write { path: PathBuf },
    /// Reaching HOST[:PORT] (443 unless given), unix:PATH or unix:@NAME
    Connect { destination: String },
    /// An HTTP request, as METHOD HOST[:PORT]/PATH or a method and a URL
    Http {
        #[arg(required = true, num_args = 1..=2)]
        request: Vec<String>,
    },
    /// Starting a command
    Exec {
        #[arg(required = true, trailing_var_arg = true)]
        command: Vec<OsString>,
    },
    /// All that a line of bash would do, as far as its text tells
    Shell { line: String },
}

fn size(text: &str) -> Result<u64, &'static str> {
    guard_text::units::size(text).ok_or("give a size, such as 512MiB or 2GiB")
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let time = guard_text::units::duration;
    let given =
        time(&format!("{text}s")).filter(|_| text.trim().parse::<f64>().is_ok()).or(time(text));
    given
        .filter(|it| it.as_secs() <= 10_000_000)
        .ok_or("give a number of seconds, such as 300, or a time such as 5m")
}
