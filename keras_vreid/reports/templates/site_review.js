// Shows one pair at a time, and takes a person's answers by mouse or keyboard.

const QUEUE_LENGTH = 10, DECISIONS_LISTED = 100;
const VERDICTS = { same: "✓ same vehicle", different: "✗ different vehicles", ignore: "✗ not a vehicle" };
const PURPOSES = {
  doubtful: "First come the pairs whose answers should remove the most errors. Accepting one that is not linked adds a link.",
  links: "The links behind the counts and travel times.",
  audit: "Links drawn at random from the whole site, with their probabilities hidden. Answer each in turn: 100 answers give plus or minus 10 or better.",
  decided: "Your decisions and those of earlier runs, the latest first.",
};
const review = { queue: [], place: 0, listed: DECISIONS_LISTED, undone: [], candidates: [[], []] };

const isAudit = () => get("mode").value === "audit";
const settled = ({ a, b }) => work.decisions.about(a, b);
const currentPair = () => review.queue[review.place];
const say = (...children) => show("message", ...children);

function startReview(first) {
  review.queue = pairsToReview(get("mode").value);
  if (first && !review.queue.includes(first)) review.queue = [first, ...review.queue];
  review.place = first ? review.queue.indexOf(first) : nextOpen(0);
  review.listed = DECISIONS_LISTED;
  review.undone = review.undone.map(step => ({ ...step, place: null }));
  say();
  drawReview();
  remember({ review: Object.fromEntries(["mode", ...FILTERS].map(id => [id, get(id).value])) });
}

/** Opens the review on a route's links, or on one pair. */
function reviewLinks(route, pair) {
  for (const id of FILTERS) get(id).value = "";
  get("mode").value = "links";
  get("route").value = route;
  startReview(pair);
  get("review").focus();
  get("review").scrollIntoView();
}

/** The audit must show every link of its sample. Elsewhere, settled pairs are passed over. */
function nextOpen(place) {
  if (isAudit()) return place || work.audited;
  while (place < review.queue.length && settled(review.queue[place])) place++;
  return place;
}

function moveTo(place) {
  review.place = Math.max(0, Math.min(place, review.queue.length));
  if (isAudit() && review.place > work.audited) work.update({ audited: review.place });
  drawReview();
}

function commit(decisions, message, movesOn) {
  review.undone.push({ decisions: work.decisions, audited: work.audited, place: review.place });
  work.update({ decisions, isSaved: false });
  say(message);
  moveTo(movesOn ? nextOpen(review.place + 1) : review.place);
  drawVehicles();
}

function undo() {
  if (!review.undone.length) return;
  const { decisions, audited, place } = review.undone.pop();
  work.update({ decisions, audited, isSaved: false });
  say("Undone.");
  moveTo(Math.min(place ?? review.place, isAudit() ? audited : Infinity));
  drawVehicles();
}

function answer(answers, message) {
  if (answers.some(({ a, b }) => !tracks.path[a] || !tracks.path[b])) return say("A decision needs each crop's path, and these were stored without one.");
  const { changed, conflict } = work.decisions.answered(answers);
  if (changed) return commit(changed, message, true);
  const reason = conflict.because.length ? "these decisions. Withdraw the wrong one, then answer again." : "the known labels.";
  say(element("div", { class: "warning" }, `Not recorded: that contradicts ${reason}`, element("ul", {}, ...conflict.because.map(decisionItem))));
}

const rejection = ({ a, b }) => ({ a, b, decision: "different" });
const acceptedAs = ({ a, b }) => {
  const own = work.decisions.direct.get(pairKey(a, b));
  return own?.decision === "same" ? own : null;
};

function accept() {
  const { a, b } = currentPair();
  const former = review.candidates.flat().map(each => each.pair).filter(pair => acceptedAs(pair)?.insteadOf === pairKey(a, b));
  answer([...former.map(rejection), { a, b, decision: "same" }], former.length ? "Accepted, and rejected the candidate that you chose before." : "Accepted.");
}

function choose(side, number) {
  const chosen = review.candidates[side][number]?.pair, shown = currentPair();
  if (!chosen) return;
  const former = review.candidates[side].map(each => each.pair).filter(pair => pair !== chosen && acceptedAs(pair));
  answer(
    [...[shown, ...former].map(rejection), { a: chosen.a, b: chosen.b, decision: "same", insteadOf: pairKey(shown.a, shown.b) }],
    `Accepted the other candidate, and rejected ${counted(former.length + 1, "former pair")}.`);
}

function toggleIgnored(track, movesOn) {
  if (!tracks.path[track]) return say("A decision needs the crop's path, and this one was stored without one.");
  const changed = work.decisions.toggled(track), isIgnored = changed.ignored.has(track);
  const dropped = work.decisions.list.length + 1 - changed.list.length;
  const marked = `Marked as not a vehicle${dropped ? `, which withdrew ${counted(dropped, "decision")} on it` : ""}.`;
  commit(changed, isIgnored ? marked : "It is a vehicle again.", movesOn && isIgnored);
}

function decisionItem(decision) {
  const paths = [decision.a, decision.b].filter(Boolean), ends = endsOf(decision);
  const names = paths.map((path, side) => ends[side] === undefined ? path : describe(ends[side]));
  const withdraw = () => commit(work.decisions.without(each => each === decision), "Withdrawn.", false);
  return element("li", {}, ...ends.filter(track => track !== undefined).map(picture),
    element("b", {}, element("span", { class: decision.decision }, VERDICTS[decision.decision]), `: ${names.join(" and ")}`),
    smallButton(withdraw, "Withdraw"));
}

function standing(pair) {
  const verdict = settled(pair)?.verdict;
  return element("span", { class: verdict ?? "faint" }, verdict ? VERDICTS[verdict] : pair.isLinked ? "linked" : "not linked");
}

