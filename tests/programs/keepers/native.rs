// Keeps memory in one way, and then fails an allocation, which brings a look. Usage: native KIND
use std::cell::RefCell;
use std::collections::HashMap;
use std::hint::black_box;
use std::rc::Rc;
use std::sync::{Arc, Mutex};

static SEEN: Mutex<Option<HashMap<u32, Arc<Vec<u8>>>>> = Mutex::new(None);

struct Node {
    other: RefCell<Option<Rc<Node>>>,
    _data: Vec<u8>,
}

#[inline(never)]
fn add(kind: &str, number: u32) {
    let data = vec![1; 20000];
    if kind == "static" {
        SEEN.lock().unwrap().get_or_insert_with(HashMap::new).insert(number, Arc::new(data));
    } else {
        let node = Rc::new(Node { other: RefCell::new(None), _data: data });
        let other = Rc::new(Node { other: RefCell::new(Some(node.clone())), _data: vec![] });
        *node.other.borrow_mut() = Some(other);
        black_box(&node);
    }
}

fn main() {
    let kind = std::env::args().nth(1).unwrap();
    for number in 0..300 {
        add(&kind, number);
    }
    let mut huge: Vec<u8> = Vec::new();
    black_box(huge.try_reserve(black_box(1 << 60)).is_err());
    black_box(&huge);
    std::process::exit(1);
}
