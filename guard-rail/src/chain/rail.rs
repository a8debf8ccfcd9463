//! The trait that every rail implements, and a rail's place in a chain.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use serde_json::Value;

use super::when::is_among;
use super::{Context, Message, Point, When};
use crate::Detect;

/// Why a rail could not judge. The message is then denied.
pub type Failure = Box<dyn std::error::Error + Send + Sync>;

/// How much an alert matters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Level {
    Low,
    #[default]
    Medium,
    High,
    Critical,
}

impl Level {
    /// From the least.
    pub const ALL: [Self; 4] = [Self::Low, Self::Medium, Self::High, Self::Critical];

    /// As a policy writes it.
    pub fn name(self) -> &'static str {
        ["low", "medium", "high", "critical"][self as usize]
    }
}

/// What one rail makes of a message. A reason may reach the model and logs, so it should not
/// quote the message.
#[derive(Clone, Debug, PartialEq)]
#[expect(missing_docs, reason = "the fields are told of with their variants")]
pub enum Verdict {
    /// It goes on.
    Allow,
    /// It goes on, flagged.
    Alert { level: Level, reason: String },
    /// This content goes on in its place.
    Redact { content: Value, reason: String },
    /// It goes on if the approver says so. An "always" holds for that user, rail and tool, and
    /// for this subject, or with none for the exact content.
    Ask { reason: String, subject: Option<String> },
    /// It stops here.
    Deny { reason: String },
}

/// Judges messages. A closure of the same form is one too.
///
/// ```
/// use guard_rail::{Context, Failure, Message, Rail, Verdict};
///
/// struct Brief(usize);
///
/// impl Rail for Brief {
///     fn check(&self, message: &Message, _: &Context) -> Result<Verdict, Failure> {
///         let text = message.content.as_str().ok_or("it is not text")?;
///         let reason = "It is too long.".to_owned();
///         Ok(if text.len() > self.0 { Verdict::Deny { reason } } else { Verdict::Allow })
///     }
/// }
/// ```
pub trait Rail: Send + Sync {
    /// An error or a panic denies.
    fn check(&self, message: &Message, context: &Context) -> Result<Verdict, Failure>;

    /// Whether it is sure to end soon. If not, it runs on a thread of its own, which the chain
    /// leaves behind at the timeout.
    fn is_bounded(&self) -> bool {
        false
    }

    /// Whether its verdict can be [`Verdict::Ask`].
    fn may_ask(&self) -> bool {
        true
    }

    /// Itself, if it is the one rail that can judge a text as it streams.
    fn as_detect(&self) -> Option<&Detect> {
        None
    }
}

impl<F: Fn(&Message, &Context) -> Result<Verdict, Failure> + Send + Sync> Rail for F {
    fn check(&self, message: &Message, context: &Context) -> Result<Verdict, Failure> {
        self(message, context)
    }
}

/// A rail, with where and when it runs.
#[derive(Clone)]
pub struct Entry {
    pub(super) id: String,
    pub(super) rail: Arc<dyn Rail>,
    pub(super) priority: i64,
    pub(super) timeout: Duration,
    /// How many of its checks have timed out and are still running.
    pub(super) overdue: Arc<AtomicUsize>,
    pub(super) points: Vec<Point>,
    tools: Vec<String>,
    when: When,
    unless: Option<When>,
}

impl Entry {
    /// How long a rail may take unless it is told otherwise.
    pub const TIMEOUT: Duration = Duration::from_secs(30);

    /// A rail that runs at these points, for everybody, with priority 0.
    pub fn new(id: &str, at: impl IntoIterator<Item = Point>, rail: impl Rail + 'static) -> Self {
        Self {
            id: id.to_owned(),
            rail: Arc::new(rail),
            priority: 0,
            timeout: Self::TIMEOUT,
            overdue: Arc::default(),
            points: at.into_iter().collect(),
            tools: Vec::new(),
            when: When::default(),
            unless: None,
        }
    }

    /// The highest runs first, and equals in the order in which they were added.
    pub fn priority(self, priority: i64) -> Self {
        Self { priority, ..self }
    }

    /// A check that takes longer denies.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// At a tool's points, only for these tools. `*` is any text.
    pub fn tools(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { tools: names.into_iter().map(Into::into).collect(), ..self }
    }

    /// Only where this holds.
    pub fn when(self, when: When) -> Self {
        Self { when, ..self }
    }

    /// Not where this holds.
    pub fn unless(self, unless: When) -> Self {
        Self { unless: Some(unless), ..self }
    }

    pub(super) fn applies(&self, message: &Message, context: &Context) -> bool {
        self.points.contains(&message.point)
            && (self.tools.is_empty()
                || message.tool.as_ref().is_none_or(|it| is_among(it, &self.tools)))
            && self.when.holds(context)
            && !self.unless.as_ref().is_some_and(|unless| unless.holds(context))
    }
}
