// A thread waits for a mutex that the sleeping main thread holds.
use std::{sync::Mutex, thread, time::Duration};

static COUNT: Mutex<u32> = Mutex::new(0);

fn main() {
    let _held = COUNT.lock();
    thread::spawn(|| *COUNT.lock().unwrap() += 1);
    println!("ready");
    thread::sleep(Duration::from_secs(1000));
}
