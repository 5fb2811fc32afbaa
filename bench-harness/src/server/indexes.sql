-- Verifies and measures each of the user's B-tree indexes, and prints them as one JSON array.
create extension if not exists highkey;
create extension if not exists pgstattuple;

create function pg_temp.measure(ix regclass) returns json language plpgsql as $$
declare
    found record;
    counts record;
    heap regclass := (select indrelid from pg_index where indexrelid = ix);
begin
    perform bt_index_parent_check(ix, true, true);
    select * into found from pgstatindex(ix);
    select coalesce(json_object_agg(policy, splits) filter (where splits > 0), '{}') as splits,
           coalesce(sum(faults), 0) as faults,
           coalesce(json_agg(format('policy `%s` %s', policy, last_fault))
                        filter (where faults > 0), '[]') as last_faults
    into counts from highkey_splits() where index = ix;
    -- This also has the server count the table's rows.
    execute format('reindex index %s', ix);
    return json_build_object(
        'name', ix::text,
        'rows', (select greatest(reltuples, 0)::int8 from pg_class where oid = heap),
        'fillfactor', coalesce((select option_value::int from pg_class, pg_options_to_table(reloptions)
                                where oid = ix and option_name = 'fillfactor'), 90),
        'pages', found.index_size / current_setting('block_size')::int,
        'levels', found.tree_level + 1,
        'leaf_density', coalesce(nullif(found.avg_leaf_density, 'NaN'), 0),
        'rebuilt_pages', pg_relation_size(ix) / current_setting('block_size')::int,
        'splits', counts.splits,
        'policy_faults', counts.faults,
        'last_faults', counts.last_faults);
end $$;

select coalesce(json_agg(pg_temp.measure(oid) order by name), '[]')
from (select c.oid, c.oid::regclass::text as name
      from pg_class c join pg_am a on a.oid = c.relam join pg_namespace n on n.oid = c.relnamespace
           join pg_index i on i.indexrelid = c.oid
      where c.relkind = 'i' and a.amname = 'btree' and i.indisvalid and n.nspname !~ '^pg_') indexes
