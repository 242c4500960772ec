// The site's data, and how its tracks, times and routes are worded.

const site = JSON.parse(get("data").textContent);
const { tracks, times } = site;
const HOUR = 3600, DAY = 86400;

const pairs = site.pairs.a.map((a, place) => (
  { a, b: site.pairs.b[place], percent: site.pairs.percent[place], isLinked: site.pairs.isLinked[place] === 1 }));

const cameraOf = track => site.cameras[tracks.camera[track]];
const timeOf = track => (times.start + times.tenths[track]) / 10;
const offsetOf = track => times.offsets[track] ?? 0;
const cameraOptions = site.cameras.map((name, number) => [number, name]);

/** Without times, a route has no direction. */
function routeOf(a, b) {
  const ends = [tracks.camera[a], tracks.camera[b]];
  return (times ? ends : ends.sort((x, y) => x - y)).join();
}
const routeName = route => route.split(",").map(camera => site.cameras[camera]).join(times ? " to " : " and ");

function duration(seconds) {
  if (seconds < 120) return `${seconds.toFixed(0)} s`;
  return seconds < 7200 ? `${(seconds / 60).toFixed(1)} min` : `${(seconds / HOUR).toFixed(1)} h`;
}

/** Spells a time as its own clock showed it. */
function clockTime(seconds, offset) {
  if (times.clock === "seconds") return `${seconds.toFixed(1)} s`;
  const [date, time] = new Date(1000 * Math.floor(seconds + offset)).toISOString().slice(0, 19).split("T");
  const day = Math.floor(seconds / DAY);
  if (times.clock === "day") return day ? `day ${day} ${time}` : time;
  const zone = offset ? (offset < 0 ? "-" : "+") + hoursAndMinutes(Math.abs(offset)) : " UTC";
  return `${date} ${time}${times.clock === "utc" ? zone : ""}`;
}
const hoursAndMinutes = seconds => new Date(1000 * seconds).toISOString().slice(11, 16);
const whenSeen = track => times ? clockTime(timeOf(track), offsetOf(track)) : "";
const describe = track => `${cameraOf(track)} ${times ? whenSeen(track) : tracks.path[track]}`;

// The periods of the counts over time: those that have a track, in order.
const periodOf = track => Math.floor((timeOf(track) + offsetOf(track)) / times.period) * times.period - offsetOf(track);
const periods = [...new Map(times?.tenths.map((_, track) => [periodOf(track), offsetOf(track)]))]
  .sort((x, y) => x[0] - y[0]).map(([start, offset]) => ({ start, offset }));

/** Returns a Map from each key to the items that have it, in order. */
function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (groups.has(key)) groups.get(key).push(item); else groups.set(key, [item]);
  }
  return groups;
}
