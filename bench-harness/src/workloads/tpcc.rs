//! TPC-C's ten indexes: a load, and then the transaction mix.
//!
//! One simulation serves all ten, and records only the index that is asked for. There are four
//! warehouses, scaled so that the load has about as many order lines as the workload has rows; the
//! other tables keep their proportions. With the usual churn, the mix doubles the orders.

use std::collections::VecDeque;

use highkey_key::Value::{Int4, Null};

use super::draw::Draw;
use super::history::{History, Row, Version};
use super::patterns::{Generator, Pattern, surname, text};
use super::scale::Scale;

const WAREHOUSES: usize = 4;
const DISTRICTS: usize = 10 * WAREHOUSES;

/// The share of updates that move their row although no key changes, for lack of room beside it.
const MOVED: f64 = 0.1;

#[derive(Clone, Copy, PartialEq)]
enum Index {
    Warehouse,
    District,
    Customer,
    CustomerName,
    Item,
    Stock,
    Order,
    OrderCarrier,
    NewOrder,
    OrderLine,
}

macro_rules! patterns {
    ($($index:ident $name:literal $key:literal $about:literal)*) => {
        [$(Pattern {
            name: $name,
            key: $key,
            about: $about,
            generate: Generator::History(|draw, scale| simulate(Index::$index, draw, scale)),
        }),*]
    };
}

pub(super) static PATTERNS: [Pattern; 10] = patterns! {
    Warehouse "tpcc-warehouse" "w:int4" "4 rows, updated by every payment"
    District "tpcc-district" "w:int4,d:int4" "40 rows, updated by payments and orders"
    Customer "tpcc-customer" "w:int4,d:int4,c:int4" "updated by payments and deliveries"
    CustomerName "tpcc-customer-name" "w:int4,d:int4,surname:text,forename:text" "the same, by name"
    Item "tpcc-item" "item:int4" "never changed after the load"
    Stock "tpcc-stock" "w:int4,item:int4" "updated by every order line"
    Order "tpcc-order" "w:int4,d:int4,o:int4" "appended by district, moved on delivery"
    OrderCarrier "tpcc-order-carrier" "w:int4,d:int4,carrier:int4,o:int4" "NULL until delivery"
    NewOrder "tpcc-new-order" "w:int4,d:int4,o:int4" "a queue for each district"
    OrderLine "tpcc-order-line" "w:int4,d:int4,o:int4,line:int4" "appended, updated on delivery"
};

fn simulate(index: Index, draw: Draw, scale: &Scale) -> History {
    let customers = scale.rows.div_ceil(10 * DISTRICTS).max(1);
    let mut shop = Shop {
        draw,
        tables: Tables { index, history: History::default() },
        warehouses: Vec::new(),
        districts: Vec::new(),
    };
    shop.load(customers, customers * 100 / 3);
    let mut orders_left = scale.churn_after(customers * DISTRICTS);
    while orders_left > 0 {
        let district = shop.draw.within(0..DISTRICTS);
        // The remaining 8% of transactions only read.
        match shop.draw.within(0..92) {
            0..45 => {
                shop.new_order(district);
                orders_left -= 1;
            }
            45..88 => shop.payment(district),
            _ => (0..10).for_each(|nth| shop.deliver(district / 10 * 10 + nth)),
        }
    }
    shop.tables.history
}

/// A row, if it belongs to the table of the recorded index.
type Handle = Option<Version>;

struct Tables {
    index: Index,
    history: History,
}

impl Tables {
    fn insert(&mut self, index: Index, row: impl FnOnce() -> Row) -> Handle {
        (index == self.index).then(|| self.history.insert(row()))
    }

    fn update(&mut self, handle: &mut Handle, draw: &mut Draw) {
        if let (true, Some(version)) = (draw.chance(MOVED), handle) {
            self.history.relocate(version);
        }
    }
}

struct Warehouse {
    row: Handle,
    stock: Vec<Handle>,
}

struct District {
    row: Handle,
    customers: Vec<Handle>,
    orders: usize,
    undelivered: VecDeque<Order>,
}

struct Order {
    number: usize,
    customer: usize,
    row: Handle,
    by_carrier: Handle,
    queued: Handle,
    lines: Vec<Handle>,
}

struct Shop {
    draw: Draw,
    tables: Tables,
    warehouses: Vec<Warehouse>,
    districts: Vec<District>,
}

/// A key of ids, which count from 1.
fn ids<const N: usize>(positions: [usize; N]) -> Row {
    positions.map(|position| Int4(position as i32 + 1)).to_vec()
}

fn carrier_key(district: usize, carrier: Option<i32>, order: usize) -> Row {
    let mut key = ids([district / 10, district % 10, order]);
    key.insert(2, carrier.map_or(Null, Int4));
    key
}

