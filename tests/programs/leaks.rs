// Leaves blocks behind in the way that the argument names.
use std::{cell::RefCell, collections::HashMap, hint::black_box, mem, rc::Rc, sync::Mutex};

struct Peer(RefCell<Option<Rc<Peer>>>);

static NAMES: Mutex<Vec<String>> = Mutex::new(Vec::new());
static TABLE: Mutex<Option<HashMap<u32, u64>>> = Mutex::new(None);

fn main() {
    match std::env::args().nth(1).unwrap().as_str() {
        "forgotten" => mem::forget(black_box(vec![String::from("one"), String::from("three")])),
        "boxed" => drop(black_box(Box::leak(Box::new([7u8; 300])))),
        "cycle" => {
            let one = Rc::new(Peer(RefCell::new(None)));
            *one.0.borrow_mut() = Some(Rc::new(Peer(RefCell::new(Some(one.clone())))));
        }
        "global" => NAMES.lock().unwrap().push("x".repeat(100)),
        "table" => *TABLE.lock().unwrap() = Some((0..100).map(|n| (n, 1)).collect()),
        _ => println!("nothing"),
    }
}
