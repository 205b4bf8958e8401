// An audit's page opens on its worst sheet. The table chooses another.
function startFlame(section, flames) {
  if (!flames.length) return section.remove();
  const unfold = section.querySelector("input");
  const draw = () => drawFlame(section.lastElementChild, treeOf(flames, unfold?.checked));
  if (unfold) {
    unfold.parentElement.hidden = flames.every(([, , library]) => !library.length);
    unfold.addEventListener("change", draw);
  }
  draw();
}

function showAudit(number) {
  showSheet(number);
  for (const section of byId("detail").querySelectorAll("[data-flame]")) {
    startFlame(section, data.flames[number][section.dataset.flame]);
  }
}

if (data.flames.length) showAudit(0);
if (byId("table")) {
  startTable((number) => {
    showAudit(number);
    byId("detail").focus();
  });
}
