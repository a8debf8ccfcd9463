policy: default
profile: codex
tests:
  - { expect: allow, write: [~/.codex/sessions/x], connect: "chatgpt.com" }
  - { expect: deny, rule: agent-settings, write: [~/.codex/config.toml, ~/.codex/packages/x, ~/.codex/rules/x] }
  - { expect: deny, read: [~/.claude/.credentials.json] }
