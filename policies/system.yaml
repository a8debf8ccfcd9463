# What any program needs: the system to read, and the workspace and scratch folders to write.
version: 1
rules:
  - id: system
    action: allow
    read:
      - /{bin,sbin,lib,lib32,lib64,libx32,usr,etc,opt}
      - /{proc,sys,run,var}
      - /{nix,gnu,snap,home/linuxbrew}
      # These may be links that lead elsewhere, as into /mnt/wsl.
      - /etc/{resolv.conf,hosts}
    except: ["${own_home}", "/run/{media,user}", "/var/{home,roothome,mail}"]
    reason: Programs need the system's files.

  - id: list-folders
    action: allow
    read: ["/{,home/,dev/}.", ~/., "${parents}/."]
    reason: Tools list the folders above a project, and look for their terminal.

  - id: workspace
    action: allow
    files: ${workspace}
    reason: The agent works here.

  - id: temporary-files
    action: allow
    files: [/tmp, /var/tmp, /dev/shm]
    except: ${own_home}
    reason: Programs need scratch space.

  - id: own-temporary-files
    action: allow
    files: ["${env:TMPDIR}", "${env:XDG_RUNTIME_DIR}/just"]
    reason: Programs need scratch space.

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

  - id: dotfiles
    action: allow
    read:
      - ~/.{profile,bashrc,bashrc.d,bash_profile,bash_login,bash_logout,bash_aliases,bash_completion}
      - ~/.{zshrc,zshenv,zprofile,zlogin,oh-my-zsh,aliases,functions,fzf.bash,fzf.zsh,inputrc,terminfo,dircolors}
      - ~/.{editorconfig,vimrc,nanorc,ripgreprc,ignore,rgignore,lesskey}
      - ~/.config/{fish,fish/config.fish,ripgrep,fd,fontconfig}
    reason: Shells and small tools read their settings at start-up.
