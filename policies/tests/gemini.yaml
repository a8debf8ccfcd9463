policy: default
profile: gemini
tests:
  - { expect: allow, write: [~/.gemini/projects.json], connect: "cloudcode-pa.googleapis.com" }
  - { expect: deny, rule: agent-settings, write: [~/.gemini/settings.json, .gemini/settings.json] }
  - { expect: deny, read: [~/.codex/auth.json] }
