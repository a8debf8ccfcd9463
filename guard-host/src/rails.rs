//! Hands a policy's rails to the rail library, and shows its objections in the policy's file.

use std::path::PathBuf;

use guard_policy::{Document, Error, Rail, Step};
use guard_rail::Config;

fn locate(rail: &Rail, error: &guard_rail::Error) -> Error {
    let path = error.path.iter().map(|step| match step {
        guard_rail::Step::Index(index) => Step::Index(*index),
        guard_rail::Step::Value(key) => Step::Value(key),
        guard_rail::Step::Key(key) => Step::Key(key),
    });
    rail.error(path, &error.message, error.help.as_deref())
}

/// With their models and Rego files.
pub fn load(document: &Document) -> Result<Vec<Config>, Error> {
    let load =
        |rail: &Rail| Config::load(&rail.value, &rail.folder).map_err(|it| locate(rail, &it));
    document.rails().iter().map(load).collect()
}

/// Checks them and loads nothing, which would start threads. Returns the files that they name.
pub fn check(document: &Document) -> Result<Vec<PathBuf>, Error> {
    let check =
        |rail: &Rail| Config::check(&rail.value, &rail.folder).map_err(|it| locate(rail, &it));
    Ok(document.rails().iter().map(check).collect::<Result<Vec<_>, _>>()?.concat())
}

/// The JSON Schema of a policy file.
pub fn schema() -> anyhow::Result<String> {
    let mut schema: serde_json::Value = serde_json::from_str(&guard_policy::schema())?;
    for (name, definition) in serde_json::from_str::<serde_json::Map<_, _>>(guard_rail::SCHEMA)? {
        schema["$defs"][name] = definition;
    }
    schema["properties"]["rails"]["items"] = serde_json::json!({ "$ref": "#/$defs/Rail" });
    Ok(format!("{schema:#}"))
}
