// Fills standard collections, for the comparison with Massif and for Rust's names.
use std::collections::{BTreeMap, HashMap};

#[inline(never)]
fn load_samples() -> Vec<u64> {
    (0..1_000_000).collect() // the line to blame
}

#[inline(never)]
fn index_names() -> (HashMap<u32, String>, BTreeMap<String, Vec<u8>>) {
    let names: HashMap<_, _> = (0..20_000).map(|n| (n, format!("name-{n}"))).collect();
    let blobs = (0..5_000).map(|n| (names[&n].clone(), vec![1; 300])).collect();
    (names, blobs)
}

fn main() {
    let samples = load_samples();
    let (names, blobs) = index_names();
    println!("{} {} {}", samples.iter().sum::<u64>(), names.len(), blobs.len());
}
