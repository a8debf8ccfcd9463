use super::*;

const RANDOM: &str = "k7Qzp2Xv9LmR4tWb8NcY3hJd";

/// Each secret as `VALUE HOST...`, with `=` before one that is kept and `$` before a reference.
fn found(text: &str) -> Vec<String> {
    let text = text.replace('§', RANDOM);
    let tell = |it: Found| {
        let value = match it.role {
            Role::Hidden => text[it.span].replace(RANDOM, "§"),
            Role::Kept => format!("={}", text[it.span].replace(RANDOM, "§")),
            Role::Reference => format!("${}", it.name),
        };
        it.bindings.iter().take(1).fold(value, |all, it| format!("{all} {it}"))
    };
    Finder::default().in_text(&text, &Detectors::secrets()).unwrap().into_iter().map(tell).collect()
}

#[test]
fn secrets_are_found_as_people_write_them() {
    for (text, expected) in [
        ("\u{feff}DB_PASSWORD=hunter2\r\nPORT=3000\r\n", &["hunter2"][..]),
        ("export SMTP_PASS=\"two words\" # old\n# API_TOKEN=abc-def", &["two words", "abc-def"]),
        ("APP_SECRET = correct horse battery # note", &["correct horse battery"]),
        (
            "A_TOKEN='it\"s'\nB_TOKEN=\"a\\\"bc\"\nSECRET_KEY_BASE: abcdef",
            &["it\"s", "a\\\"bc", "abcdef"],
        ),
        ("PRIVATE_KEY=\"first\nsecond\"\nA=1", &["first\nsecond"]),
        ("export A=1 B_TOKEN=abcd; alias x='PGPASSWORD=efgh psql'", &["abcd", "efgh"]),
        ("set -gx NPM_TOKEN abcd\ndeclare -x GH_PAT=efgh", &["abcd", "efgh github.com:443"]),
        (
            "API_KEY_PROD=summer-abc\nKEY=Summer2024!d\nA_PASSWORD='!Tr0ub4 dor'",
            &["summer-abc", "Summer2024!d", "!Tr0ub4 dor"],
        ),
        (
            "A=mongodb://me:hunter2@db.test/?app=me@a.test\nB=me/other-pw@db.test:1521/orcl",
            &["hunter2", "other-pw"],
        ),
        ("hunter2-hunter\n", &["hunter2-hunter"]),
        ("SOMETHING=§\nCLIENT_ID=§x", &["§"]),
        ("DB=Server=db;Password=hunter2;Pooling=true", &["hunter2"]),
        ("A=postgres://me:p@ss/w@db:5432/x\nB=me:hunter2@tcp(db:3306)/x", &["p@ss/w", "hunter2"]),
        (
            "SENTRY_DSN=https://§@a.test/1\nCHAT_WEBHOOK_URL=https://b.test/hooks/1/§",
            &["§ a.test:443", "§"],
        ),
        ("{\"password\": \"hunter2\", \"colour\": \"teal\", \"sortKey\": \"name\"}", &["hunter2"]),
    ] {
        assert_eq!(found(text), expected, "{text}");
    }
}

#[test]
fn what_an_application_needs_as_it_is_stays() {
    let text = "JWT_EXPIRES_IN=7d\nAUTH_URL=http://localhost:3000/api/auth\nCOOKIE_NAME=session\n\
        PASSWORD_MIN_LENGTH=12\nTOKEN_TTL_SECONDS=3600\nUSE_AUTH=basic\nAPI_KEY=\nA_KEY=your-key-here\n\
        B_TOKEN=${OTHER}\nC_TOKEN=$(pass show c)\nD_TOKEN=\"$OTHER_TOKEN\"\nSSL_KEY=./certs/a.pem\n\
        CORS_HEADERS=Content-Type,Authorization\nMAX_TOKENS=8000\nGIT_ASKPASS=helper\nPWD=/\n\
        REPO=ssh://git@a.test/x\nlocal key=$1\nREDIS_PASSWORD=null\n\
        TOKEN_URL=https://a.test/oauth/token\nTOKENIZERS_PARALLELISM=yes\nE_SECRET= # none yet\n\
        alias token='gh auth token'\nMY_SSH_KEY=$XDG_CONFIG_HOME/ssh/id\ntoken=$a$b\nLLM_MAX_TOKEN=8192\n\
        TOKEN_ENCODING=cl100k_base\nCORS_CREDENTIALS=include\nCACHE_KEY=users\nAWS_SECRET_ID=prod/db/main\n\
        JWT_PRIVATE_KEY=/run/secrets/jwt\nMAIL=smtp://mail.test:587/?from=noreply@a.test\n";
    assert_eq!(found(text), [""; 0]);
}