impl Shop {
    /// Loads the warehouses side by side, as a loader with a thread for each does.
    fn load(&mut self, customers: usize, items: usize) {
        for item in 0..items {
            self.tables.insert(Index::Item, || ids([item]));
        }
        for w in 0..WAREHOUSES {
            let row = self.tables.insert(Index::Warehouse, || ids([w]));
            self.warehouses.push(Warehouse { row, stock: Vec::new() });
            for d in 0..10 {
                let row = self.tables.insert(Index::District, || ids([w, d]));
                let (customers, undelivered) = (Vec::new(), VecDeque::new());
                self.districts.push(District { row, customers, orders: 0, undelivered });
            }
        }
        for (w, item) in in_turns(items) {
            self.warehouses[w].stock.push(self.tables.insert(Index::Stock, || ids([w, item])));
        }
        for (w, row) in in_turns(10 * customers) {
            let (d, c) = (row / customers, row % customers);
            self.add_customer(w, d, c);
            // The oldest 70% of orders have been delivered.
            let carrier = (c < customers * 7 / 10).then(|| self.draw.within(1..=10));
            self.add_order(10 * w + d, c, carrier);
        }
    }

    fn add_customer(&mut self, w: usize, d: usize, c: usize) {
        let names = [surname(self.skewed(1000)), self.draw.word(8..=16)].map(text);
        let by_id = self.tables.insert(Index::Customer, || ids([w, d, c]));
        let by_name =
            self.tables.insert(Index::CustomerName, || [&ids([w, d])[..], &names].concat());
        self.districts[10 * w + d].customers.push(by_id.or(by_name));
    }

    /// Returns the order's number of lines.
    fn add_order(&mut self, district: usize, customer: usize, carrier: Option<i32>) -> usize {
        let (w, d, number) = (district / 10, district % 10, self.districts[district].orders);
        self.districts[district].orders += 1;
        let (tables, count) = (&mut self.tables, self.draw.within(5..=15));
        let row = tables.insert(Index::Order, || ids([w, d, number]));
        let by_carrier =
            tables.insert(Index::OrderCarrier, || carrier_key(district, carrier, number));
        let line = |line| tables.insert(Index::OrderLine, || ids([w, d, number, line]));
        let lines = (0..count).map(line).collect();
        if carrier.is_none() {
            let queued = tables.insert(Index::NewOrder, || ids([w, d, number]));
            let order = Order { number, customer, row, by_carrier, queued, lines };
            self.districts[district].undelivered.push_back(order);
        }
        count
    }

    fn new_order(&mut self, district: usize) {
        self.tables.update(&mut self.districts[district].row, &mut self.draw);
        let customer = self.skewed(self.districts[district].customers.len());
        for _ in 0..self.add_order(district, customer, None) {
            let item = self.skewed(self.warehouses[0].stock.len());
            self.tables.update(&mut self.warehouses[district / 10].stock[item], &mut self.draw);
        }
    }

    fn payment(&mut self, district: usize) {
        let customer = self.skewed(self.districts[district].customers.len());
        self.tables.update(&mut self.warehouses[district / 10].row, &mut self.draw);
        self.tables.update(&mut self.districts[district].row, &mut self.draw);
        self.tables.update(&mut self.districts[district].customers[customer], &mut self.draw);
    }

    fn deliver(&mut self, district: usize) {
        let Some(mut order) = self.districts[district].undelivered.pop_front() else { return };
        let (history, carrier) = (&mut self.tables.history, self.draw.within(1..=10));
        if let Some(queued) = order.queued {
            history.delete(queued);
        }
        // An indexed column changes, so the row moves in both of its table's indexes.
        if let Some(row) = &mut order.row {
            history.relocate(row);
        }
        if let Some(row) = &mut order.by_carrier {
            history.replace(row, carrier_key(district, Some(carrier), order.number));
        }
        let customer = &mut self.districts[district].customers[order.customer];
        for row in order.lines.iter_mut().chain([customer]) {
            self.tables.update(row, &mut self.draw);
        }
    }

    /// TPC-C's non-uniform choice among `count`, with its mask scaled to the table.
    fn skewed(&mut self, count: usize) -> usize {
        let mask = (count / 4).next_power_of_two();
        (self.draw.within(0..mask) | self.draw.within(0..count)) % count
    }
}

/// Each warehouse with each number below `count`, in batches of 128 from one warehouse at a time.
fn in_turns(count: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..count).step_by(128).flat_map(move |first| {
        (0..WAREHOUSES).flat_map(move |w| (first..count.min(first + 128)).map(move |row| (w, row)))
    })
}
