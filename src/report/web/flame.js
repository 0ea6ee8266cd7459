// A flame graph that hangs from its root. Only the boxes wide enough to see exist as elements.
const FLAME_ROW = 20;

// From triples of parent, frame and weight. Frames that are hidden give their callees to their caller.
function flameTree(triples, hidesLibraries) {
  const root = { weight: triples[2], children: new Map(), depth: 0 };
  const nodes = [root];
  for (let at = 3; at < triples.length; at += 3) {
    const [parent, frame] = [nodes[triples[at]], triples[at + 1]];
    if (hidesLibraries && !evidence.frames[frame].own) {
      nodes.push(parent);
      continue;
    }
    const label = frameLabel(frame);
    if (!parent.children.has(label))
      parent.children.set(label, {
        frame,
        label,
        parent,
        weight: 0,
        children: new Map(),
        depth: parent.depth + 1,
      });
    nodes.push(parent.children.get(label));
    nodes.at(-1).weight += triples[at + 2];
  }
  return root;
}

function childrenOf(node) {
  node.sorted ??= [...node.children.values()].sort((a, b) => b.weight - a.weight);
  return node.sorted;
}

function matches(node, query) {
  const frame = evidence.frames[node.frame];
  return (
    Boolean(query && frame) &&
    `${node.label} ${frame.function ?? ""} ${frame.file ?? ""} ${frame.module ?? ""}`
      .toLowerCase()
      .includes(query)
  );
}

function weightMatching(root, query) {
  let weight = 0;
  for (const pending = [root]; pending.length; ) {
    const node = pending.pop();
    if (matches(node, query)) weight += node.weight;
    else for (const child of node.children.values()) pending.push(child);
  }
  return weight;
}

// Each as {node, left, width}, in fractions of the whole width. The callers of `top` are left out.
function layOut(top, pixels) {
  const boxes = [];
  for (const pending = [{ node: top, left: 0, width: 1 }]; pending.length; ) {
    const box = pending.pop();
    boxes.push(box);
    let left = box.left;
    for (const node of childrenOf(box.node)) {
      const width = node.weight / top.weight;
      if (width * pixels >= 2) pending.push({ node, left, width });
      left += width;
    }
  }
  return boxes;
}

function neighbourOf(node, key) {
  const siblings = node.parent ? childrenOf(node.parent) : [node];
  const at = siblings.indexOf(node);
  return {
    ArrowUp: node.parent,
    ArrowDown: childrenOf(node)[0],
    ArrowLeft: siblings[at - 1],
    ArrowRight: siblings[at + 1],
  }[key];
}

// A choice has a label, its triples, and how to format a weight.
function flameView(choices, first) {
  const state = { query: "", hidesLibraries: false, elements: new Map() };
  const readout = html("p", { class: "readout", "aria-live": "polite" });
  const matched = html("output", { class: "dim" });
  const describe = (node) => {
    const figures = `${state.choice.format(node.weight)}, ${formatShare(node.weight, state.root.weight)}`;
    readout.replaceChildren(
      ...html(
        "p",
        {},
        `${figures}  `,
        node.parent ? [frameView(node.frame), " ", sourceView(node.frame)] : "in all",
      ).childNodes,
    );
  };
  const zoom = (node, focused = node) => {
    state.top = node;
    draw();
    state.elements.get(focused)?.focus();
  };
  const onKey = (event, node) => {
    if (event.key === "Escape") zoom(state.root);
    if (!event.key.startsWith("Arrow")) return;
    event.preventDefault();
    const next = neighbourOf(node, event.key);
    if (state.elements.has(next)) state.elements.get(next).focus();
    else if (next) zoom(next);
  };
  const boxView = ({ node, left, width }, row) => {
    const look = node.parent ? frameClass(node.frame) : "root";
    const box = html(
      "button",
      {
        type: "button",
        class: `${look}${matches(node, state.query) ? " match" : ""}`,
        tabindex: node === state.top ? 0 : -1,
        "aria-label": node.label ?? "all",
        onclick: () => zoom(node),
        onfocus: () => describe(node),
        onpointerenter: () => describe(node),
        onkeydown: (event) => onKey(event, node),
      },
      width * state.pixels > 24 && (node.label ?? "all"),
    );
    box.style.cssText = `left:${left * 100}%;width:${width * 100}%;top:${row * FLAME_ROW}px`;
    state.elements.set(node, box);
    return box;
  };
  const draw = () => {
    if (!state.pixels) return;
    state.elements.clear();
    const above = [...new Set([state.root, state.top.parent ?? state.root])].filter(
      (node) => node !== state.top,
    );
    const boxes = layOut(state.top, state.pixels);
    const rowOf = (node) => node.depth - state.top.depth + above.length;
    const sheet = html(
      "div",
      {},
      above.map((node, row) => boxView({ node, left: 0, width: 1 }, row)),
      boxes.map((box) => boxView(box, rowOf(box.node))),
    );
    sheet.style.height = `${(boxes.reduce((most, box) => Math.max(most, rowOf(box.node)), 0) + 1) * FLAME_ROW}px`;
    graph.replaceChildren(sheet);
    graph.classList.toggle("searching", Boolean(state.query));
    const weight = weightMatching(state.root, state.query);
    matched.textContent =
      state.query &&
      `${state.choice.format(weight)} matches, ${formatShare(weight, state.root.weight)}`;
    describe(state.top);
  };
  const graph = responsive({ class: "flame" }, (_, pixels) => {
    state.pixels = pixels;
    draw();
  });
  const choose = (choice) => {
    state.choice = choice;
    state.top = state.root = flameTree(choice.triples, state.hidesLibraries);
    draw();
  };
  const search = (event) => {
    state.query = event.target.value.trim().toLowerCase();
    draw();
  };
  const hide = (event) => {
    state.hidesLibraries = event.target.checked;
    choose(state.choice);
  };
  const key = (look, name) => html("span", {}, html("i", { class: look }), name);
  return [
    html(
      "div",
      { class: "controls" },
      switcher("Measure", choices, first, choose),
      html("input", {
        type: "search",
        placeholder: "Search frames",
        "aria-label": "Search frames",
        oninput: search,
      }),
      html("label", {}, html("input", { type: "checkbox", onchange: hide }), " Only my code"),
      matched,
    ),
    readout,
    graph,
    html(
      "p",
      { class: "key dim" },
      key("python own", "your Python"),
      key("python", "other Python"),
      key("native own", "your native code"),
      key("native", "other native code"),
      html("span", {}, "Click or Enter zooms in, Escape zooms out, and the arrow keys move."),
    ),
  ];
}
