-- The server's own random() has no seed here, so the jobs are hashed from a draw of pgbench's.
\set draw random(1, 1000000000)
insert into jobs (queue, token)
select 'queue-number-' || (hashint4(:draw + job) & 65535) % :queues, md5((:draw + job)::text)::uuid
from generate_series(1, :batch) job;
