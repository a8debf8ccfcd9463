//! A file of settings as text, and the way back to its own encoding.

/// No file of settings is larger.
pub const MAX_BYTES: usize = 32 << 20;

/// Why the secrets in a file cannot be told from the rest of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unfit(pub &'static str);

impl Unfit {
    /// It has more than [`MAX_BYTES`].
    pub const HUGE: Self = Self("The file is over 32 MiB, so its secrets cannot be replaced.");
    pub(super) const BINARY: Self = Self("The file is not text, so its secrets cannot be found.");
    pub(super) const CROWDED: Self =
        Self("The file has over 10,000 secrets, which is too many to replace.");
}

/// In a text, a byte that is not UTF-8 is the private-use character that is this much higher.
const STRAY: u32 = 0x10_ff00;

fn stray_byte(it: char) -> Option<u8> {
    u8::try_from(u32::from(it).checked_sub(STRAY)?).ok().filter(|it| !it.is_ascii())
}

#[derive(Clone, Copy)]
enum Encoding {
    /// With any other bytes in between.
    Utf8,
    /// With what reads a unit and what writes one.
    Utf16(fn([u8; 2]) -> u16, fn(u16) -> [u8; 2]),
}

fn decode_utf8(bytes: &[u8]) -> String {
    let (mut text, escape) =
        (String::with_capacity(bytes.len()), |it: u8| char::from_u32(STRAY + u32::from(it)));
    for chunk in bytes.utf8_chunks() {
        for it in chunk.valid().chars() {
            match stray_byte(it) {
                Some(_) => text.extend(it.to_string().bytes().filter_map(escape)),
                None => text.push(it),
            }
        }
        text.extend(chunk.invalid().iter().copied().filter_map(escape));
    }
    text
}

/// A file's contents, which encode to exactly the same bytes again.
pub struct Text {
    /// With its byte order mark, if it has one.
    pub text: String,
    encoding: Encoding,
}

impl Text {
    /// # Errors
    ///
    /// If the file is huge or binary.
    pub fn decode(bytes: &[u8]) -> Result<Self, Unfit> {
        let encoding = match bytes {
            _ if bytes.len() > MAX_BYTES => return Err(Unfit::HUGE),
            [0xff, 0xfe, ..] => Encoding::Utf16(u16::from_le_bytes, u16::to_le_bytes),
            [0xfe, 0xff, ..] => Encoding::Utf16(u16::from_be_bytes, u16::to_be_bytes),
            _ => Encoding::Utf8,
        };
        let text = match (encoding, bytes.as_chunks()) {
            (Encoding::Utf8, _) => Some(decode_utf8(bytes)),
            (Encoding::Utf16(read, _), (units, [])) => {
                char::decode_utf16(units.iter().copied().map(read)).map(Result::ok).collect()
            }
            (Encoding::Utf16(..), _) => None,
        };
        Ok(Self { text: text.filter(|it| !it.contains('\0')).ok_or(Unfit::BINARY)?, encoding })
    }

    /// Another text in this one's encoding.
    pub fn encode(&self, text: &str) -> Vec<u8> {
        match self.encoding {
            Encoding::Utf8 => text.chars().fold(Vec::with_capacity(text.len()), |mut bytes, it| {
                match stray_byte(it) {
                    Some(byte) => bytes.push(byte),
                    None => bytes.extend(it.encode_utf8(&mut [0; 4]).bytes()),
                }
                bytes
            }),
            Encoding::Utf16(_, write) => text.encode_utf16().flat_map(write).collect(),
        }
    }
}
