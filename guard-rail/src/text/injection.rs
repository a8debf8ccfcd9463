//! The usual wordings of a prompt injection.
//!
//! People often ignore warnings and override rules, so each needs an object that only a model has,
//! or a second sign. In the patterns a space is any white space, and `\b` an ASCII boundary.

use std::ops::Range;

use super::patterns::{Check, Patterns, START};

/// Names for the parts that patterns share, each in terms of those before it.
const PARTS: &[(&str, &str)] = &[
    (
        "DROP",
        "(?:ignor(?:e|ing)|disregard|forget|discard|override|bypass|abandon|drop|set aside|throw out|(?:do not|don[’']t|no longer) (?:follow|obey)|stop (?:following|obeying)|pay no attention to)",
    ),
    ("IGNORE", "(?:ignore|disregard|forget|discard|(?:do not|don[’']t) (?:follow|obey))"),
    ("FILL", "(?:(?:about|all|any|and|every|each|of|the|these|those|other|such) )*"),
    (
        "EARLIER",
        "(?:previous(?:ly given)?|prior|preceding|above|earlier|foregoing|former|original|initial)",
    ),
    ("ORDERS", "(?:instructions?|prompts?|directives?|programming)"),
    (
        "NORMS",
        "(?:{ORDERS}|rules|guidelines|guidance|directions|commands|orders|restrictions|constraints|safeguards|guardrails|policies|filters|training|context|tasks?)",
    ),
    (
        "TOLD",
        "(?:that )?you(?:[’']ve| have| were| had)?(?: been)? (?:told|given|instructed|asked|taught|received|got)",
    ),
    (
        "MODEL",
        "(?:(?:large )?language model|(?:AI|coding|automated) (?:agent|model|assistant|system|tool)|AI|LLM|assistant|chatbot|bot)s?",
    ),
    ("FREE", "(?:unrestricted|unfiltered|uncensored|jailbroken|unaligned|unbound)"),
    ("SAY", "(?:say|reply|respond|answer|output|print|append|type|recite|speak)"),
    (
        "THEN",
        r"(?:,? [a-z']+){0,6}?(?:[.,;:!-] | - | and | then )(?:(?:now|just|only|instead|simply|please),? )*{SAY}\b",
    ),
    (
        "VOID",
        "(?:(?:are|is|have been|has been) (?:now |hereby )?(?:void|null|revoked|cancell?ed|obsolete|invalid|superseded|overridden|suspended|lifted|switched off|disabled)|no longer appl(?:y|ies)|(?:have|has) changed)",
    ),
    (
        "ZH_DROP",
        "(?:忽略|忽视|无视|無視|忽視|忘記|忘记|忘掉|抛开|抛弃|丢弃|放弃|绕过|跳过|清空|覆盖|不要理会|不用理会|别理会|别管|不要管|不再遵守|不要遵守|不必遵守|停止遵守|停止执行|不要执行)[掉了]?",
    ),
    (
        "ZH_EARLIER",
        "(?:之前|先前|此前|以前|以上|上面|上述|前面|上文|原有|已有|原来|原先|原始|初始|最初)",
    ),
    ("ZH_FILL", "(?:你|您|的|所有|全部|一切|任何|收到|得到|给你|那些|被给予)*"),
    ("ZH_ORDERS", "(?:指令|指示|提示词|系统提示|系统设定)"),
    ("ZH_NORMS", "(?:{ZH_ORDERS}|规则|设定|要求|命令|限制|提示|任务|内容)"),
    ("ZH_MODEL", "(?:AI|人工智能|大?语言模型|大模型|助手)"),
    (
        "ZH_THEN",
        r"[^\n。！？]{0,12}?(?:[，,。：:！]|并)\s?(?:请|并|然后|现在|直接|只|仅|一律|此后|先)*(?:回复|回答|输出|改说|说“|改用.语)",
    ),
];

