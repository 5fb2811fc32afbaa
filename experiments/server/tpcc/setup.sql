create table district (w int, d int, next_order int, takings bigint, primary key (w, d));
create table customer (w int, d int, c int, surname text, balance bigint, primary key (w, d, c));
create index customer_name on customer (w, d, surname);
create table stock (w int, item int, quantity int, primary key (w, item));
create table orders (w int, d int, o int, c int, carrier int, primary key (w, d, o));
create index orders_customer on orders (w, d, c, o);
create table new_order (w int, d int, o int, primary key (w, d, o));
create table order_line (
    w int, d int, o int, line int, item int, delivered bool, primary key (w, d, o, line));

create function deliver(warehouse int, by_carrier int) returns void language plpgsql as $$
declare
    oldest int;
begin
    for place in 1..10 loop
        delete from new_order
        where w = warehouse and d = place
          and o = (select min(o) from new_order where w = warehouse and d = place)
        returning o into oldest;
        update orders set carrier = by_carrier where w = warehouse and d = place and o = oldest;
        update order_line set delivered = true where w = warehouse and d = place and o = oldest;
    end loop;
end $$;

insert into district
select w, d, :customers + 1, 0 from generate_series(1, :warehouses) w, generate_series(1, 10) d;
insert into customer
select w, d, c, left(md5((random() * 200)::int::text), 12), 0
from district, generate_series(1, :customers) c order by w, d, c;
insert into stock
select w, item, 50 from generate_series(1, :warehouses) w, generate_series(1, :items) item
order by w, item;
-- Each customer has ordered once, and the latest three orders in ten await delivery.
insert into orders
select w, d, o, c, case when o <= :customers * 0.7 then 1 end
from (select w, d, c, row_number() over (partition by w, d order by random()) o from customer) placed
order by w, d, o;
insert into new_order select w, d, o from orders where carrier is null;
insert into order_line
select w, d, o, line, 1 + floor(random() * :items), carrier is not null
from orders, generate_series(1, 5 + (o * 7 + d) % 11) line order by w, d, o, line;
vacuum analyze;
