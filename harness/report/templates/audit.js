// An audit's page opens on its worst result. The table chooses another.
let shownSheet = null;

function showAudit(number) {
  if (number === shownSheet) return;
  showSheet(number);
  for (const section of byId("detail").querySelectorAll("[data-pools]")) drawPools(section, section.dataset.pools);
  for (const section of byId("detail").querySelectorAll("[data-flame]")) {
    const paths = data.flames[number][section.dataset.flame];
    if (paths.length) drawFlame(section, treeOf(paths));
    else section.remove();
  }
  if (shownSheet !== null) byId("detail").scrollIntoView();
  shownSheet = number;
}

if (data.flames.length) showAudit(0);
if (byId("table")) startTable(showAudit);
