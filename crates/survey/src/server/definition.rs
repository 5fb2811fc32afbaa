//! One index's columns, settings and statistics.

use super::Session;
use crate::error::Failure;
use crate::model::{Settings, Storage};

const INDEX: &str = "
    select pg_relation_size(c.oid) / 8192 as pages, pg_relation_filenode(c.oid) as file,
           t.oid::regclass::text as table, pg_get_expr(i.indpred, i.indrelid) as predicate,
           i.indisunique as unique, i.indisexclusion as exclusion,
           coalesce((select option_value::float8::int4 from pg_options_to_table(c.reloptions)
                     where option_name = 'fillfactor'), 90) as fill_factor,
           coalesce((select option_value::bool from pg_options_to_table(c.reloptions)
                     where option_name = 'deduplicate_items'), true) as deduplicate,
           row_security_active(t.oid) as hides_rows,
           case when (i.indexprs is not null or i.indpred is not null)
                 and current_setting('is_superuser')::bool and not t.relforcerowsecurity
                 and has_table_privilege(t.relowner, t.oid, 'select')
                 and has_schema_privilege(t.relowner, t.relnamespace, 'usage')
                then t.relowner::regrole::text end as role,
           (select quote_ident(a.attname) from pg_index p
            join pg_attribute a on a.attrelid = p.indrelid and a.attnum = p.indkey[0]
            where p.indrelid = t.oid and p.indisprimary and p.indnkeyatts = 1
              and a.atttypid in ('int2'::regtype, 'int4'::regtype, 'int8'::regtype)) as serial,
           case when i.indpred is null and pg_stat_get_live_tuples(t.oid) > 0
                then pg_stat_get_live_tuples(t.oid)
                when i.indpred is null then greatest(t.reltuples, 0)::int8
                else greatest(c.reltuples, 0)::int8 end as expected_rows,
           case when i.indpred is null and pg_stat_get_vacuum_count(t.oid) > 0
                then t.reltuples::int8 end as vacuumed_rows,
           pg_stat_get_tuples_inserted(t.oid) as inserted,
           pg_stat_get_tuples_updated(t.oid) as updated,
           pg_stat_get_tuples_hot_updated(t.oid) as updated_in_place,
           pg_stat_get_tuples_deleted(t.oid) as deleted,
           pg_stat_get_live_tuples(t.oid) as live,
           pg_stat_get_dead_tuples(t.oid) as dead
    from pg_index i join pg_class c on c.oid = i.indexrelid join pg_class t on t.oid = i.indrelid
    where i.indexrelid = $1";

/// A key column is sorted with its operator class's own operator. A default class for a family of
/// types, such as enums, needs none named, and for a domain none could be.
const COLUMNS: &str = "
    select pg_get_indexdef(i.indexrelid, a.attnum, false) as expression,
           a.attlen::int4 as width, a.attalign::text as alignment, a.attstorage::text as storage,
           y.typstorage <> 'p' as type_is_packed, a.atttypid = 'bytea'::regtype as is_bytea,
           case when c.oid is not null then concat(
               case when x.typtype <> 'p' then '::' || format_type(x.oid, -1) end,
               ' collate ' || quote_ident(ln.nspname) || '.' || quote_ident(l.collname),
               case when x.typtype <> 'p' or not c.opcdefault then (
                        select format(' using operator(%I.%s)', n.nspname, o.oprname)
                        from pg_amop m join pg_operator o on o.oid = m.amopopr
                        join pg_namespace n on n.oid = o.oprnamespace
                        where m.amopfamily = c.opcfamily and m.amoplefttype = x.oid
                          and m.amoprighttype = x.oid
                          and m.amopstrategy = 1 + 4 * (i.indoption[a.attnum - 1] & 1))
                    when i.indoption[a.attnum - 1] & 1 = 1 then ' desc' end,
               case when i.indoption[a.attnum - 1] & 2 = 2 then ' nulls first' else ' nulls last' end
           ) end as order,
           exists(select from pg_amproc p
                  where p.amprocfamily = c.opcfamily and p.amprocnum = 4
                    and p.amproclefttype = x.oid and p.amprocrighttype = x.oid
                    and coalesce(l.collisdeterministic, true)) as equal_means_same
    from pg_index i
    join pg_attribute a on a.attrelid = i.indexrelid
    join pg_type y on y.oid = a.atttypid
    left join pg_opclass c on c.oid = i.indclass[a.attnum - 1]
    left join pg_type x on x.oid = c.opcintype
    left join pg_collation l on l.oid = i.indcollation[a.attnum - 1]
    left join pg_namespace ln on ln.oid = l.collnamespace
    where i.indexrelid = $1 order by a.attnum";

