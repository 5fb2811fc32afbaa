create table jobs (id bigint generated always as identity primary key, queue text, token uuid);
create index jobs_next on jobs (queue, id);
create index jobs_token on jobs (token);

insert into jobs (queue, token)
select 'queue-number-' || floor(random() * :queues), md5(random()::text)::uuid
from generate_series(1, :backlog);
vacuum analyze jobs;
