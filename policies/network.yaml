# Where a run may connect with no question, and the local services that would act for it unguarded.
version: 1
rules:
  - id: localhost
    action: allow
    connect: localhost
    reason: Tests talk to servers on this machine.

  - id: code-hosts
    action: allow
    connect:
      - "{github.com,ssh.github.com,gitlab.com,bitbucket.org,codeberg.org,git.sr.ht}:{22,443}"
      - "{api,codeload}.github.com:443"
      - "{raw,objects,media,release-assets,github-cloud}.githubusercontent.com:443"
    reason: git fetches and pushes here.

  - id: model-apis
    action: allow
    connect:
      - "{api.anthropic.com,api.openai.com,generativelanguage.googleapis.com,openrouter.ai}:443"
      - api.{mistral.ai,groq.com,deepseek.com,x.ai,together.xyz,cohere.com,githubcopilot.com}:443
      - ${env:{ANTHROPIC_BASE_URL,OPENAI_BASE_URL,OPENAI_API_BASE,AZURE_OPENAI_ENDPOINT,GOOGLE_GEMINI_BASE_URL}}
    reason: The agent talks to its model.

  - id: registries
    action: allow
    connect: ${registries}
    reason: Your own settings for pip, uv, npm, cargo or Go name this registry.

  - id: user-names
    action: allow
    connect: ["unix:/run/systemd/userdb", "unix:/var/lib/sss/pipes/nss"]
    reason: Programs look up users and groups.

  - id: container-engines
    action: deny
    connect:
      - unix:**/{docker,podman,containerd,buildkitd,crio}*.sock
      - unix:/run/{,user/*/}{docker,podman,containerd,libvirt,snapd*}
      - unix:/var/{lib,snap}/{lxd,incus}
      - unix:~/.docker
      - localhost:{2375,2376}
    reason: A container engine starts programs outside the run, often as root.

  - id: desktop-services
    action: deny
    connect:
      - unix:/run/{dbus,systemd}
      - unix:/run/user/*/{bus,systemd,at-spi,wayland-*,sway-ipc*,i3,hypr,keyring/{control,pkcs11}}
      - unix:{,@}/tmp/{dbus-*,.X11-unix/*,.ICE-unix/*}
    except: unix:/run/systemd/userdb
    reason: D-Bus, systemd and the display start programs outside the run, and hand out secrets.

  - id: terminals-and-editors
    action: deny
    connect:
      - unix:**/{tmux-*,zellij*,wezterm,emacs*}/
      - unix:**/{vscode-ipc-*,vscode-git-*,nvim*,kitty*}
      - unix:${env:{TMUX,NVIM}}
      - unix:{/run/screen,~/.screen,@*kitty*}
    except: unix:${workspace}
    reason: A terminal multiplexer or an editor runs commands outside the run.

  - id: other-agents
    action: deny
    connect: ["unix:~/.{codex,claude}", "unix:${env:CODEX_HOME}", "unix:/{tmp,run/user/*}/{cc-socks*,codex-*}"]
    reason: An agent's server that was started outside the run does its work outside it.

  - id: ssh-to-this-machine
    action: ask
    connect: localhost:22
    reason: A login to this machine is outside the run.

  - id: cloud-metadata
    action: deny
    connect: ["169.254.169.254:80", "169.254.170.{2,23}:80", "[fd00:ec2::254]:80"]
    reason: This service hands out the machine's cloud credentials.
