// Workers, a thread pool, children, signals, WebAssembly's traps and a busy collector.
const { Worker, isMainThread, parentPort, workerData } = require("node:worker_threads");
const { execSync } = require("node:child_process");
const { once } = require("node:events");
const { promisify } = require("node:util");
const crypto = require("node:crypto");
const zlib = require("node:zlib");

async function digest(seed) {
  const hash = crypto.createHash("sha256");
  for (let round = 0; round < 40; round++) {
    const rows = Array.from({ length: 20000 }, (_, i) => ({ i, name: `row ${(i * seed) % 997}` }));
    const packed = await promisify(zlib.gzip)(JSON.stringify(rows));
    hash.update(await promisify(zlib.gunzip)(packed));
  }
  return hash.digest("hex");
}

function trap() {
  // One function, "f", that loads from the address it is given, and one page of memory.
  const hex = "0061736d0100000001060160017f017f030201000503010001070501016600000a0901070020002802000b";
  const { f } = new WebAssembly.Instance(new WebAssembly.Module(Buffer.from(hex, "hex"))).exports;
  try {
    return f(1 << 20);
  } catch (error) {
    return error.message;
  }
}

function recurse() {
  try {
    return recurse();
  } catch (error) {
    return error.name;
  }
}

async function main() {
  const workers = [1, 2, 3, 4].map((seed) => new Worker(__filename, { workerData: seed }));
  console.log(await Promise.all(workers.map((worker) => once(worker, "message"))));
  console.log(trap(), recurse(), execSync("echo child").toString());
  const alive = setTimeout(() => {}, 60000);
  const signal = once(process, "SIGUSR2");
  process.kill(process.pid, "SIGUSR2");
  console.log(await signal);
  clearTimeout(alive);
}

if (isMainThread) main();
else digest(workerData).then((text) => parentPort.postMessage(text));
