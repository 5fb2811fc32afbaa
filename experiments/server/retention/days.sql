-- Each day, devices report in no fixed order, and what has expired is deleted and vacuumed.
select format($$insert into readings
                select 'thermometer-' || floor(random() * %s), tick, %s + floor(random() * 4), random()
                from generate_series(%s, %s) tick$$,
              :devices, day + :kept, day * :readings + 1, (day + 1) * :readings),
       format('delete from readings where expires <= %s', day),
       'vacuum readings'
from generate_series(0, :days - 1) day \gexec
