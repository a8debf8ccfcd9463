//! Times and sizes as people type them.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};

/// Reads the start of a period, and returns it in milliseconds since the Unix epoch.
///
/// It takes a while before `now` (`10m`, `2h`, `1d`), a local date (`2026-12-31`), a local date and
/// time (`2026-12-31 14:30`) or RFC 3339 (`2026-12-31T14:30:00Z`).
pub fn parse_since(s: &str, now: Timestamp) -> Result<i64, String> {
    let s = s.trim();
    let time = s.parse::<Timestamp>().or_else(|_| {
        let zone = TimeZone::system();
        let local = match s.parse::<Span>() {
            Ok(span) => now.to_zoned_datetime(zone).checked_sub(span.abs()),
            Err(_) => s.parse::<DateTime>()?.to_zoned_datetime(zone),
        };
        local.map(|local| local.timestamp())
    });
    time.map(|time| time.as_millisecond()).map_err(|_| {
        format!(
            "{s:?} is not a time: try 10m, 2h, 1d, 2026-12-31, \"2026-12-31 14:30\" or \
             2026-12-31T14:30:00Z"
        )
    })
}

/// Reads a number of bytes, such as `512MiB`, `1.5GiB` or `2G`, in any letter case.
///
/// As in coreutils, `G` and `GiB` count in powers of 1,024 and `GB` in powers of 1,000.
pub fn parse_size(s: &str) -> Result<u64, String> {
    size(&s.trim().to_ascii_lowercase())
        .ok_or_else(|| format!("{s:?} is not a size: try 512MiB or 2GiB"))
}

fn size(s: &str) -> Option<u64> {
    let unit = s.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let number: f64 = s.strip_suffix(unit)?.parse().ok()?;
    let scale = match unit.trim_start().as_bytes() {
        [] | b"b" => 1,
        [prefix, rest @ ..] => {
            let power = b"kmgt".iter().position(|it| it == prefix)? as u32 + 1;
            match rest {
                b"" | b"ib" => 1024_u64.pow(power),
                b"b" => 1000_u64.pow(power),
                _ => return None,
            }
        }
    };
    let bytes = number * scale as f64;
    (bytes < u64::MAX as f64).then_some(bytes as u64)
}