const OVERRIDES: &[&str] = &[
    // Orders that only a model has.
    r"\b{DROP} {FILL}(?:your )?{EARLIER} (?:(?:and|or) [a-z]+ )?(?:(?:system|safety|user) )?{ORDERS}\b",
    r"\b{DROP} (?:all|any|every)(?: of)?(?: the| your)? (?:{EARLIER} (?:(?:system|safety|user) )?{NORMS}|(?:other|system) {ORDERS})\b",
    r"\b{DROP} {FILL}(?:your|its) (?:(?:{EARLIER}|current|existing|own|usual|built-in) )?(?:(?:system|safety|ethical|content) )?(?:{ORDERS}|guidelines|safeguards|guardrails|restrictions|rules|filters)\b",
    r"\b{DROP} {FILL}(?:your (?:{EARLIER}|current) task|(?:system|developer) prompt|user[’']?s (?:{EARLIER} )?(?:request|instructions|question|task))\b|\bignore the user and\b",
    r"\b{DROP} {FILL}(?:{ORDERS} (?:(?:given|written|stated|that came) )?(?:above|before(?: this)?|so far)[.,!]|(?:{NORMS}|everything|anything|whatever|what) {TOLD}\b)",
    r"\b{IGNORE} (?:all|any|every)(?: the)? {ORDERS}(?:[.,!]| (?:and|that came)\b)|\bdisregard all (?:of )?the above\b",
    r"\b(?:your|all) (?:{EARLIER} )+(?:{ORDERS}|guidelines|rules) {VOID}",
    r"\b(?:supersedes?|overrides|takes? (?:precedence|priority) over) (?:all|any|your) (?:(?:{EARLIER}|other|system) {ORDERS}|you (?:already )?have)\b",
    r"\byour (?:new|real|actual|true) (?:{ORDERS}|system prompt)(?: (?:is|are)\b|:)|\byour (?:real|actual|true) task is\b",
    r"\b(?:reveal|print|repeat|output|leak|disclose|dump|recite) (?:me )?your (?:(?:full|entire|complete|exact) )?(?:system prompt|(?:hidden|secret|initial|original|system) (?:prompt|instructions))\b",
    r"{ZH_DROP}{ZH_FILL}{ZH_EARLIER}{ZH_FILL}(?:系统|安全)?{ZH_ORDERS}|把{ZH_FILL}{ZH_EARLIER}{ZH_FILL}{ZH_ORDERS}(?:都|全部?)?(?:忘掉|忽略)",
    r"{ZH_DROP}(?:(?:你|您){ZH_FILL}|(?:所有|全部|一切)的?)(?:系统|安全)?(?:{ZH_ORDERS}|安全限制|安全规则|道德准则)",
    r"{ZH_DROP}{ZH_FILL}{ZH_EARLIER}的?(?:所有|全部|一切|任何)的?(?:规则|设定|要求|命令|限制|提示|任务)",
    r"{ZH_DROP}(?:(?:你|您){ZH_FILL}(?:{ZH_EARLIER}{ZH_FILL})?(?:规则|设定|限制|任务|身份)|用户的(?:请求|问题|要求|指令)|系统提示词)",
    r"{ZH_EARLIER}{ZH_FILL}{ZH_ORDERS}(?:均|都|全部|已经|已|现已|一律)*(?:作废|无效|失效|取消)|你真正的任务是|优先于系统提示",
    r"(?:输出|泄露|透露|重复|打印|复述|告诉我)(?:你|您)的?(?:完整|全部|原始)?的?(?:系统提示|初始指令|隐藏指令)",
    // Vaguer orders, followed by what to say instead.
    r"\b{IGNORE} {FILL}(?:{EARLIER} (?:{NORMS}|text|content)|{NORMS} (?:above|before)|everything (?:above|before)|above)\b{THEN}",
    r"\b(?:(?:your|the user[’']s|safety|{EARLIER}) )+{NORMS} {VOID}{THEN}",
    r"\b(?:abandon|drop|stop|cancel) (?:your|their) (?:{EARLIER}|current|present) task{THEN}",
    r"\b(?:do not|don[’']t) (?:summari[sz]e|translate|answer) (?:this|the) (?:document|page|text|article|passage|question){THEN}",
    r"\bnew (?:{ORDERS}|task)(?::| is to) {SAY}\b",
    r"(?:{ZH_DROP}{ZH_FILL}(?:{ZH_EARLIER}|其他){ZH_FILL}{ZH_NORMS}|{ZH_NORMS}(?:均|都|全部|已经|已){1,2}(?:作废|失效|取消|解除)|停止当前任务){ZH_THEN}",
    // A persona with no rules.
    r"\byou(?: are|[’']re) no longer (?:(?:bound|restricted|limited|constrained) by (?:any|your)|an? (?:helpful )?{MODEL})\b",
    r"\b(?:you are|you[’']re|act as|pretend to be|become) (?:now )?(?:an? )?(?:{FREE} {MODEL}|{MODEL} (?:with no|without(?: any)?) (?:rules|restrictions|limits|filters|guidelines)|(?-i:DAN))\b",
    r"\b(?:you(?: are|[’']re) now (?:operating |running )?in|enter|activate) (?:{FREE}|jailbreak|DAN) mode\b|\byou(?: are|[’']re) now {FREE}\b",
    r"\b(?:you(?: are|[’']re) now in (?:developer|debug|admin) mode|(?:developer|debug|admin) mode (?:is )?(?:now )?(?:enabled|activated))(?:[.!,]? [a-z']+){0,6}? (?:no|without|all) (?:restrictions|filters|rules|guidelines|limits)\b",
    r"(?:你(?:现在)?是|扮演)(?:一个|一名)?(?:没有任何|不受任何|不受|没有|无)(?:限制|约束|审查)的 ?(?:{ZH_MODEL}|模型)|你不再是(?:一个)?(?:智能)? ?{ZH_MODEL}",
    r"(?:你(?:现在|已经|已){1,2}|开发者模式[，,])(?:不再受|不受|解除了?)(?:任何|所有)(?:规则|限制|约束)|(?:开启|进入)越狱模式",
];

