# What Gemini CLI needs. A run gets it when its command is `gemini`.
version: 1
extends: [default]
rules:
  - id: gemini-state
    action: allow
    files: ~/.gemini
    reason: Gemini CLI keeps its sessions and its login here.

  - id: gemini-reading
    action: allow
    read: ["~/{.agents,.gemini/{settings.json,GEMINI.md}}", "${parents}/{GEMINI.md,AGENTS.md}"]
    reason: Gemini CLI reads its settings, and instructions in each folder above a project.

  - id: gemini-hosts
    action: allow
    connect: "{cloudcode-pa,oauth2,aiplatform,*-aiplatform,play}.googleapis.com:443"
    reason: Gemini CLI signs in here, and with that login reaches its model here too.

  - id: other-sessions
    action: deny
    files:
      - "/tmp/{claude-[0-9]*,codex-*,opencode}/"
      - ~/.gemini/{tmp,history}/*
    except: ["${workspace}", "${env:TMPDIR}", "${own_sessions}", ~/.gemini/tmp/bin]
    quiet: true
    reason: That belongs to another project or another agent.

  - id: mcp-servers
    action: allow
    read: ${mcp_servers}
    connect: ${mcp_servers}
    reason: Your own settings name this MCP server.

  - id: gemini-login
    action: redact
    read:
      - ~/.gemini/oauth_creds.json
    reason: Gemini CLI signs in with placeholders, so no command in the run can read its login.
