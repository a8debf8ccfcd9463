# What Claude Code needs. A run gets it when its command is `claude`.
version: 1
extends: [default]
env:
  keep: [ANTHROPIC_CUSTOM_HEADERS]
rules:
  - id: claude-state
    action: allow
    files:
      - ~/{.claude,.claude.lock,.claude.json,.claude.json.*,.local/state/claude}
      - ${env:CLAUDE_CONFIG_DIR}
      - ${env:XDG_RUNTIME_DIR}/{cc-socks,claude*}
    reason: Claude Code keeps its sessions and its login here.

  - id: claude-reading
    action: allow
    read:
      - ~/.local/share/claude
      - ~/.claude/{settings.json,CLAUDE.md,rules,commands,agents,skills,hooks}
      - ${parents}/{CLAUDE.md,CLAUDE.local.md,AGENTS.md,.mcp.json,.claude/{CLAUDE.md,rules}}
    reason: Claude Code reads its own program, and instructions in each folder above a project.

  - id: claude-hosts
    action: allow
    connect: "{claude.ai,downloads.claude.ai,claude.com,{platform,code,docs}.claude.com,{console,statsig,mcp-proxy}.anthropic.com}:443"
    reason: Claude Code signs in and reads its documentation here.

  - id: other-sessions
    action: deny
    files:
      - "/tmp/{claude-[0-9]*/-*,codex-*,gemini-*,opencode}/"
      - "{~/.claude,${env:CLAUDE_CONFIG_DIR}}/projects/*"
    except: ["${workspace}", "${env:TMPDIR}", "${own_sessions}"]
    quiet: true
    reason: That belongs to another project or another agent.

  - id: mcp-servers
    action: allow
    read: ${mcp_servers}
    connect: ${mcp_servers}
    reason: Your own settings name this MCP server.

  - id: claude-login
    action: redact
    read:
      - "{~/.claude,${env:CLAUDE_CONFIG_DIR}}/{.credentials.json,settings.json,.claude.json,.claude.json.backup*,backups}"
      - ~/{.claude.json,.claude.json.backup*}
      - ${workspace}/.claude/settings.local.json
    reason: Claude Code signs in with placeholders, so no command in the run can read its login.
