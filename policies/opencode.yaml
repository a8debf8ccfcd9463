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

  - id: other-sessions
    action: deny
    files:
      - "/tmp/{claude-[0-9]*,codex-*,gemini-*}/"
    except: ["${workspace}", "${env:TMPDIR}"]
    quiet: true
    reason: That belongs to another project or another agent.

  - id: mcp-servers
    action: allow
    read: ${mcp_servers}
    connect: ${mcp_servers}
    reason: Your own settings name this MCP server.

  - id: opencode-login
    action: redact
    read:
      - ~/.local/share/opencode/auth.json
    reason: opencode signs in with placeholders, so no command in the run can read its login.
