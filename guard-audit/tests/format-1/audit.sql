PRAGMA page_size = 4096;
PRAGMA auto_vacuum = 2;
PRAGMA application_id = 1734439524;
PRAGMA user_version = 1;
PRAGMA journal_mode = wal;
BEGIN TRANSACTION;
CREATE TABLE head (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    sealed TEXT NOT NULL
) STRICT;
INSERT INTO "head" VALUES(1,'f84edd04dbaf91e26252169b3bf373644233300457d2c124e8ed983e2f552a0d {"seq":9,"routine":{"anchor":{"seq":0,"link":[0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0]},"tip":{"seq":3,"link":[96,54,54,197,50,73,171,1,146,6,188,215,118,73,40,134]}},"notable":{"anchor":{"seq":0,"link":[0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0]},"tip":{"seq":9,"link":[109,109,23,228,145,201,178,83,234,216,73,248,204,230,155,174]}},"pruned":0,"size_limit":1073741824,"routine_pages":0,"damage":null,"gap":null}');
CREATE TABLE notable (
    seq INTEGER PRIMARY KEY,
    run INTEGER NOT NULL,          -- runs.id
    command INTEGER NOT NULL,      -- notable_commands.id
    pid INTEGER NOT NULL,
    time INTEGER NOT NULL,         -- Unix milliseconds
    kind INTEGER NOT NULL,         -- 0 run, 1 exec, 2 read, 3 write, 4 connect, 5 dns, 6 rail, 7 lost
    decision INTEGER NOT NULL,     -- 0 allow, 1 alert, 2 redact, 3 deny, 4 kill
    asked INTEGER NOT NULL,
    count INTEGER NOT NULL,
    rule TEXT NOT NULL,
    target TEXT NOT NULL,
    reason TEXT,
    operation TEXT,
    address TEXT,
    link BLOB NOT NULL
) STRICT;
INSERT INTO "notable" VALUES(1,1,1,4241,1798718400000,0,0,0,1,'','/home/dev/app',NULL,'start',NULL,X'2FDA7BF254C1CF06CFA2A276CC8D3D01');
INSERT INTO "notable" VALUES(4,1,2,4242,1798718400375,2,3,0,3,'env-files','/home/dev/app/.env','Secrets stay out.',NULL,NULL,X'3C828F2F8679697E529A43C7696EC50C');
INSERT INTO "notable" VALUES(5,2,3,77,1798718400500,3,1,0,1,'hooks','/srv/hook',NULL,'rename',NULL,X'B400E8B6A46FB06EEAFF2D1EA8745149');
INSERT INTO "notable" VALUES(6,2,3,77,1798718400625,4,0,1,1,'services','example.com:443',NULL,NULL,'192.0.2.1',X'A3F125E610B562A921194572417856BE');
INSERT INTO "notable" VALUES(7,2,3,77,1798718400750,5,4,0,1,'no-paste','paste.example',NULL,NULL,NULL,X'99FACCCE4AFE092A959F4F53F259D8B2');
INSERT INTO "notable" VALUES(8,2,3,77,1798718400875,6,2,0,1,'secrets','before_model',NULL,NULL,NULL,X'CE09E20C8915A04A6D842A660B59A3DD');
INSERT INTO "notable" VALUES(9,2,3,77,1798718401000,7,0,0,40,'','',NULL,NULL,NULL,X'6D6D17E491C9B253EAD849F8CCE69BAE');
CREATE TABLE notable_commands (
    id INTEGER PRIMARY KEY,
    digest BLOB NOT NULL UNIQUE,
    last_seq INTEGER NOT NULL,     -- the latest record that uses it
    program TEXT NOT NULL,
    argv TEXT NOT NULL             -- a JSON list
) STRICT;
INSERT INTO "notable_commands" VALUES(1,X'F8436FBB2FC1E93BDDE69A06F8512EC9',1,'/usr/bin/dash','["sh","-c","cat .env"]');
INSERT INTO "notable_commands" VALUES(2,X'2BAC74C67EBF3D4615D94B6D367AECC7',4,'/usr/bin/cat','["cat",".env"]');
INSERT INTO "notable_commands" VALUES(3,X'3435A13AD0EF70421CC3F3E146636D1B',9,'/usr/bin/node','["node","a \"b\"\n"]');
CREATE TABLE routine (
    seq INTEGER PRIMARY KEY,
    run INTEGER NOT NULL,          -- runs.id
    command INTEGER NOT NULL,      -- routine_commands.id
    pid INTEGER NOT NULL,
    time INTEGER NOT NULL,         -- Unix milliseconds
    kind INTEGER NOT NULL,         -- 0 run, 1 exec, 2 read, 3 write, 4 connect, 5 dns, 6 rail, 7 lost
    decision INTEGER NOT NULL,     -- 0 allow, 1 alert, 2 redact, 3 deny, 4 kill
    asked INTEGER NOT NULL,
    count INTEGER NOT NULL,
    rule TEXT NOT NULL,
    target TEXT NOT NULL,
    reason TEXT,
    operation TEXT,
    address TEXT,
    link BLOB NOT NULL
) STRICT;
INSERT INTO "routine" VALUES(2,1,1,4241,1798718400125,1,0,0,1,'default','/usr/bin/dash',NULL,NULL,NULL,X'3D8F8839FFFD52DB38F17C32AE9E94CF');
INSERT INTO "routine" VALUES(3,1,2,4242,1798718400250,2,0,0,1,'system','/etc/café',NULL,NULL,NULL,X'603636C53249AB019206BCD776492886');
CREATE TABLE routine_commands (
    id INTEGER PRIMARY KEY,
    digest BLOB NOT NULL UNIQUE,
    last_seq INTEGER NOT NULL,     -- the latest record that uses it
    program TEXT NOT NULL,
    argv TEXT NOT NULL             -- a JSON list
) STRICT;
INSERT INTO "routine_commands" VALUES(1,X'F8436FBB2FC1E93BDDE69A06F8512EC9',2,'/usr/bin/dash','["sh","-c","cat .env"]');
INSERT INTO "routine_commands" VALUES(2,X'2BAC74C67EBF3D4615D94B6D367AECC7',3,'/usr/bin/cat','["cat",".env"]');
CREATE TABLE runs (
    id INTEGER PRIMARY KEY,
    run_id TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL,
    uid INTEGER NOT NULL,
    spool_offset INTEGER NOT NULL,
    first_seq INTEGER NOT NULL,    -- none of its records comes before this
    last_routine INTEGER NOT NULL, -- its latest record in each lane, or 0
    last_notable INTEGER NOT NULL
) STRICT;
INSERT INTO "runs" VALUES(1,'7f3a','fix-tests',1000,2048,1,3,4);
INSERT INTO "runs" VALUES(2,'9c01','deploy',0,512,5,0,9);
CREATE INDEX runs_by_name ON runs (name);
COMMIT;
