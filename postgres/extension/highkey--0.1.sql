\echo Load this file with CREATE EXTENSION highkey. \quit

CREATE FUNCTION highkey_splits(
    OUT index regclass,
    OUT policy text,
    OUT splits bigint,
    OUT aims bigint,
    OUT faults bigint,
    OUT last_fault text)
RETURNS SETOF record
AS 'MODULE_PATHNAME' LANGUAGE C STRICT VOLATILE PARALLEL SAFE;

CREATE FUNCTION highkey_reset() RETURNS void
AS 'MODULE_PATHNAME' LANGUAGE C STRICT VOLATILE PARALLEL SAFE;

-- A fault's message may quote a key.
REVOKE ALL ON FUNCTION highkey_splits(), highkey_reset() FROM PUBLIC;
GRANT EXECUTE ON FUNCTION highkey_splits() TO pg_read_all_stats;
