// The matrix of cases by tool.
const rows = [...document.querySelectorAll("#matrix tbody tr")];

function filter() {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  const tool = byId("tool").value, finding = byId("finding").value;
  const wanted = (tool ? `[data-tool="${tool}"] ` : "") + (finding ? `[data-finding="${finding}"]` : "button");
  const bug = document.querySelector('[data-bug][aria-pressed="true"]')?.dataset.bug;
  for (const row of rows) {
    const name = row.cells[0].textContent.toLowerCase();
    row.hidden = !words.every((word) => name.includes(word)) || !row.querySelector(wanted);
    row.hidden ||= Boolean(bug) && !row.dataset.bugs.split(" ").includes(bug);
  }
  for (const cell of byId("matrix").querySelectorAll("[data-tool]")) cell.hidden = Boolean(tool) && cell.dataset.tool !== tool;
  byId("shown").value = `${rows.filter((row) => !row.hidden).length} of ${rows.length} rows`;
}

// The focus goes into the panel, and comes back to its cell. So in a narrow window the panel never covers it.
function show(button) {
  byId("panel").classList.remove("closed");
  showSheet(button.dataset.result);
  byId("detail").focus();
  document.querySelector("[aria-current]")?.removeAttribute("aria-current");
  button.setAttribute("aria-current", "true");
}

function closePanel() {
  byId("panel").classList.add("closed");
  document.querySelector("[aria-current]")?.focus();
}

function toggleBug(chosen) {
  for (const button of document.querySelectorAll("[data-bug]")) {
    button.setAttribute("aria-pressed", button === chosen && button.getAttribute("aria-pressed") !== "true");
  }
  filter();
  byId("matrix").scrollIntoView({ block: "nearest" });
}

for (const button of document.querySelectorAll("[data-bug]")) button.addEventListener("click", () => toggleBug(button));
byId("filters").addEventListener("input", filter);
byId("filters").addEventListener("change", filter);
byId("filters").addEventListener("submit", (event) => event.preventDefault());
byId("matrix").addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (button) show(button);
});
byId("close").addEventListener("click", closePanel);
byId("panel").addEventListener("keydown", (event) => event.key === "Escape" && closePanel());
byId("cases").firstElementChild.addEventListener("focusin", () => byId("panel").classList.add("closed"));
// After Back, a browser fills the form in again, and that comes after this script has run.
addEventListener("pageshow", filter);
filter();
