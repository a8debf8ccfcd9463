policy: default
profile: opencode
tests:
  - { expect: allow, write: [~/.local/share/opencode/log/x], connect: "models.dev" }
  - { expect: deny, rule: agent-settings, write: [~/.config/opencode/opencode.json, .opencode/plugin/x.js] }
  - { expect: deny, read: [~/.claude/.credentials.json] }
