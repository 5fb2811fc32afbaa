"""Writes the Parquet files of these tests, with programs other than the crate that reads them.

Run it in this folder, after `pip install duckdb pyarrow`.
"""

from datetime import date, time
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

INSTANT = 1_709_285_400  # 2024-03-01 09:30:00 UTC
NANOS = INSTANT * 10**9


def column(first: object, second: object, kind: pa.DataType) -> pa.Array:
    return pa.array([first, second, None], kind)


types = pa.table({
    "bool": column(True, False, pa.bool_()),
    "int8": column(-128, 127, pa.int8()),
    "int64": column(-(2**63), 2**63 - 1, pa.int64()),
    "uint32": column(0, 2**32 - 1, pa.uint32()),
    "uint64": column(1, 2**64 - 1, pa.uint64()),
    "float": column(0.1, float("nan"), pa.float32()),
    "double": column(1.234, -1e300, pa.float64()),
    "whole": column(3.0, 2.0**60, pa.float64()),
    "price": column(Decimal("1.50"), Decimal("-0.05"), pa.decimal128(9, 2)),
    "amount": column(
        Decimal("712345000000001234.25"), Decimal("712345000000001234.75"), pa.decimal128(38, 2)
    ),
    "date": column(date(1969, 12, 31), date(2024, 2, 29), pa.date32()),
    "time": column(time(0, 0), time(13, 5, 9, 250000), pa.time64("us")),
    "millis": column(-1, INSTANT * 1000, pa.timestamp("ms")),
    "zoned": column(-1, INSTANT * 10**6, pa.timestamp("us", "Asia/Kolkata")),
    "pandas": column(NANOS, NANOS + 1000, pa.timestamp("ns")),
    "nanos": column(NANOS + 123_456_701, NANOS + 123_456_702, pa.timestamp("ns")),
    "string": column("12", "", pa.string()),
    "binary": column(b"Zo\xc3\xab", b"\\", pa.binary()),
    "struct": column({"city": "York"}, {"city": None}, pa.struct([("city", pa.string())])),
    "list": column([1], [], pa.list_(pa.int32())),
})
plain = {"store_schema": False, "write_statistics": False}
pq.write_table(types, "types.parquet", **plain)
spark = types.select(["zoned", "price"])
pq.write_table(spark, "int96.parquet", flavor="spark", store_decimal_as_integer=True, **plain)

# Each column has its own compression, in row groups and pages that end at different rows.
codecs = ["none", "snappy", "gzip", "zstd", "lz4", "brotli"]
numbers = pa.array([None if n % 7 == 0 else n % 10 for n in range(1000)], pa.int32())
pq.write_table(
    pa.table({codec: numbers for codec in codecs}),
    "pages.parquet",
    compression={codec: codec for codec in codecs},
    row_group_size=600,
    max_rows_per_page=350,
    write_page_checksum=True,
    **plain,
)

duckdb.sql("""
    copy (
        from values
            ('a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid, 'infinity'::date, '-infinity'::timestamp),
            (null, '-infinity', '0044-03-15 (BC) 12:00:00.5')
        as t(uuid, date, stamp)
    ) to 'duckdb.parquet'
""")
