# Commands that cannot be taken back wait for a person. These rules catch mistakes: an agent that
# can write code can do the same by other means. Those that are `undoable` hold only with undo off.
version: 1
rules:
  - id: force-push
    action: ask
    exec:
      - git ^push {-f,--force,--force-with-lease,--mirror,--prune,-d,--delete}
      - git ^push {+*,:?*}
      - git remote.*.{push=+*,mirror,mirror=true} push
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
      - git ^read-tree --reset -u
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
      - git ^checkout -q -f ????????????????????????????????????????*
      - "**/git-core/git ^checkout -f -q"
    undoable: true
    reason: This throws away work that is not committed.

  - id: discard-files
    action: ask
    exec: ["git ^restore", "git ^checkout {${file},*[*]*,:*}", "git ^clean"]
    except:
      - git ^restore {-S,--staged,-h,--help}
      - git ^checkout {-b,-B,--orphan,--detach,--ours,--theirs,--no-overlay}
      - git ^checkout * --
      - git ^clean {-{,[dfqxX],[dfqxX][dfqxX],[dfqxX][dfqxX][dfqxX]}n*,--dry-run,-h,--help}
      # What git itself runs for `stash --include-untracked`.
      - git ^clean --force --quiet -d
    undoable: true
    reason: This throws away work that is not committed.

  - id: discard-all-files
    action: ask
    exec: git ^checkout {--ours,--theirs} {.,:/}
    undoable: true
    reason: This throws away work that is not committed, also in files with no conflict.

  - id: delete-everything
    action: ask
    exec:
      - rm {-r,-R,--recursive} ${vital_folder}
      - rm {-r,-R,--recursive} {,*/}.git/{objects,refs}{,/}
      - "{rimraf,trash,trash-put} ${vital_folder}"
      - rsync --delete{,-before,-during,-delay,-after} [!-]* ${vital_folder}
      - find ${vital_folder} {-not,!} {-delete,rm,*/rm}
    reason: This deletes your home folder, the workspace or its history.

  - id: delete-all-found
    action: ask
    exec: ["find ${vital_folder} -delete", "find ${vital_folder} -exec{,dir} {rm,*/rm}", "find ^-delete"]
    except:
      - "* -{path,ipath,wholename,regex,iregex,empty,newer,mtime,mmin,size,xtype}"
      - regex: ' -i?name \**[^* ]| -type l '
    reason: This deletes all the files in your home folder, the workspace or the current folder.

  - id: publish
    action: ask
    exec:
      - "{npm,pnpm,yarn,bun} ^{pub,publish,unpublish,deprecate}"
      - "{yarn,pnpm} ^{npm,workspace,workspaces,recursive} publish"
      - cargo ^release {-x,--execute}
      - goreleaser ^release
      - "{cargo,uv,poetry,pdm,hatch,flit,maturin,deno,lerna,changeset,vsce,dart,flutter} ^{publish,yank}"
      - "{twine,maturin,setup.py} upload"
      - "{gem,docker,podman,buildah,helm} ^{push,yank}"
      - docker {build,buildx,image,compose} {--push,push}
      - "{mvn,mvnw} {deploy,deploy:*,release:perform}"
      - "{gradle,gradlew} {,*:}publish{,To*,AllPublications*}"
      - dotnet ^nuget push
      - gh ^release {create,upload,delete}
      - "{gh,glab} ^{pr,mr} merge"
    except:
      - "* {-h,--help,--snapshot,{,*:}publishToMavenLocal}"
      - regex: ' --dry-run(=true)?( |$)|^(cargo|rustup) publish .*-n\b'
    reason: What is published or merged cannot be taken back.

  - id: infrastructure
    action: ask
    exec:
      - "{terraform,tofu,terragrunt} {destroy,apply}"
      - "{terraform,tofu,terragrunt} {state,workspace} {rm,push,delete}"
      - "{pulumi,cdk,cdktf,sst,serverless,sam,vagrant} ^{destroy,down,remove,delete}"
      - "{pulumi,cdk,cdktf} ^{up,deploy}"
      - pulumi ^stack rm
      - "{kubectl,oc} ^replace --force"
      - "{kubectl,oc} ^{delete,drain}"
      - "{helm,helmfile} ^{uninstall,un,delete,del,destroy}"
      - aws {delete-*,batch-delete-*,terminate-*,deregister-*,purge-*}
      - "{aws,gsutil,gcloud,bq} {rm,rb}"
      - aws s3 sync --delete
      - "{gcloud,az,doctl,hcloud,eksctl,wrangler,railway} delete"
      - "{fly,flyctl,heroku} {destroy,apps:destroy,pg:reset}"
      - gsutil rsync -d
      - rclone ^{purge,delete,sync}
      - gh ^repo delete
      - gh ^repo sync --force
      - gh ^api {DELETE,-XDELETE,--method=DELETE}
      - "{docker,podman} {system,volume} {prune,rm}"
      - "{docker,podman,docker-compose} down {-v,--volumes}"
    except: ["* {--help,-help,--dry-run=client,--dry-run=server,--dryrun}", "{kubectl,oc,helm,terraform} -h", "aws help"]
    reason: This can destroy running systems and their data.

  - id: databases
    action: ask
    exec:
      - dropdb
      - mysqladmin drop
      - "{redis-cli,valkey-cli} {[fF]lush{[aA]ll,[dD][bB]},FLUSH{ALL,DB}}"
      - prisma {reset,--force-reset,--accept-data-loss}
      - "{rails,rake,sequelize,sequelize-cli} db:{drop,reset,purge,schema:load,migrate:reset}{,:*}"
      - "{rails,rake,sequelize,sequelize-cli} db:{rollback,migrate:{down,redo,undo}}{,:*}"
      - mix ecto.{drop,reset,rollback}
      - "{alembic,flask,aerich} downgrade"
      - drizzle-kit {push,push:*} --force
      - "{knex,typeorm,typeorm-ts-node-*,mikro-orm} {migrate:{rollback,down},migration:{revert,down,fresh},schema:{drop,fresh}}"
      - "{goose,dbmate,migrate,node-pg-migrate,sql-migrate} {down,down-to,drop,reset,rollback}"
      - "{sqlx,diesel} {migrate,migration} {revert,redo}"
      - "{manage.py,django-admin} migrate zero"
      - atlas schema clean
      - "{flyway,liquibase} {clean,drop-all,dropAll}"
      - "{pg_restore,mongorestore} {--clean,--drop}"
      - "{manage.py,django-admin} {flush,reset_db}"
      - artisan {migrate:rollback,migrate:fresh,migrate:refresh,migrate:reset,db:wipe}
      - "{supabase,sqlx,diesel,dotnet} {db,database} {reset,drop}"
      - regex: '^(psql|pg_wrapper|mysql|mariadb|sqlite3|mongosh?|clickhouse.client|cockroach|duckdb) .*(?i:(\b|-[ce])(drop\s+(table|database|schema)|truncate\s|delete\s+from\s+[\w."`]+\s*(;|$| -))|\.drop(Database)?\(|\.deleteMany\((\{\s*\})?\))'
    except: ["* --help", "{sqlite3,duckdb} :memory:", alembic --sql]
    unless: { change: own }
    reason: This destroys a database's contents.
