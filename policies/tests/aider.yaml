policy: default
profile: aider
tests:
  - { expect: allow, write: [~/.aider/caches/x, .aider.chat.history.md], connect: "api.deepseek.com" }
  - { expect: deny, rule: agent-settings, write: [~/.aider.conf.yml, .aider.conf.yml] }
  - { expect: redact, read: [.env] }
