// Keeps memory in one way, and then fails an allocation, which brings a look. Usage: native KIND
#include <cstdlib>
#include <cstring>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <thread>
#include <unistd.h>
#include <unordered_map>
#include <vector>

enum { COUNT = 300, SIZE = 20000 };

struct Request {
    std::vector<char> body = std::vector<char>(SIZE);
};
using Shared = std::shared_ptr<Request>;

struct Server {
    int port;
    std::vector<int> log{1, 2, 3};
    struct {
        std::map<int, Shared> pending;
    } state;
};

struct Link {
    Link *next;
    char data[SIZE];
};

struct Session;
struct Connection {
    std::shared_ptr<Session> owner;
    Request request;
};
struct Session {
    std::shared_ptr<Connection> connection;
};

std::map<int, Shared> seen; // declared
std::vector<Shared> also_seen;
std::unordered_map<int, std::string> names;
std::list<Request> backlog;
Server server;
std::unique_ptr<Server> boxed;
Link *chain;
thread_local std::vector<Shared> scratch;
void *volatile sink;

__attribute__((noinline)) static void fail()
{
    sink = malloc(size_t{1} << 60);
    _exit(1);
}

__attribute__((noinline)) static void add(const std::string &kind, int number)
{
    if (kind == "map" || kind == "shared")
        seen[number] = std::make_shared<Request>(); // added to
    if (kind == "shared")
        also_seen.push_back(seen[number]);
    if (kind == "hash")
        names[number] = std::string(SIZE, 'x');
    if (kind == "list")
        backlog.emplace_back();
    if (kind == "member" || kind == "pointer")
        (kind == "member" ? server : *boxed).state.pending[number] = std::make_shared<Request>();
    if (kind == "chain")
        chain = new Link{chain};
    if (kind == "thread-local")
        scratch.push_back(std::make_shared<Request>());
    if (kind == "static") {
        static std::vector<Shared> memo;
        memo.push_back(std::make_shared<Request>());
    }
    if (kind == "cycle") {
        auto session = std::make_shared<Session>();
        session->connection = std::make_shared<Connection>();
        session->connection->owner = session;
    }
    if (kind == "lost")
        sink = calloc(SIZE, 1);
}

__attribute__((noinline)) static void collect(const std::string &kind)
{
    std::vector<Shared> results;
    for (int number = 0; number < COUNT; number++) {
        add(kind, number);
        if (kind == "local")
            results.push_back(std::make_shared<Request>());
    }
    void (*volatile stop)() = fail;
    stop();
}

int main(int, char **argv)
{
    boxed = std::make_unique<Server>();
    std::thread(collect, argv[1]).join();
}
