// What keeps the memory: each keeper's path, and the tree of retained sizes.
const KEEPERS_AT_FIRST = 3;

function pathView(keeper) {
  const hopView = (hop) =>
    html(
      "li",
      { title: hop.type },
      hop.via && html("b", {}, hop.via),
      hop.type && html("span", { class: "dim" }, hop.type.replace(/<.+/, "").split("::").pop()),
    );
  return html("ol", { class: "path", "aria-label": "Path" }, keeper.path.map(hopView));
}

function keeperView(keeper, process) {
  const facts = [
    keeper.function ? `${keeper.root} of ${keeper.function}` : keeper.root,
    `${formatBytes(keeper.retained_bytes)} in ${counted(keeper.blocks, "block")}`,
    keeper.shared_with && `${formatBytes(keeper.shared_bytes ?? 0)} with ${keeper.shared_with}`,
    keeper.domain,
    keeper.grown_bytes ? `gained ${formatBytes(keeper.grown_bytes)}` : keeper.growing && "growing",
    process.seen !== "snapshot" && `after ${formatTime(keeper.time_ns, process.clock)}`,
  ];
  return html(
    "div",
    { class: "keeper" },
    html("h3", {}, html("code", {}, keeper.name)),
    html("p", { class: "dim" }, facts.filter(Boolean).join(" · ")),
    pathView(keeper),
    keeper.stack?.length > 0 && stackFoldout(keeper.stack),
  );
}

function branchView(branch, whole) {
  const summary = [
    html("meter", { value: branch.retained_bytes, max: whole, "aria-hidden": "true" }),
    html("span", { class: "size" }, formatBytes(branch.retained_bytes)),
    branch.name && html("b", {}, `${branch.name} `),
    branch.count > 1 && `${formatCount(branch.count)} × `,
    html("span", { class: "dim" }, branch.type ?? (branch.name ? "" : "untyped")),
  ];
  return branch.retained
    ? foldout(summary, () => branch.retained.map((child) => branchView(child, whole)))
    : html("p", {}, summary);
}

function keepersView(process) {
  const views = (keepers) => keepers.map((keeper) => keeperView(keeper, process));
  const rest = process.keepers.slice(KEEPERS_AT_FIRST);
  const tops = process.retained ?? [];
  return section(
    "Keepers",
    views(process.keepers.slice(0, KEEPERS_AT_FIRST)),
    rest.length > 0 && foldout(counted(rest.length, "more keeper"), () => views(rest)),
    tops.length > 0 && [
      html("h3", {}, "What would be freed without each"),
      html(
        "div",
        { class: "retained" },
        tops.map((branch) => branchView(branch, tops[0].retained_bytes)),
      ),
    ],
  );
}

function typesView(types) {
  const columns = [
    figureColumn("Bytes", "bytes"),
    types.some((row) => row.earlier_bytes) && figureColumn("At the first look", "earlier_bytes"),
    figureColumn("Count", "count", formatCount),
    { title: "Type", view: (row) => row.type ?? `untyped, of ${formatBytes(row.block_bytes)}` },
  ];
  return section("By type", table(columns.filter(Boolean), types, 10));
}

function residentView(parts) {
  const columns = [figureColumn("Bytes", "bytes"), textColumn("Part", "meaning")];
  return section("Resident", table(columns, parts, parts.length));
}
