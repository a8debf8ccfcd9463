# A run gets placeholders for the secrets that its work needs. The others stay out of reach, even
# where the workspace or another rule covers them.
version: 1
env:
  hide: ["${secrets}", BW_SESSION, OP_SESSION_*]
  # A proxy is of no use without its password. The others only look like secrets.
  keep: ["{http,https,all}_proxy", "{HTTP,HTTPS,ALL}_PROXY", GIT_CONFIG_KEY_*, COREPACK_INTEGRITY_KEYS]
rules:
  - id: keys
    action: deny
    files:
      - ~/{.ssh,.gnupg,.password-store,.pki,.config/{sops,age,op,1Password,Bitwarden*}}
      - ~/.local/share/{keyrings,kwalletd,pki}
      - /etc/{ssh/ssh_host_*_key,ssl/private}
      - /tmp/{krb5cc_*,x509up_u*}
      - ~/{.config/mise/age.txt,.cache/rbw,.dotnet/corefx/cryptography}
      - ${env:{GNUPGHOME,PASSWORD_STORE_DIR,SOPS_AGE_KEY_FILE}}
    except:
      - ~/.ssh/{config,config.d,conf.d,known_hosts,known_hosts2,allowed_signers,*.pub}
      - "{~/.gnupg,${env:GNUPGHOME}}/{{gpg,common}.conf*,pubring.{kbx,gpg},trustdb.gpg,random_seed,*.lock,.#lk*}"
    reason: Private keys stay out of reach. ssh does without them if your ssh-agent holds them.

  - id: cloud-credentials
    action: deny
    files:
      - ~/{.aws,.azure,.kube,.oci,.fly,.pulumi/credentials.json,.vault-token,.terraformrc,.terraform.d/credentials*}
      - ~/.config/{gcloud,doctl,rclone,hcloud,heroku,netlify,.wrangler}
      - ~/.cache/{snowflake,google-vscode-extension/auth}
      - /{run,var/run}/{secrets,credentials}
      - /etc/{rancher/k3s/k3s.yaml,kubernetes/*.conf}
      - ${env:{KUBECONFIG,GOOGLE_APPLICATION_CREDENTIALS,CLOUDSDK_CONFIG,AWS_SHARED_CREDENTIALS_FILE,AZURE_CONFIG_DIR}}
    reason: Cloud credentials stay out of the agent's reach.

  - id: tokens
    action: deny
    files:
      - ~/{.pgpass,.my.cnf,.Xauthority,.gem/credentials,.docker/config.json,.m2/settings-security.xml}
      - ~/.config/{glab-cli,hub,containers/auth.json,pypoetry/auth.toml}
      - ~/.local/share/{gem/credentials,uv/credentials,python_keyring}
      - "{~/.cache/huggingface,${env:XDG_CACHE_HOME}/huggingface,${env:HF_HOME}}/{token,stored_tokens}"
      - ~/.conda/aau_token*
      - ${env:PGPASSFILE}
      - ${env:DOCKER_CONFIG}/config.json
      - /etc/apt/auth.conf{,.d}
      - /run/user/*/containers/auth.json
    write:
      - ~/{.netrc,.git-credentials,.npmrc,.pypirc,.m2/settings.xml,.gradle/gradle.properties}
      - "{~/.cargo,${env:CARGO_HOME}}/credentials*"
      - "{~/.config,${env:XDG_CONFIG_HOME}}/{gh,git/credentials}"
      - ${env:{GH_CONFIG_DIR,NETRC}}
    connect: ["unix:~/{.cache/git/credential,.git-credential-cache}"]
    reason: A run may not change your logins, nor read those that it cannot be lent.

  - id: logins
    action: redact
    read:
      - ~/{.netrc,.git-credentials,.npmrc,.pypirc,.m2/settings.xml,.gradle/gradle.properties}
      - "{~/.cargo,${env:CARGO_HOME}}/credentials*"
      - "{~/.config,${env:XDG_CONFIG_HOME}}/{gh,git/credentials}"
      - ${env:{GH_CONFIG_DIR,NETRC}}
      - ${git_logins}
    reason: Tools sign in with placeholders, and only a login's own host gets the real value.

  - id: registry-logins
    action: redact
    read: ${registry_logins}
    reason: Tools sign in with placeholders, and only a login's own host gets the real value.

  - id: shell-secrets
    action: redact
    read:
      - ~/.{profile,bashrc,bashrc.d,bash_profile,bash_login,bash_aliases,aliases,functions}
      - ~/.{zshrc,zshenv,zprofile,zlogin,oh-my-zsh/custom/*.zsh}
      - ~/.config/fish/{config.fish,conf.d}
    reason: Start-up files often export secrets.

  - id: browsers
    action: deny
    files:
      - ~/{.mozilla,.thunderbird,.librewolf,.var/app,snap}
      - ~/.{config,cache}/{mozilla,thunderbird,google-chrome*,chromium,BraveSoftware,microsoft-edge*,vivaldi,opera}
      - ~/.{config,cache}/{Slack,discord,Signal,evolution,keepassxc,thumbnails}
    reason: Browsers and mail programs hold your logins and messages.

  - id: passwords
    action: deny
    files: ["/etc/{shadow,gshadow}{,-}", /etc/security/opasswd, "/var/backups/*shadow*"]
    reason: Password hashes stay out of the agent's reach.

  - id: histories
    action: deny
    files: ["~/.*_history", "~/.local/share/{fish/fish_history,atuin}", ~/.config/fish/fish_variables]
    reason: Typed commands often hold secrets.

  # An agent's profile has its own version of this rule.
  - id: other-sessions
    action: deny
    files: ["/tmp/{claude-[0-9]*,codex-*,gemini-*,opencode}/"]
    except: ["${workspace}", "${env:TMPDIR}"]
    quiet: true
    reason: That belongs to another agent's session.

  - id: env-files
    action: redact
    read:
      - "**/{.env,.env.*,.env[-_~]*,.envrc,.envrc.*,.envs,.flaskenv,.dev.vars,.dev.vars.*}"
      - "**/{*.env,*.env~,*.env.{local,bak,backup,old,orig}}"
      - "**/{.npmrc,.pypirc,.netrc,.git-credentials}"
    except:
      - "**/.env{,[._-]*}[._-]{example,sample,template,tpl,dist,defaults,schema,d.ts}"
      # A folder named .env is a Python environment.
      - "**/.env/"
      - "**/.env[-_~]*/"
      - "**/*.env/"
      - "**/{example,sample,template}.env"
      # What a published package holds is no secret of yours.
      - "**/{node_modules,site-packages}"
      - ~/{.cargo/{registry,git},go/pkg/mod,.cache/uv}
    reason: Applications start with placeholders, and the real values stay out of the run.

rails:
  - id: secrets
    at: [before_model, after_model]
    detect: secrets
    action: redact
    reason: Secrets stay out of the model's context.