#[test]
fn a_local_password_is_kept() {
    for (text, expected) in [
        (
            "URL=postgres://a:hunter2@localhost:5432/x\nPOSTGRES_PASSWORD=hunter2",
            &["=hunter2"; 2][..],
        ),
        (
            "DB_HOST=127.0.0.1\nDB_PASSWORD=hunter2\nSMTP_HOST=localhost\nSMTP_PASSWORD=other",
            &["=hunter2", "other"],
        ),
        (
            "DB_HOST=db.test\nDB_PASSWORD=hunter2\nB=redis://:other@localhost.a.test",
            &["hunter2", "other"],
        ),
        ("signingkey = 3AA5C34371567BD2", &["=3AA5C34371567BD2"]),
        ("DB=\"Server=localhost,1433;Password=hunter2\"", &["=hunter2"]),
        ("https-proxy=http://me:hunter2@proxy.test\nNEXT_PUBLIC_MAP_KEY=§", &["=hunter2", "=§"]),
    ] {
        assert_eq!(found(text), expected, "{text}");
    }
}

#[test]
fn a_login_file_says_whose_its_secrets_are() {
    for (text, expected) in [
        (
            "machine a.test\n login me password \"two words\"\ndefault login me password other",
            &["two words a.test:443", "other"][..],
        ),
        (
            "https://me:hunter2@git.test:8443\nhttp://me:other@b.test",
            &["hunter2 git.test:8443", "other"],
        ),
        (
            "git.test:\n  users:\n    me:\n      oauth_token: abcd\n  oauth_token: efgh\nx_token: ijkl",
            &["abcd git.test:443", "efgh git.test:443", "ijkl"],
        ),
        (
            "//a.test/npm/:_authToken=abcd\n//b.test:8/:_authToken=${B_TOKEN}",
            &["abcd a.test:443", "$B_TOKEN b.test:8"],
        ),
        (
            "[one]\nrepository = https://a.test/\npassword = abcd\n[two]\npassword = efgh",
            &["abcd a.test:443", "efgh"],
        ),
        (
            "<settings><server><id>m</id><password>a&amp;b</password></server>\
          <mirror><id>m</id><url>https://a.test/</url></mirror></settings>",
            &["a&amp;b a.test:443"],
        ),
        (
            "{\"claudeAiOauth\": {\"accessToken\": \"abcd\", \"subscriptionType\": \"max\"}}",
            &["abcd api.anthropic.com:443"],
        ),
        (
            "{\"tokens\": {\"refresh_token\": \"abcd\", \"account_id\": \"efgh\"}}",
            &["abcd chatgpt.com:443"],
        ),
        (
            "{\"groq\": {\"type\": \"api\", \"key\": \"abcd\"}, \"x\": {\"type\": \"api\", \"key\": \"efgh\"}}",
            &["abcd api.groq.com:443", "=efgh"],
        ),
        (
            "OPENAI_API_KEY=abcd\nOPENAI_BASE_URL=https://a.test/v1\nMISTRAL_API_KEY=efgh",
            &["abcd a.test:443", "efgh api.mistral.ai:443"],
        ),
    ] {
        assert_eq!(found(text), expected, "{text}");
    }
}

#[test]
fn variables_are_known_by_name_or_by_value() {
    let names = "DEPLOY_TOKEN PGPASSWORD MYSQL_PWD npm_config__authToken stripe_secret GH_PAT SSHPASS MASTERKEY \
                 GITHUBTOKEN1 GIT_PROVIDER_TOKEN";
    for name in names.split(' ') {
        assert!(is_in(name, "/hunter2"), "{name}");
    }
    assert!(
        is_in("X", &["glpat", "k7Qzp2Xv9LmR4tWb8NcY"].join("-"))
            && is_in("AWS_ACCESS_KEY_ID", RANDOM)
    );
    assert!(
        !is_in("SSH_AUTH_SOCK", "/tmp/a")
            && !is_in("GIT_AUTHOR_NAME", "Dev")
            && !is_in("NONCE", RANDOM)
    );
}

#[test]
fn a_file_keeps_its_encoding() {
    let utf16 = Vec::from_iter("\u{feff}A_TOKEN=é".encode_utf16().flat_map(u16::to_le_bytes));
    for bytes in [&b"# \xe9\nA_TOKEN=\xc3\xa9"[..], "\u{10ffe9} A_TOKEN=é".as_bytes(), &utf16] {
        let text = Text::decode(bytes).unwrap();
        assert!(text.text.ends_with("A_TOKEN=é") && text.encode(&text.text) == bytes);
    }
    assert_eq!(Text::decode(b"\x1f\x8b\x08\0").err(), Some(Unfit::BINARY));
}
