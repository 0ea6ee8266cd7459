// Healthy: a server that answers 4,000 requests of its own and keeps nothing.
const http = require("http");
const server = http.createServer((_, out) => out.end(JSON.stringify(Array.from({ length: 500 }, (_, id) => ({ id })))));
server.listen(0, "127.0.0.1", function ask(left = 4000) {
  if (!left) return process.exit(0);
  http.get({ host: "127.0.0.1", port: server.address().port }, (reply) => reply.resume().on("end", () => ask(left - 1)));
});
