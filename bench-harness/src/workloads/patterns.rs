//! The table of patterns, and those that only insert.

use std::iter::{repeat, repeat_n, repeat_with};

use highkey_key::Value::{self, Int4, Int8, Null, Uuid};

use super::draw::{Draw, Zipf};
use super::history::{History, Row};
use super::scale::Scale;
use super::{churn, reuse};

type Rows = Box<dyn Iterator<Item = Row>>;

#[derive(Debug)]
pub(super) struct Pattern {
    pub(super) name: &'static str,
    pub(super) key: &'static str,
    pub(super) about: &'static str,
    pub(super) generate: Generator,
}

#[derive(Debug)]
pub(super) enum Generator {
    /// Yields rows without end, and the caller takes as many as it wants.
    Rows(fn(Draw, &Scale) -> Rows),
    /// Loads a table and then changes it.
    History(fn(Draw, &Scale) -> History),
}

pub(super) static PATTERNS: [Pattern; 16] = [
    Pattern {
        name: "ascending",
        key: "id:int8",
        about: "a sequence",
        generate: Generator::Rows(|_, _| Box::new((1..).map(|id| vec![Int8(id)]))),
    },
    Pattern {
        name: "descending",
        key: "id:int8",
        about: "a sequence that counts down",
        generate: Generator::Rows(|_, scale| Box::new(countdown(scale))),
    },
    Pattern {
        name: "random",
        key: "id:int8",
        about: "uniform 63-bit integers",
        generate: Generator::Rows(|mut draw, _| {
            each(move || vec![Int8(draw.within(0..=i64::MAX))])
        }),
    },
    Pattern {
        name: "uuid",
        key: "id:uuid",
        about: "version 4 UUIDs",
        generate: Generator::Rows(uuid),
    },
    Pattern {
        name: "order-line",
        key: "w:int4,d:int4,o:int4,line:int4",
        about: "TPC-C: 40 districts append orders of 5 to 15 lines",
        generate: Generator::Rows(order_line),
    },
    Pattern {
        name: "stock",
        key: "w:int4,item:int4",
        about: "TPC-C: 8 warehouses load in turn, 128 items at a time",
        generate: Generator::Rows(stock),
    },
    Pattern {
        name: "customer-name",
        key: "w:int4,d:int4,surname:text,forename:text",
        about: "TPC-C: 3,000 unsorted names for one district after another",
        generate: Generator::Rows(customer_name),
    },
    Pattern {
        name: "low-cardinality",
        key: "status:int4",
        about: "50 values, equally likely",
        generate: Generator::Rows(|draw, scale| uniform(draw, scale.cardinality as usize)),
    },
    Pattern {
        name: "mid-cardinality",
        key: "parent:int4",
        about: "a foreign key with about 150 rows a value",
        generate: Generator::Rows(|draw, scale| uniform(draw, scale.rows / 150)),
    },
    Pattern {
        name: "single-value",
        key: "status:int4",
        about: "the same key in every row",
        generate: Generator::Rows(|_, _| Box::new(repeat(vec![Int4(7)]))),
    },
    Pattern {
        name: "places",
        key: "county:text,city:text,locality:text",
        about: "a skewed hierarchy of names, with NULLs in the last column",
        generate: Generator::Rows(places),
    },
    Pattern {
        name: "sensors",
        key: "device:text,tick:int8",
        about: "timestamps from 60 named devices, interleaved at random",
        generate: Generator::Rows(sensors),
    },
    Pattern {
        name: "tenants",
        key: "tenant:int4,id:int8",
        about: "one sequence shared by 500 tenants of skewed sizes",
        generate: Generator::Rows(tenants),
    },
    Pattern {
        name: "nearly-sorted",
        key: "tick:int8",
        about: "timestamps, each delayed by up to 300 rows",
        generate: Generator::Rows(|mut draw, _| {
            Box::new((1000..).map(move |row| vec![Int8(10 * row - draw.within(0..3000))]))
        }),
    },
    Pattern {
        name: "descending-by-duplicates",
        key: "id:int8",
        about: "300 zeros, then a countdown towards them",
        generate: Generator::Rows(|_, scale| {
            Box::new(repeat_n(vec![Int8(0)], 300).chain(countdown(scale)))
        }),
    },
    Pattern {
        name: "urls",
        key: "url:text",
        about: "long text with skewed, shared prefixes",
        generate: Generator::Rows(urls),
    },
];