/// Its text fields are SQL, as the server quoted it.
#[derive(Debug)]
pub(crate) struct Definition {
    pub(crate) oid: u32,
    pub(crate) pages: u64,
    /// Changes when the index is rebuilt.
    pub(super) file: u32,
    pub(super) table: String,
    pub(super) predicate: Option<String>,
    /// Who evaluates its expressions, if not the user: a superuser steps down to the owner.
    pub(super) role: Option<String>,
    /// The table's primary key, if that is one integer.
    pub(crate) serial: Option<String>,
    pub(crate) columns: Vec<Column>,
    pub(crate) settings: Settings,
    pub(crate) can_deduplicate: bool,
    pub(crate) is_exclusion: bool,
    /// Whether row security applies to this user.
    pub(crate) hides_rows: bool,
    /// How many entries the statistics expect.
    pub(crate) expected_rows: u64,
    /// How many a `VACUUM` or `ANALYZE` last counted, if the table was ever vacuumed by hand.
    vacuumed_rows: Option<u64>,
    pub(crate) activity: Activity,
}

#[derive(Debug)]
pub(crate) struct Column {
    pub(super) expression: String,
    /// What follows the value in `order by`. An included column has none.
    pub(super) order: Option<String>,
    pub(crate) storage: Storage,
    /// Whether its storage is plain, so that each value keeps the header that it has in the table.
    pub(super) is_plain: bool,
    pub(super) is_bytea: bool,
}

/// The table's rows, as counted since its statistics were last reset.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Activity {
    pub(crate) inserted: u64,
    pub(crate) updated: u64,
    /// The HOT updates among those, which add no entry to any index.
    pub(crate) updated_in_place: u64,
    pub(crate) deleted: u64,
    pub(crate) live: u64,
    pub(crate) dead: u64,
}

impl Activity {
    /// The row versions that have left an entry behind.
    pub(crate) fn removed(&self) -> u64 {
        self.deleted + self.updated.saturating_sub(self.updated_in_place)
    }

    /// Whether the counts explain all of an index's `rows`, with no reset or rollback among them.
    pub(crate) fn is_whole_history(&self, rows: u64) -> bool {
        let left = self.inserted.saturating_sub(self.deleted);
        self.inserted > 0 && left >= rows - rows / 100 && left.abs_diff(self.live) <= left / 20
    }
}

impl Definition {
    /// A session may report its changes after its own `VACUUM`, and the statistics then count them
    /// twice. That shows when they are wrong about the live `rows`, and the `VACUUM` was right.
    pub(crate) fn was_just_vacuumed(&self, rows: u64) -> bool {
        let is_right = |count: u64| count.abs_diff(rows) <= rows / 20;
        self.vacuumed_rows.is_some_and(is_right) && !is_right(self.activity.live)
    }

    pub(crate) fn key_columns(&self) -> usize {
        self.columns.iter().filter(|column| column.order.is_some()).count()
    }
}

impl Session {
    /// An index may be dropped at any time after it was listed, so whatever is missing is
    /// [`Failure::Changed`].
    pub(crate) fn definition(&mut self, oid: u32) -> Result<Definition, Failure> {
        let mut transaction = self.begin()?;
        let index = transaction.query_opt(INDEX, &[&oid])?.ok_or(Failure::Changed)?;
        let pages = index.get::<_, Option<i64>>("pages").ok_or(Failure::Changed)? as u64;
        let columns = transaction.query(COLUMNS, &[&oid])?;
        let can_deduplicate = columns.iter().all(|column| column.get("equal_means_same"));
        let columns = columns.iter().map(column).collect::<Option<Vec<_>>>();
        let count = |name| index.get::<_, i64>(name).max(0) as u64;
        Ok(Definition {
            oid,
            pages,
            file: index.get::<_, Option<u32>>("file").ok_or(Failure::Changed)?,
            table: index.get("table"),
            predicate: index.get("predicate"),
            role: index.get("role"),
            serial: index.get("serial"),
            columns: columns.filter(|columns| !columns.is_empty()).ok_or(Failure::Changed)?,
            settings: Settings {
                fill_factor: index.get::<_, i32>("fill_factor").clamp(10, 100) as u8,
                deduplicate: can_deduplicate && index.get("deduplicate"),
                unique: index.get("unique"),
            },
            can_deduplicate,
            is_exclusion: index.get("exclusion"),
            hides_rows: index.get("hides_rows"),
            expected_rows: count("expected_rows"),
            vacuumed_rows: index.get::<_, Option<i64>>("vacuumed_rows").map(i64::unsigned_abs),
            activity: Activity {
                inserted: count("inserted"),
                updated: count("updated"),
                updated_in_place: count("updated_in_place"),
                deleted: count("deleted"),
                live: count("live"),
                dead: count("dead"),
            },
        })
    }
}

/// `None` if the index has just been dropped.
fn column(row: &postgres::Row) -> Option<Column> {
    let alignment = match row.get("alignment") {
        "c" => 1,
        "s" => 2,
        "i" => 4,
        _ => 8,
    };
    let storage = match (row.get("width"), row.get::<_, &str>("storage")) {
        (-2, _) => Storage::Terminated,
        (-1, kind) => Storage::Varying {
            alignment,
            packed: row.get("type_is_packed"),
            compressible: matches!(kind, "x" | "m"),
        },
        (width, _) => Storage::Fixed { width: i32::unsigned_abs(width) as usize, alignment },
    };
    Some(Column {
        expression: row.get::<_, Option<String>>("expression")?,
        order: row.get("order"),
        storage,
        is_plain: row.get::<_, &str>("storage") == "p",
        is_bytea: row.get("is_bytea"),
    })
}
