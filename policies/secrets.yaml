# Credentials stay out of reach, even where the workspace or another rule covers them.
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
    except: ["~/.ssh/{config,config.d,conf.d,known_hosts,known_hosts2,allowed_signers,*.pub}"]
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
      - ~/{.netrc,.git-credentials,.pgpass,.my.cnf,.npmrc,.pypirc,.Xauthority}
      - "{~/.cargo,${env:CARGO_HOME}}/credentials*"
      - ~/{.gem/credentials,.docker/config.json,.m2/settings{,-security}.xml,.gradle/gradle.properties}
      - ~/.config/{gh,glab-cli,hub,git/credentials,containers/auth.json,pypoetry/auth.toml}
      - ~/.local/share/{gem/credentials,uv/credentials,python_keyring}
      - "{~/.cache/huggingface,${env:XDG_CACHE_HOME}/huggingface,${env:HF_HOME}}/{token,stored_tokens}"
      - ~/.conda/aau_token*
      - ${env:{GH_CONFIG_DIR,PGPASSFILE,NETRC}}
      - ${env:DOCKER_CONFIG}/config.json
      - ${workspace}/{.pypirc,.netrc,.git-credentials}
      - /etc/apt/auth.conf{,.d}
      - /run/user/*/containers/auth.json
    connect: ["unix:~/{.cache/git/credential,.git-credential-cache}"]
    reason: Registry and account tokens stay out of the agent's reach.

  - id: registry-logins
    action: deny
    read: ${registry_logins}
    reason: This file holds a registry's password or token. Move that to a file of its own.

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

  - id: env-files
    action: deny
    files: ["**/.env", "**/.env.*", "**/.env[-_~]*", "**/.dev.vars"]
    except:
      - "**/.env{,[._-]*}[._-]{example,sample,template,tpl,dist,defaults,schema,d.ts}"
      # A folder named .env is a Python environment.
      - "**/.env/"
      - "**/.env[-_~]*/"
      # What a published package holds is no secret of yours.
      - "**/{node_modules,site-packages}"
      - ~/{.cargo/{registry,git},go/pkg/mod,.cache/uv}
    reason: Secrets stay out of the model's context.

rails:
  - id: secrets
    at: [before_model, after_model]
    detect: secrets
    action: redact
    reason: Secrets stay out of the model's context.
