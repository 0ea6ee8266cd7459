// These files are joined into one module. Text from the evidence only ever becomes a text node.
const evidence = JSON.parse(document.getElementById("evidence").textContent);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== undefined && value !== false) node.setAttribute(name, value);
  }
  for (const child of children.flat(Number.POSITIVE_INFINITY))
    if (child || child === 0) node.append(child);
  return node;
}

function html(tag, attributes, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function section(title, ...children) {
  return html("section", { "aria-label": title }, html("h2", {}, title), children);
}

function formatCount(count) {
  return count.toLocaleString("en-US");
}

function counted(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

function formatBytes(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
  const unit = Math.max(0, Math.floor(Math.log2(bytes) / 10));
  return `${(bytes / 1024 ** unit).toFixed(Math.min(unit, 2))} ${units[unit]}`;
}

function formatTime(time, clock) {
  const short = (value) => Number(value.toPrecision(3)).toLocaleString("en-US");
  if (clock === "bytes") return formatBytes(time);
  if (clock === "instructions")
    return time < 1e9 ? `${short(time / 1e6)} M instr.` : `${short(time / 1e9)} G instr.`;
  if (time < 1e9) return `${short(time / 1e6)} ms`;
  if (time < 600e9) return `${short(time / 1e9)} s`;
  return time < 36000e9 ? `${short(time / 60e9)} min` : `${short(time / 3600e9)} h`;
}

function formatShare(part, whole) {
  return `${(whole ? (100 * part) / whole : 0).toFixed(1)}%`;
}

function frameLabel(id) {
  const frame = evidence.frames[id];
  return frame.where ? `${frame.name} (${frame.where})` : frame.name;
}

function frameClass(id) {
  const frame = evidence.frames[id];
  return `${frame.language === "python" ? "python" : "native"}${frame.own ? " own" : ""}`;
}

function frameView(id) {
  const frame = evidence.frames[id];
  return html(
    "span",
    {
      class: `frame ${frameClass(id)}`,
      title: [frame.function, frame.file ?? frame.module].join("\n"),
    },
    html("b", {}, frame.name),
    " ",
    html("span", { class: "dim" }, frame.where),
  );
}

function sourceView(id) {
  const source = evidence.frames[id].source;
  return source && html("code", { class: "source" }, source);
}

function stackView(stack) {
  return html(
    "ol",
    { class: "stack" },
    stack.map((id) => html("li", {}, frameView(id))),
  );
}

// The frame that a reader wants to see first.
function ownerOf(stack) {
  const frames = evidence.frames;
  return (
    stack.find((id) => frames[id].own && frames[id].line) ??
    stack.find((id) => frames[id].own) ??
    stack[1] ??
    stack[0]
  );
}

// Its content is made when it is first opened.
function foldout(summary, makeContent, isOpen) {
  const node = html("details", { open: isOpen }, html("summary", {}, summary));
  node.addEventListener("toggle", () => fill(node, {}, [makeContent()]), { once: true });
  return node;
}

function stackFoldout(stack, id = ownerOf(stack ?? [])) {
  if (id === undefined) return "";
  return foldout([frameView(id), sourceView(id)], () => stackView(stack));
}

// A row of buttons of which one is pressed. It calls `show` for the first choice too.
function switcher(label, choices, first, show) {
  const press = (chosen) => {
    for (const [at, button] of buttons.entries())
      button.setAttribute("aria-pressed", at === chosen);
    show(choices[chosen]);
  };
  const buttons = choices.map((choice, at) =>
    html("button", { type: "button", onclick: () => press(at) }, choice.label),
  );
  press(Math.max(first, 0));
  return html("div", { class: "switcher", role: "group", "aria-label": label }, buttons);
}

// A column has a title, and a `value` to sort by or a `view` or both. A `format` marks a figure.
function table(columns, rows, shownAtFirst = 15) {
  const body = html("tbody");
  const order = [...rows];
  let shown = shownAtFirst;
  const cell = (column, row) => {
    if (!column.format) return html("td", {}, (column.view ?? column.value)(row));
    const value = column.value(row);
    return html("td", { class: "figure" }, value === undefined ? "" : column.format(value));
  };
  const draw = () => {
    body.replaceChildren(
      ...order.slice(0, shown).map((row) =>
        html(
          "tr",
          {},
          columns.map((column) => cell(column, row)),
        ),
      ),
    );
    more.hidden = shown >= order.length;
    more.textContent = `Show more (${formatCount(order.length - shown)} left)`;
  };
  const showMore = () => {
    shown *= 4;
    draw();
  };
  const more = html("button", { type: "button", onclick: showMore });
  const sort = (column, heading) => {
    const was = heading.getAttribute("aria-sort");
    const descends = was ? was === "ascending" : Boolean(column.format);
    for (const other of headings) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", descends ? "descending" : "ascending");
    const compare = column.format
      ? (a, b) => (column.value(a) ?? 0) - (column.value(b) ?? 0)
      : (a, b) => String(column.value(a)).localeCompare(column.value(b), "en", { numeric: true });
    order.sort((a, b) => (descends ? compare(b, a) : compare(a, b)));
    draw();
  };
  const headings = columns.map((column) => {
    const heading = html("th", { scope: "col", class: column.format && "figure" });
    const button = html(
      "button",
      { type: "button", onclick: () => sort(column, heading) },
      column.title,
    );
    return fill(heading, {}, [column.value ? button : column.title]);
  });
  draw();
  return [
    html(
      "div",
      { class: "scrolls" },
      html("table", {}, html("thead", {}, html("tr", {}, headings)), body),
    ),
    more,
  ];
}

function figureColumn(title, key, format = formatBytes) {
  return { title, value: (row) => row[key], format };
}

// Draws whenever the node's width changes.
function responsive(attributes, draw) {
  const node = html("div", attributes);
  let width = 0;
  new ResizeObserver(() => {
    if (!node.clientWidth || node.clientWidth === width) return;
    width = node.clientWidth;
    requestAnimationFrame(() => draw(node, width));
  }).observe(node);
  return node;
}
