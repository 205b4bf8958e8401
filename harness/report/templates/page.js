// What both kinds of page share. Text from a program is only ever put in as text.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

function size(bytes) {
  if (bytes === null) return "";
  const [unit, name] = [[2 ** 30, "GiB"], [2 ** 20, "MiB"], [2 ** 10, "KiB"]].find(([unit]) => Math.abs(bytes) >= unit) ?? [1, "B"];
  return `${+(bytes / unit).toFixed(2)} ${name}`;
}

function showSheet(number) {
  const sheet = byId(`result-${number}`).content.cloneNode(true);
  for (const slot of sheet.querySelectorAll("[data-shared]")) {
    slot.replaceWith(byId(slot.dataset.shared).content.cloneNode(true));
  }
  byId("detail").replaceChildren(sheet);
  drawCharts();
}
