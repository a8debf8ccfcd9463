# What Codex needs. A run gets it when its command is `codex`.
version: 1
extends: [default]
env:
  keep: ["{OPENAI,CODEX,AZURE_OPENAI}_API_KEY"]
rules:
  - id: codex-state
    action: allow
    files: [~/.codex, "${env:CODEX_HOME}"]
    reason: Codex keeps its sessions and its login here.

  - id: codex-reading
    action: allow
    read:
      - ~/{.agents,.codex/{config.toml,AGENTS.md,prompts,rules}}
      - ${parents}/AGENTS{,.override}.md
    reason: Codex reads its settings, and instructions in each folder above a project.

  - id: codex-hosts
    action: allow
    connect: "{chatgpt.com,ab.chatgpt.com,auth.openai.com}:443"
    reason: Codex signs in here, and with that login reaches its model here too.
