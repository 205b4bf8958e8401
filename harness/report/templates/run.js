// The matrix of cases by tool.
const rows = [...document.querySelectorAll("#matrix tbody tr")];

function filter() {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  const tool = byId("tool").value, finding = byId("finding").value;
  const wanted = (tool ? `[data-tool="${tool}"] ` : "") + (finding ? `[data-finding="${finding}"]` : "button");
  for (const row of rows) {
    const name = row.cells[0].textContent.toLowerCase();
    row.hidden = !words.every((word) => name.includes(word)) || !row.querySelector(wanted);
  }
  byId("shown").value = `${rows.filter((row) => !row.hidden).length} of ${rows.length} rows`;
}

function show(button) {
  showSheet(button.dataset.result);
  document.querySelector("[aria-current]")?.removeAttribute("aria-current");
  button.setAttribute("aria-current", "true");
}

byId("filters").addEventListener("input", filter);
byId("filters").addEventListener("change", filter);
byId("filters").addEventListener("submit", (event) => event.preventDefault());
byId("matrix").addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (button) show(button);
});
filter();
