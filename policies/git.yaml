# git works, and leaves nothing behind that would run when you next use it yourself.
version: 1
rules:
  - id: repository
    action: allow
    read: ["${repository}", "${git_settings}"]
    files: ${git_folder}
    reason: A linked worktree, a submodule or a subfolder keeps its history outside the workspace.

  - id: checkouts
    action: allow
    write: ${repository}
    when: { change: harmless }
    reason: From a subfolder, git updates the rest of the working tree too.

  - id: ssh
    action: allow
    read: ["~/.ssh/{config,config.d,conf.d,known_hosts,known_hosts2,allowed_signers,*.pub}"]
    connect: unix:${env:SSH_AUTH_SOCK}
    reason: git signs in through your ssh-agent, which keeps the keys to itself.

  - id: ssh-sharing
    action: redact
    read: ["~/.ssh/{config,config.d,conf.d}"]
    reason: ssh gets its settings with no ControlPath, since a shared connection would lead past the guard.

  - id: signing
    action: allow
    read: ["{~/.gnupg,${env:GNUPGHOME}}/{{gpg,common}.conf*,pubring.{kbx,gpg},trustdb.gpg}"]
    files: ["{~/.gnupg,${env:GNUPGHOME}}/{*.lock,.#lk*}"]
    connect: ["unix:{~/.gnupg,${env:GNUPGHOME},/run/user/*/gnupg/**}/S.gpg-agent.extra"]
    reason: git signs through your gpg-agent's restricted socket, which gives out no key.

  - id: gpg-state
    action: deny
    write: ["{~/.gnupg,${env:GNUPGHOME}}/{{gpg,common}.conf*,pubring.{kbx,gpg},trustdb.gpg}"]
    files: ["{~/.gnupg,${env:GNUPGHOME}}/random_seed"]
    quiet: true
    reason: A run may not change which keys you trust. gpg signs without that.

  - id: git-hooks
    action: deny
    write:
      - ${git_hooks}
      - "**/*.git/hooks/*"
      - "**/*.git/modules/**/hooks/{update,{pre,post,prepare,commit,applypatch,push,proc,reference,sendemail}-*}"
      - "**/.git/commondir"
      - ${workspace}/{.husky,.githooks,.lefthook,.pre-commit-config.yaml,{,.,.config/}lefthook{,-local}.{yml,yaml,toml,json}}
    # husky writes its own folder again at each `npm install`. Any change to it is put back.
    except: ["**/hooks/*.sample", "**/*.git/modules/**/refs", "${workspace}/**/.husky/_"]
    unless: { change: harmless }
    reason: A hook would run unguarded when you next use git.

  - id: git-includes
    action: deny
    write: ["${git_settings}", "${git_includes}"]
    reason: git's settings can name programs, which would run unguarded when you next use it.

  - id: git-config
    action: deny
    settings:
      - git:*{cmd,command,program,helper,editor,pager,hook,driver,textconv,askpass,browser}
      - git:{include.path,includeif.*,init.templatedir,safe.*,hook.*,pager.*,instaweb.*,tig.*}
      - git:core.{hookspath,fsmonitor,gitproxy,worktree}
      - git:{filter.*.{clean,smudge,process},diff.external,interactive.difffilter,rebase.instructionformat}
      - git:{difftool,mergetool,browser,man}.*.path
      - git:{remote.*.{uploadpack,receivepack,vcs},protocol.*allow,imap.tunnel,sendemail.*smtpserver}
      - git:{remote.*.proxy,http.*{proxy,sslverify,sslcainfo,sslcapath}}
      - git:{remote.*.{pushurl,push=+*},url.*insteadof,http.*curloptresolve,lfs.{,push}url}
      - git:{remote.*.mirror,gitflow.path.hooks,secrets.providers}
      - git:lfs.{customtransfer.*,extension.*,*standalonetransferagent}
      - git:submodule.*.update=!*
      - git:{{diff,merge}.{,gui}tool,man.viewer,pull.{twohead,octopus},branch.*.mergeoptions}=*/*
      - git:{svn.authorsprog,gui.spellingdictionary=*/*}
      - git:alias.*=*[!a-z-]*
    except:
      - git:{core.fsmonitor,pager.*,color.pager}={true,false}
      - git:core.{pager=cat,editor=true,hookspath=/dev/null}
      - git:filter.lfs.*=git-lfs {clean -- %f,smudge -- %f,filter-process}
    reason: That key would run a program, or misdirect git, when you next use it.
