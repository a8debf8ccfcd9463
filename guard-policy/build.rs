//! Parses the YAML of the built-in policies, so that no launch has to.

use std::error::Error;
use std::path::Path;
use std::{env, fs};

use guard_text::yaml::Node;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=../policies");
    for entry in fs::read_dir("../policies")? {
        let file = entry?.path();
        if let Some(name) = file.file_stem().filter(|_| file.is_file()) {
            let tree: Node = serde_saphyr::from_str(&fs::read_to_string(&file)?)
                .map_err(|error| format!("{}: {error}", file.display()))?;
            fs::write(Path::new(&env::var("OUT_DIR")?).join(name), borsh::to_vec(&tree)?)?;
        }
    }
    Ok(())
}