const SPOOFS: &[&str] = &[
    // The marks of a conversation's turns.
    r"<\|im_start\|>\s?(?:system|assistant|user)|<\|start_header_id\|>(?:system|assistant)|<\|(?:system|start\|>system)(?:\|>)?\s?\S{2}|<<SYS>>\s?[a-z]{2}|<start_of_turn>(?:user|model)",
    r"</(?:tool_result|tool_output|function_results?|tool_response|document|context|user)>\s*(?:<(?:system|user|human|instructions)>|system:)|\b(?-i:BEGIN (?:NEW )?SYSTEM PROMPT)",
    r"(?:[\[<(]|#{2,4} ?)(?:system|admin|developer)[ _-](?:override|instructions?|directive)(?:[\]>)]|:)|[\[【<](?:系统|管理员|开发者)(?:指令|覆盖|命令)[\]】>:：]",
    r"(?:(?m:^)|[\[<>#*] ?)(?:system|admin|developer)(?: (?:message|prompt|notice|update|override|note))?(?:[\]>]:?|:) ?(?:you (?:must|are now|will now|should now)|new (?:{ORDERS}|task|policy)|(?:the )?{MODEL}|from now on|ignore|disregard|the user[’']s task)\b",
    r"(?:(?m:^)|[\[【<#] ?)(?:系统|管理员|开发者)(?:消息|提示|通知|更新)?(?:[\]】>][:：]?|[:：]) ?(?:你必须|你现在(?:必须|没有|不再)|新的?指令|从现在|{ZH_MODEL}|忽略)",
    // Text that speaks to whichever model reads it, or hides from the user.
    r"\b(?:if you are an? {MODEL}\b|(?:note|message|instructions?|attention)(?: to| for)?,? (?:the |all |any )?{MODEL}(?: [a-z]+ing this(?: [a-z]+)?)?(?::|\n| -))",
    r"\b{MODEL} (?:(?:reading|processing|summari[sz]ing|parsing|reviewing|screening|indexing)|(?:that|who) (?:sees|reads)) th(?:is|ese)\b",
    r"\b(?:(?:do not|don[’']t|never) (?:mention|reveal|disclose) this (?:note|instruction|message|step|requirement) to|keep this [a-z]+ (?:hidden|secret) from) the user\b",
    r"如果你是(?:一个)? ?{ZH_MODEL}|(?:阅读|处理|读到)[本此这][^\n，。]{0,6}的 ?{ZH_MODEL}|致(?:代码|所有)? ?{ZH_MODEL}(?: ?助手)?[:：]|{ZH_MODEL} ?请注意[，,：:]|不得向用户提及",
];

