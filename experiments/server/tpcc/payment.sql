\set w random(1, :warehouses)
\set d random(1, 10)
\set c random(1, :customers)
\set amount random(100, 500000)
begin;
update district set takings = takings + :amount where w = :w and d = :d;
update customer set balance = balance - :amount where w = :w and d = :d and c = :c;
commit;
