\set w random(1, :warehouses)
\set d random(1, 10)
\set c random(1, :customers)
\set lines random(5, 15)
\set step :items / 15
\set first random(1, :step)
begin;
update district set next_order = next_order + 1 where w = :w and d = :d
returning next_order - 1 as o \gset
insert into orders values (:w, :d, :o, :c, null);
insert into new_order values (:w, :d, :o);
insert into order_line
select :w, :d, :o, line, :first + (line - 1) * :step, false from generate_series(1, :lines) line;
update stock set quantity = (quantity + 90) % 91 + 1
where w = :w and item = any (array(select :first + n * :step from generate_series(0, :lines - 1) n));
commit;
