//! The paths of `--allow-read` and `--allow-write`, as people type them.

use std::path::{self, Component, Path};

use anyhow::{Result, ensure};
use guard_policy::escape;

use super::Links;

/// A path that exists is taken literally, and any other as a pattern from the current folder.
pub fn patterns(values: &[String]) -> Result<Vec<String>> {
    let literal = |path: &Path| escape(path.as_os_str().as_encoded_bytes());
    let absolute = |path: &Path| {
        let has_dots = path.components().any(|part| part == Component::ParentDir);
        path::absolute(path).map(|it| if has_dots { Links::default().real(&it) } else { it })
    };
    let pattern = |value: &String| {
        ensure!(!value.is_empty(), "--allow-read and --allow-write need a path");
        let path = Path::new(value);
        if path.symlink_metadata().is_ok() && (path == Path::new(".") || !value.ends_with("/.")) {
            return Ok(literal(&absolute(path)?));
        }
        if ["/", "~", "**/", "$"].iter().any(|start| value.starts_with(start)) {
            return Ok(value.clone());
        }
        let (mut folder, mut rest) = (path::absolute(".")?, value.trim_start_matches("./"));
        while let Some(after) = rest.strip_prefix("../") {
            (folder, rest) = (absolute(&folder.join(".."))?, after);
        }
        Ok(format!("{}/{rest}", literal(&folder)))
    };
    values.iter().map(pattern).collect()
}
