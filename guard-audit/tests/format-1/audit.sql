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
INSERT INTO "head" VALUES(1,'c57f711ab80ca02fca6e4420391b5d1680e65739927aa31a6a31c593e529261b {"seq":9,"routine":{"anchor":{"seq":0,"link":[0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0]},"tip":{"seq":3,"link":[67,140,9,97,106,40,68,128,176,78,108,144,24,233,94,26]}},"notable":{"anchor":{"seq":0,"link":[0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0]},"tip":{"seq":9,"link":[58,44,211,83,165,132,188,193,122,152,117,106,22,52,158,131]}},"pruned":0,"size_limit":1073741824,"routine_pages":0,"damage":null,"gap":null}');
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
    link BLOB NOT NULL
) STRICT;
INSERT INTO "notable" VALUES(1,1,1,4241,1798718400000,0,0,0,1,'','/home/dev/app',NULL,'start',X'BEFE7E869EC69A606DE6F2853A7759FF');
INSERT INTO "notable" VALUES(4,1,2,4242,1798718400375,2,3,0,3,'env-files','/home/dev/app/.env','Secrets stay out.',NULL,X'3A9E382048D6FE34E7C15D72B58A0D4E');
INSERT INTO "notable" VALUES(5,2,3,77,1798718400500,3,1,0,1,'hooks','/srv/hook',NULL,'rename',X'5A9F705415284C156C85C53C39D1845E');
INSERT INTO "notable" VALUES(6,2,3,77,1798718400625,4,0,1,1,'services','example.com:443',NULL,NULL,X'56ADC2580B1AC4F0F3726EA285572998');
INSERT INTO "notable" VALUES(7,2,3,77,1798718400750,5,4,0,1,'no-paste','paste.example',NULL,NULL,X'896BDE7BC2005DA60B7E4F91845B26EE');
INSERT INTO "notable" VALUES(8,2,3,77,1798718400875,6,2,0,1,'secrets','before_model',NULL,NULL,X'2B6916756C90F31E28D6882437D0EFE8');
INSERT INTO "notable" VALUES(9,2,3,77,1798718401000,7,0,0,40,'','',NULL,NULL,X'3A2CD353A584BCC17A98756A16349E83');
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
    link BLOB NOT NULL
) STRICT;
INSERT INTO "routine" VALUES(2,1,1,4241,1798718400125,1,0,0,1,'default','/usr/bin/dash',NULL,NULL,X'44AD4744AA769809F8C71BB11E9D810B');
INSERT INTO "routine" VALUES(3,1,2,4242,1798718400250,2,0,0,1,'system','/etc/café',NULL,NULL,X'438C09616A284480B04E6C9018E95E1A');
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
