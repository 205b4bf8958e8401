// The table of tests, ranges and ranks. Only a page of its rows is in the document, so thousands open at once.
const PAGE_ROWS = 100;
const WORST_FIRST = ["failure", "error", "skipped", "passed"];

function startTable(onChoice) {
  const rows = data.table.map(([sheet, name, kind, where, outcome, lost, peak, message, explanation]) =>
    ({ sheet, name, kind, where, outcome, lost, peak, message, explanation }));
  const names = new Intl.Collator(undefined, { numeric: true });
  const orders = {
    outcome: (a, b) => WORST_FIRST.indexOf(a.outcome) - WORST_FIRST.indexOf(b.outcome),
    lost: (a, b) => a.lost - b.lost,
    peak: (a, b) => a.peak - b.peak,
  };
  let room = PAGE_ROWS;

  function tableRow(row) {
    const said = row.outcome === "passed" ? [] : [html("small", {}, row.message)];
    if (row.explanation) said.push(html("pre", {}, row.explanation));
    const opens = row.sheet !== null;
    const element = html("tr", { class: opens ? "opens" : "" },
      html("td", {}, opens ? html("button", {}, row.name) : row.name, ...said), html("td", {}, row.kind), html("td", {}, row.where),
      html("td", {}, html("span", { class: `chip ${row.outcome}` }, row.outcome)),
      html("td", { class: "bytes" }, size(row.lost)), html("td", { class: "bytes" }, size(row.peak)));
    if (opens) element.addEventListener("click", () => onChoice(row.sheet));
    return element;
  }

  function draw() {
    const words = byId("search").value.toLowerCase().split(/\s+/);
    const matching = rows.filter((row) => words.every((word) => `${row.name} ${row.where} ${row.outcome}`.toLowerCase().includes(word)));
    byId("table").tBodies[0].replaceChildren(...matching.slice(0, room).map(tableRow));
    byId("shown").value = `${Math.min(room, matching.length)} of ${matching.length} rows`;
    byId("more").hidden = matching.length <= room;
  }

  function sortBy(button) {
    const column = button.dataset.column, header = button.parentElement, before = header.getAttribute("aria-sort");
    const descending = before ? before === "ascending" : header.classList.contains("bytes");
    const order = orders[column] ?? ((a, b) => names.compare(a[column], b[column]));
    rows.sort((a, b) => (descending ? order(b, a) : order(a, b)));
    byId("table").querySelector("[aria-sort]")?.removeAttribute("aria-sort");
    header.setAttribute("aria-sort", descending ? "descending" : "ascending");
    draw();
  }

  for (const button of byId("table").tHead.querySelectorAll("button")) button.addEventListener("click", () => sortBy(button));
  byId("filters").addEventListener("input", draw);
  byId("filters").addEventListener("submit", (event) => event.preventDefault());
  byId("more").addEventListener("click", () => { room += 10 * PAGE_ROWS; draw(); });
  rows.sort((a, b) => b.lost - a.lost || b.peak - a.peak);
  sortBy(byId("table").querySelector("[data-column=outcome]"));
}
