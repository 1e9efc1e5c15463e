// A shop's books, as in the other languages here. scripts/known_languages.py says what it prints.
use std::collections::HashMap;
use std::mem::size_of;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::Arc;

#[allow(dead_code)]
enum Delivery {
    Pickup { desk: u64 },
    Post { zip: u64, weight: u64 },
}

#[repr(C)]
struct Order {
    id: u64,
    limit: Option<u64>,
    delivery: Delivery,
    gift: Option<Box<u64>>,
    note: [u8; 56],
    price: f64,
    quantity: u64,
}

#[allow(dead_code)]
struct Customer {
    balance: f64,
    name: String,
}

#[repr(C)]
struct Stats {
    misses: AtomicU64,
    hits: AtomicU64,
}

fn order(id: u64) -> Order {
    let delivery = Delivery::Pickup { desk: id };
    Order { id, limit: Some(1), delivery, gift: None, note: [0; 56], price: 2.0, quantity: id }
}

#[inline(never)]
fn load_orders(count: u64) -> Vec<Order> {
    let mut orders = Vec::new();
    for id in 0..count {
        orders.push(order(id)); // site: Order
    }
    orders
}

#[inline(never)]
fn revenue(orders: &[Order], step: usize) -> f64 {
    (0..orders.len())
        .map(|at| &orders[at * step & (orders.len() - 1)])
        .map(|order| order.price * order.quantity as f64)
        .sum()
}

#[inline(never)]
fn owed(customers: &HashMap<u64, Box<Customer>>) -> f64 {
    let count = customers.len() as u64;
    (0..4 * count).map(|at| customers[&(at * 40501 & (count - 1))].balance).sum()
}

fn main() {
    let count = 1u64 << std::env::args().nth(1).map_or(16, |bits| bits.parse().unwrap());
    let orders = load_orders(count);
    let customers: HashMap<_, _> = (0..count)
        .map(|id| (id, Box::new(Customer { balance: 1.0, name: String::new() }))) // site: Customer
        .collect();
    let stats = Arc::new(Stats { misses: 0.into(), hits: 0.into() }); // site: Stats
    let fields = "id=0 limit=8 delivery=24 gift=48 note=56 price=112 quantity=120";
    println!("Order {} {} {} {}", orders.as_ptr() as usize, count, size_of::<Order>(), fields);
    println!("Stats {} 1 16 misses=0 hits=8", Arc::as_ptr(&stats) as usize);
    let mut sum = owed(&customers);
    for round in 0..24 {
        sum += revenue(&orders, if round % 4 > 0 { 1 } else { 40501 + 2 * round });
    }
    let serve = |stats: Arc<Stats>| {
        std::thread::spawn(move || {
            for _ in 0..16 * count {
                stats.hits.fetch_add(1, SeqCst);
            }
        })
    };
    for thread in [serve(stats.clone()), serve(stats.clone())] {
        thread.join().unwrap();
    }
    std::process::exit((sum < 0.0) as i32);
}