function trackFigure(track, ...more) {
  return element("figure", { class: work.decisions.ignored.has(track) && "ignored" }, picture(track),
    element("b", {}, cameraOf(track)), element("span", {}, whenSeen(track)), ...more);
}

function ignoreButton(track, key) {
  const label = work.decisions.ignored.has(track) ? "Is a vehicle" : "Not a vehicle";
  return smallButton(() => toggleIgnored(track, Boolean(key)), `${label} `, key && element("kbd", {}, key));
}

function drawStage(pair) {
  const { a, b } = pair;
  const gap = times && `${duration(Math.abs(timeOf(b) - timeOf(a)))} apart`;
  show("verdict",
    element("b", {}, isAudit() ? "Are these one vehicle?" : `Probability: ${likelihood(pair)}`), standing(pair),
    element("span", { class: "faint" }, gap),
    element("span", { class: "pager faint" }, `${review.place + 1} of ${review.queue.length.toLocaleString("en")}`));
  show("pair", ...[a, b].map((track, side) => trackFigure(track,
    element("span", { class: "faint" }, [site.vehicles[tracks.vehicle[track]], tracks.kind?.[track]].filter(Boolean).join(", ")),
    ignoreButton(track, "ZX"[side]))));
  show("candidates", ...review.candidates.map((own, side) => element("div", {},
    own.length && element("p", {}, `Or instead of the ${side ? "right" : "left"} one:`),
    element("div", {}, ...own.map((each, number) => element("button", { click: () => choose(side, number) },
      trackFigure(each.track, element("span", {}, `${likelihood(each.pair)} `, element("kbd", {}, `${OTHER_CANDIDATES * side + number + 1}`)),
        standing(each.pair))))))));
}

function drawQueue() {
  const start = Math.floor(Math.min(review.place, review.queue.length - 1) / QUEUE_LENGTH) * QUEUE_LENGTH;
  show("queue", ...review.queue.slice(start, start + QUEUE_LENGTH).map((pair, number) =>
    element("button", { "aria-current": start + number === review.place, click: () => moveTo(start + number) },
      picture(pair.a), picture(pair.b),
      element("span", {}, `${likelihood(pair)}${times ? `, ${duration(Math.abs(timeOf(pair.b) - timeOf(pair.a)))}` : ""}, `, standing(pair)))));
}

function drawDecided() {
  const { list } = work.decisions, more = () => { review.listed += DECISIONS_LISTED; drawDecided(); };
  show("decided", ...list.slice(-review.listed).reverse().map(decisionItem),
    !list.length && element("li", {}, "None yet."),
    list.length > review.listed && element("li", {}, smallButton(more, `Show more of all ${list.length}`)));
}

function drawReview() {
  const mode = get("mode").value, pair = currentPair(), count = work.decisions.list.length;
  review.candidates = pair && !isAudit() ? candidatesFor(pair) : [[], []];
  get("filters").hidden = get("queue").hidden = isAudit() || mode === "decided";
  get("desk").hidden = !(get("decided").hidden = mode !== "decided");
  show("purpose", PURPOSES[mode]);
  if (mode === "decided") drawDecided();
  else if (pair) drawStage(pair);
  else {
    show("verdict", element("b", {}, review.queue.length ? "That was the last pair." : "There is no such pair to review."));
    for (const id of ["pair", "candidates"]) show(id);
  }
  if (!get("queue").hidden) drawQueue();
  for (const id of ["accept", "reject", "skip"]) get(id).disabled = !pair;
  get("earlier").disabled = !review.place;
  get("undo").disabled = !review.undone.length;
  show("tally", counted(count, "decision"), !work.isSaved && ", not yet saved to a file",
    !work.isKept && element("b", { class: "different" }, ". This browser cannot keep them: save before you leave"));
  get("pending").hidden = !work.isAhead();
  show("pending", "The figures on this page do not yet reflect the decisions made on it. Save them, and link again.");
  drawAudit();
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("select, input")) return;
  const key = event.key.toLowerCase(), pair = currentPair();
  const button = { a: "accept", r: "reject", u: "undo", arrowleft: "earlier", arrowright: "skip" }[key];
  if (!button && !(pair && /^[zx1-8]$/.test(key))) return;
  event.preventDefault();
  // Nobody should answer for a pair that they cannot see, or for many by holding a key down.
  const { top, bottom } = get("review").getBoundingClientRect();
  if (bottom < 0 || top > innerHeight) return get("review").scrollIntoView();
  if (event.repeat && !key.startsWith("arrow")) return;
  if (button) get(button).click();
  else if (/\d/.test(key)) choose(Math.floor((key - 1) / OTHER_CANDIDATES), (key - 1) % OTHER_CANDIDATES);
  else toggleIgnored(key === "z" ? pair.a : pair.b, true);
}

function setUpReview() {
  fillFilters();
  let usedPointer = false;
  addEventListener("pointerdown", () => { usedPointer = true; });
  addEventListener("keydown", event => { usedPointer = false; onKey(event); });
  for (const id of ["mode", ...FILTERS]) {
    get(id).value = history.state?.review?.[id] ?? get(id).value;
    get(id).addEventListener("change", () => {
      startReview();
      // A list that kept the focus would take the next answer for the start of a name.
      if (usedPointer) get("review").focus({ preventScroll: true });
    });
  }
  get("accept").onclick = accept;
  get("reject").onclick = () => answer([rejection(currentPair())], "Rejected.");
  get("earlier").onclick = () => { say(); moveTo(review.place - 1); };
  get("skip").onclick = () => { say(); moveTo(review.place + 1); };
  get("undo").onclick = undo;
  get("save").onclick = () => { work.save(); drawReview(); };
  startReview();
}