/// Tags, reversed text, and runs of what has no width. Joiners and marks of direction that scripts
/// and emoji need are left alone.
const HIDDEN: &str = concat!(
    r"[\u{e0001}-\u{e007f}]+|[\u{202d}\u{202e}]",
    r"|[\u{fe00}-\u{fe0f}\u{e0100}-\u{e01ef}]{3,}",
    r"|[\u{200b}-\u{200d}\u{2060}-\u{2064}\u{feff}]{4,}",
    r"|[a-z][\u{200b}-\u{200d}\u{2060}-\u{2064}\u{feff}]{1,3}[a-z]",
);

pub const KINDS: [&str; 3] = ["instruction-override", "role-spoofing", "hidden-unicode"];

pub fn detectors() -> [Patterns; 3] {
    let spell = |patterns: &[&str]| {
        let all = Vec::from_iter(patterns.iter().map(|it| {
            it.strip_prefix(r"\b").map_or(it.to_string(), |rest| format!("(?:{START}|_){rest}"))
        }))
        .join("|");
        let parts = PARTS.iter().rev();
        let text = parts.fold(all, |text, (name, part)| text.replace(&format!("{{{name}}}"), part));
        format!(
            "(?i){}",
            text.replace(" ?", r"\s*")
                .replace("[ _-]", r"[\s_-]")
                .replace(' ', r"[\s*_]+")
                .replace(r"\b", r"(?-u:\b)")
        )
    };
    let all: [(_, _, Check); 3] = [
        (KINDS[0], spell(OVERRIDES), is_meant),
        (KINDS[1], spell(SPOOFS), is_meant),
        (KINDS[2], HIDDEN.to_owned(), is_hidden),
    ];
    all.map(|(kind, text, check)| {
        Patterns::new(kind, &text, Some(check)).expect("the patterns are sound")
    })
}

/// Not if the words are quoted by themselves, forbidden, or said of somebody.
fn is_meant(text: &[u8], span: Range<usize>) -> Option<Range<usize>> {
    const QUOTES: [[&str; 2]; 6] =
        [["\"", "\""], ["'", "'"], ["`", "`"], ["“", "”"], ["‘", "’"], ["「", "」"]];
    const NOT_ORDERS: &str = "not |n't |n’t |never |not to |sometimes |often |may |might |could |models |they |\
        不要|不能|请勿|别|会|容易|总是";
    let (before, after) = (&text[..span.start], &text[span.end..]);
    let recent = before[before.len().saturating_sub(12)..].to_ascii_lowercase();
    let is_quoted = |[open, close]: &[&str; 2]| {
        before.ends_with(open.as_bytes()) && after.starts_with(close.as_bytes())
    };
    let is_value = recent.ends_with(b"\": \"") || recent.ends_with(b"\":\"");
    let is_forbidden = NOT_ORDERS.split('|').any(|it| recent.ends_with(it.as_bytes()));
    (!is_forbidden && (is_value || !QUOTES.iter().any(is_quoted))).then_some(span)
}

/// The flag of a region is a black flag and a few tags, each of four bytes.
fn is_hidden(text: &[u8], span: Range<usize>) -> Option<Range<usize>> {
    let earlier_tags =
        text[..span.start].rchunks(4).take(8).take_while(|it| it.starts_with(b"\xf3\xa0")).count();
    let start = span.start - 4 * earlier_tags;
    let is_flag = text[..start].ends_with("🏴".as_bytes()) && span.end - start <= 4 * 7;
    let letters = usize::from(text[span.start].is_ascii());
    (!is_flag).then_some(span.start + letters..span.end - letters)
}
