# What opencode needs. A run gets it when its command is `opencode`.
version: 1
extends: [default]
env:
  keep: ["{ANTHROPIC,OPENAI,AZURE,GEMINI,GOOGLE_GENERATIVE_AI,OPENROUTER,DEEPSEEK,GROQ,MISTRAL,XAI,OPENCODE}_API_KEY"]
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
