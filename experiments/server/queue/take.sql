\set queue random(0, :queues - 1)
delete from jobs where id = any (array(
    select id from jobs where queue = 'queue-number-' || :queue
    order by id limit :batch for update skip locked));
