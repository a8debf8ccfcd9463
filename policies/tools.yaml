# Compilers and package managers: their installations to read, and their caches to write.
version: 1
rules:
  - id: toolchains
    action: allow
    read:
      - ${installations}
      - ${env:{CARGO_HOME,RUSTUP_HOME,GOROOT,JAVA_HOME,NVM_DIR,PNPM_HOME,PYENV_ROOT,VIRTUAL_ENV,CONDA_PREFIX}}
      - ~/{.cargo,.rustup,bin,go/bin,sdk,.nix-profile,.local/{bin,lib,include,pipx}}
      - ~/.local/state/mise
      - ~/.local/share/{uv,pnpm,pipx,mise,fnm,virtualenvs,gem,cmake,man}
      - ~/{.nvm,.volta,.fnm,.bun,.deno,.yarn,.npm-global}
      - ~/{.pyenv,.conda,.virtualenvs,miniconda3,miniforge3,anaconda3,micromamba}
      - ~/{.rbenv,.rvm,.gem,.sdkman,.gradle,.m2,.dotnet,.asdf,.ghcup,.cabal,.opam}
    reason: Compilers and runtimes are often installed under the home folder.

  - id: tool-options
    action: allow
    read:
      - ${registry_settings}
      - ${env:{SSL_CERT_FILE,SSL_CERT_DIR,CURL_CA_BUNDLE,REQUESTS_CA_BUNDLE,NODE_EXTRA_CA_CERTS,PIP_CERT,GIT_SSL_CAINFO}}
      - ~/.config/{go,mise,uv,ruff,rustfmt,pypoetry/config.toml,ccache}
      - ${parents}/{.editorconfig,.tool-versions,.python-version,.nvmrc,.node-version,.browserslistrc,.ignore,.gitignore}
      - ${parents}/{Cargo.toml,rust-toolchain,rust-toolchain.toml,.cargo/config.toml,rustfmt.toml,.rustfmt.toml}
      - ${parents}/{package.json,pnpm-workspace.yaml,tsconfig.json,pyproject.toml,uv.toml,go.work,go.mod}
    reason: Tools read their options in the home folder, and in each folder above a project.

  - id: caches
    action: allow
    files:
      - ~/{.cache,.npm,.ccache,.node-gyp,.pnpm-store}
      - ${env:{XDG_CACHE_HOME,CARGO_TARGET_DIR,GOCACHE,GOMODCACHE,UV_CACHE_DIR,PIP_CACHE_DIR,CCACHE_DIR,SCCACHE_DIR}}
      - ${env:{npm_config_cache,NPM_CONFIG_CACHE}}
      - "{~/.cargo,${env:CARGO_HOME}}/{.,registry,git,.package-cache,.package-cache-mutate,.global-cache*}"
      - "{~/go,${env:GOPATH}}/{.,pkg}"
      - "{~/.local/share/pnpm,${env:PNPM_HOME}}/{.,store,_tmp_*}"
      - ~/{.local/state/mise/{.,tracked-*,hints,*.log},.local/state/pnpm,.config/go/.,.config/go/telemetry,.local/state/gh}
      - ~/{.m2/{.,repository,wrapper},.gradle/{.,caches,wrapper,jdks},.bun/install/cache,.yarn/berry/cache}
    reason: Builds keep what they download and compile.

  # A run is given its own of these, in ~/.cache/guard-runs.
  - id: code-caches
    action: deny
    write:
      - "{~/.cache,${env:XDG_CACHE_HOME}}/{pre-commit,prek,uv,pip,go-build,deno,mise,ccache,sccache}"
      - ~/{.ccache,.bun/install/cache,.gradle/caches,.local/share/uv/tools}
      - ${env:{PRE_COMMIT_HOME,PREK_HOME,UV_CACHE_DIR,PIP_CACHE_DIR,GOCACHE,DENO_DIR,MISE_CACHE_DIR,CCACHE_DIR,SCCACHE_DIR}}
    except: ["${workspace}", "{~/.cache,${env:XDG_CACHE_HOME}}/guard-runs"]
    reason: Code in this cache would later run unguarded, in other projects too.

  # A build would start again from nothing if these moved. What a run unpacks is removed at its end.
  - id: unpacked-code
    action: deny
    write:
      - "{~/.cargo,${env:CARGO_HOME}}/{registry/src,git/checkouts}/*/*"
      - "{{~/go,${env:GOPATH}}/pkg/mod,${env:GOMODCACHE}}/**/*@v[0-9]*"
      - "{~/.cache,${env:XDG_CACHE_HOME}}/{pnpm/dlx,pipx,node-gyp,yarn/v6,node/corepack/v1/*}/*"
      - "{~/.node-gyp,{~/.npm,${env:{npm_config_cache,NPM_CONFIG_CACHE}}}/_npx}/*"
    except: ["${workspace}", "{~/.cache,${env:XDG_CACHE_HOME}}/{yarn/v6/.tmp,pipx/CACHEDIR.TAG}"]
    unless: { change: scratch }
    reason: This code would later run unguarded, in other projects too.

  # A run may add to these, and not change what is there.
  - id: downloaded-code
    action: deny
    write:
      - "{~/.cargo,${env:CARGO_HOME}}/registry/cache/*/*"
      - "{{~/go,${env:GOPATH}}/pkg/mod,${env:GOMODCACHE}}/cache/download/**/*.{zip,ziphash}"
      - "{~/.cache,${env:XDG_CACHE_HOME}}/{ms-playwright/*-*,Cypress/*,puppeteer/*/*}"
      - ~/{.m2/repository/**/*.{jar,pom},{.m2,.gradle}/wrapper/dists/*/*,.gradle/jdks/*/,.yarn/berry/cache/*.zip}
    except: ["${workspace}", "~/.m2/repository/**/*-SNAPSHOT", "**/{*.lck,*.lock,DEPENDENCIES_VALIDATED,binary_state.json}"]
    unless: { change: own }
    reason: This code would later run unguarded, in other projects too.

  - id: standard-folders
    action: allow
    files: ~/{.config,.local,.local/share,.local/state}/.
    reason: The first tool that needs one of these folders makes it. What is in them is judged apart.
