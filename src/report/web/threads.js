// Who waits for whom, and every thread's stack.
const NODE = { width: 200, height: 58, across: 224, down: 104, margin: 40, most: 40 };
const STATES = ["deadlocked", "victim", "blocked", "running", "idle"];

function idOf(thread) {
  return thread.tid ?? thread.number ?? 1;
}

function waitOf(thread) {
  return thread.lock ?? thread.object ?? thread.waits_for?.replaceAll("-", " ") ?? "";
}

// Threads that do the same thing at the same place go together, unless someone waits for one.
function groupsOf(threads) {
  const holders = new Set(threads.map((thread) => thread.holder));
  const groups = new Map();
  for (const thread of threads) {
    const key = [
      thread.state,
      thread.holder,
      thread.stack,
      holders.has(idOf(thread)) && idOf(thread),
    ].join("|");
    if (!groups.has(key)) groups.set(key, { ...thread, ids: [] });
    groups.get(key).ids.push(thread.number ?? idOf(thread));
  }
  return [...groups.values()].sort((a, b) => STATES.indexOf(a.state) - STATES.indexOf(b.state));
}

function nameOf({ ids }) {
  return ids.length === 1 ? `Thread ${ids[0]}` : `${formatCount(ids.length)} threads`;
}

// A cycle or the head of a queue is in the top row, and each waiter is a row below its holder.
function placeNodes(groups) {
  const byId = new Map(groups.map((group) => [idOf(group), group]));
  const holders = new Set(groups.map((group) => group.holder));
  const nodes = groups
    .filter((group) => byId.has(group.holder) || holders.has(idOf(group)))
    .slice(0, NODE.most);
  const filled = [];
  for (const node of nodes)
    node.target = nodes.includes(byId.get(node.holder)) && byId.get(node.holder);
  for (const node of nodes) {
    let row = 0;
    for (
      let at = node;
      at.target && at.state !== "deadlocked" && row < nodes.length;
      at = at.target
    )
      row++;
    filled[row] = (filled[row] ?? 0) + 1;
    Object.assign(node, {
      row,
      x: (filled[row] - 1) * NODE.across + 2,
      y: NODE.margin + row * NODE.down,
    });
  }
  return nodes;
}

function edgeView(from) {
  const to = from.target;
  const [x1, x2] = [from.x + NODE.width / 2, to.x + NODE.width / 2];
  const [bottom, isAbove] = [to.y + NODE.height, from.row === to.row && x1 <= x2];
  let curve = `M${x1} ${from.y}C${x1} ${from.y - 20} ${x2} ${bottom + 30} ${x2} ${bottom + 3}`;
  if (isAbove)
    curve = `M${x1 + 40} ${from.y}C${x1 + 40} ${from.y - 30} ${x2 - 40} ${to.y - 30} ${x2 - 40} ${to.y - 3}`;
  else if (from.row === to.row)
    curve = `M${x1 - 40} ${bottom}C${x1 - 40} ${bottom + 30} ${x2 + 40} ${bottom + 30} ${x2 + 40} ${bottom + 3}`;
  return svg("path", { class: `edge ${from.state}`, d: curve, "marker-end": "url(#arrow)" });
}

function nodeView(node) {
  const owner = ownerOf(node.stack);
  const clip = (text) => (text.length > 29 ? `${text.slice(0, 28)}…` : text);
  const lines = [
    nameOf(node),
    node.waits_for ? `waits for ${waitOf(node)}` : (node.state ?? ""),
    owner === undefined ? "" : frameLabel(owner),
  ];
  return svg(
    "g",
    { class: `node ${node.state}`, transform: `translate(${node.x} ${node.y})` },
    svg("title", {}, lines.join("\n")),
    svg("rect", { width: NODE.width, height: NODE.height, rx: 6 }),
    lines.map((line, at) => svg("text", { x: 10, y: 18 + at * 16 }, clip(line))),
  );
}

function graphView(groups) {
  const nodes = placeNodes(groups);
  if (!nodes.length) return "";
  const arrow = svg(
    "marker",
    {
      id: "arrow",
      viewBox: "0 0 8 8",
      refX: 6,
      refY: 4,
      markerWidth: 6,
      markerHeight: 6,
      orient: "auto",
    },
    svg("path", { d: "M0 0L8 4L0 8Z" }),
  );
  const size = {
    width: Math.max(...nodes.map((node) => node.x)) + NODE.width + 2,
    height: Math.max(...nodes.map((node) => node.y)) + NODE.height + NODE.margin,
  };
  const label = "The wait-for graph: each arrow leads from a waiter to the holder";
  return html(
    "div",
    { class: "scrolls graph", tabindex: 0, role: "img", "aria-label": label },
    svg("svg", size, arrow, nodes.filter((node) => node.target).map(edgeView), nodes.map(nodeView)),
  );
}

function threadsView(process) {
  const own = new Set(process.threads.map(idOf));
  const reachesOut = process.threads.some((thread) => thread.holder && !own.has(thread.holder));
  const everyone = reachesOut
    ? evidence.processes.flatMap((each) => each.threads ?? [])
    : process.threads;
  const columns = [
    {
      title: "Threads",
      value: (group) =>
        group.ids.slice(0, 4).join(", ") +
        (group.ids.length > 4 ? ` and ${group.ids.length - 4} more` : ""),
    },
    textColumn("State", "state"),
    { title: "Waits for", value: waitOf },
    STACK_COLUMN,
  ];
  return section(
    "Threads",
    graphView(groupsOf(everyone)),
    table(columns, groupsOf(process.threads)),
  );
}
