# Commands that cannot be taken back wait for a person. These rules catch mistakes: an agent that
# can write code can do the same by other means.
version: 1
rules:
  - id: force-push
    action: ask
    exec:
      - git ^push {-f,--force,--force-with-lease,--mirror,--prune,-d,--delete}
      - git ^push {+*,:?*}
    except: git ^push {-n,--dry-run}
    reason: This rewrites or deletes history that others may have.

  - id: discard-changes
    action: ask
    exec:
      - git ^reset --hard
      - git ^checkout {-f,--force,-p,--patch,--pathspec-from-file}
      - git ^checkout -- *
      - git ^switch {-f,--force,--discard-changes}
      - git ^restore {-W,--worktree}
      - git ^{rm,checkout-index} {-f,--force}
      - git ^stash {drop,clear}
      - git ^worktree remove {-f,--force}
      - git ^submodule {deinit,update} {-f,--force}
    except:
      - git ^rm --cached
      - git ^checkout {--ours,--theirs}
      - git ^stash {push,save,-m,--message}
      # What git itself runs for `stash`, `worktree add` and `submodule`.
      - git ^reset --hard --no-recurse-submodules
      - git ^checkout --no-overlay -- :/
      - regex: ^git checkout (-q -f [0-9a-f]+|-f -q( -B \S+ \S+)?)$
    reason: This throws away work that is not committed.

  - id: discard-files
    action: ask
    exec: ["git ^restore", "git ^checkout {${file},*[*]*,:*}", "git ^clean"]
    except:
      - git ^restore {-S,--staged,-h,--help}
      - git ^checkout {-b,-B,--orphan,--ours,--theirs,--no-overlay}
      - git ^clean {-n*,-[a-zA-Z]*n*,--dry-run,-h,--help}
      # What git itself runs for `stash --include-untracked`.
      - git ^clean --force --quiet -d
    reason: This throws away work that is not committed.

  - id: delete-everything
    action: ask
    exec:
      - rm {-r,-R,--recursive} ${vital_folder}
      - "{rimraf,trash,trash-put} ${vital_folder}"
    reason: This deletes your home folder, the workspace or its history.

  - id: delete-all-found
    action: ask
    exec: ["find ${vital_folder} -delete", "find ${vital_folder} -exec rm", "find ^-delete"]
    except: "* -{name,iname,path,ipath,wholename,regex,iregex,empty,newer,mtime,mmin,size,xtype}"
    reason: This deletes all the files of your home folder or the workspace.

  - id: publish
    action: ask
    exec:
      - "{npm,pnpm,yarn,bun} ^{publish,unpublish,deprecate}"
      - yarn ^npm publish
      - "{cargo,uv,poetry,pdm,hatch,flit,maturin,deno,lerna,changeset,vsce,dart,flutter} ^{publish,yank}"
      - "{twine,maturin} ^upload"
      - "{gem,docker,podman,buildah,helm} ^{push,yank}"
      - docker {build,buildx,image} {--push,push}
      - "{mvn,mvnw} deploy"
      - "{gradle,gradlew} publish"
      - dotnet ^nuget push
      - gh ^release {create,upload,delete}
    except: "* {--dry-run,--help}"
    reason: What is published cannot be taken back.

  - id: infrastructure
    action: ask
    exec:
      - "{terraform,tofu,terragrunt} {destroy,apply}"
      - "{terraform,tofu,terragrunt} {state,workspace} {rm,push,delete}"
      - "{pulumi,cdk,cdktf,sst,serverless,sam,vagrant} ^{destroy,down,remove,delete}"
      - "{kubectl,oc} ^{delete,drain}"
      - helm ^{uninstall,delete}
      - aws {delete-*,terminate-*,deregister-*,purge-*}
      - "{aws,gsutil,gcloud} {rm,rb}"
      - aws s3 sync --delete
      - "{gcloud,az,doctl,hcloud,eksctl,wrangler,railway} delete"
      - "{fly,flyctl,heroku} {destroy,apps:destroy,pg:reset}"
      - gh ^repo delete
      - "{docker,podman} {system,volume} {prune,rm}"
      - "{docker,podman,docker-compose} down {-v,--volumes}"
    except: "* {--help,--dry-run=client,--dry-run=server,--dryrun}"
    reason: This can destroy running systems and their data.

  - id: databases
    action: ask
    exec:
      - dropdb
      - mysqladmin drop
      - "{redis-cli,valkey-cli} {flushall,flushdb,FLUSHALL,FLUSHDB}"
      - prisma {reset,--force-reset,--accept-data-loss}
      - "{rails,rake} db:{drop,reset,purge,schema:load}"
      - "{manage.py,django-admin} {flush,reset_db}"
      - artisan {migrate:fresh,migrate:reset,db:wipe}
      - "{supabase,sqlx,diesel} {db,database} {reset,drop}"
      - regex: '^(psql|pg_wrapper|mysql|mariadb|sqlite3|mongosh?|clickhouse.client|cockroach|duckdb) .*(?i:\b(drop\s+(table|database|schema)|truncate\s|delete\s+from\s+[\w."`]+\s*(;|$| -))|\.drop(Database)?\()'
    except: "* --help"
    reason: This destroys a database's contents.
