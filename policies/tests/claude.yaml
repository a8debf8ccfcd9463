policy: default
profile: claude
tests:
  - { expect: allow, write: [~/.claude/todos/x, ~/.claude.json, ~/.claude.json.tmp.1, ~/.claude/plugins/a.lock], connect: "platform.claude.com" }
  - { expect: deny, rule: agent-settings, write: [~/.claude/settings.json, ~/.claude/hooks/x, ~/.claude/plugins/cache/a/x, ~/.claude/plugins/installed_plugins.json, ~/.claude/commands/x.md] }
  - { expect: deny, read: [~/.codex/auth.json] }
