//! Masks the secrets and personal data in standard input, as it comes.
//!
//!     echo 'Mail dev@example.com' | cargo run -p guard-rail --example redact

use std::io::{self, BufRead, Write};

use guard_rail::{Detectors, Masks, Pii, Redactor};

fn main() -> io::Result<()> {
    let detectors = Detectors::secrets().and(Detectors::pii(Pii::ALL));
    let mut stream = Redactor::new(detectors, Masks::random()).stream();
    let (mut input, mut output, mut settled) = (io::stdin().lock(), io::stdout(), Vec::new());
    while let bytes @ [_, ..] = input.fill_buf()? {
        stream.push(bytes, &mut settled);
        let length = bytes.len();
        input.consume(length);
        output.write_all(&std::mem::take(&mut settled))?;
        output.flush()?;
    }
    stream.finish(&mut settled);
    output.write_all(&settled)
}
