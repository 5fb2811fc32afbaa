//! The bounds of ranges, whose integers need not fit their columns.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use crate::float::Floats;
use crate::form::Form;
use crate::schema::encoder::Encoder;
use crate::value::Datum;
use crate::{Column, ColumnType, KeyBuf, KeyError, Schema, ToValues};

impl Schema {
    /// As [`encode_prefix`](Self::encode_prefix), but an integer may be too large or too small for
    /// its column. `out` then ends with that column's last value, and the result says whether the
    /// bound lies before (`Less`) or after (`Greater`) all keys that start with `out`.
    #[inline]
    pub fn encode_bound(
        &self,
        values: impl ToValues,
        out: &mut KeyBuf,
    ) -> Result<Ordering, KeyError> {
        match self.encode_prefix(&values, out) {
            Err(KeyError::Mismatch { .. }) => self.encode_far_bound(&values, out),
            outcome => outcome.map(|()| Equal),
        }
    }

    #[cold]
    fn encode_far_bound(
        &self,
        values: impl ToValues,
        out: &mut KeyBuf,
    ) -> Result<Ordering, KeyError> {
        let (columns, mut side) = (self.key_columns(), Equal);
        out.clear();
        values.write(Encoder {
            columns,
            floats: Floats::Canonical,
            out,
            beyond: Some(&mut side),
        })?;
        Ok(side)
    }
}

impl Column {
    /// Once `side` is set, later values are only checked for their types.
    #[cold]
    pub(crate) fn write_bound(
        &self,
        datum: Datum<'_>,
        side: &mut Ordering,
        out: &mut KeyBuf,
    ) -> Result<(), KeyError> {
        let (mut code, (nearest, beyond)) = (KeyBuf::new(), self.nearest(datum));
        self.write(nearest, Floats::Canonical, &mut code)?;
        if *side == Equal {
            out.extend_from_slice(&code);
            *side = if self.is_descending() { beyond.reverse() } else { beyond };
        }
        Ok(())
    }

    /// The nearest value that the column holds, and on which side of it `datum` lies.
    fn nearest<'a>(&self, datum: Datum<'a>) -> (Datum<'a>, Ordering) {
        let highest: i64 = match (self.form, self.column_type()) {
            (Form::Usual, ColumnType::Int2) => i16::MAX.into(),
            (Form::Usual, ColumnType::Int4) => i32::MAX.into(),
            (Form::Usual, ColumnType::Int8) => i64::MAX,
            _ => return (datum, Equal),
        };
        let side = match datum {
            Datum::Int(number) => number.cmp(&number.clamp(!highest, highest)),
            Datum::HugeInt { is_negative } => {
                if is_negative {
                    Less
                } else {
                    Greater
                }
            }
            _ => Equal,
        };
        match side {
            Less => (Datum::Int(!highest), side),
            Equal => (datum, side),
            Greater => (Datum::Int(highest), side),
        }
    }
}
