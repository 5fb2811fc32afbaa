\set w random(1, :warehouses)
\set d random(1, 10)
\set c random(1, :customers)
select line, item, delivered from order_line
where w = :w and d = :d and o = (select max(o) from orders where w = :w and d = :d and c = :c);
