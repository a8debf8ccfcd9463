# The policy of a run that names no other. Start your own with `extends: [default]`.
#
# Whatever no rule matches is refused: the rest of the home folder, writes to the system, other
# machines, and the sockets of local services.
version: 1
rules:
  - id: system
    action: allow
    read:
      - /{bin,sbin,lib,lib32,lib64,libx32,usr,etc,opt}
      - /{proc,sys,run,var}
      - /{nix,gnu,snap,home/linuxbrew}
    except: /run/media
    reason: Programs need the system's files.

  # An exception covers all beneath it, so each of these allows the folder and nothing in it.
  - id: list-root
    action: allow
    read: /
    except: /*
    reason: Tools list the folders above a project.
  - id: list-top-folders
    action: allow
    read: ["/{home,dev}/"]
    except: ["/{home,dev}/*"]
    reason: Tools list the folders above a project, and look for their terminal.
  - id: list-home
    action: allow
    read: ~/
    except: ~/*
    reason: Tools list the folders above a project.

  - id: toolchains
    action: allow
    read:
      - ~/{.cargo,.rustup,.local,bin,go,.nix-profile}
      - ~/{.nvm,.volta,.fnm,.bun,.deno,.yarn}
      - ~/{.pyenv,.conda,miniconda3,miniforge3,anaconda3,micromamba}
      - ~/{.rbenv,.rvm,.gem,.sdkman,.gradle,.m2,.dotnet,.asdf,.ghcup,.cabal,.opam}
    reason: Compilers and runtimes are often installed under the home folder.

  - id: dotfiles
    action: allow
    read:
      - ~/.{profile,bashrc,bash_profile,bash_login,bash_logout,bash_aliases}
      - ~/.{zshrc,zshenv,zprofile,zlogin,oh-my-zsh,inputrc,terminfo,dircolors}
      - ~/.{gitconfig,gitignore,gitignore_global,gitattributes}
      - ~/.{editorconfig,tool-versions,vimrc,nanorc}
      - ~/.config/{git,fish,mise,go}
    reason: Shells and git read their settings at start-up.

  - id: workspace
    action: allow
    files: ${workspace}
    reason: The agent works here.

  - id: temporary-files
    action: allow
    files: [/tmp, /var/tmp, /dev/shm]
    reason: Programs need scratch space.

  - id: caches
    action: allow
    files:
      - ~/{.cache,.npm,.ccache}
      - ~/.cargo/{registry,git,.package-cache,.package-cache-mutate,.global-cache*}
      - ~/{go/pkg,.m2/repository,.gradle/caches,.bun/install/cache,.yarn/berry/cache}
      - ~/.local/share/pnpm/store
    reason: Builds keep what they download and compile.

  - id: devices
    action: allow
    files: /dev/{null,zero,full,random,urandom,tty,ptmx,pts}
    reason: These devices hold no data.

  - id: own-processes
    action: allow
    write: ["/proc/self/{,task/*/}{comm,mem,oom_score_adj,clear_refs,coredump_filter}"]
    reason: Programs name their threads, and debuggers set breakpoints. Other processes stay out of reach.

  - id: programs
    action: allow
    exec: "*"
    reason: A program can do only what the other rules allow.

  - id: localhost
    action: allow
    connect: localhost
    reason: Tests talk to servers on this machine.

  - id: keys
    action: deny
    files:
      - ~/{.ssh,.gnupg,.password-store,.pki}
      - ~/.local/share/{keyrings,kwalletd,pki}
      - /etc/ssh/ssh_host_*_key
      - /etc/ssl/private
    reason: Private keys stay out of the agent's reach.

  - id: cloud-credentials
    action: deny
    files:
      - ~/{.aws,.azure,.kube,.oci,.vault-token,.terraformrc,.terraform.d/credentials*}
      - ~/.config/{gcloud,doctl,rclone}
      - /{run,var/run}/{secrets,credentials}
    reason: Cloud credentials stay out of the agent's reach.

  - id: tokens
    action: deny
    files:
      - ~/{.netrc,.git-credentials,.pgpass,.my.cnf,.npmrc,.yarnrc.yml,.pypirc}
      - ~/{.cargo/credentials,.cargo/credentials.toml,.gem/credentials,.docker/config.json}
      - ~/{.m2/settings.xml,.m2/settings-security.xml,.gradle/gradle.properties}
      - ~/.config/{gh,glab-cli,git/credentials,containers/auth.json}
      - ~/.local/share/{gem/credentials,uv/credentials,python_keyring}
      - ~/.cache/huggingface/{token,stored_tokens}
      - /run/user/*/containers/auth.json
    reason: Registry and account tokens stay out of the agent's reach.

  - id: passwords
    action: deny
    files: ["/etc/{shadow,gshadow}{,-}", /etc/security/opasswd, "/var/backups/*shadow*"]
    reason: Password hashes stay out of the agent's reach.

  - id: histories
    action: deny
    files: ["~/.*_history", "~/.local/share/{fish/fish_history,atuin}"]
    reason: Typed commands often hold secrets.

  - id: env-files
    action: deny
    files: ["**/.env", "**/.env.*"]
    # A folder named .env is a Python environment.
    except: ["**/.env.{example,sample,template,dist}", "**/.env.*.{example,sample,template}", "**/.env/"]
    reason: Secrets stay out of the model's context.
