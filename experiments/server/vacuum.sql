-- Autovacuum is off, since its timing would differ between arms. A plan weighs this in instead.
vacuum;
