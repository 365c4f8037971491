CREATE TABLE "mr2_ledger" (target VARCHAR(255) NOT NULL, page VARCHAR(64) NOT NULL, revision VARCHAR(64) NOT NULL, content TEXT NOT NULL, PRIMARY KEY (target, page));
INSERT INTO "mr2_ledger" VALUES('t','read-2a3b62b53ddb9f167b63d22202a36081','20261229T232657-hm6ct4u2fg','mr2 ledger 1 132f2006d7c2816d
{"runs":1,"versions":{"\"/srv/inbox/a1 a2.json\"":"100 1706659200000000000"}}');
INSERT INTO "mr2_ledger" VALUES('t','keys-8b','20261229T232658-cotqovf7fy','mr2 ledger 1 b8a677bf48bffa7f
{"8b64be9d5997d5a833159cfb1f43fbe7":{"job":"20261229T232658-cotqovf7fy","time":"2026-12-29T23:26:58Z"}}');
CREATE TABLE "mr2_staging" (name VARCHAR(64) NOT NULL PRIMARY KEY, renewed BIGINT NOT NULL, state VARCHAR(16) NOT NULL);
CREATE TABLE t (id BIGINT, amount NUMERIC(9,2), note TEXT, day TEXT);
INSERT INTO "t" VALUES(1,1.25,'note a1','a');
INSERT INTO "t" VALUES(2,2.25,'note a2','a');
INSERT INTO "t" VALUES(3,3.25,'note b3','b');
