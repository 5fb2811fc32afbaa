-- Indexes of every kind, and tables with each kind of history. Statements end at a blank line, so
-- that each group is a transaction of its own.
create extension pageinspect;
create role reader login;
create role guest login password 'right';
create schema s;
grant usage on schema s to reader;
alter default privileges in schema s grant select on tables to reader;
create type s.mood as enum ('low', 'fair', 'high');
create domain s.feeling as s.mood;
do $$ begin
    create collation s.words from "und-x-icu";
exception when undefined_object then
    create collation s.words from "C";
end $$;

create table s.kinds (
    id int4 primary key, word text collate s.words, code char(6), label name, price numeric(9, 2),
    span interval, address inet, feeling s.feeling, tags int2[], doc jsonb, token uuid unique,
    stiff text, story text, "a ""b""; c" int2
);
alter table s.kinds alter stiff set storage plain;
create index collated on s.kinds (word, id desc);
create index patterned on s.kinds (word text_pattern_ops desc nulls last);
create index padded on s.kinds (code) with (fillfactor = 60);
create index named on s.kinds (label, span);
create index covering on s.kinds (price nulls first) include (address, word);
create index enumerated on s.kinds (feeling desc);
create index unmerged on s.kinds (feeling) with (deduplicate_items = off);
create index listed on s.kinds (tags, doc);
create index computed on s.kinds (upper(word), (id % 7)) where id % 3 > 0;
create index unpacked on s.kinds ("a ""b""; c", stiff);
create index "<b>odd"" name" on s.kinds (address);
create index compressed on s.kinds (story);
create index hashed on s.kinds using hash (id);
create index vacant on s.kinds (id) where id < 0;
insert into s.kinds
select n, (array['a', 'B', 'é', '_'])[1 + n % 4] || left(md5((n % 900)::text), n % 30), n % 300,
       'label ' || n % 50, nullif(n * 37 % 5000, 0) / 4.0, n % 24 * interval '1 hour',
       '10.0.0.0'::inet + n * 7919 % 65536, (enum_range(null::s.mood))[1 + n % 3],
       array[n % 5, n % 11], jsonb_build_object('k', n % 40),
       case when n % 4 > 0 then md5(n::text)::uuid end, left(md5(n::text), n % 9),
       md5(n::text) || case when n % 5 = 0 then repeat(' and so on', 60 + n % 300) else '' end, n % 9
from generate_series(1, 15000) n;

create table s.parted (id int8) partition by range (id);
create table s.parted_low partition of s.parted for values from (0) to (5000);
create unlogged table s.parted_high partition of s.parted for values from (5000) to (20000);
create index parted_all on s.parted (id);
insert into s.parted select generate_series(1, 12000);

create table s.backwards (id int8);
create table s.unvacuumed (id int8);
create table s.sparse (id int8);
create table s.drained (id int8);
create index splits on s.backwards (id);
create index dead_entries on s.unvacuumed (id);
create index thinned_leaves on s.sparse (id);
create index deleted_pages on s.drained (id);
insert into s.backwards select generate_series(30000, 1, -1);
insert into s.unvacuumed select generate_series(1, 30000);
insert into s.sparse select generate_series(1, 30000);
insert into s.drained select generate_series(1, 30000);

delete from s.unvacuumed where id % 5 > 0;
delete from s.sparse where id % 5 > 0;
delete from s.drained where id < 24000;

vacuum s.sparse, s.drained;

create table s.touched as select n * interval '1 second' as at, 0 as version from generate_series(1, 30000) n;
create index scattered on s.touched (at);
update s.touched set version = 1 where hashtext(at::text) % 5 = 0;

vacuum s.touched;

create table s.private as select n, n % 10 as owner from generate_series(1, 20000) n;
create index hidden on s.private (n);
alter table s.private enable row level security;
create policy own on s.private using (owner = 1);
