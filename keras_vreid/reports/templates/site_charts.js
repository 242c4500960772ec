// Charts the counts over time, and a route's travel times through the day.

const CHART = { height: 170, left: 50, right: 22, top: 8, bottom: 32, tickRoom: 90 };
const COUNT_STEPS = [1, 2, 5].flatMap(step => [0, 1, 2, 3, 4, 5].map(power => step * 10 ** power)).sort((x, y) => x - y);
const TIME_STEPS = [1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 900, 1800, ...[1, 2, 3, 6, 12].map(hours => hours * HOUR),
  ...[1, 2, 7, 14, 28, 91, 364].map(days => days * DAY)];

/** Returns at most `most` + 1 round values from `low` to `high`. */
function ticks(low, high, steps, most) {
  const step = steps.find(each => (high - low) / each <= most) ?? (high - low) / most, first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, number) => (first + number) * step);
}

/** Draws a chart's axes. `marks` gets the two scales, and returns what to draw on them. */
function drawChart(id, { from, to, xLabel, most, ySteps, yLabel }, marks) {
  const { height, left, right, top, bottom, tickRoom } = CHART, width = Math.max(280, get(id).clientWidth);
  const x = value => left + (value - from) / (to - from) * (width - left - right);
  const y = value => height - bottom - Math.max(0, Math.min(value, most)) / most * (height - top - bottom);
  get(id).setAttribute("viewBox", `0 0 ${width} ${height}`);
  show(id,
    ...ticks(0, most, ySteps, 5).flatMap(value => [
      shape("line", { x1: left, x2: width - right, y1: y(value), y2: y(value) }),
      shape("text", { x: left - 5, y: y(value), "text-anchor": "end" }, yLabel(value))]),
    ...ticks(from, to, TIME_STEPS, (width - left - right) / tickRoom).flatMap(value => [
      shape("line", { x1: x(value), x2: x(value), y1: top, y2: y(0) + 4 }),
      ...xLabel(value).map((text, line) =>
        shape("text", { x: Math.min(x(value), width - 3.6 * text.length), y: y(0) + 12 + 12 * line, "text-anchor": "middle" }, text))]),
    ...marks(x, y));
}

function drawCounts() {
  const camera = get("counted").value, shift = periods[0].offset;
  const own = groupBy(times.passes.filter(track => !camera || tracks.camera[track] === +camera), periodOf);
  // The axis runs evenly through a change of the clocks, and its labels follow the wall clock.
  const xLabel = value => {
    if (times.clock === "seconds") return [`${value} s`];
    const wall = value - shift + periods.findLast(period => period.start + shift <= value).offset;
    return [hoursAndMinutes(wall), times.clock === "day" ? "" : new Date(1000 * wall).toISOString().slice(0, 10)];
  };
  const most = 1.05 * Math.max(...[...own.values()].map(each => each.length));
  const axes = { from: periods[0].start + shift, to: periods.at(-1).start + shift + times.period, xLabel, most, ySteps: COUNT_STEPS, yLabel: String };
  drawChart("count-chart", axes, (x, y) => periods.filter(({ start }) => own.has(start)).map(({ start, offset }) => {
    const count = own.get(start).length, width = x(times.period) - x(0);
    return shape("rect", { x: x(start + shift) + 0.08 * width, width: 0.84 * width, y: y(count), height: y(0) - y(count) },
      shape("title", {}, `${clockTime(start, offset)}: ${count}`));
  }));
  show("count-note", `Passes at ${camera ? site.cameras[camera] : "all cameras"} in each ${duration(times.period).replace(".0", "")}.`);
}

function drawTravel() {
  const route = site.routes[get("timed").value], name = route.ends.join(), [starts, ends] = times.trips;
  const trips = starts.flatMap((start, trip) => routeOf(start, ends[trip]) !== name ? [] : [
    { at: ((timeOf(start) + offsetOf(start)) % DAY + DAY) % DAY, seconds: timeOf(ends[trip]) - timeOf(start) }]);
  const sorted = key => trips.map(trip => trip[key]).sort((x, y) => x - y), seconds = sorted("seconds"), moments = sorted("at");
  // One very slow trip would flatten the rest.
  const most = Math.max(5, Math.min(1.1 * seconds.at(-1), 2 * seconds[Math.floor(0.9 * seconds.length)]));
  const from = Math.floor(moments[0] / 300) * 300, to = Math.floor(moments.at(-1) / 300) * 300 + 300;
  const spans = route.hours.length
    ? route.hours.map(([hour, ...medians]) => [Math.max(from, hour * HOUR), Math.min(to, (hour + 1) * HOUR), ...medians])
    : [[from, to, ...route.median]];
  const yLabel = value => value % 60 && value < 600 ? `${value} s` : duration(value).replace(".0", "");
  drawChart("travel-chart", { from, to, xLabel: value => [hoursAndMinutes(value)], most, ySteps: TIME_STEPS, yLabel }, (x, y) => [
    ...spans.map(([start, end, , low, high]) =>
      shape("rect", { class: "interval", x: x(start), width: x(end) - x(start), y: y(high), height: y(low) - y(high) })),
    shape("g", {}, ...trips.filter((_, trip) => trip % Math.ceil(trips.length / 5000) === 0).map(trip =>
      shape("circle", { cx: x(trip.at), cy: y(trip.seconds), r: 2.5 }))),
    ...spans.map(([start, end, median]) => shape("line", { class: "median", x1: x(start), x2: x(end), y1: y(median), y2: y(median) }))]);
  show("travel-note", `${routeName(name)}: ${counted(trips.length, "trip")} by time of departure, with `,
    route.hours.length ? "each hour's median" : "the median", " and its 95% interval.",
    seconds.at(-1) > most && " Slower trips lie on the top edge.");
}

function setUpCharts() {
  if (!times) return;
  const routes = site.routes.flatMap((route, number) => route.median[0] === null ? [] : [[number, routeName(route.ends.join())]]);
  const draw = () => { drawCounts(); if (routes.length) drawTravel(); };
  addOptions("counted", cameraOptions);
  if (routes.length) addOptions("timed", routes); else get("travel")?.remove();
  for (const id of ["counted", "timed"]) get(id)?.addEventListener("change", draw);
  addEventListener("resize", draw);
  draw();
}
