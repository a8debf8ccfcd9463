//! Loads guard's policies and judges requests against them.
//!
//! A [`Document`] is a policy as written: validated, with `extends` flattened, and the same on
//! every machine. A [`Policy`] is a document compiled for one home folder and one workspace.
//! Only loading does any I/O.
//!
//! ```
//! use guard_policy::{Access, Action, Context, Document, Policy, Request};
//! use std::path::Path;
//!
//! let home = Path::new("/home/dev");
//! let document = Document::load(Path::new("default"), home)?;
//! let context = Context {
//!     home,
//!     workspace: Path::new("/home/dev/app"),
//!     protected: &[],
//!     labels: &[],
//!     machine: &(),
//!     spellings: &|path| vec![path.to_owned()],
//! };
//! let policy = Policy::compile(&document, &context)?;
//!
//! let path = b"/home/dev/app/.env";
//! let verdict = policy.decide(&Request::File { access: Access::Read, path, is_dir: false }, 0);
//! assert_eq!((verdict.action, verdict.rule), (Action::Redact, "env-files"));
//! # Ok::<(), guard_policy::Error>(())
//! ```

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod change;
mod context;
mod document;
mod error;
pub mod kernel;
mod limits;
mod matcher;
mod pattern;
mod policy;
mod request;
mod speller;
mod variable;
mod verdict;

pub use change::Change;
pub use context::{Context, Label, Protected};
pub use document::{
    Allowance, Credential, Document, Draft, Expectation, Expectations, Exposure, Layers, Limits,
    Outline, Rail, Replacement, SecretSource, Step, Use, is_built_in, profiles, schema,
};
pub use error::Error;
pub use pattern::escape;
pub use policy::{Place, Policy};
pub use request::{Access, Command, Http, Invocation, Request, Settings};
pub use variable::{Machine, Variable};
pub use verdict::{Action, BUILTIN_RULE, DEFAULT_RULE, Verdict};
