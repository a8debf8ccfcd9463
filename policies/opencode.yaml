# What opencode needs. A run gets it when its command is `opencode`.
version: 1
extends: [default]
rules:
  - id: opencode-state
    action: allow
    files: ["~/{.local/share,.local/state,.config}/opencode"]
    reason: opencode keeps its sessions and its logins here.

  - id: opencode-reading
    action: allow
    read:
      - ~/{.opencode,.agents,.config/opencode/opencode.json{,c},.claude/{CLAUDE.md,skills}}
      - ${parents}/{AGENTS.md,CLAUDE.md}
    reason: opencode reads its own program and settings, and instructions in each folder above a project.

  - id: opencode-hosts
    action: allow
    connect: "{opencode.ai,*.opencode.ai,models.dev}:443"
    reason: opencode fetches its list of models here.

  - id: opencode-login
    action: redact
    read:
      - ~/.local/share/opencode/auth.json
    reason: opencode signs in with placeholders, so no command in the run can read its login.
