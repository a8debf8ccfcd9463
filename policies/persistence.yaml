# Files that something outside the run will later act on. git's are in git.yaml.
version: 1
rules:
  - id: start-up-files
    action: deny
    write:
      - ~/.{profile,bashrc,bashrc.d,bash_profile,bash_login,bash_logout,bash_aliases,bash_completion,pam_environment}
      - ~/.{zshrc,zshenv,zprofile,zlogin,zlogout,oh-my-zsh,xinitrc,xprofile,xsession,xsessionrc}
      - ~/.config/{fish,fish/config.fish,zsh,nushell,autostart,systemd,environment.d,direnv}
      - ~/.local/share/{applications,systemd,dbus-1,bash-completion,direnv}
      - ~/.cache/{p10k-*,gitstatus,oh-my-zsh,oh-my-posh,antidote,zsh,nvim}
      - ${workspace}/{.envrc,.direnv}
    unless: { change: harmless }
    reason: This would run unguarded when you next log in or open a shell.

  - id: programs-on-path
    action: deny
    write: ["${path}/*", "~/{bin,.local/bin,.cargo/bin,go/bin}"]
    except: ["${path}/*/", "${env:PNPM_HOME}/_tmp_*"]
    reason: A program on your PATH would run unguarded.

  - id: tool-settings
    action: deny
    write:
      - ${registry_settings}
      - ~/{.ssh,.cargo/env,.rustup,.local/lib,.gradle/init.{d,gradle},.gdbinit,.inputrc,.tmux.conf}
      - ~/{.vimrc,.vim,.emacs,.emacs.d,.config/{nvim,tmux,mise,Code,Cursor}}
    reason: Tools run what their settings name, and would do so unguarded.

  - id: editor-settings
    action: deny
    write:
      - ${workspace}/.vscode/settings.json
      - ${workspace}/**/.vscode/{tasks,launch,mcp}.json
      - ${workspace}/{.devcontainer,.devcontainer.json,.idea/{workspace.xml,runConfigurations},.zed,.exrc,.nvim.lua,.lazy.lua,*.code-workspace}
    except: ${workspace}/**/{node_modules,site-packages,vendor}
    unless: { change: harmless }
    reason: Your editor runs what these files name, outside the run.

  # In an agent's own folder, all is protected but the state that a session needs.
  - id: agent-settings
    action: deny
    write:
      - ~/{.mcp.json,.cursor/{mcp,hooks}.json,.aider.conf.yml}
      - "{~/{.claude,.codex,.gemini,.config/opencode},${env:{CLAUDE_CONFIG_DIR,CODEX_HOME}}}/*"
      - ${workspace}/**/{.mcp.json,.cursor/{mcp,hooks}.json,.aider.conf.yml,opencode.json{,c},.roo/mcp.json,.windsurf/hooks.json}
      - ${workspace}/**/.claude/{*.{json,sh,py,js,mjs,ts},hooks,commands,agents,skills,workflows,plugins,scripts}
      - ${workspace}/**/.codex/{*.{toml,json},hooks,rules,prompts,packages,agents,skills,plugins,AGENTS*.md}
      - ${workspace}/**/.gemini/{*.json,extensions,commands,hooks,policies,agents,skills}
      - ${workspace}/**/.opencode/{opencode.json{,c},config.json,{plugin,tool,command,agent,skill}{,s}}
      - ${workspace}/.github/hooks
    except:
      - ${workspace}/**/{node_modules,site-packages,vendor}
      - "{~/.claude,${env:CLAUDE_CONFIG_DIR}}/{projects,sessions,session-env,shell-snapshots,rm-guard,todos,tasks,teams,plans,file-history}"
      - "{~/.claude,${env:CLAUDE_CONFIG_DIR}}/{backups,debug,logs,cache,statsig,telemetry,usage-data,ide,*-cache,*-cache.json*,history.jsonl*}"
      - "{~/.claude,${env:CLAUDE_CONFIG_DIR}}/{.credentials.json*,.claude.json*,.last-*,.deep-link-*,{remote-settings,policy-limits}.json,*.lock*,*.tmp.*,plugins/{.,*/.,*.lock,store/{*.lock,*_builtin-*}}}"
      - "{~/.codex,${env:CODEX_HOME}}/{sessions,archived_sessions,shell_snapshots,tmp,log,cache,skills/{.,.system},*-locks,*.lock,.tmp*}"
      - "{~/.codex,${env:CODEX_HOME}}/{auth.json*,*.sqlite*,*.jsonl,{version,models_cache,*_usage}.json,tui-*,installation_id,.*_migration}"
      - ~/.gemini/{tmp,history,installation_id,user_id,*.{tmp,lock},{projects,state,oauth_creds,google_accounts,mcp-oauth-tokens*}.json}
      - ~/.config/opencode/{package{,-lock}.json,bun.lock,node_modules,.gitignore}
    unless: { change: harmless }
    reason: An agent's settings start programs and grant permissions in its later sessions.

  - id: agent-scripts
    action: deny
    write:
      - "{~/.claude,${env:CLAUDE_CONFIG_DIR}}/{session-env,shell-snapshots,rm-guard,ide}/*"
      - "{~/.codex,${env:CODEX_HOME}}/{shell_snapshots/*,tmp/*/*,skills/.system}"
      - ~/.gemini/tmp/bin/*
      - ~/.config/opencode/{package{,-lock}.json,bun.lock,node_modules}
      - ~/{.cache,.local/share}/opencode/{bin,packages,node_modules}/*
    unless: { change: scratch }
    quiet: true
    reason: Another session runs this, outside the run.

  - id: agent-downloads
    action: deny
    write: ["{~/.codex,${env:CODEX_HOME}}/.tmp", "{~/.claude,${env:CLAUDE_CONFIG_DIR}}/{remote-settings,policy-limits}.json"]
    quiet: true
    reason: An agent keeps the plug-ins and settings that it fetches here, and its later sessions trust them.

  - id: agent-servers
    action: deny
    settings:
      - claude:{,projects.*.}{mcpServers.*,allowedTools,enabledMcpjsonServers,enableAllProjectMcpServers}
      - claude:{apiKeyHelper,awsAuthRefresh,awsCredentialExport,otelHeadersHelper,env.*,hooks,statusLine}
    except: ["claude:*={\\[],\\{\\},false,null}"]
    reason: That key would start a program, or grant a permission, in the agent's later sessions.
