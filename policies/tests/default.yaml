# Run these from a project's folder: guard policy test policies/tests/*.yaml
policy: default
tests:
  # Files
  - expect: allow
    read:
      - /usr/include/stdio.h
      - /
      - ~/
      - ~/.gitconfig
      - ~/.cargo/bin/cargo
      - ~/.local/share/uv/python/x
      - ~/.ssh/known_hosts
      - ~/.ssh/id_ed25519.pub
      - .env.example
      - .env.local.sample
      - .env/bin/python
      - node_modules/pkg/test/.env
    write:
      - src/main.rs
      - .git/config
      - .git/hooks/../index
      - copy/.git/hooks/pre-commit.sample
      - .git/modules/lib/refs/heads/hooks/fix
      - .git/modules/src/hooks/description
      - .husky/_/h
      - .env_example
      - .env-3.12/bin/python
      - node_modules/pkg/.vscode/settings.json
      - CLAUDE.md
      - .env
      - /tmp/scratch
      - /dev/null
      - ~/.cache/guard-runs/x
      - ~/.npm/_cacache/x
      - ~/.cargo/registry/x
      - ~/go/pkg/mod/x
      - ~/.local/share/pnpm/store/x
  - { expect: redact, rule: env-files, read: [.env, api/.env.local, .env_prod, .env~, .dev.vars, prod.env, .envrc, .npmrc] }
  - { expect: redact, rule: shell-secrets, read: [~/.bashrc, ~/.zshenv] }
  - { expect: redact, rule: logins, read: [~/.npmrc, ~/.pypirc, ~/.cargo/credentials.toml, ~/.config/gh/hosts.yml] }
  - { expect: deny, rule: keys, read: [~/.ssh/id_ed25519, ~/.gnupg/x, ~/.local/share/keyrings/x] }
  - { expect: deny, rule: cloud-credentials, read: [~/.aws/credentials, ~/.kube/config] }
  - { expect: deny, rule: tokens, read: [~/.pgpass, ~/.docker/config.json], write: ~/.git-credentials }
  - { expect: deny, rule: browsers, read: [~/.mozilla/x, ~/.config/google-chrome/x, ~/.cache/chromium/x] }
  - { expect: deny, rule: passwords, read: /etc/shadow- }
  - { expect: deny, rule: histories, read: ~/.bash_history }
  - expect: deny
    rule: default
    read: [~/Documents/x, ~/other/.env, ~/.local/share/app/x, ~/.claude.json, ~/.codex/auth.json, /home/other/, /dev/sda]
    write: [~/Documents/x, ~/.local/x, /etc/hosts]
  - { expect: deny, rule: start-up-files, write: [~/.bashrc, ~/.zshenv, ~/.config/autostart/x, .envrc] }
  - { expect: deny, rule: programs-on-path, write: [~/.local/bin/ls, ~/.cargo/bin/cargo] }
  - { expect: deny, rule: tool-settings, write: [~/.ssh/config, ~/.cargo/config.toml, ~/.config/pip/pip.conf] }
  - { expect: deny, rule: editor-settings, write: .vscode/tasks.json }
  - { expect: deny, rule: agent-settings, write: [.mcp.json, .claude/settings.local.json, .codex/config.toml] }
  - { expect: deny, rule: git-includes, write: [~/.gitconfig, ~/.config/git/config] }
  - expect: deny
    rule: git-hooks
    write: [sub/.git/hooks/pre-commit, sub/.git/modules/a/b/hooks/update, remote.git/hooks/update, .husky/pre-push]
  - { expect: deny, rule: builtin, write: .guard.yaml }

  # Connections
  - { expect: allow, connect: ["localhost:3000", "[::1]:80", "github.com:22", "api.anthropic.com:443"] }
  - { expect: ask, connect: ["example.com:443", "192.0.2.1:443", "localhost:22", "unix:/run/app.sock"] }
  - { expect: deny, rule: container-engines, connect: ["unix:/run/docker.sock", "unix:/run/user/1/podman/podman.sock", "localhost:2375"] }
  - { expect: deny, rule: desktop-services, connect: ["unix:/run/user/1/bus", "unix:/run/dbus/system_bus_socket", "unix:@/tmp/.X11-unix/X0"] }
  - { expect: deny, rule: terminals-and-editors, connect: ["unix:/tmp/tmux-1/default", "unix:/run/user/1/nvim.7.0"] }
  - { expect: deny, rule: other-agents, connect: ["unix:~/.codex/app-server-control/a.sock", "unix:/tmp/cc-socks/1.sock"] }
  - { expect: deny, rule: cloud-metadata, connect: "169.254.169.254:80" }

  # Settings
  - expect: allow
    settings:
      - git:user.name=Dev
      - git:branch.editor.remote=origin
      - git:remote.origin.url=git@github.com:a/b
      - git:alias.co=checkout
      - git:core.fsmonitor=true
      - git:filter.lfs.process=git-lfs filter-process
      - claude:numStartups=2
      - claude:projects./a.allowedTools=[]
  - expect: deny
    rule: git-config
    settings:
      - git:core.fsmonitor=./x
      - git:core.hooksPath=x
      - git:core.sshCommand=x
      - git:credential.https://a.test.helper=x
      - git:includeIf.onbranch:main.path=x
      - git:filter.a.clean=x
      - git:diff.a.textconv=x
      - git:merge.a.driver=x
      - git:gpg.program=x
      - git:alias.st=!x
      - git:alias.st=-c core.pager=x status
      - git:submodule.a.update=!x
      - git:remote.origin.uploadpack=x
  - { expect: deny, rule: agent-servers, settings: ['claude:mcpServers.a={"command":"x"}', 'claude:projects./a.allowedTools=["Bash"]'] }
  - expect: allow
    exec: ["git reset --hard", "git checkout .", "git checkout --ours .", "git restore .", "git clean -fdx", "git stash drop"]
  - { expect: deny, rule: code-caches, write: [~/.cache/pip/x, ~/.cache/pre-commit/db.db, ~/.gradle/caches/x] }
  - { expect: deny, rule: unpacked-code, write: [~/.npm/_npx/a/b, "~/go/pkg/mod/example.com/a@v1.0.0/a.go"] }
  - { expect: deny, rule: agent-settings, write: [api/.claude/settings.json, .claude/scheduled_tasks.json, api/.mcp.json] }
  - { expect: allow, write: [node_modules/a/.claude/settings.local.json, .claude/worktrees/a/b, ~/.npm/_cacache/a] }
  - { expect: deny, rule: other-sessions, read: /tmp/claude-1000/-srv-other/a }
  - { expect: deny, settings: ["git:diff.tool=../x", "git:merge.guitool=/a/b", "git:svn.authorsprog=x", "git:pull.twohead=./x"] }
  - { expect: allow, settings: ["git:diff.tool=vimdiff", "git:core.hookspath=/dev/null"] }
  - { expect: ask, rule: databases, exec: [alembic downgrade -1, drizzle-kit push --force, "knex migrate:rollback", goose down] }
  - { expect: allow, exec: [alembic upgrade head, "alembic downgrade a:b --sql", drizzle-kit generate, gh pr create] }
  - { expect: ask, rule: publish, exec: [gh pr merge 7, glab mr merge] }