pub(super) static MORE_PATTERNS: [Pattern; 7] = [
    Pattern {
        name: "bursts",
        key: "id:int8",
        about: "random keys, each repeated 2 to 40 times in a row",
        generate: Generator::Rows(|mut draw, _| {
            let burst = move || repeat_n(vec![Int8(draw.within(0..1 << 40))], draw.within(2..=40));
            Box::new(repeat_with(burst).flatten())
        }),
    },
    Pattern {
        name: "pgbench",
        key: "account:int4",
        about: "a sequence, then updates that move rows, with Gaussian skew",
        generate: Generator::History(churn::pgbench),
    },
    Pattern {
        name: "churn",
        key: "status:int4",
        about: "50 values, then updates that give random rows another",
        generate: Generator::History(churn::statuses),
    },
    Pattern {
        name: "retention",
        key: "device:text,tick:int8",
        about: "50 devices report, and new rows take the ids of expired ones",
        generate: Generator::History(reuse::retention),
    },
    Pattern {
        name: "queues",
        key: "queue:int4,id:int8",
        about: "50 queues, whose new jobs take the ids of finished ones",
        generate: Generator::History(reuse::queues),
    },
    Pattern {
        name: "scores",
        key: "game:int4,score:int8",
        about: "50 groups of random values, then updates that reuse row ids",
        generate: Generator::History(reuse::scores),
    },
    Pattern {
        name: "thinning",
        key: "id:int8",
        about: "random integers, then deletes of nine in ten at random",
        generate: Generator::History(churn::thinning),
    },
];

fn each(row: impl FnMut() -> Row + 'static) -> Rows {
    Box::new(repeat_with(row))
}

pub(super) fn text(text: impl Into<String>) -> Value<'static> {
    Value::Text(text.into().into())
}

fn countdown(scale: &Scale) -> impl Iterator<Item = Row> + use<> {
    let first = scale.rows as i64;
    (0..).map(move |row| vec![Int8(first - row)])
}

fn uniform(mut draw: Draw, values: usize) -> Rows {
    let values = i32::try_from(values.max(1)).unwrap_or(i32::MAX);
    each(move || vec![Int4(draw.within(0..values))])
}

fn uuid(mut draw: Draw, _: &Scale) -> Rows {
    each(move || {
        let mut bytes = draw.within(0..=u128::MAX).to_be_bytes();
        bytes[6] = 0x40 | (bytes[6] & 0x0f);
        bytes[8] = 0x80 | (bytes[8] & 0x3f);
        vec![Uuid(bytes)]
    })
}

fn order_line(mut draw: Draw, _: &Scale) -> Rows {
    let mut latest = [0; 40];
    let orders = repeat_with(move || {
        let district = draw.within(0..40);
        latest[district as usize] += 1;
        let order = latest[district as usize];
        (1..=draw.within(5..=15))
            .map(move |line| [district / 10 + 1, district % 10 + 1, order, line].map(Int4).to_vec())
    });
    Box::new(orders.flatten())
}

fn stock(_: Draw, _: &Scale) -> Rows {
    Box::new((0..).map(|row: i32| {
        let (turn, offset) = (row / 128, row % 128);
        vec![Int4(turn % 8 + 1), Int4(turn / 8 * 128 + offset + 1)]
    }))
}

/// TPC-C's surname for a number below 1,000: a syllable for each digit.
pub(super) fn surname(number: usize) -> String {
    const SYLLABLES: [&str; 10] =
        ["bar", "ought", "able", "pri", "pres", "ese", "anti", "cally", "ation", "eing"];
    [100, 10, 1].map(|place| SYLLABLES[number / place % 10]).concat()
}

fn customer_name(mut draw: Draw, _: &Scale) -> Rows {
    Box::new((0..).map(move |row: i32| {
        let district = row / 3000;
        let (surname, forename) = (surname(draw.within(0..1000)), draw.word(8..=16));
        vec![Int4(district / 10 + 1), Int4(district % 10 + 1), text(surname), text(forename)]
    }))
}

fn places(mut draw: Draw, _: &Scale) -> Rows {
    let mut places = Vec::new();
    for county in draw.words(40, 5..=18) {
        let cities = draw.within(2..=14);
        for city in draw.words(cities, 4..=14) {
            for _ in 0..draw.within(1..=12) {
                let locality = if draw.chance(0.33) { Null } else { text(draw.word(4..=16)) };
                places.push(vec![text(&county), text(&city), locality]);
            }
        }
    }
    draw.shuffle(&mut places);
    let places = Zipf::new(places);
    each(move || places.pick(&mut draw).clone())
}

fn sensors(mut draw: Draw, _: &Scale) -> Rows {
    let devices = draw.words(60, 4..=20);
    let ticks = (1_700_000_000_000..).step_by(250);
    Box::new(ticks.map(move |tick| vec![text(draw.one_of(&devices)), Int8(tick)]))
}

fn tenants(mut draw: Draw, _: &Scale) -> Rows {
    let tenants = Zipf::new((1..=500).collect());
    Box::new((1..).map(move |id| vec![Int4(*tenants.pick(&mut draw)), Int8(id)]))
}

fn urls(mut draw: Draw, _: &Scale) -> Rows {
    let sites = Zipf::new(draw.words(300, 5..=12));
    let folders = Zipf::new(draw.words(200, 4..=10));
    each(move || {
        let site = sites.pick(&mut draw);
        let (outer, inner) = (folders.pick(&mut draw), folders.pick(&mut draw));
        let page = draw.word(6..=20);
        vec![text(format!("https://www.{site}.example/{outer}/{inner}/{page}.html"))]
    })
}
