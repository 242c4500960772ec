// Lists the vehicles with their routes, one screen at a time.

const VEHICLES_A_PAGE = 20;
const stopsOf = groupBy(tracks.vehicle.keys(), track => tracks.vehicle[track]);
const listing = { vehicles: [], start: 0 };

/** "v7" and "7" find v007. Other text finds the names and paths that contain it. */
function findVehicles(text) {
  const all = [...site.vehicles.keys()], plain = name => name.toLowerCase().replace(/^[v#\s]*0*/, "");
  if (!text) return all;
  const exact = all.filter(vehicle => plain(site.vehicles[vehicle]) === plain(text));
  return exact.length ? exact : all.filter(vehicle =>
    [site.vehicles[vehicle], ...stopsOf.get(vehicle).map(track => tracks.path[track])].some(name => name.toLowerCase().includes(text)));
}

function filterVehicles(start) {
  const name = get("name").value, camera = get("camera").value, matched = get("matched").checked;
  listing.vehicles = findVehicles(name.trim().toLowerCase()).filter(vehicle => {
    const stops = stopsOf.get(vehicle);
    return (!matched || stops.length > 1) && (!camera || stops.some(track => tracks.camera[track] === +camera));
  });
  listing.start = start;
  drawVehicles();
  remember({ vehicles: { name, camera, matched, start } });
}

function stopFigure(track, place, stops) {
  const pair = place && pairOf(stops[place - 1], track), verdict = pair && settled(pair)?.verdict;
  return trackFigure(track,
    pair && element("span", { class: verdict ?? "faint" }, verdict ? VERDICTS[verdict] : `link: ${likelihood(pair)}`),
    pair && smallButton(() => reviewLinks("", pair), "Check"), ignoreButton(track));
}

function drawVehicles() {
  const { vehicles, start } = listing, page = vehicles.slice(start, start + VEHICLES_A_PAGE);
  show("vehicles", ...page.map(vehicle => element("article", {},
    element("h2", {}, site.vehicles[vehicle]), element("div", {}, ...stopsOf.get(vehicle).map(stopFigure)))));
  show("place", page.length ? `${start + 1} to ${start + page.length} of ${vehicles.length}` : "None");
  show("vehicles-printed", `These are ${page.length} of ${counted(site.vehicles.length, "vehicle")}. sightings.csv lists them all.`);
  get("back").disabled = start === 0;
  get("next").disabled = start + VEHICLES_A_PAGE >= vehicles.length;
}

function setUpVehicles() {
  const { name = "", camera = "", matched = false, start = 0 } = history.state?.vehicles ?? {};
  addOptions("camera", cameraOptions);
  [get("name").value, get("camera").value, get("matched").checked] = [name, camera, matched];
  for (const id of ["name", "camera", "matched"]) get(id).addEventListener("input", () => filterVehicles(0));
  get("back").onclick = () => filterVehicles(listing.start - VEHICLES_A_PAGE);
  get("next").onclick = () => filterVehicles(listing.start + VEHICLES_A_PAGE);
  filterVehicles(start);
}
