//! The rows that seeds are made of, and that damaged pages are then searched for and given.

use highkey_core::Tid;
use highkey_key::{KeyBuf, Schema, Value};
use highkey_page::{Entry, NodeLayout, Packed, Postgres};

/// Between them they give dense, slotted, posting and grouped pages, NULLs, decimals and included
/// columns.
const SCHEMAS: [&str; 6] = [
    "id:int8",
    "name:text",
    "a:int4,b:text:desc",
    "id:int2,at:float8;note:text",
    "url:text;n:int2",
    "price:numeric:nulls first",
];

/// A schema and a layout's settings, as one byte of the input chooses them.
#[derive(Clone, Copy)]
pub struct Variant(pub u8);

impl Variant {
    pub fn all() -> impl Iterator<Item = Variant> {
        (0..3 * SCHEMAS.len() as u8).map(Variant)
    }

    pub fn schema(self) -> Schema {
        SCHEMAS[usize::from(self.0) % SCHEMAS.len()].parse().expect("the schema is valid")
    }

    fn settings(self) -> usize {
        usize::from(self.0) / SCHEMAS.len() % 3
    }

    /// Row `n`, for a schema that this variant gave.
    pub fn row(self, schema: &Schema, n: u32) -> Row {
        let (mut key, mut included) = (KeyBuf::new(), KeyBuf::new());
        let scattered = n.wrapping_mul(7919) % 1009;
        let text = match n % 3 {
            0 => format!("dense {n:05}"),
            1 => format!("slotted {}", scattered.to_string().repeat(n as usize % 150)),
            _ => format!("posting {}", n % 4),
        };
        let small = Some(scattered as i16 % 50).filter(|&small| small != 7);
        match usize::from(self.0) % SCHEMAS.len() {
            0 => schema.encode_key(i64::from(n) * 3, &mut key),
            1 => schema.encode_key(text.as_str(), &mut key),
            2 => schema.encode_key((small.map(i32::from), text.as_str()), &mut key),
            4 => schema
                .encode_key(
                    format!("site {}/section {scattered}/{n}.html", n % 40).as_str(),
                    &mut key,
                )
                .and_then(|()| schema.encode_included(small, &mut included)),
            5 => {
                let price = small.map(|small| format!("{}.{n}", i32::from(small) - 20));
                let price = price.map(|text| text.parse().expect("it is a number"));
                schema.encode_key(price.map_or(Value::Null, Value::Numeric), &mut key)
            }
            _ => schema
                .encode_key((small, f64::from(n % 9) / 4.0), &mut key)
                .and_then(|()| schema.encode_included(text.as_str(), &mut included)),
        }
        .expect("the values suit the schema");
        Row { key, tid: Tid(n.into()), included }
    }
}

pub struct Row {
    key: KeyBuf,
    tid: Tid,
    included: KeyBuf,
}

impl Row {
    pub fn entry(&self) -> Entry<'_> {
        Entry { key: &self.key, tid: self.tid, included: &self.included }
    }
}

/// A layout that a [`Variant`] can choose.
pub trait Layout: NodeLayout {
    fn of(variant: Variant) -> Self;
}

impl Layout for Packed {
    fn of(variant: Variant) -> Packed {
        Packed::new(variant.schema()).with_deduplication(variant.settings() != 1)
    }
}

impl Layout for Postgres {
    fn of(variant: Variant) -> Postgres {
        match variant.settings() {
            2 => Postgres::version3(variant.schema()),
            settings => Postgres::new(variant.schema()).with_deduplication(settings == 0),
        }
    }
}
