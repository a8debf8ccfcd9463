//! Personal data. The numbers are those that standards and networks set aside for examples.

use guard_rail::{Detectors, Pii};

use crate::found;

#[test]
fn each_kind_is_found_as_people_write_it() {
    let detectors = Detectors::pii(Pii::ALL);
    for (kind, values) in [
        ("card", "4111111111111111|4111 1111 1111 1111|5555-5555-5555-4444|3782 822463 10005"),
        ("iban", "DE89370400440532013000|GB82 WEST 1234 5698 7654 32|NO9386011117947"),
        (
            "email",
            "dev@example.com|first.last+tag@mail.example.co.uk|müller@example.de|o'brien@example.org",
        ),
        (
            "phone",
            "+1 415 555 0132|(415) 555-0132|415 555 0132|+44 20 7946 0958|13800138000|+86 138 0013 8000",
        ),
        ("us-ssn", "078-05-1120|078 05 1120"),
        ("china-id", "11010519491231002X|440524188001010014"),
    ] {
        for value in values.split('|') {
            for around in ["§", "It is §.", "号码是§，谢谢", "\"§\" EUR", "§ EUR", r"a\n§"]
            {
                let text = around.replace('§', value);
                assert_eq!(
                    found(&detectors, &text),
                    [(kind.to_owned(), value.to_owned())],
                    "{text}"
                );
            }
        }
    }
}

#[test]
fn what_fails_its_check_is_left_alone() {
    let detectors = Detectors::pii(Pii::ALL);
    let texts = "4111 1111 1111 1112|1234567812345670|0.4111111111111111|DE88370400440532013000|\
        110105194912310021|110105194913310021|000-12-3456|666-12-3456|123-00-4567|1-078-05-1120|\
        git@example.com:a/b.git|pg://a:b!cd@db.example.com|icon@2x.png|left-pad@1.3.0|@scope/name|1767225600|1767225600000|\
        2026-12-31T12:00:00+08:00|x+12345678901|+37.7749295012|192.168.100.1000|115-555-0132";
    for text in texts.split('|') {
        assert_eq!(found(&detectors, text), [], "{text}");
    }
}
