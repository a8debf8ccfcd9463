# What aider needs. A run gets it when its command is `aider`.
version: 1
extends: [default]
rules:
  - id: aider-state
    action: allow
    files: ~/.aider
    reason: aider keeps its caches here.

  - id: aider-reading
    action: allow
    read: ~/.aider.{conf.yml,model.settings.yml,model.metadata.json}
    reason: aider reads its settings here.

  - id: aider-login
    action: redact
    read:
      - "{~,${workspace}}/.aider.conf.yml"
    reason: aider signs in with placeholders, so no command in the run can read its login.
