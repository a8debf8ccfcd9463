//! Times the secrets detector on one core, over the files beneath some folders.
//!
//!     cargo run --release -p guard-rail --example speed -- /usr/include

use std::path::PathBuf;
use std::time::Instant;
use std::{env, fs, io};

use guard_rail::Detectors;

const ROUNDS: usize = 5;

fn main() -> io::Result<()> {
    let began = Instant::now();
    let secrets = Detectors::secrets();
    // Put together here, so that this file is no finding.
    let planted = ["\ndb_password = \"", "k7Qz", "p2Xv9LmR4t", "\"\n"].concat();
    assert_eq!(secrets.find(format!("{planted}and_a_name_that_is_long").as_bytes()).len(), 1);
    println!("start and first search: {:.2?}", began.elapsed());

    for top in env::args_os().skip(1) {
        let (mut paths, mut texts) = (vec![PathBuf::from(&top)], Vec::new());
        while let Some(path) = paths.pop() {
            let kind = path.symlink_metadata()?.file_type();
            if kind.is_dir() {
                paths.extend(fs::read_dir(path)?.flatten().map(|entry| entry.path()));
            } else if kind.is_file() {
                texts.push([&fs::read(path)?, planted.as_bytes()].concat());
            }
        }
        let round = |_| {
            let began = Instant::now();
            assert!(texts.iter().all(|text| !secrets.find(text).is_empty()));
            began.elapsed()
        };
        let mut times: Vec<_> = (0..ROUNDS).map(round).collect();
        times.sort();
        let megabytes = texts.iter().map(Vec::len).sum::<usize>() as f64 / 1e6;
        let speed = megabytes / times[ROUNDS / 2].as_secs_f64();
        println!("{}: {megabytes:.0} MB at {speed:.0} MB/s", top.display());
    }
    Ok(())
}
