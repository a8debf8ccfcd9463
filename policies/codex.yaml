# What Codex needs. A run gets it when its command is `codex`.
version: 1
extends: [default]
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

  - id: other-sessions
    action: deny
    files:
      - "/tmp/{claude-[0-9]*,gemini-*,opencode}/"
      - "{~/.codex,${env:CODEX_HOME}}/memories/*"
    except: ["${workspace}", "${env:TMPDIR}"]
    quiet: true
    reason: That belongs to another project or another agent.

  - id: mcp-servers
    action: allow
    read: ${mcp_servers}
    connect: ${mcp_servers}
    reason: Your own settings name this MCP server.

  - id: codex-login
    action: redact
    read:
      - "{~/.codex,${env:CODEX_HOME}}/auth.json"
    reason: Codex signs in with placeholders, so no command in the run can read its login.
