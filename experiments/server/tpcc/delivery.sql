-- Delivers the oldest order of each of a warehouse's districts.
\set w random(1, :warehouses)
\set carrier random(1, 10)
select deliver(:w, :carrier);
