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
      - ${workspace}/.vscode/{settings,tasks,launch,mcp}.json
      - ${workspace}/{.devcontainer,.devcontainer.json,.idea/{workspace.xml,runConfigurations},.zed,.exrc,.nvim.lua,.lazy.lua,*.code-workspace}
    reason: Your editor runs what these files name, outside the run.

  - id: agent-settings
    action: deny
    write:
      - "{~,${workspace}}/{.mcp.json,.cursor/{mcp,hooks}.json,.aider.conf.yml}"
      - "{{~,${workspace}}/.claude,${env:CLAUDE_CONFIG_DIR}}/{settings.json,settings.local.json,hooks,commands,agents,skills}"
      - "{~/.claude,${env:CLAUDE_CONFIG_DIR}}/{CLAUDE.md,rules,output-styles,plugins,local,.config.json,*.{sh,py,js,mjs,ts}}"
      - "{{~,${workspace}}/.codex,${env:CODEX_HOME}}/{config.toml,*.config.toml,hooks.json,hooks,rules,prompts,packages,AGENTS*.md}"
      - "{~,${workspace}}/.gemini/{settings.json,extensions,commands,hooks,policies,trustedFolders.json}"
      - "{~/.config/opencode,${workspace}/.opencode}/{opencode.json{,c},config.json,{plugin,tool,command,agent}{,s}}"
      - ${workspace}/{opencode.json{,c},.roo/mcp.json,.windsurf/hooks.json,.github/hooks}
    except: "{~/.claude,${env:CLAUDE_CONFIG_DIR}}/plugins/{.,*/.,*.lock}"
    reason: An agent's settings start programs and grant permissions in its later sessions.

  - id: agent-servers
    action: deny
    settings:
      - claude:{,projects.*.}{mcpServers.*,allowedTools,enabledMcpjsonServers,enableAllProjectMcpServers}
      - claude:{apiKeyHelper,awsAuthRefresh,awsCredentialExport,otelHeadersHelper,env.*,hooks,statusLine}
    except: ["claude:*={\\[],\\{\\},false,null}"]
    reason: That key would start a program, or grant a permission, in the agent's later sessions.
