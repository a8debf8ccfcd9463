//! Tells a password that a person chose from a word, a name in code, or an example.

use guard_text::{is_listed, words_of};

use super::entropy;

/// How sure it is that what stands in a place is a value as it is typed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    /// With no quotes, where code would have the name of a variable.
    Bare,
    /// In quotes, where code also has labels and the names of fields.
    Quoted,
    /// Where only a value can be, as in `NAME=value` or after `curl -u`.
    Setting,
}

/// What examples are made of.
const STAND_INS: &str = "password passwd passphrase passwort pass pwd pw phrase word secret \
    token key api access auth credential credentials cred my your our the a an some any other \
    another new old super top very not so real strong secure insecure safe long random plain text \
    test testing demo sample example dummy fake mock foo bar baz qux abc xyz hunter user username \
    name admin root guest db database sql mysql postgres redis mongo proxy smtp app client server \
    dev local default change me this it here goes is to be set todo value string str wrong bad \
    good invalid valid correct hello world sh shh open sesame keyboard cat x";
/// Words that settings and types have, and that say something about a password.
const TERMS: &str = "true false null none nil undefined required optional enabled disabled always \
    never prompt hidden masked encrypted hashed unset empty stdin env environment file int uint \
    char varchar nvarchar bytes array buffer base utf ascii latin sha md aes rsa hmac pbkdf argon \
    bcrypt scrypt scram oauth pkcs http https insert enter replace";

/// Whether letters are nothing but stand-ins, one after another.
fn is_made_up(letters: &str) -> bool {
    let mut ends = vec![false; letters.len() + 1];
    ends[0] = true;
    for at in 0..letters.len() {
        if ends[at] {
            let fitting = STAND_INS.split_ascii_whitespace();
            fitting
                .filter(|it| letters[at..].starts_with(it))
                .for_each(|it| ends[at + it.len()] = true);
        }
    }
    ends[letters.len()]
}

/// In lower case, and with letters for the digits and symbols that look like them.
fn spelt_out(value: &[u8]) -> String {
    let letter = |byte: &u8| match byte {
        b'@' | b'4' => Some('a'),
        b'3' => Some('e'),
        b'1' => Some('i'),
        b'0' => Some('o'),
        b'$' | b'5' => Some('s'),
        b'_' | b'-' | b'.' => None,
        _ => Some(if byte.is_ascii() { char::from(byte.to_ascii_lowercase()) } else { '?' }),
    };
    value.iter().filter_map(letter).collect()
}

/// Such as `my-secret`, `p@ssw0rd` or `test1234`.
pub fn is_example(value: &[u8]) -> bool {
    let last_letter = value.iter().rposition(u8::is_ascii_alphabetic).map_or(0, |at| at + 1);
    let (head, tail) = value.split_at(last_letter);
    let counted = Vec::from_iter(tail.iter().copied().filter(u8::is_ascii_digit));
    (counted.len() == 1
        || b"01234567890".windows(counted.len().max(1)).any(|it| it.starts_with(&counted)))
        && is_made_up(&spelt_out(head))
}

/// Whether a value, in a place that is meant for a password, is one.
pub fn is_password(value: &[u8], place: Place) -> bool {
    let has = |test: fn(&u8) -> bool| value.iter().any(test);
    if !(6..=128).contains(&value.len()) || !has(u8::is_ascii_alphanumeric) || has(|it| *it <= b' ')
    {
        return false;
    }
    let is_reference = matches!(
        value,
        [b'/' | b'~' | b'.' | b'-' | b'<' | b'{' | b'[' | b'\\' | b'^' | b'(' | b'`', ..]
            | [.., b':' | b'=' | b'(']
    ) || [&b"://"[..], b"${", b"$(", b"{{", b"%s", b"...", b"\xe2\x80\xa6"]
        .iter()
        .any(|it| memchr::memmem::find(value, it).is_some())
        || memchr::memchr_iter(b'/', value).count() > 2;
    if is_reference || entropy::is_template(value) || entropy::is_placeholder(value) {
        return false;
    }
    let words = words_of(value);
    let has_digit = has(u8::is_ascii_digit);
    let has_symbol = value[1..].iter().any(|it| b"!@#$%^&*+".contains(it));
    let is_constant = value.starts_with(b"0x")
        || (!has(u8::is_ascii_lowercase)
            && (value.contains(&b'_') && place != Place::Setting || !(has_digit || has_symbol)));
    let terms = words.iter().filter(|word| is_listed(TERMS, word)).count();
    let is_term =
        if place == Place::Setting && has_digit { terms == words.len() } else { terms > 0 };
    // Such as `new-password`, or `login.password.label`.
    let is_about_one = words.iter().any(|word| {
        ["password", "passwd", "secret", "token"].iter().any(|it| word.contains(it))
            || is_listed("pass pwd pw key your", word)
    });
    if is_constant || (is_term && !has_symbol) || (is_about_one && !has_digit && !has_symbol) {
        return false;
    }
    let is_phrase = words.len() >= 3
        && value.contains(&b'-')
        && !has(|it| b"./_:".contains(it))
        && !has(u8::is_ascii_uppercase);
    match place {
        Place::Setting => (has_digit && !words.is_empty()) || !is_example(value),
        _ if words.is_empty() || is_example(value) => false,
        _ if is_about_one && !has_symbol && has(|it| b"-_.".contains(it)) => false,
        Place::Quoted => {
            // Manuals like a word that is spelt with a digit or two.
            let is_word = value.last().is_some_and(u8::is_ascii_lowercase)
                && !has(u8::is_ascii_uppercase)
                && entropy::oddness(spelt_out(value).as_bytes()) < 25;
            is_phrase || ((has_digit || has_symbol) && !is_word)
        }
        Place::Bare => {
            let is_name = !has(|it| !it.is_ascii_alphanumeric() && !b"_.$".contains(it));
            let is_numbered = value[value.len() - 2..].iter().all(u8::is_ascii_digit);
            value.len() >= 8
                && words.iter().map(String::len).sum::<usize>() >= 3
                && (has_digit || is_phrase)
                && !has(|it| b"()[]{}<>=,;?".contains(it))
                && if is_name {
                    !has(|it| b"_.".contains(it))
                        && !is_about_one
                        && (is_numbered || entropy::oddness(value) >= 50)
                } else {
                    has_symbol || value.contains(&b'-')
                }
        }
    }
}
