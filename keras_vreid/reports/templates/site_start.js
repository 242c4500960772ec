// Starts the page's parts, and connects them.

function setUpTables() {
  for (const button of document.querySelectorAll(".unfold")) {
    button.onclick = () => {
      button.parentNode.querySelector(".folded").classList.remove("folded");
      button.remove();
    };
  }
  // On a narrow screen, a row is a card. The headers are our own words, so they are safe in CSS.
  const rules = [...document.querySelectorAll(".wide th")].map(header =>
    `#${header.closest("table").id} td:nth-child(${header.cellIndex + 1})::before { content: "${header.textContent}: "; }`);
  document.head.append(element("style", { media: "screen and (max-width: 760px)" }, rules.join("\n")));
  // The travel times are in the order of `site.routes`.
  get("legs")?.tHead.rows[0].append(element("th", {}));
  document.querySelectorAll("#legs tbody tr").forEach((row, number) =>
    row.append(element("td", {}, smallButton(() => reviewLinks(site.routes[number].ends.join()), "See matches"))));
}

function redraw() {
  drawReview();
  drawVehicles();
}

work.load();
setUpTables();
setUpCharts();
setUpReview();
setUpVehicles();
get("folder").addEventListener("change", event => {
  openFolder(event.target.files);
  event.target.blur();
  say(`That folder has the crops of ${counted(tracks.path.filter((_, track) => originalFile(track)).length, "track")}.`);
  redraw();
});
// Another tab of this page has changed the decisions.
addEventListener("storage", event => {
  if (event.key !== work.key) return;
  work.load();
  review.undone = [];
  redraw();
});
addEventListener("beforeunload", event => {
  if (!work.isKept && !work.isSaved) event.preventDefault();
});
