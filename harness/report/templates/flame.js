// A flame graph of the user's frames, outermost at the top. The libraries' are folded into the call that was made,
// unless they are asked for.
const THINNEST = 1 / 400;

function treeOf(flames, unfolded) {
  const root = { name: "all", bytes: 0, children: new Map() };
  for (const [bytes, own, library] of flames) {
    const steps = unfolded ? [...own.slice(0, -1), ...library, own.at(-1)] : own;
    let node = root;
    root.bytes += bytes;
    for (const name of steps) {
      if (!node.children.has(name)) node.children.set(name, { name, bytes: 0, children: new Map(), parent: node });
      node = node.children.get(name);
      node.bytes += bytes;
    }
  }
  return root;
}

// Choosing a frame widens it to the whole graph. Choosing the top one goes back out.
function drawFlame(section, shown) {
  function frame(node, share) {
    const label = `${node.name}: ${size(node.bytes)}`;
    const button = html("button", { title: label, class: node.children.size && node.parent ? "" : "runtime" }, label);
    button.addEventListener("click", () => {
      drawFlame(section, node === shown ? node.parent ?? node : node);
      section.querySelector("button").focus();
    });
    const wide = [...node.children.values()].filter((child) => child.bytes >= THINNEST * shown.bytes);
    const children = wide.sort((a, b) => b.bytes - a.bytes).map((child) => frame(child, child.bytes / node.bytes));
    return html("div", { class: "flame", style: `width: ${100 * share}%` }, button, html("div", {}, ...children));
  }
  section.replaceChildren(frame(shown, 1));
}
