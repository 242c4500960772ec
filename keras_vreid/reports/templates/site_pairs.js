// Chooses the pairs to review, and each pair's other candidates.

const FILTERS = ["route", "at", "kind", "since", "until"], OTHER_CANDIDATES = 4;
// Further down the order, unlikely pairs join nearly any two cameras.
const DOUBTFUL_ROUTES_LISTED = 2000;
const pairsFrom = groupBy(pairs, pair => pair.a), pairsTo = groupBy(pairs, pair => pair.b);

function fillFilters() {
  const routes = new Set(site.routes.map(route => route.ends.join()));
  for (const { a, b } of [...links, ...pairs.slice(0, Math.min(site.doubtful, DOUBTFUL_ROUTES_LISTED))]) routes.add(routeOf(a, b));
  const sorted = [...routes].map(route => [route, routeName(route)]).sort((x, y) => x[1] < y[1] ? -1 : 1);
  addOptions("route", sorted);
  addOptions("at", cameraOptions);
  addOptions("kind", [...new Set(tracks.kind)].filter(Boolean).sort().map(kind => [kind, kind]));
  const bounds = word => periods.slice(1).map(({ start, offset }) => [start, `${word} ${clockTime(start, offset)}`]);
  addOptions("since", bounds("From"));
  addOptions("until", bounds("Until"));
}

/** A pair is in a period if it starts in it, and has a camera or a class if either track has. */
function pairsToReview(mode) {
  if (mode === "audit") return auditSample;
  if (mode === "decided") return [];
  const [route, camera, kind, since, until] = FILTERS.map(id => get(id).value);
  return (mode === "links" ? links : pairs.slice(0, site.doubtful)).filter(({ a, b }) =>
    (!route || routeOf(a, b) === route)
    && (!camera || tracks.camera[a] === +camera || tracks.camera[b] === +camera)
    && (!kind || tracks.kind[a] === kind || tracks.kind[b] === kind)
    && (!since || timeOf(a) >= +since) && (!until || timeOf(a) < +until));
}

/** Returns what could stand in the place of the pair's left track, and of its right one. */
function candidatesFor({ a, b }) {
  return [[a, b, pairsTo, pairsFrom], [b, a, pairsFrom, pairsTo]].map(([replaced, kept, sameWay, otherWay]) =>
    [...sameWay.get(kept) ?? [], ...!times && otherWay.get(kept) || []]
      .map(pair => ({ pair, track: pair.a === kept ? pair.b : pair.a }))
      .filter(({ track }) => track !== replaced && !work.decisions.ignored.has(track))
      .sort((x, y) => y.pair.percent - x.pair.percent)
      .slice(0, OTHER_CANDIDATES));
}

/** Two tracks of one vehicle need not have been compared directly. */
function pairOf(a, b) {
  return pairsFrom.get(a)?.find(pair => pair.b === b) ?? pairsFrom.get(b)?.find(pair => pair.b === a)
    ?? { a, b, percent: null, isLinked: true };
}

function likelihood({ percent }) {
  if (percent === null) return "no direct score";
  return percent < 1 ? "under 1%" : percent > 99 ? "over 99%" : `${percent}%`;
}
