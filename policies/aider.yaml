# What aider needs. A run gets it when its command is `aider`.
version: 1
extends: [default]
env:
  keep: ["{ANTHROPIC,OPENAI,AZURE,GEMINI,OPENROUTER,DEEPSEEK,GROQ,MISTRAL,COHERE,XAI}_API_KEY", AIDER_*]
rules:
  - id: aider-state
    action: allow
    files: ~/.aider
    reason: aider keeps its caches here.

  - id: aider-reading
    action: allow
    read: ~/.aider.{conf.yml,model.settings.yml,model.metadata.json}
    reason: aider reads its settings here.
