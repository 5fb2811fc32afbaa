\set w random(1, :warehouses)
\set d random(1, 10)
select next_order - 20 as since from district where w = :w and d = :d \gset
select count(*) from stock
where w = :w and quantity < 15
  and item = any (array(select item from order_line where w = :w and d = :d and o >= :since));
